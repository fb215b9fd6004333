# shellcheck shell=bash
# `./dev wheel`. Sourced by ./dev, whose functions it uses.

# For each target: Debian's name for its processor, its wheel's tag, and Zig's name for it.
declare -rA WHEEL_TARGETS=(
  [x86-64]='amd64 manylinux_2_17_x86_64'
  [aarch64]='arm64 manylinux_2_17_aarch64 aarch64-linux-gnu.2.17'
  [armhf]='armhf manylinux_2_17_armv7l arm-linux-gnueabihf.2.17'
  [x86-64-musl]='amd64 musllinux_1_2_x86_64 x86_64-linux-musl'
  [aarch64-musl]='arm64 musllinux_1_2_aarch64 aarch64-linux-musl')

# oneDNN runs on GCC's OpenMP library, which Clang cannot call. So x86-64 is compiled by the release
# of GCC that its microkernels are tuned with, as conda-forge builds it for an old glibc.
readonly WHEEL_GCC_PACKAGES=(gxx_impl_linux-64=12.4.0 sysroot_linux-64=2.17 libgomp=15.2.0)
readonly WHEEL_GCC_FOLDER=.cache/wheel-gcc
# Intel's own build of oneDNN 2.6. Those from 3.2 on need glibc 2.27.
readonly WHEEL_ONEDNN_VERSION=2022.2.1 WHEEL_ONEDNN_FOLDER=.cache/wheel-onednn

need_wheel_gcc_and_onednn() {
  local notices=$WHEEL_ONEDNN_FOLDER/notices
  if [[ ! -e $WHEEL_GCC_FOLDER/lib/libgomp.so.1 ]]; then
    command -v micromamba >/dev/null || fail "this wheel needs micromamba, to fetch GCC from conda-forge"
    say "Installing GCC into $WHEEL_GCC_FOLDER"
    micromamba create --quiet --yes --prefix "$PWD/$WHEEL_GCC_FOLDER" -c conda-forge \
      "${WHEEL_GCC_PACKAGES[@]}"
  fi
  [[ ! -e $notices/libgomp.txt ]] || return 0
  say "Installing oneDNN into $WHEEL_ONEDNN_FOLDER"
  "$VENV/bin/pip" install --quiet --disable-pip-version-check --no-deps --prefix $WHEEL_ONEDNN_FOLDER \
    onednn{,-devel}-cpu-gomp==$WHEEL_ONEDNN_VERSION
  mkdir -p $notices
  cat $WHEEL_ONEDNN_FOLDER/share/doc/onednn/{LICENSE,THIRD-PARTY-PROGRAMS} >$notices/onednn.txt
  {
    echo "libgomp is conda-forge's ${WHEEL_GCC_PACKAGES[-1]}, from the source at https://gcc.gnu.org."
    cat $WHEEL_GCC_FOLDER/share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION /usr/share/common-licenses/GPL-3
  } >$notices/libgomp.txt
}

run_build_wheel() {
  PATH=$(realpath -s "$VENV/bin"):$PATH \
    CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)} \
    "$VENV/bin/python" apps/python/build_wheel.py "$@"
}

# pack_archive BUILD_FOLDER ARCHIVE_FOLDER TARGET
pack_archive() {
  local name
  compile "${1#build/}" strop_shared strop_cli strop_drop_in
  name=strop-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$1/CMakeCache.txt")-$3
  rm -rf "${1:?}/$name"
  cmake --install "$1" --component Unspecified --prefix "$PWD/$1/$name" >/dev/null
  tar -czf "$1/$name.tar.gz" -C "$1" --owner=0 --group=0 --sort=name "$name"
  mv "$1/$name.tar.gz" "$2"
}

# build_portable_wheel TARGET FOLDER
build_portable_wheel() {
  local architecture tag triple build=build/wheel-$1 headers settings=() options=()
  read -r architecture tag triple <<<"${WHEEL_TARGETS[$1]}"
  headers=$PWD/.cache/python-headers/$architecture
  need_packages cmake ninja-build binutils flatbuffers-compiler
  need_python test
  need_sources
  toolchains/fetch.sh python-headers "$architecture" "$headers"

  # The limited API takes only the sizes of types from pyconfig.h, so glibc's serves musl too.
  local configs=("$headers"/usr/include/*/python3.11)
  # Some systems have pages of 16 or 64 KB.
  local -x LDFLAGS='-s -Wl,-z,max-page-size=65536' _PYTHON_HOST_PLATFORM=linux-${tag#*_*_*_}
  local definitions=(
    "STROP_PYTHON_HEADERS=${configs[0]};$headers/usr/include/python3.11;$headers/usr/include"
    CMAKE_INSTALL_LIBDIR=lib CMAKE_BUILD_WITH_INSTALL_RPATH=ON 'CMAKE_C_FLAGS_RELEASE=-O2 -DNDEBUG'
    CMAKE_EXPORT_COMPILE_COMMANDS=ON)
  if [[ $triple ]]; then
    need_python wheel
    local -x STROP_ZIG
    STROP_ZIG=$("$VENV/bin/python" -c 'import ziglang; print(ziglang.__path__[0])')/zig
    definitions+=("CMAKE_TOOLCHAIN_FILE=$PWD/toolchains/zig.cmake" "STROP_TRIPLE=$triple"
      STROP_ONEDNN=OFF)
  else
    need_wheel_gcc_and_onednn
    local gcc=$PWD/$WHEEL_GCC_FOLDER onednn=$PWD/$WHEEL_ONEDNN_FOLDER
    local -x CC=$gcc/bin/x86_64-conda-linux-gnu-gcc CXX=$gcc/bin/x86_64-conda-linux-gnu-g++
    local -x AUDITWHEEL_LD_LIBRARY_PATH=$onednn/lib:$build/runtime
    # oneDNN takes the system's C++ library, which this linker does not see.
    LDFLAGS+=' -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL,--allow-shlib-undefined'
    definitions+=("dnnl_DIR=$onednn/lib/cmake/dnnl" STROP_ONEDNN=ON)
    options=(--notices "$onednn/notices")
    # Only this one of GCC's libraries goes into the wheel.
    mkdir -p "$build/runtime"
    cp "$gcc/lib/libgomp.so.1" "$build/runtime"
  fi

  say "Building the wheel for $1"
  settings=("build-dir=$build" install.strip=false "cmake.args=-C$PWD/.cache/sources/sources.cmake"
    "${definitions[@]/#/cmake.define.}")
  run_build_wheel "$2" --platform "$tag" "${options[@]}" "${settings[@]}"
  # The archive needs nothing but the C library.
  [[ $triple ]] || cmake "$build" -DSTROP_ONEDNN=OFF --log-level=WARNING >/dev/null
  pack_archive "$build" "$2" "$1"
}

command_wheel() {
  local target='' folder
  if [[ ${1:-} == --target && $# -ge 2 ]]; then
    target=$2
    [[ -n $target && -v WHEEL_TARGETS[$target] ]] ||
      fail "there is no target '$target'; choose x86-64, aarch64, armhf, x86-64-musl or aarch64-musl" 2
    shift 2
  fi
  [[ $# -le 1 && ${1:-} != -* ]] || fail "usage: ./dev wheel [--target NAME] [FOLDER]" 2
  folder=$(cd "$CALLER_FOLDER" && realpath -m -- "${1:-$OLDPWD/build/dist}")
  if [[ -n $target ]]; then
    build_portable_wheel "$target" "$folder"
    return
  fi
  need_packages "${BUILD_PACKAGES[@]}" python3-dev
  need_python test
  say "Building the wheel"
  STROP_RELEASE_PRESET=1 run_build_wheel "$folder"
}
