# Run ./secrets.sh first; see docs/reference/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shipyard
resources: [namespace.yaml, services.yaml, budgets.yaml, nats.yaml, twins.yaml, autoscaling.yaml]
patches:
  - {path: every-service.yaml, target: {kind: Deployment}}
images:
  - {name: shipyard, newName: registry.example.com/shipyard, newTag: local}
  - {name: nats, newTag: 2-alpine}
  - {name: postgres, newTag: "18"}
configMapGenerator:
  - {name: settings, literals: ["public-url=http://127.0.0.1:18280"]}
  - {name: nats, files: [nats.conf]}
secretGenerator:
  - {name: registry, files: [secrets/registry/database-url, secrets/registry/audit-nats-url]}
  - {name: ledger, files: [secrets/ledger/url]}
  - {name: twins, files: [secrets/twins/url, secrets/twins/password]}
  - {name: nats, files: [secrets/events/url, secrets/nats/accounts.conf, secrets/nats/routes.conf]}
  # These keep their names, so that a rotation reaches the pods that are running.
  - name: registry-keys
    files: [secrets/registry/keys/data.key, secrets/registry/keys/signing.pem, secrets/registry/keys/former-signing.pem, secrets/registry/keys/admin-token]
    options: {disableNameSuffixHash: true}
  - name: cluster-key
    files: [secrets/registry/keys/cluster.key]
    options: {disableNameSuffixHash: true}
