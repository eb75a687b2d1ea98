#!/usr/bin/env bash
# Installs the last commit as users would: from git, from its packaged crates, and as a dependency.
# The builds are debug ones, and share the target folder.
set -euo pipefail
cd "$(dirname "$0")/.."

root=$PWD
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

demo() {
    mkdir "$work/$1/run"
    (cd "$work/$1/run" && ../bin/lake demo >/dev/null)
    echo "lake demo runs, installed from $1"
}

cargo install --debug --locked --root "$work/git" --git "file://$root" --rev "$(git rev-parse HEAD)" lake-cli
demo git

cargo package --workspace --exclude lake-tests --no-verify --locked
cd "$work"
# With the workspace's profile, what is built already need not be built again.
settings=(--config 'profile.dev.debug="line-tables-only"' --config 'profile.dev.package."*".debug=false')
for name in crc32fast sha2; do
    settings+=(--config "profile.dev.package.$name.opt-level=3")
done
for crate in "$CARGO_TARGET_DIR"/package/lake-*.crate; do
    tar -xzf "$crate"
    name=$(basename "$crate" .crate)
    mv "$name" "${name%-*}"
    # They stand in for the published crates.
    [[ $name == lake-cli-* ]] || settings+=(--config "patch.crates-io.${name%-*}.path='$work/${name%-*}'")
done
cp "$root/Cargo.lock" lake-cli
cargo install --debug "${settings[@]}" --root "$work/crates" --path lake-cli
demo crates

cargo new --quiet --vcs none user
cd user
cp "$root/Cargo.lock" .
cp ../lake-engine/examples/study.rs src/main.rs
cat >>Cargo.toml <<'END'
lake-engine = "*"
tempfile = "3"
tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
END
cargo run "${settings[@]}" >/dev/null
echo "the README's example runs in a new project"
