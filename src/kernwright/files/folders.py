"""Where Kernwright keeps its own files. Nothing here creates a folder."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """For what can be rebuilt, such as compiled code."""
    if home := _home():
        return home / "cache"
    import platformdirs

    return platformdirs.user_cache_path("kernwright", appauthor=False)


def data_folder() -> Path:
    """For what is costly to lose, such as tuning results."""
    if home := _home():
        return home
    import platformdirs

    return platformdirs.user_data_path("kernwright", appauthor=False)


def _home() -> Path | None:
    home = os.environ.get("KERNWRIGHT_HOME")
    return Path(os.path.abspath(os.path.expanduser(home))) if home else None
