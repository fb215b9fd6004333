#!/usr/bin/env bash
# Builds a Python on musl for the wheels' tests, as Debian has none. It is unoptimized, and has only
# the modules that need no library but zlib. STROP_ZIG names the compiler.
#
#   musl_python.sh x86_64|aarch64 FOLDER   leaves FOLDER/usr/bin/python3.11
set -euo pipefail
here=$(dirname "$(realpath "$0")")
processor=$1 folder=$(realpath -m -- "$2")
[[ ! -e $folder/usr/bin/python3.11 ]] || exit 0

sources=$here/../.cache/sources python=$here/../.cache/python-source
"$here/fetch.sh" sources "$sources"
"$here/fetch.sh" python-source "$python"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

compiler=("$here/zig/cc" "--target=$processor-linux-musl" -O0 -w)
for file in adler32 crc32 deflate inffast inflate inftrees trees zutil; do
  "${compiler[@]}" -c "$sources/zlib/$file.c" -o "$file.o"
done
ar rcs libz.a ./*.o

"$python/configure" --quiet --prefix=/usr "--host=$processor-linux-musl" "--build=$(uname -m)-pc-linux-gnu" \
  --with-build-python=python3.11 --with-pkg-config=no --without-ensurepip --without-static-libpython \
  --disable-ipv6 --disable-test-modules "CC=${compiler[*]}" OPT=-DNDEBUG LDFLAGS=-dynamic "READELF=$(command -v readelf)" \
  AR=ar "CPPFLAGS=-I$sources/zlib" MODULE_BUILDTYPE=static ac_cv_file__dev_ptmx=no ac_cv_file__dev_ptc=no \
  ac_cv_func_preadv2=no ac_cv_func_pwritev2=no # Zig's musl has these, and Debian's does not.
{
  grep -vE '^(zlib|_codecs_|_crypt|_decimal|_elementtree)' Modules/Setup.stdlib
  echo '*static*'
  echo "zlib zlibmodule.c $work/libz.a"
} >Modules/Setup.local
make -s Makefile
make -s -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" python pybuilddir.txt

library=$folder/usr/lib/python3.11
mkdir -p "$library/lib-dynload" "$folder/usr/bin"
tar -c -C "$python/Lib" --exclude=test . | tar -x -C "$library"
cp "$(cat pybuilddir.txt)"/_sysconfigdata*.py "$library"
cp python "$folder/usr/bin/python3.11"
