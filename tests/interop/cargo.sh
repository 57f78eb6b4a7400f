#!/bin/sh
# Stands in for a release build: installs the executables that are being tested, from the folder BUILT.
set -eu

if [ "$1" = --version ]; then
    echo "cargo 99.0.0"
    exit
fi
[ "$1 $2 $3 $5" = "install --locked --path --root" ] && [ -f "$4/Cargo.toml" ] || exit 1
mkdir -p "$6/bin"
ln -s "$BUILT/asiago" "$BUILT/asiago-cc" "$6/bin"
echo "cargo has installed asiago" >&2
