# It needs KEDA, and the secret "metrics" with the token of a viewer.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: gate-worker}
spec:
  scaleTargetRef: {name: gate-worker}
  minReplicaCount: 1
  # At 16 attempts each, eight fill the twin pool's default of 128 twins.
  maxReplicaCount: 8
  triggers:
    - type: metrics-api
      metadata:
        url: http://registry.shipyard.svc:18289/metrics
        format: prometheus
        valueLocation: shipyard_attempts_waiting
        targetValue: "16"
        authMode: bearer
      authenticationRef: {name: metrics}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: metrics}
spec:
  secretTargetRef: [{parameter: token, name: metrics, key: token}]
