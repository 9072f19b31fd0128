apiVersion: apps/v1
kind: Deployment
metadata: {name: every-service}
spec:
  template:
    metadata: {labels: {part: shipyard}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {part: shipyard}}, matchLabelKeys: [service]}
      containers:
        - name: shipyard
          image: shipyard
          ports: [{name: calls, containerPort: 18281}, {name: ops, containerPort: 18289}]
          env:
            - {name: SHIPYARD_HOME, value: /home/shipyard}
            - {name: SHIPYARD_LISTEN, value: "0.0.0.0:18281"}
            - {name: SHIPYARD_OPS_LISTEN, value: "0.0.0.0:18289"}
            - {name: SHIPYARD_REGISTRY_ADDRESS, value: "registry:18281"}
            - {name: SHIPYARD_CLUSTER_KEY_FILE, value: /secrets/cluster.key}
            - {name: SHIPYARD_PUBLIC_URL, valueFrom: {configMapKeyRef: {name: settings, key: public-url}}}
          startupProbe: {httpGet: {path: /healthz, port: ops}, periodSeconds: 1, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: ops}, periodSeconds: 10, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: ops}, periodSeconds: 2}
          # Load balancers need a moment to stop sending.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: home, mountPath: /home/shipyard}
            - {name: tmp, mountPath: /tmp}
            - {name: cluster-key, mountPath: /secrets, readOnly: true}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: cluster-key, secret: {secretName: cluster-key, defaultMode: 288}}
