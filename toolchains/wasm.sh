# shellcheck shell=bash
# `./dev cross wasm`. Sourced by ./dev, whose functions it uses.

readonly EMSCRIPTEN_VERSION=4.0.9 EMSCRIPTEN_FOLDER=.cache/emscripten
# Apart from Emscripten, which is far larger, as linting needs only these. Tests use this Node.
readonly WEB_PACKAGES=(typescript=5.9.3 biome=2.4.10 nodejs=22) WEB_FOLDER=.cache/web-tools

can_get_web_tools() { [[ -e $WEB_FOLDER/bin/biome ]] || command -v micromamba >/dev/null; }

need_web_tools() {
  can_get_web_tools || fail "the npm package needs micromamba, to fetch its tools"
  [[ ! -e $WEB_FOLDER/bin/biome ]] || return 0
  say "Installing ${WEB_PACKAGES[*]} into $WEB_FOLDER"
  micromamba create --quiet --yes --prefix "$PWD/$WEB_FOLDER" -c conda-forge "${WEB_PACKAGES[@]}"
}

# web_tool PROGRAM ARGUMENT...
web_tool() { CONDA_PREFIX=$PWD/$WEB_FOLDER PATH=$PWD/$WEB_FOLDER/bin:$PATH "$@"; }

cross_wasm() {
  local emscripten=$PWD/$EMSCRIPTEN_FOLDER
  need_packages cmake ninja-build ccache flatbuffers-compiler
  need_web_tools
  need_from_conda emscripten=$EMSCRIPTEN_VERSION $EMSCRIPTEN_FOLDER emscripten-$EMSCRIPTEN_VERSION
  need_sources
  local -x PATH=$emscripten/bin:$PATH
  emcmake cmake -S . -B build/wasm -G Ninja -C .cache/sources/sources.cmake --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=MinSizeRel -DSTROP_INSTALL=OFF -DSTROP_ONEDNN=OFF \
    "-DCMAKE_CXX_COMPILER_LAUNCHER=env;CCACHE_BASEDIR=$PWD;ccache" >/dev/null
  compile wasm strop_npm
  rm -rf build/wasm/dist
  cmake --install build/wasm --prefix build/wasm/dist >/dev/null
  web_tool tsc --project apps/web --outDir build/wasm/dist
  local tarball
  tarball=$(cd build/wasm && npm pack --silent ./dist)
  stat -c '%8s bytes  %n' build/wasm/dist/lib/strop.wasm "build/wasm/$tarball"
}

# Writes the commands that clang-tidy needs for the files that only this port compiles. Debian's
# headers for WebAssembly stand in for Emscripten's.
configure_web_lint() {
  local folder=$PWD/build/lint-web file command separator='['
  need_packages clang-22 libc++-22-dev-wasm32 wasi-libc
  mkdir -p "$folder/include"
  ln -sfn /usr/include/hwy "$folder/include/hwy"
  ln -sf /usr/bin/clang-22 "$folder/wasm32-wasi-clang++"
  for file in apps/web/*.cc schema/os/web/*.cc kernels/microkernels/per_isa/wasm/*.cc; do
    command="g++ -I$PWD/runtime/include"
    [[ $file != kernels/* ]] || command="$folder/wasm32-wasi-clang++ -isystem $folder/include \
      -msimd128 -fno-exceptions -DSTROP_SIMD_ISA=simd128 -DHWY_COMPILE_ONLY_STATIC"
    printf '%s{"directory": "%s", "file": "%s", "command": "%s"}\n' \
      "$separator" "$folder" "$PWD/$file" "$command -std=c++20 -I$PWD -o none"
    separator=,
  done >"$folder/compile_commands.json"
  echo ']' >>"$folder/compile_commands.json"
}

# checks_web PATH... tells whether those hold any of the package's source, and installs its tools.
checks_web() {
  [[ $(find "$@" -path 'apps/web/*' -print -quit) ]] || return 1
  if ! can_get_web_tools; then
    say "SKIPPED the TypeScript: its tools need micromamba"
    return 1
  fi
  need_web_tools || fail "the npm package's tools could not be installed"
}

lint_web() {
  checks_web "$@" || return 0
  web_tool tsc --project apps/web --noEmit && (cd apps/web && "$OLDPWD/$WEB_FOLDER/bin/biome" ci)
}

format_web() {
  checks_web "$@" || return 0
  (cd apps/web && "$OLDPWD/$WEB_FOLDER/bin/biome" check --write)
}
