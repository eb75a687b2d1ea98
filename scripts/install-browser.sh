#!/usr/bin/env bash
# Installs Debian's Chromium and the npm packages that drive it and lint the viewer, unless they
# are there. Prints the browser's path. Set LAKE_CHROMIUM to use another Chromium or Chrome.
set -euo pipefail
cd "$(dirname "$0")/.."

missing=()
[[ -n ${LAKE_CHROMIUM:-} ]] || command -v chromium >/dev/null || missing+=(chromium fonts-liberation)
command -v npm >/dev/null || missing+=(npm)
if ((${#missing[@]})); then
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
fi
if ! cmp -s package-lock.json node_modules/.installed; then
    npm ci --silent --no-audit --no-fund >&2
    cp package-lock.json node_modules/.installed
fi
command -v "${LAKE_CHROMIUM:-chromium}"
