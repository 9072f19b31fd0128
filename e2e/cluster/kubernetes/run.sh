#!/usr/bin/env bash
# Has a real API server validate the manifests, on loopback in a network namespace of its own. No pod runs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../.."
tools=$PWD/.cache/kubernetes
if [ -z "${KEDA:-}" ]; then
  [ -x "$tools/bin/kube-apiserver" ] || micromamba create --quiet --yes --prefix "$tools" --channel conda-forge kubernetes-server kubernetes-client etcd
  KEDA=$(cd / && go mod download -json github.com/kedacore/keda/v2@v2.20.2 | sed -n 's/.*"Dir": "\(.*\)",/\1/p')
  KEDA=$KEDA NATS=$(go -C e2e tool -n nats-server) exec unshare --net --map-root-user e2e/cluster/kubernetes/run.sh
fi
ip link set lo up
export PATH=$tools/bin:$PWD/.bin:$PATH
work=$(mktemp -d)
trap '{ kill -9 $(jobs -p); wait; } 2>/dev/null; rm -rf "$work"' EXIT
cp -r deploy "$work"
cd "$work"
SHIPYARD_DATABASE_URL=postgres://db/registry SHIPYARD_LEDGER_URL=postgres://db/ledger deploy/kubernetes/secrets.sh

mkdir -p nats/config
cp deploy/kubernetes/nats.conf nats/config
cp -r deploy/kubernetes/secrets/nats nats/secrets
POD_NAME=nats-0 "$NATS" -t --config nats/config/nats.conf

etcd --data-dir etcd 2>etcd.log &
openssl genrsa -out accounts.key 2048 2>/dev/null
echo 'token,admin,1,system:masters' >tokens.csv
kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --advertise-address 192.0.2.1 --endpoint-reconciler-type none --cert-dir certs \
  --token-auth-file tokens.csv --service-cluster-ip-range 10.0.0.0/24 --service-account-issuer https://issuer.example \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key 2>apiserver.log &
k() { HOME=$work KUBECONFIG=/dev/null kubectl --server https://127.0.0.1:6443 --certificate-authority certs/apiserver.crt --tls-server-name kubernetes --token token "$@"; }
for _ in $(seq 120); do k get --raw /readyz >/dev/null 2>&1 && break || sleep 1; done
k version || { tail apiserver.log; exit 1; }

k create -f "$KEDA/config/crd/bases/keda.sh_scaledobjects.yaml" -f "$KEDA/config/crd/bases/keda.sh_triggerauthentications.yaml"
k wait --for condition=established crd --all
# Pod Security only warns about a pod's template.
k apply --validate=strict --warnings-as-errors --kustomize deploy/kubernetes

sed -i 's/livenessProbe/lifenessProbe/' deploy/kubernetes/every-service.yaml
if k apply --validate=strict --dry-run=server --kustomize deploy/kubernetes >/dev/null 2>&1; then
  echo "A misspelt field was accepted, so nothing was validated." >&2
  exit 1
fi
echo "The manifests are valid."
