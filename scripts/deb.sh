#!/bin/sh
# Packs the executables of a release build as a Debian package, and prints its path.
#
#   scripts/deb.sh [FOLDER_OF_EXECUTABLES [OUTPUT_FOLDER]]
set -eu

LLVM=22

root=$(cd "$(dirname "$0")/.." && pwd)
bin=${1:-${CARGO_TARGET_DIR:-$root/target}/release}
out=${2:-$bin}
[ -x "$bin/asiago" ] || { echo "deb: $bin/asiago is missing; run cargo build --release" >&2; exit 1; }
version=$("$bin/asiago" --version | cut -d' ' -f2)
glibc=$(objdump -T "$bin/asiago" "$bin/asiago-cc" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
umask 022
chmod 755 "$tree"
install -Ds -t "$tree/usr/bin" "$bin/asiago" "$bin/asiago-cc"
ln -s asiago-cc "$tree/usr/bin/asiago-c++"

doc=$tree/usr/share/doc/asiago
mkdir -p "$doc"
cp -r "$root/README.md" "$root/ARCHITECTURE.md" "$root/docs" "$root/examples" "$doc"
cat "$root/LICENSE-MIT" "$root/LICENSE-APACHE" >"$doc/copyright"
for completion in bash:bash-completion/completions/asiago zsh:zsh/vendor-completions/_asiago \
    fish:fish/vendor_completions.d/asiago.fish; do
    file=$tree/usr/share/${completion#*:}
    mkdir -p "$(dirname "$file")"
    "$bin/asiago" completions "${completion%%:*}" >"$file"
done

size=$(du -sk "$tree" | cut -f1)
mkdir "$tree/DEBIAN"
cat >"$tree/DEBIAN/control" <<END
Package: asiago
Version: $version
Architecture: amd64
Maintainer: ${DEB_MAINTAINER:-The asiago project}
Installed-Size: $size
Depends: libc6 (>= ${glibc#GLIBC_}), libgcc-s1, clang-$LLVM, lld-$LLVM, llvm-$LLVM, libclang-rt-$LLVM-dev
Suggests: gdb
Section: devel
Priority: optional
Description: sanitizer-guided fuzzer for C and C++
 Finds memory errors and undefined behaviour in libFuzzer harnesses and in
 unmodified programs, and confirms each with clang's own sanitizers.
END

package=$out/asiago_${version}_amd64.deb
dpkg-deb --root-owner-group --build "$tree" "$package" >&2
echo "$package"
