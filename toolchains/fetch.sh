#!/usr/bin/env bash
# Unpacks what a self-contained build needs from Debian's archive. Needs no root, and leaves the
# host's package lists and architectures alone.
#
#   fetch.sh sysroot ARCHITECTURE FOLDER   headers and test libraries for arm64, armhf or amd64
#   fetch.sh python ARCHITECTURE FOLDER    Python and the libraries that wheels need, to run in qemu
#   fetch.sh abseil FOLDER                 abseil's source, as Debian's archives of it are not
#                                          position-independent
#   fetch.sh tflite FOLDER                 TensorFlow Lite's own C headers, for tests. Only Debian's
#                                          unstable suite has them
set -euo pipefail

# The C and C++ libraries come with the compiler.
readonly SYSROOT_PACKAGES=(
  libeigen3-dev libflatbuffers-dev libhwy-dev libxxhash-dev nlohmann-json3-dev libgtest-dev
  libgmock-dev)
readonly PYTHON_PACKAGES=(
  python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libc6 libgcc-s1 libstdc++6 libgomp1
  libbz2-1.0 libexpat1 libffi8 liblzma5 libssl3 zlib1g)
readonly KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# Prints the host's entries for Debian's own archive, as entries of the given type.
debian_sources() {
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --no-release-info --format "$1"' $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Identifier: Packages' 'Component: main' |
    grep -E "/debian(-security)?/ $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" | sort -u
}

private_apt() {
  apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
    -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- \
    -o Dir::State::Lists="$work/lists" -o Dir::State::status="$work/status" \
    -o Dir::Cache="$work/cache" -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none "$@"
}

case ${1:-}:$# in
  sysroot:3) architecture=$2 type=deb packages=("${SYSROOT_PACKAGES[@]}") ;;
  python:3) architecture=$2 type=deb packages=("${PYTHON_PACKAGES[@]}") ;;
  abseil:2) architecture=$(dpkg --print-architecture) type=deb-src ;;
  tflite:2) architecture=amd64 type=deb packages=(libtensorflow-lite-dev) ;;
  *) echo "usage: $0 sysroot|python ARCHITECTURE FOLDER | abseil|tflite FOLDER" >&2 && exit 2 ;;
esac
folder=$(realpath -m -- "${!#}")
if [[ $type == deb ]]; then
  # One from an earlier list of packages gets the missing ones.
  ! grep -qsxF "${packages[*]}" "$folder/packages.txt" || exit 0
else
  [[ ! -e $folder ]] || exit 0
fi

# The folder appears only once it is whole.
mkdir -p "$(dirname "$folder")"
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache
touch status
debian_sources "$type" >sources.list || { echo "$0: apt lists no Debian archive" >&2 && exit 1; }
if [[ $1 == tflite ]]; then
  archive=$(grep -m1 -oE '\S+/debian/' sources.list)
  echo "deb [signed-by=$KEYRING] $archive unstable main" >sources.list
fi
private_apt update --error-on=any
if [[ $type == deb ]]; then
  private_apt download "${packages[@]}"
  for package in ./*.deb; do dpkg -x "$package" unpacked; done
  [[ ! -e $folder ]] || cp -a unpacked/. "$folder"
  echo "${packages[*]}" >unpacked/packages.txt
else
  private_apt source --download-only abseil
  dpkg-source -q --no-check -x ./*.dsc unpacked >/dev/null
fi
if [[ -e $folder ]]; then mv unpacked/packages.txt "$folder"; else mv unpacked "$folder"; fi
