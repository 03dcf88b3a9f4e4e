"""The decorators that per-round rules are written with."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from pobe_gym.compiler.cache import DiskCache
from pobe_gym.compiler.fingerprint import JITABLES
from pobe_gym.compiler.numba_internals import explain_allocations, set_cache

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Without Numba's runtime, compiled code counts no references, and so cannot make arrays.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile a per-round function. It may not allocate arrays: keep buffers in the state."""
    return _compiled(function, forceinline=True)


def routine(function: _Function) -> _Function:
    """Like `kernel`, for longer or rarer work. It is not inlined, so it compiles faster."""
    return _compiled(function)


def jitable(function: _Function) -> _Function:
    """A function that Python runs as it is written, and that compiled callers compile as theirs.

    It suits steps that only direct routines: a caller that needs them rarely waits for no compiler.
    """
    JITABLES[function] = OPTIONS
    return cast(_Function, numba.extending.register_jitable(**OPTIONS)(function))


def subroutine(function: _Function) -> _Function:
    """A `routine` that only compiled code may call. With a large state it compiles much faster."""
    return _compiled(function, no_cpython_wrapper=True)


def subkernel(function: _Function) -> _Function:
    """A `kernel` that only compiled code may call, for the same reason."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


def template(function: _Function) -> _Function:
    """Compile a function that takes a kernel as an argument, by pasting it into its callers."""
    return _compiled(function, inline="always")


def _compiled(function: _Function, **options: Any) -> _Function:
    if numba.config.DISABLE_JIT:
        return function
    compiled = numba.njit(**OPTIONS, **options)(function)
    set_cache(compiled, DiskCache(function, OPTIONS | options))
    explain_allocations(compiled)
    return cast(_Function, compiled)
