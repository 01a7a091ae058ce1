"""The cache of compiled code, as the runtime lends it to a back end."""

from collections.abc import Callable
from typing import TypeAlias

Cache: TypeAlias = Callable[[str, Callable[[], bytes]], bytes]
"""Gives the code stored under a description, building it if need be."""
