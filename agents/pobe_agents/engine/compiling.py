"""Numba decorators whose disk cache can never serve stale code.

Numba notices an edit only in a function's own file. So each function is cached in a folder
named by a hash of its file, of the numbers among its module's globals, and of the same hash
for each compiled function that the module has imported by name.
"""

import hashlib
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_dir

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a per-round function. It may not allocate arrays: keep buffers in the state."""
    return _compiled(function, forceinline=True)


def template(function: _Function) -> _Function:
    """Compile a function that takes a kernel as an argument, by pasting it into its callers."""
    return _compiled(function, inline="always")


def _compiled(function: _Function, **options: Any) -> _Function:
    dispatcher = numba.njit(error_model="numpy", _nrt=False, **options)(function)
    dispatcher.source_hash = _source_hash(function)
    root = numba.config.CACHE_DIR
    folder = Path(root or user_cache_dir("pobe-gym")) / dispatcher.source_hash
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK) and not numba.config.DISABLE_JIT:
            numba.config.CACHE_DIR = str(folder)
            dispatcher.enable_caching()
    except OSError:
        pass  # With nowhere to write, each process compiles for itself.
    finally:
        numba.config.CACHE_DIR = root
    return cast(_Function, dispatcher)


def _source_hash(function: Callable[..., Any]) -> str:
    digest = hashlib.sha256(Path(__file__).read_bytes())
    digest.update(Path(inspect.getfile(function)).read_bytes())
    for name, value in function.__globals__.items():
        if isinstance(value, int | float):
            digest.update(f"{name}={value!r}".encode())
        elif isinstance(value, numba.core.dispatcher.Dispatcher):
            imported = value.py_func.__module__ != function.__module__
            digest.update(getattr(value, "source_hash", "").encode() if imported else b"")
    return digest.hexdigest()[:20]
