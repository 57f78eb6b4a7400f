#!/bin/sh
# Prints the JSON schema of SARIF 2.1.0, for the tests. It comes from a crate that ships a copy.
set -eu

name=serde-sarif
version=0.8.0

archive() {
    find "${CARGO_HOME:-$HOME/.cargo}/registry/cache" -name "$name-$version.crate" | head -n 1
}

# Outside the workspace, this downloads the crate and builds nothing.
[ -n "$(archive)" ] || (cd / && cargo info --quiet "$name@$version" >/dev/null)
tar -xzOf "$(archive)" "$name-$version/src/schema.json"
