#!/usr/bin/env bash
# Builds the image from this checkout, and starts compose.yaml. Arguments go to "docker compose up".
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
read -ra compose <<<"${COMPOSE:-docker compose}"
compose+=(--file deploy/compose.yaml)

if [ -z "${SHIPYARD_IMAGE:-}" ]; then
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  linux=.bin/shipyard
  if [ "$(uname)" != Linux ]; then
    linux=$work/shipyard
    GOOS=linux go build -o "$linux" ./services/shipyard
  fi
  SHIPYARD_LINUX_BINARY=$linux .bin/shipyard image --runtime --out "$work/image.tar" >/dev/null
  docker tag "$(docker load --quiet --input "$work/image.tar" | sed 's/.*: //')" shipyard:local
fi
"${compose[@]}" up --detach --wait "$@"

echo "Shipyard is up. To use it from this shell:"
echo "  export SHIPYARD_URL=http://$("${compose[@]}" port --index 1 front 18281)"
echo "  export SHIPYARD_TOKEN=\$(${compose[*]} run --rm --no-deps secrets 'cat /secrets/registry/keys/admin-token')"
