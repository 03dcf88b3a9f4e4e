"""Calls from Python to compiled code that cost little, however large the state."""

import ctypes
from collections.abc import Callable
from functools import cache, cached_property, partial
from types import FunctionType
from typing import Any

import numba
import numpy as np

from pobe_gym.compiler.cache import DiskCache
from pobe_gym.compiler.decorators import OPTIONS, routine, subkernel
from pobe_gym.compiler.numba_internals import c_callback, read_at, size_of, write_at

_entry_points: dict[Any, tuple[Any, ...]] = {}


class BoundKernel:
    """`function` with its first arguments, `held`, converted for compiled code once and for all.

    Numba converts each array and generator of a named tuple at every call, which costs more
    than most rounds do. The arrays stay shared, so changes in place are seen on both sides.

    Attributes:
        call: `call(*rest)` is `function(*held, *rest)`.
        address: Where the converted arguments lie.
    """

    call: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], *held: Any) -> None:
        self.function, self.held, self.address = function, held, 0
        if numba.config.DISABLE_JIT:
            self.call = partial(function, *held)
            return
        if (key := (function, _kind_of(held))) not in _entry_points:
            _entry_points[key] = _new_entry_points(function, numba.typeof(held))
        self._layout, store, call = _entry_points[key]
        converted = np.zeros(store(0, held) // 8 + 1)
        self.address = converted.ctypes.data
        store(self.address, held)
        self.call = partial(call, self.address)
        vars(self.call)["keeps_alive"] = held, converted

    @cached_property
    def pointer(self) -> Any:
        """For a function of two integers and a float, `call` with `address` in front, in C's form.

        Compiled code can call any such pointer without being compiled again.
        """
        if numba.config.DISABLE_JIT:
            return lambda _, *rest: self.call(*rest)
        return _c_callback(self.function, self._layout).ctypes

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundKernel, (self.function, *self.held)


NO_POINTER = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 3, ctypes.c_double)(max)
"""Of the type of `BoundKernel.pointer`, for compiled code that will not call it."""

# `_specialised` gives each copy of the next three functions its own values of these two.
_target: Any = None
_Layout: Any = None


def _store(address: int, held: Any) -> Any:
    if address:
        write_at(address, held)
    return size_of(held)


def _call(address: int, *rest: Any) -> Any:
    return _target(*(read_at(address, _Layout) + rest))


def _call_from_c(address: int, first: int, second: int, third: float) -> Any:
    return _target(*(read_at(address, _Layout) + (first, second, third)))  # noqa: RUF005


def _kind_of(value: Any) -> Any:
    """All that decides Numba's type for `value`, found many times faster than that type."""
    if isinstance(value, tuple):
        return type(value), *map(_kind_of, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return type(value)


def _new_entry_points(function: Any, layout: Any) -> tuple[Any, ...]:
    store, call = (routine(_specialised(pattern, function, layout)) for pattern in (_store, _call))
    return layout, store.compile((numba.int64, layout)), call


@cache
def _c_callback(function: Any, layout: Any) -> Any:
    source = _specialised(_call_from_c, function, layout)
    options = OPTIONS | {"no_cfunc_wrapper": False}
    signature = "int64(int64, int64, int64, float64)"
    return c_callback(source, signature, options, DiskCache(source, options))


def _specialised(pattern: Any, function: Any, layout: Any) -> Any:
    """A copy of `pattern` for one function and layout."""
    target = function if numba.extending.is_jitted(function) else subkernel(function)
    return FunctionType(pattern.__code__, globals() | {"_target": target, "_Layout": layout})
