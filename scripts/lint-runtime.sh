#!/bin/sh
# Lints each flavor of the runtime. An ordinary `cargo clippy` sees only the parts that all of them share.
set -eu
cd "$(dirname "$0")/.."

while read -r flavor names; do
    set --
    for name in $names; do set -- "$@" "--cfg=$name"; done
    cargo clippy --package asiago-runtime --target-dir target/runtime-lint -- \
        -D warnings -C panic=abort --cfg="flavor=\"$flavor\"" "$@"
done < crates/runtime/flavors.txt
