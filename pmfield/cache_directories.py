"""Cache directories for Numba and PyTensor where their defaults are not writable."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numba

__all__ = ["configure_numba_cache", "configure_pytensor_cache"]


def configure_numba_cache() -> bool:
    """Give Numba a temporary cache if it finds none. Return whether it can cache at all."""
    try:
        numba.njit(cache=True)(lambda: None)  # Locates the cache and compiles nothing.
    except RuntimeError:
        if (directory := _create_temporary_directory()) is None:
            return False
        numba.config.CACHE_DIR = directory  # type: ignore[attr-defined]
    return True


def configure_pytensor_cache() -> None:
    """Give PyTensor, before its import, a temporary cache if ``~/.pytensor`` is not writable.

    A directory that the user configured takes precedence.
    """
    home = Path(os.path.expanduser("~"))
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    default = home / ".pytensor"
    parent = default if os.path.exists(default) else home
    if os.path.isdir(parent) and os.access(parent, os.W_OK):
        return
    if "compiledir=" in flags or os.path.exists(os.environ.get("PYTENSORRC", home / ".pytensorrc")):
        return
    if directory := _create_temporary_directory():
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={directory},{flags}".rstrip(",")


@cache
def _create_temporary_directory() -> str | None:
    """A directory private to this process: caches hold code, so no other user may write there."""
    try:
        directory = tempfile.mkdtemp(prefix="pmfield-")
    except OSError:
        return None
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory
