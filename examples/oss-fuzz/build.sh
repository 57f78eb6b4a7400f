#!/bin/bash
# Runs the project's own build script, which is build-project.sh, and turns its fuzz targets into bundles.
set -eu

# Every other build, such as the one for coverage, stays as it was.
case $FUZZING_ENGINE/$ARCHITECTURE/$SANITIZER in
libfuzzer/x86_64/address | libfuzzer/x86_64/undefined) ;;
*) exec bash -eux "$SRC/build-project.sh" ;;
esac

export CC=asiago-cc CXX=asiago-c++ LIB_FUZZING_ENGINE=-fsanitize=fuzzer
# The libFuzzer that comes with this clang links only with libstdc++.
export CXXFLAGS=${CXXFLAGS//-stdlib=libc++/}
export ASIAGO_CACHE=${ASIAGO_CACHE:-$WORK/asiago-cache}
bash -eux "$SRC/build-project.sh"

for target in "$OUT"/*; do
    case $target in *.so | *.so.*) continue ;; esac
    # A bundle from an earlier build may still be there.
    if [ -f "$target" ] && [ -x "$target" ] && grep -q LLVMFuzzerTestOneInput "$target" &&
        ! tail -c 64 "$target" | grep -q 'asiago bundle'; then
        asiago bundle "$target" -o "$OUT"
    fi
done
