#!/usr/bin/env bash
# Makes the named fixture lakes again with real DuckDB, or all of them.
set -euo pipefail
cd "$(dirname "$0")/.."

environment=$(scripts/python-env.sh scripts/requirements.txt)
PYTHONPATH=scripts exec "$environment/bin/python" spec-fixtures/regenerate.py "$@"
