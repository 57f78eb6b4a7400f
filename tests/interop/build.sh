#!/bin/sh
# A build script as OSS-Fuzz runs it.
# shellcheck disable=SC2086 # the flags are lists of words
set -eu

clang-22 -shared -fPIC "$SRC/classify.c" -o "$WORK/libclassify.so"
$CC $CFLAGS -c "$SRC/verdicts.c" -o "$WORK/verdicts.o"
$CXX $CXXFLAGS "$WORK/verdicts.o" $LIB_FUZZING_ENGINE -L"$WORK" -lclassify -Wl,-rpath,"$WORK" -o "$OUT/verdicts"
echo '"token"' >"$OUT/verdicts.dict"
