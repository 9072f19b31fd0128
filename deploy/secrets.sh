#!/bin/sh
# Generates the passwords of an installation under a folder, with a subfolder for each group of
# containers that may read them. A file that is there is never replaced.
set -eu
cd "${1:?name the folder}"
umask 077
mkdir -p postgres registry ledger twins nats events qdrant cluster

keep() { [ -s "$1" ] || { printf '%s\n' "$2" >"$1.new" && mv "$1.new" "$1"; }; }
password() {
  keep "$1" "$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
  cat "$1"
}

password postgres/password >/dev/null
keep registry/database-url "postgres://registry:$(password postgres/registry-password)@postgres/registry"
keep ledger/url "postgres://ledger:$(password postgres/ledger-password)@postgres/ledger"
keep twins/url "postgres://postgres:$(password twins/password)@twins/postgres?sslmode=disable"

work=$(password nats/work-password) audit=$(password nats/audit-password)
keep events/url "nats://work:$work@nats:4222"
keep registry/audit-nats-url "nats://audit:$audit@nats:4222"
keep nats/accounts.conf "accounts {
  WORK {jetstream: enabled, users: [{user: work, password: \"$work\"}]}
  AUDIT {jetstream: enabled, users: [{user: audit, password: \"$audit\"}]}
}"
password nats/route-password >/dev/null

keep qdrant/config.yaml "{telemetry_disabled: true, service: {api_key: \"$(password qdrant/api-key)\"}}"
