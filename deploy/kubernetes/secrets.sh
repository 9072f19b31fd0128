#!/bin/sh
# Fills the folder "secrets", which kustomization.yaml reads and git ignores. It replaces nothing.
set -eu
cd "$(dirname "$0")"
umask 077
mkdir -p secrets/registry secrets/ledger
[ -s secrets/registry/database-url ] || echo "${SHIPYARD_DATABASE_URL:?set it to the Postgres database of the registry}" >secrets/registry/database-url
[ -s secrets/ledger/url ] || echo "${SHIPYARD_LEDGER_URL:?set it to the Postgres database of the model router}" >secrets/ledger/url
../secrets.sh secrets
SHIPYARD_HOME=secrets/registry shipyard key init
touch secrets/registry/keys/former-signing.pem

route=$(cat secrets/nats/route-password)
cat >secrets/nats/routes.conf <<END
authorization {user: route, password: "$route"}
routes: ["nats://route:$route@nats-0.nats:6222", "nats://route:$route@nats-1.nats:6222", "nats://route:$route@nats-2.nats:6222"]
END
