#!/usr/bin/env bash
# Installs and lints the example shop.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../../examples/shop"

if ! cmp -s requirements.txt .venv/.installed; then
  python3 -m venv --clear .venv
  .venv/bin/pip install --quiet --disable-pip-version-check -r requirements.txt
  cp requirements.txt .venv/.installed
fi
.venv/bin/pip install --quiet --disable-pip-version-check -r requirements-types.txt -r ../clients/python/requirements-lint.txt
.venv/bin/ruff check --no-cache shop
.venv/bin/ruff format --no-cache --diff shop
.venv/bin/mypy --strict --cache-dir ../../.cache/mypy-shop shop
