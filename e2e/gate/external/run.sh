#!/usr/bin/env bash
# Installs, lints and gates the example agents. They run with no network but loopback.
# With the argument lint, it stops after linting.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../.."

python=examples/agents/python venv=.cache/python-agents
if ! cmp -s $python/requirements.txt $venv/installed; then
  python3 -m venv --clear $venv
  $venv/bin/pip install --quiet --disable-pip-version-check -r $python/requirements.txt -r examples/clients/python/requirements-lint.txt
  cp $python/requirements.txt $venv/installed
fi
$venv/bin/ruff check --no-cache $python
$venv/bin/ruff format --no-cache --diff $python
$venv/bin/mypy --strict --cache-dir .cache/mypy-agents $python
(
  cd examples/agents/typescript
  [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
  npm run --silent lint
  npm run --silent build
)
[ "${1:-}" != lint ] || exit 0

go -C e2e test -c -o ../.cache/external.test ./gate/external
# With no test to run, it only finds or downloads Postgres.
.cache/external.test -test.run '^$' >/dev/null 2>&1
isolate=(unshare --net)
[ "$(id -u)" = 0 ] || isolate+=(--map-current-user --keep-caps)
SHIPYARD_TEST_AGENTS=1 "${isolate[@]}" sh -c 'ip link set lo up && exec .cache/external.test -test.v -test.run Frameworks'
