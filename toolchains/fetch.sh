#!/usr/bin/env bash
# Unpacks what a self-contained build needs from Debian's archive. Needs no root, and leaves the
# host's package lists and architectures alone.
#
#   fetch.sh sysroot ARCHITECTURE FOLDER   headers and test libraries for arm64, armhf or amd64
#   fetch.sh python ARCHITECTURE FOLDER    Python and the libraries that wheels need, to run in qemu
#   fetch.sh python-headers ARCHITECTURE FOLDER
#   fetch.sh system ARCHITECTURE SUITE PACKAGE... FOLDER
#                                          these packages with all that they depend on
#   fetch.sh abseil FOLDER                 abseil's source, as Debian's archives of it are not
#                                          position-independent
#   fetch.sh python-source FOLDER          the upstream source of Python 3.11
#   fetch.sh sources FOLDER                the upstream source of each pinned dependency.
#                                          `cmake -C FOLDER/sources.cmake` builds with them
#   fetch.sh tflite FOLDER                 TensorFlow Lite's own C headers, for tests. Only Debian's
#                                          unstable suite has them
set -euo pipefail
shopt -s extglob

# The C and C++ libraries come with the compiler.
readonly SYSROOT_PACKAGES=(
  libeigen3-dev libflatbuffers-dev libhwy-dev libxxhash-dev nlohmann-json3-dev libgtest-dev
  libgmock-dev)
readonly PYTHON_PACKAGES=(
  python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libc6 libgcc-s1 libstdc++6 libgomp1
  libbz2-1.0 libexpat1 libffi8 liblzma5 libssl3 zlib1g)
# The names and suites that Debian has the pinned versions under, where not NAME/trixie.
declare -rA SOURCE_PACKAGES=(
  [eigen]=eigen3/trixie [flatbuffers]=flatbuffers/bookworm [json]=nlohmann-json3/trixie
  [stb]=libstb/trixie)
PINS=$(sed -nE 's/^strop_pin\((\S+ \S+) .*/\1/p' "$(dirname "$0")/../cmake/dependencies/pins.cmake")
readonly PINS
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

unpack_pinned_sources() {
  local name version package
  mkdir unpacked
  while read -r name version; do
    package=${SOURCE_PACKAGES[$name]:-$name/trixie}
    private_apt source --download-only --only-source "$package" >/dev/null
    mkdir "unpacked/$name"
    # This fails if Debian has another version.
    tar -xf "${package%/*}"_*"$version"*.orig.tar.@(bz2|gz|xz) -C "unpacked/$name" \
      --strip-components=1 --no-same-owner
    echo "set(FETCHCONTENT_SOURCE_DIR_STROP_${name^^} \${CMAKE_CURRENT_LIST_DIR}/$name CACHE PATH \"\")"
  done <<<"$PINS" >sources.cmake
  mv sources.cmake unpacked
  echo "$PINS" >unpacked/pins.txt
}

# None means the host's own.
suites=()
case ${1:-}:$# in
  sysroot:3) architecture=$2 type=deb packages=("${SYSROOT_PACKAGES[@]}") ;;
  python:3) architecture=$2 type=deb packages=("${PYTHON_PACKAGES[@]}") ;;
  python-headers:3) architecture=$2 type=deb packages=(libpython3.11-dev) ;;
  system:[5-9]) architecture=$2 type=deb suites=("$3") packages=("${@:4:$#-4}") ;;
  abseil:2 | python-source:2) architecture=$(dpkg --print-architecture) type=deb-src ;;
  sources:2) architecture=$(dpkg --print-architecture) type=deb-src suites=(bookworm trixie) ;;
  tflite:2) architecture=amd64 type=deb suites=(unstable) packages=(libtensorflow-lite-dev) ;;
  *) sed -n 's/^#   /usage: /p' "$0" | grep fetch.sh >&2 && exit 2 ;;
esac
folder=$(realpath -m -- "${!#}")
if [[ $type == deb ]]; then
  # One from an earlier list of packages gets the missing ones.
  ! grep -qsxF "${packages[*]}" "$folder/packages.txt" || exit 0
elif [[ $1 == sources ]]; then
  ! cmp -s "$folder/pins.txt" - <<<"$PINS" || exit 0
else
  [[ ! -e $folder ]] || exit 0
fi

# The folder appears only once it is whole.
mkdir -p "$(dirname "$folder")"
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache partial
touch status
debian_sources "$type" >sources.list || { echo "$0: apt lists no Debian archive" >&2 && exit 1; }
if ((${#suites[@]})); then
  archive=$(grep -m1 -oE '\S+/debian/' sources.list)
  printf "$type [signed-by=$KEYRING] ${archive//%/%%} %s main\n" "${suites[@]}" >sources.list
fi
private_apt update --error-on=any
if [[ $type == deb ]]; then
  if [[ $1 == system ]]; then
    private_apt -o Dir::Cache::Archives="$work" install --download-only --no-install-recommends \
      "${packages[@]}"
  else
    private_apt download "${packages[@]}"
  fi
  for package in ./*.deb; do dpkg -x "$package" unpacked; done
  [[ ! -e $folder ]] || cp -a unpacked/. "$folder"
  echo "${packages[*]}" >unpacked/packages.txt
elif [[ $1 == sources ]]; then
  unpack_pinned_sources
  [[ ! -e $folder ]] || cp -a unpacked/. "$folder"
elif [[ $1 == python-source ]]; then
  private_apt source --download-only python3.11
  dpkg-source -q --no-check --skip-debianization -x ./*.dsc unpacked >/dev/null
else
  private_apt source --download-only abseil
  dpkg-source -q --no-check -x ./*.dsc unpacked >/dev/null
fi
if [[ -e $folder ]]; then mv unpacked/*.txt "$folder"; else mv unpacked "$folder"; fi
