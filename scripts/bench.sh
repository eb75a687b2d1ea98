#!/usr/bin/env bash
# Builds a release, and times it beside DuckDB. The arguments are those of bench.py.
set -euo pipefail

cd "$(dirname "$0")/.."
target=${CARGO_TARGET_DIR:-target}
cargo build --release --locked -p lake-cli
python=$(scripts/python-env.sh scripts/requirements.txt)/bin/python
exec "$python" -B "$PWD/scripts/bench.py" --binary "$target/release/lake" --folder "$target/bench" "$@"
