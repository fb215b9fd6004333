# shellcheck shell=bash
# `./dev wheel`. Sourced by ./dev, whose functions it uses.

command_wheel() {
  (($# <= 1)) || fail "wheel takes one folder" 2
  local folder
  folder=$(cd "$CALLER_FOLDER" && realpath -m -- "${1:-$OLDPWD/build/dist}")
  need_packages "${BUILD_PACKAGES[@]}" python3-dev
  need_python test
  say "Building the wheel"
  PATH=$(realpath -s "$VENV/bin"):$PATH STROP_RELEASE_PRESET=1 \
    CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)} \
    "$VENV/bin/python" apps/python/build_wheel.py "$folder"
}
