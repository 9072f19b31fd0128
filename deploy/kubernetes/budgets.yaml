apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: front}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: front}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: registry}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: registry}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: bundler}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: bundler}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gate-worker}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: gate-worker}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: twin-pool}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: twin-pool}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: model-router}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: model-router}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: runner}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: runner}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: knowledge}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: knowledge}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: mcp-gateway}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: mcp-gateway}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: dashboard}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: dashboard}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nats}
spec: {maxUnavailable: 1, selector: {matchLabels: {service: nats}}}
