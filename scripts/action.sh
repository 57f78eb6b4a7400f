#!/bin/bash
# The steps of action.yml, which passes its inputs as INPUT_ variables.
#
#   scripts/action.sh prepare|install|build|replay|fuzz|report
#
# STATE is the folder that one run hands to the next. It holds the output folder and the variants.
# shellcheck disable=SC2153 # action.yml sets those variables
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$RUNNER_TEMP/asiago
installed=$work/install

note() { echo "::notice::$*"; }
fail() { echo "::error::$*"; exit 2; }
output() { echo "$1=$2" >>"$GITHUB_OUTPUT"; }
digest() { sha256sum | cut -c 1-16; }

# Fills the array `words`. Nothing in the text is expanded, and a quote is a letter like any other.
split() { read -r -d '' -a words <<<"$1" || true; }

# Runs asiago. A finding must not end the action before the corpus is saved and the report is uploaded.
judge() {
    local status=0
    ASIAGO_CACHE=$STATE/cache asiago "$@" || status=$?
    case $status in
    0) ;;
    1) output found true ;;
    *) exit "$status" ;;
    esac
}

has_campaign() { [ -d "$STATE/out" ] && [ -n "$(ls "$STATE/out")" ]; }

step_prepare() {
    [[ $INPUT_NAME =~ ^[A-Za-z0-9_.-]+$ ]] || fail "The input 'name' may have only letters, digits and _.-"
    [ -n "$INPUT_PROGRAM" ] || fail "Set the input 'program' to an executable, or to a folder of them"
    local sources program
    # The action has no version of its own: a tag or a branch may move. The executables need this glibc.
    sources=$({
        cd "$root"
        find Cargo.toml Cargo.lock crates -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum
        getconf GNU_LIBC_VERSION
    } | digest)
    program=$(digest <<<"$INPUT_NAME $INPUT_PROGRAM")
    output install "$installed"
    output install-key "asiago-install-$sources"
    output state "$work/$program"
    output state-prefix "asiago-state-$program-"
    output out "$work/$program/out"
}

step_install() {
    cd "$root"
    scripts/setup.sh
    if [ ! -x "$installed/bin/asiago" ]; then
        PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH CARGO_TARGET_DIR=$work/target \
            cargo install --locked --path crates/asiago --root "$installed"
    fi
    echo "$installed/bin" >>"$GITHUB_PATH"
}

step_build() {
    CC=asiago-cc CXX=asiago-c++ bash -eo pipefail -c "$INPUT_BUILD"
}

# The workflow says how to run and which program it is, whatever an earlier run has stored.
as_told=(--no-reuse --same-program)
[ -z "${INPUT_FAIL_ON-}" ] || as_told+=(--fail-on="$INPUT_FAIL_ON")

step_replay() {
    # A change that touched no program leaves an output folder without inputs.
    has_campaign && [ -n "$(cd "$STATE/out" && find . \( -path '*/corpus/*' -o -path '*/findings/*' \) -print -quit)" ] || return 0
    split "$INPUT_OPTIONS"
    judge replay "$INPUT_PROGRAM" "$STATE/out" "${as_told[@]}" "${words[@]}"
}

# Prints nothing if there is no change to steer to.
base() {
    local parents
    # A shallow clone hides the parents from other commands.
    mapfile -t parents < <(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p')
    if [ -n "$INPUT_BASE" ]; then
        echo "$INPUT_BASE"
    elif [ -n "$PULL_REQUEST_BASE" ] && [ ${#parents[@]} = 2 ] && [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ]; then
        # GitHub's merge of the pull request. The event may name an older state of the base branch.
        echo "${parents[0]}"
    else
        echo "$PULL_REQUEST_BASE"
    fi
}

write_patch() {
    local commit
    if ! commit=$(git rev-parse --quiet --verify --end-of-options "$1^{commit}"); then
        git fetch --quiet --no-tags --depth=1 --end-of-options origin "$1" ||
            fail "Cannot fetch the commit to compare with; check the input 'base', or check out with fetch-depth: 2"
        commit=FETCH_HEAD
    fi
    git diff --no-color --no-ext-diff --no-textconv "$commit" HEAD -- >"$2"
}

step_fuzz() {
    local patch=$STATE/change.patch base='' flags=()
    mkdir -p "$STATE"
    [ -z "$INPUT_BASE$PULL_REQUEST_BASE" ] || base=$(base)
    if [ -n "$base" ]; then
        write_patch "$base" "$patch"
        # asiago itself picks the programs that the patch touches, and passes if there are none.
        if grep -q '^@@ ' "$patch"; then
            flags+=(--diff "$patch")
        else
            note "No line has changed, so all the code is fuzzed."
        fi
    fi
    [ -z "$INPUT_SEEDS" ] || flags+=(--seeds="$INPUT_SEEDS")
    # Last, since the options may end in the program's own arguments.
    split "$INPUT_FUZZ_OPTIONS $INPUT_OPTIONS"
    judge fuzz "$INPUT_PROGRAM" --out "$STATE/out" "${as_told[@]}" --time="$INPUT_TIME" --jobs="$INPUT_JOBS" \
        --stop-on-finding "${flags[@]}" "${words[@]}"
}

step_report() {
    has_campaign || return 0
    local folder=$STATE-report
    mkdir -p "$folder"
    asiago report "$STATE/out" --html "$folder/report.html" --sarif "$folder/findings.sarif"
    # One file, since a corpus is slow to upload file by file.
    tar -czf "$folder/out.tar.gz" -C "$STATE" out
    output sarif "$folder/findings.sarif"
    output archive "$folder"
}

case ${1-} in
prepare | install | build | replay | fuzz | report) "step_$1" ;;
*) fail "usage: scripts/action.sh prepare|install|build|replay|fuzz|report" ;;
esac
