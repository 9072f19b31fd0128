# every-service.yaml adds what these have in common.
apiVersion: apps/v1
kind: Deployment
metadata: {name: front}
spec:
  replicas: 2
  selector: {matchLabels: {service: front}}
  template:
    metadata: {labels: {service: front}}
    spec:
      containers:
        - name: shipyard
          args: [serve, front]
          envFrom: [{secretRef: {name: sign-in, optional: true}}]
          resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: "4", memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: registry}
spec:
  replicas: 2
  selector: {matchLabels: {service: registry}}
  template:
    metadata: {labels: {service: registry}}
    spec:
      containers:
        - name: shipyard
          args: [serve, registry]
          envFrom: [{secretRef: {name: sign-in, optional: true}}, {secretRef: {name: company, optional: true}}]
          resources: {requests: {cpu: 500m, memory: 256Mi}, limits: {cpu: "4", memory: 2Gi}}
          env:
            - {name: SHIPYARD_NATS_URL, valueFrom: {secretKeyRef: {name: nats, key: url}}}
            - {name: SHIPYARD_DATABASE_URL, valueFrom: {secretKeyRef: {name: registry, key: database-url}}}
            - {name: SHIPYARD_AUDIT_NATS_URL, valueFrom: {secretKeyRef: {name: registry, key: audit-nats-url}}}
          volumeMounts: [{name: keys, mountPath: /home/shipyard/keys, readOnly: true}]
      volumes: [{name: keys, secret: {secretName: registry-keys, defaultMode: 288}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bundler}
spec:
  replicas: 2
  selector: {matchLabels: {service: bundler}}
  template:
    metadata: {labels: {service: bundler}}
    spec:
      containers:
        - name: shipyard
          args: [serve, bundler]
          resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {cpu: "4", memory: 4Gi}}
          env:
            - {name: SHIPYARD_NATS_URL, valueFrom: {secretKeyRef: {name: nats, key: url}}}
---
# Its number of replicas is set by autoscaling.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gate-worker}
spec:
  selector: {matchLabels: {service: gate-worker}}
  template:
    metadata: {labels: {service: gate-worker}}
    spec:
      containers:
        - name: shipyard
          args: [serve, gate-worker]
          resources: {requests: {cpu: 500m, memory: 256Mi}, limits: {cpu: "4", memory: 2Gi}}
          env:
            - {name: SHIPYARD_NATS_URL, valueFrom: {secretKeyRef: {name: nats, key: url}}}
---
# One leads, and the other stands by.
apiVersion: apps/v1
kind: Deployment
metadata: {name: twin-pool}
spec:
  replicas: 2
  selector: {matchLabels: {service: twin-pool}}
  template:
    metadata: {labels: {service: twin-pool}}
    spec:
      containers:
        - name: shipyard
          args: [serve, twin-pool]
          resources: {requests: {cpu: 250m, memory: 128Mi}, limits: {cpu: "4", memory: 2Gi}}
          env:
            - {name: SHIPYARD_TWINS_URL, valueFrom: {secretKeyRef: {name: twins, key: url}}}
---
# The secret "models" has the providers' keys, the spend cap and the rate limits.
apiVersion: apps/v1
kind: Deployment
metadata: {name: model-router}
spec:
  replicas: 2
  selector: {matchLabels: {service: model-router}}
  template:
    metadata: {labels: {service: model-router}}
    spec:
      containers:
        - name: shipyard
          args: [serve, model-router]
          resources: {requests: {cpu: 250m, memory: 128Mi}, limits: {cpu: "4", memory: 1Gi}}
          env:
            - {name: SHIPYARD_LEDGER_URL, valueFrom: {secretKeyRef: {name: ledger, key: url}}}
          envFrom: [{secretRef: {name: models, optional: true}}]
---
# The secret "runner" has SHIPYARD_GRANTS, and the variables that it grants.
apiVersion: apps/v1
kind: Deployment
metadata: {name: runner}
spec:
  replicas: 2
  selector: {matchLabels: {service: runner}}
  template:
    metadata: {labels: {service: runner}}
    spec:
      containers:
        - name: shipyard
          args: [serve, runner]
          resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {cpu: "4", memory: 2Gi}}
          env:
            - {name: SHIPYARD_NATS_URL, valueFrom: {secretKeyRef: {name: nats, key: url}}}
          envFrom: [{secretRef: {name: runner, optional: true}}]
---
# The secret "knowledge" may have QDRANT_URL and QDRANT_API_KEY.
apiVersion: apps/v1
kind: Deployment
metadata: {name: knowledge}
spec:
  replicas: 2
  selector: {matchLabels: {service: knowledge}}
  template:
    metadata: {labels: {service: knowledge}}
    spec:
      containers:
        - name: shipyard
          args: [serve, knowledge]
          resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {cpu: "4", memory: 4Gi}}
          envFrom: [{secretRef: {name: knowledge, optional: true}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mcp-gateway}
spec:
  replicas: 2
  selector: {matchLabels: {service: mcp-gateway}}
  template:
    metadata: {labels: {service: mcp-gateway}}
    spec:
      containers:
        - name: shipyard
          args: [serve, mcp-gateway]
          resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: "4", memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dashboard}
spec:
  replicas: 2
  selector: {matchLabels: {service: dashboard}}
  template:
    metadata: {labels: {service: dashboard}}
    spec:
      containers:
        - name: shipyard
          args: [serve, dashboard]
          resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: "4", memory: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: front}
spec:
  selector: {service: front}
  ports: [{name: http, port: 18280, targetPort: calls, appProtocol: kubernetes.io/h2c}]
---
# The other services find each other through the registry.
apiVersion: v1
kind: Service
metadata: {name: registry}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {service: registry}
  ports: [{name: calls, port: 18281}, {name: ops, port: 18289}]
