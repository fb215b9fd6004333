# shellcheck shell=bash
# `./dev cross windows`. Sourced by ./dev, whose functions it uses.

readonly WINDOWS_PACKAGES=(g++-mingw-w64-x86-64-posix cmake ninja-build ccache flatbuffers-compiler)

# configure_windows PRESET FOLDER [CMAKE_OPTION...] takes a preset's settings, into build/FOLDER.
configure_windows() {
  need_packages "${WINDOWS_PACKAGES[@]}"
  need_sources
  cmake --preset "$1" -B "build/$2" --toolchain "$PWD/toolchains/windows.cmake" \
    -C .cache/sources/sources.cmake -DSTROP_BUILD_EXAMPLES=OFF -DSTROP_BUILD_TESTS=OFF "${@:3}" \
    --log-level=WARNING >/dev/null
}

cross_windows() {
  local dist=build/windows/dist
  configure_windows no-onednn windows
  compile windows strop_shared strop_cli
  # All but a few files of this build come from the compiler cache.
  configure_windows run-only windows-run-only
  compile windows-run-only strop-run
  rm -rf $dist
  cmake --install build/windows --prefix $dist --strip >/dev/null
  x86_64-w64-mingw32-strip -o $dist/bin/strop-run.exe build/windows-run-only/bin/strop-run.exe
  # Its C and thread libraries are linked in.
  cp /usr/share/doc/mingw-w64-common/copyright $dist/share/doc/strop/third-party/mingw-w64.txt
  stat -c "%8s bytes  %n" $dist/bin/*
}
