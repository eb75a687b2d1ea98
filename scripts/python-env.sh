#!/usr/bin/env bash
# Makes a Python environment in the build folder from a requirements file, unless it is there
# already, and prints the environment's folder.
set -euo pipefail

requirements=$1
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${CARGO_TARGET_DIR:-$root/target}"
environment=$(cd "${CARGO_TARGET_DIR:-$root/target}" && pwd)/python-$(basename "$requirements" .txt)
wanted=$(cat "$root/scripts/requirements.txt" "$requirements")

if [[ ! -x $environment/bin/python || $(cat "$environment/installed" 2>/dev/null) != "$wanted" ]]; then
    python3 -m venv --clear "$environment" >&2
    "$environment/bin/python" -m pip install --quiet --requirement "$requirements" >&2
    printf '%s\n' "$wanted" >"$environment/installed"
fi
printf '%s\n' "$environment"
