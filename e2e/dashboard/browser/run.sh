#!/usr/bin/env bash
# Drives the dashboard in Chromium, which it installs where apt can. CHROMIUM names another browser of that kind.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

if [ -z "${CHROMIUM:-}" ] && ! command -v chromium >/dev/null; then
  command -v apt-get >/dev/null || { echo "Install Chromium, or set CHROMIUM to the path of Chrome." >&2; exit 1; }
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium >/dev/null
fi
CHROMIUM=${CHROMIUM:-$(command -v chromium)} go test -count=1 -v -tags browser .
