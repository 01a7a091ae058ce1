#!/bin/sh
# Installs Debian or Ubuntu packages where that needs no password: as root, or in CI.
set -eu

sudo=
if [ "$(id -u)" != 0 ] && [ -n "${CI:-}" ]; then
    sudo="sudo --non-interactive"
elif [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "Install these packages, or your system's like them: $*" >&2
    exit 1
fi
echo "Installing $*"
# One source that is out of reach must not keep us from the others.
$sudo apt-get update -qq || true
$sudo env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
