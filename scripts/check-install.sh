#!/bin/sh
# Installs asiago in each way into a temporary folder, and has each installation find a bug outside the
# checkout. The git URL gives the last commit. It takes two release builds, so CI leaves it out.
# Arguments, such as --debug, go to cargo install.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$root/target}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() { echo "check-install: $*" >&2; exit 1; }

# Builds a project with a shared library, and runs the step of the action that fuzzes on it.
check() (
    for name in asiago asiago-cc asiago-c++; do
        [ -x "$2/$name" ] || fail "$1: $name was not installed"
    done
    export PATH="$2:$PATH" ASIAGO_CACHE="$work/$1-cache"
    cp -r "$root/tests/builds/project" "$work/$1-project"
    cd "$work/$1-project"
    git init --quiet
    commit() { git -c user.name=check -c user.email=check@example.invalid commit --quiet --allow-empty -m "$1"; }
    commit "Start"
    git add parse.c
    commit "Add the parser"
    asiago-c++ "$root/tests/builds/running/streams.cc" -o streams
    make --silent -f Makefile.plain CC=asiago-cc
    mkdir seeds
    echo seed >seeds/first

    : >outputs
    RUNNER_TEMP=$work STATE=$PWD/state GITHUB_OUTPUT=outputs PULL_REQUEST_BASE='' INPUT_BASE=HEAD~1 \
        INPUT_PROGRAM=./tool INPUT_SEEDS=seeds INPUT_TIME=2m INPUT_JOBS=1 INPUT_OPTIONS='' \
        INPUT_FUZZ_OPTIONS='' "$root/scripts/action.sh" fuzz >log 2>&1 || true
    if ! grep -qx found=true outputs || ! asiago findings state/out | grep -q heap-buffer-overflow; then
        cat log >&2
        fail "$1: the bug was not found"
    fi
    echo "check-install: $1 works"
)

cd "$work"
cargo install --quiet --locked "$@" --path "$root/crates/asiago" --root path
path/bin/asiago --version
check path "$work/path/bin"

package=$("$root/scripts/deb.sh" "$work/path/bin" "$work")
apt-get install --simulate "$package" >/dev/null || fail "apt cannot satisfy the package's dependencies"
dpkg-deb --extract "$package" deb
check deb "$work/deb/usr/bin"

# Cargo would take what it built from the checkout for the commit.
unset CARGO_TARGET_DIR
cargo install --quiet --locked "$@" --git "file://$root" --rev "$(git -C "$root" rev-parse HEAD)" --root git asiago
git/bin/asiago --version
check git "$work/git/bin"
