#!/usr/bin/env bash
# Unpacks TensorFlow Lite's own C headers into .cache/tflite-headers, for the clients in this folder.
# Only Debian's unstable suite has them. Needs no root, and leaves the host's package lists alone.
set -euo pipefail

readonly PACKAGE=libtensorflow-lite-dev KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg
folder=$(realpath -m -- "$(dirname "$0")/../../../.cache/tflite-headers")
[[ ! -e $folder ]] || exit 0

private_apt() {
  # Headers are the same for every architecture.
  apt-get -qq -o APT::Architecture=amd64 -o APT::Architectures=amd64 \
    -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- \
    -o Dir::State::Lists="$work/lists" -o Dir::State::status="$work/status" \
    -o Dir::Cache="$work/cache" -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none "$@"
}

# shellcheck disable=SC2016 # apt expands it.
archive=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -E '/debian/$' |
  sort -u | sed -n 1p) || { echo "$0: apt lists no Debian archive" >&2 && exit 1; }

# The folder appears only once it is whole.
mkdir -p "$(dirname "$folder")"
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache
touch status
echo "deb [signed-by=$KEYRING] $archive unstable main" >sources.list
private_apt update --error-on=any
private_apt download "$PACKAGE"
dpkg -x ./*.deb unpacked
mv unpacked/usr/include "$folder"
