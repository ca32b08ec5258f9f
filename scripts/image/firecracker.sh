#!/bin/sh
# Puts firecracker and jailer into the folder $2, from where the Dockerfile's FIRECRACKER argument says. $1 is the
# folder of local files.
set -eu
files=$1
target=$2
mkdir -p "$target"

case "$FIRECRACKER" in
release)
  release="v$FIRECRACKER_VERSION-x86_64"
  cd "$(mktemp -d)"
  curl --fail --silent --show-error --location --retry 3 --output release.tgz \
    "$FIRECRACKER_RELEASES/v$FIRECRACKER_VERSION/firecracker-$release.tgz"
  if ! echo "$FIRECRACKER_SHA256  release.tgz" | sha256sum --check --strict --status; then
    echo "firecracker-$release.tgz does not match FIRECRACKER_SHA256. Each version needs its own checksum." >&2
    exit 1
  fi
  tar -xzf release.tgz --strip-components=1
  for program in firecracker jailer; do install "$program-$release" "$target/$program"; done
  ;;
local)
  if [ ! -f "$files/firecracker" ] || [ ! -f "$files/jailer" ]; then
    echo "FIRECRACKER=local needs --build-context firecracker-files=FOLDER, with firecracker and jailer in it." >&2
    exit 1
  fi
  install "$files/firecracker" "$files/jailer" "$target"
  ;;
none) ;;
*)
  echo "FIRECRACKER is '$FIRECRACKER', but must be release, local or none." >&2
  exit 1
  ;;
esac
