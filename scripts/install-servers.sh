#!/usr/bin/env bash
# Installs the servers that the tests start, unless they are there: PostgreSQL and MariaDB from
# Debian, and in the build folder MinIO from conda-forge and Azurite from npm.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}

missing=()
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || missing+=(postgresql)
command -v mariadb-install-db >/dev/null || missing+=(mariadb-server)
command -v openssl >/dev/null || missing+=(openssl)
command -v npm >/dev/null || missing+=(npm)
if ((${#missing[@]})); then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi
if [[ ! -x $target/minio/bin/minio ]] && ! command -v minio >/dev/null; then
    micromamba create --quiet --yes --prefix "$target/minio" --channel conda-forge minio-server
fi
if [[ ! -x $target/azurite/node_modules/.bin/azurite-blob ]]; then
    npm install --silent --no-audit --no-fund --prefix "$target/azurite" azurite@3.35.0
fi
