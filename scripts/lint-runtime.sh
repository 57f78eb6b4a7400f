#!/bin/sh
# Lints each flavor of the runtime. An ordinary `cargo clippy` sees only the parts that all of them share.
set -eu
cd "$(dirname "$0")/.."

flavors=$(sed -n 's/.*cfg(flavor, values(\(.*\)))".*/\1/p' crates/runtime/build.rs | tr -d '",')
for flavor in ${flavors:?}; do
    if [ "$flavor" = stock ]; then set --; else set -- --cfg=own; fi
    cargo clippy --package asiago-runtime --target-dir target/runtime-lint -- \
        -D warnings -C panic=abort --cfg="flavor=\"$flavor\"" "$@"
done
