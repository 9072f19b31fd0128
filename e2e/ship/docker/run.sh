#!/usr/bin/env bash
# Runs the tests that need a real engine. It starts its own, in a new network namespace and
# with their own data folders and sockets, so it never touches the machine's Docker or the network.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

need() {
  echo "make test-docker needs $1." >&2
  exit 2
}
[ "$(id -u)" = 0 ] || need "root on Linux, to start a Docker engine of its own"
for program in dockerd docker ip iptables unshare nsenter; do
  command -v $program >/dev/null || need "$program; on Debian: apt-get install docker.io iproute2"
done
compose=${COMPOSE:-$(command -v docker-compose || true)}
if [ -z "$compose" ]; then
  compose=$PWD/../../../.cache/compose/bin/docker-compose
  command -v micromamba >/dev/null || [ -x "$compose" ] || need "Compose 2 or later; name its docker-compose program in COMPOSE"
  [ -x "$compose" ] || micromamba create --quiet --yes --prefix "${compose%/bin/*}" --channel conda-forge docker-compose
fi

work=$(mktemp -d)
chmod 711 "$work"
go test -c -tags docker -o "$work/tests" "../../${SUITE:-ship/docker}"
[ "${SUITE:-}" != cluster/compose ] || go tool -n nats-server >/dev/null

unshare --net sleep infinity &
holder=$! engines=()
finish() {
  status=$?
  for engine in "${engines[@]}"; do { kill "$engine" && wait "$engine"; } || true; done
  kill $holder
  [ $status = 0 ] || tail -n 15 "$work"/*.log >&2
  # The engine leaves the mount of its host network behind.
  umount "$work"/*/exec/netns/default 2>/dev/null || true
  rm -rf --one-file-system "$work"
}
trap finish EXIT
until [ "$(readlink /proc/$holder/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do sleep 0.05; done
inside=(nsenter "--net=/proc/$holder/ns/net")
"${inside[@]}" ip link set lo up

unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_CERT_PATH
export DOCKER_HOST=unix://$work/docker.sock DOCKER_CONFIG=$work/client
echo '{}' >"$work/daemon.json"
start_engine() {
  local name=$1 host=$2
  shift 2
  "${inside[@]}" dockerd --config-file "$work/daemon.json" --data-root "$work/$name/data" --exec-root "$work/$name/exec" --pidfile "$work/$name.pid" \
    --containerd-namespace "shipyard-test-$name-$$" --host "$host" "$@" >"$work/$name.log" 2>&1 &
  engines+=($!)
  for _ in $(seq 300); do
    kill -0 $!
    docker --host "$host" version >/dev/null 2>&1 && break
    sleep 0.2
  done
}
# A second engine is another target. It starts first, since having no bridge removes the usual one.
[ -n "${SUITE:-}" ] || start_engine other tcp://127.0.0.1:2376 --tls=false --bridge none --iptables=false
start_engine main "$DOCKER_HOST" --host tcp://127.0.0.1:2375 --tls=false
echo "Docker $(docker version --format '{{.Server.Version}}')"

SHIPYARD_TEST_ENGINE=$DOCKER_HOST SHIPYARD_TEST_TCP=tcp://127.0.0.1:2375 SHIPYARD_TEST_OTHER=tcp://127.0.0.1:2376 \
  SHIPYARD_TEST_COMPOSE=$compose "${inside[@]}" "$work/tests" -test.v "$@"
