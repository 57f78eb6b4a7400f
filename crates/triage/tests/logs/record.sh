#!/bin/sh
# Records the logs in this folder from clang's own sanitizers, as triage runs them.
set -eu
logs=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp "$logs"/../../../../tests/campaign/bugs.cc "$logs"/../../../../tests/campaign/run_files.cc "$work"
cd "$work"

common="symbolize=0:handle_abort=1:max_allocation_size_mb=2048:stack_trace_format='    #%n %p (%m+%o)'"
export ASAN_OPTIONS="$common:print_legend=0:halt_on_error=0" MSAN_OPTIONS="$common"
export UBSAN_OPTIONS="$common:print_stacktrace=1:report_error_type=1"

# record SANITIZERS WORDS...: one log per list of words, which dashes join in its name.
record() {
    clang++-22 -O1 -gline-tables-only -fno-omit-frame-pointer -no-pie -fsanitize="$1" bugs.cc run_files.cc -o bugs
    tool=${1%%,*}
    shift
    for words in "$@"; do
        echo "$words" >input
        ./bugs input 2>&1 | sed "s|$work|/src|g" | head -n 80 >"$logs/$tool-$(echo "$words" | tr ' ' -).log"
    done
}

record address,undefined heap stack global freed twice wild assert recurse huge "leak drip" \
    "add shift mismatch overlap strcpy"
record memory unset wild
record undefined wild
