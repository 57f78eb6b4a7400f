#!/bin/sh
# A project's own script, for examples/oss-fuzz/build.sh to run.
# shellcheck disable=SC2086 # the flags are lists of words
set -eu

$CXX $CXXFLAGS "$SRC/checks.cc" $LIB_FUZZING_ENGINE -o "$OUT/checks_fuzzer"
printf '# Two of them.\n"one"\nname="two"\n' >"$OUT/checks_fuzzer.dict"
