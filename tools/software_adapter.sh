#!/bin/sh
# Gives a Linux machine that has no GPU a software Vulkan adapter, Mesa's lavapipe.
# conda-forge's goes into the environment, where Kernwright looks for it. It is preferred to the
# system's, as ONNX Runtime refuses older ones. Usage: software_adapter.sh VENV
set -u
venv=$1

has_adapter() {
    "$venv/bin/python" - "$1" <<'END'
import sys
from kernwright.backends.webgpu.driver.adapters import list_adapters

usable = [a for a in list_adapters() if not (a.software and a.backend == "OpenGL")]
sys.exit(not any(sys.argv[1] == "any" or not a.software for a in usable))
END
}

has_adapter hardware && exit 0
if [ "$(uname -s)" = Linux ]; then
    if [ ! -d "$venv/vulkan/share/vulkan" ] && command -v micromamba >/dev/null; then
        echo "Installing a software Vulkan adapter into $venv/vulkan"
        micromamba create --quiet --yes --prefix "$(cd "$venv" && pwd)/vulkan" \
            --override-channels --channel conda-forge mesa-lavapipe libvulkan-loader \
            || rm -rf "$venv/vulkan"
    fi
    has_adapter any || "$(dirname "$0")/debian_packages.sh" mesa-vulkan-drivers libvulkan1
fi
has_adapter any
