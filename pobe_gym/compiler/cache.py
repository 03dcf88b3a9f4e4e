"""Compiled code on disk: one file for each function and argument types, named by its fingerprint.

No file ever needs to change, so versions, checkouts and processes can share the folder, and any
file may be deleted at any time. A process that compiles deletes those not used for 30 days.
"""

import hashlib
import os
import secrets
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_dir

from pobe_gym.compiler.fingerprint import fingerprint
from pobe_gym.compiler.numba_internals import from_bytes, to_bytes

_CHECKSUM_BYTES = 32
_KEPT_SECONDS = 30 * 24 * 3600


def cache_folder() -> Path:
    """Where compiled code is kept."""
    return Path(numba.config.CACHE_DIR or user_cache_dir("pobe-gym"), "pobe-kernels")


class DiskCache:
    """The cache of one function. Numba calls these methods, and chose their names."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    @property
    def cache_path(self) -> str:
        return str(cache_folder())

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The stored code, or None if it is missing or damaged. Numba then compiles it."""
        if (path := self._path(signature)) and (stored := _read(path)):
            return from_bytes(stored, context)
        return None

    def save_overload(self, signature: Any, code: Any) -> None:
        if (path := self._path(signature)) and (stored := to_bytes(code)):
            _write(path, stored)
            # NUMBA_CACHE_DIR may hold other programs' files. Our own folder holds older releases'.
            _remove_unused(path.parent if numba.config.CACHE_DIR else path.parent.parent)

    def _path(self, signature: Any) -> Path | None:
        if hasattr(signature, "return_type"):
            signature = signature.return_type, signature.args
        key = fingerprint(self._function, self._options, signature)
        return cache_folder() / f"{self._function.__name__.strip('<>')}-{key}" if key else None


def _read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, stored = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    with suppress(OSError):
        os.utime(path)  # Marks it as used.
    return stored if hashlib.sha256(stored).digest() == checksum else None


def _write(path: Path, stored: bytes) -> None:
    draft = path.with_name(f"draft-{secrets.token_hex(8)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(hashlib.sha256(stored).digest() + stored)
        draft.replace(path)
    except OSError:  # With nowhere to write, each process compiles for itself.
        with suppress(OSError):
            draft.unlink()


@cache
def _remove_unused(folder: Path) -> None:
    oldest = time.time() - _KEPT_SECONDS
    for parent, folders, files in os.walk(folder, topdown=False):
        for names, remove in ((files, Path.unlink), (folders, Path.rmdir)):
            for path in (Path(parent, name) for name in names):
                with suppress(OSError):  # It is gone already, or it is a folder still in use.
                    if path.lstat().st_mtime < oldest:
                        remove(path)
