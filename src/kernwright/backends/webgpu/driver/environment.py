"""Finds a Vulkan loader and a software driver that were installed into Python's environment."""

import contextlib
import ctypes
import os
import sys
from pathlib import Path

_LOADER = "libvulkan.so.1"
_DRIVER_LISTS = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
_GPU_NODES = ("dri/renderD*", "nvidia*", "nvgpu*", "nvhost*", "dxg", "mali*", "kgsl*")


def _installed(pattern: str) -> list[Path]:
    """A conda environment holds such files itself; a virtual one may in its folder `vulkan`."""
    prefix = Path(sys.prefix)
    return [path for folder in (prefix / "vulkan", prefix) for path in sorted(folder.glob(pattern))]


def load_vulkan_loader() -> None:
    """Once it is loaded, every library in this process finds it by its name."""
    if sys.platform == "linux":
        for path in (_LOADER, *_installed(f"lib/{_LOADER}")):
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(path))
                return


def may_have_gpu() -> bool:
    """Told without loading any driver."""
    return sys.platform != "linux" or any(any(Path("/dev").glob(node)) for node in _GPU_NODES)


def own_software_driver() -> Path | None:
    """The environment's lavapipe, unless the user has chosen the drivers."""
    if any(os.environ.get(name) for name in _DRIVER_LISTS):
        return None
    return next(iter(_installed("share/vulkan/icd.d/lvp_icd*.json")), None)


def choose_driver(manifest: Path | None) -> None:
    """For the whole process and its children, so that peers run on the same adapter."""
    if manifest is None:
        del os.environ[_DRIVER_LISTS[-1]]
    else:
        os.environ[_DRIVER_LISTS[-1]] = str(manifest)
