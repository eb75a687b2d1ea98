#!/usr/bin/env bash
# Runs all tests, with real DuckDB, real servers and Chromium if they can be installed.
# Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."

if environment=$(scripts/python-env.sh scripts/requirements.txt); then
    export LAKE_DUCKDB_PYTHON=$environment/bin/python
else
    echo "DuckDB could not be installed (it needs Python 3.10 or later, with venv and pip)." >&2
    echo "The tests that need it will be reported as ignored." >&2
fi
if browser=$(scripts/install-browser.sh); then
    export LAKE_CHROMIUM=$browser
else
    unset LAKE_CHROMIUM
    echo "Chromium could not be installed (see scripts/install-browser.sh)." >&2
    echo "The tests that need it will be reported as ignored." >&2
fi
if scripts/install-servers.sh >&2; then
    exec python3 -B scripts/servers.py cargo test --workspace --locked "$@"
fi
echo "The servers could not be installed (see scripts/install-servers.sh)." >&2
echo "The tests that need them will be reported as ignored." >&2
exec cargo test --workspace --locked "$@"
