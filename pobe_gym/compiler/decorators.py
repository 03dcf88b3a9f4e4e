"""Numba for per-round rules: a disk cache that cannot be stale, and calls that cost little.

Importing this module imports Numba, so `pobe_gym` does so only when a rule is first needed.
"""

import ctypes
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import intrinsic
from platformdirs import user_cache_dir

_Function = TypeVar("_Function", bound=Callable[..., Any])

# By package, the folders that its compiled code can reach. The import layers allow no others.
_REACH = {
    "pobe_gym": ["pobe_gym"],
    "pobe_agents": ["pobe_gym", "pobe_agents/engine", "pobe_agents/players"],
}
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_C_CALLABLE = {"no_cfunc_wrapper": False}
_entrances: dict[Any, tuple[Any, ...]] = {}
_loaded: set[str] = set()


def kernel(function: _Function) -> _Function:
    """Compile a per-round function. It may not allocate arrays: keep buffers in the state."""
    return _compiled(function, function, forceinline=True)


def routine(function: _Function) -> _Function:
    """Like `kernel`, for longer or rarer work. It is not inlined, so it compiles faster."""
    return _compiled(function, function)


def jitable(function: _Function) -> _Function:
    """A function that Python runs as it is written, and that compiled callers compile as theirs.

    It suits steps that only direct routines: a caller that needs them rarely waits for no compiler.
    """
    register = numba.extending.register_jitable(**_OPTIONS)
    return cast(_Function, register(function))


def subroutine(function: _Function) -> _Function:
    """A `routine` that only compiled code may call. With a large state it compiles much faster."""
    return _compiled(function, function, no_cpython_wrapper=True)


def subkernel(function: _Function) -> _Function:
    """A `kernel` that only compiled code may call, for the same reason."""
    return _compiled(function, function, no_cpython_wrapper=True, forceinline=True)


def template(function: _Function) -> _Function:
    """Compile a function that takes a kernel as an argument, by pasting it into its callers."""
    return _compiled(function, function, inline="always")


def _compiled(function: _Function, origin: Callable[..., Any], **options: Any) -> _Function:
    if numba.config.DISABLE_JIT:
        return function
    compiled = numba.njit(**_OPTIONS, **options)(function)
    return cast(_Function, _cached(compiled, function, origin))


class _OwnTypesCache(FunctionCache):  # type: ignore[misc]
    """Leaves out code for a user's named tuples.

    Their classes would be pickled into the function's index, which no process could then read
    without importing that user's module.
    """

    def save_overload(self, signature: Any, code: Any) -> None:
        if not _is_foreign(getattr(signature, "args", signature)):
            super().save_overload(signature, code)


def _is_foreign(kind: Any) -> bool:
    if (
        isinstance(kind, numba.types.BaseNamedTuple)
        and _package_of(kind.instance_class) not in _REACH
    ):
        return True
    return isinstance(kind, tuple | numba.types.BaseTuple) and any(map(_is_foreign, kind))


def _package_of(defined: Any) -> str:
    return str(defined.__module__).partition(".")[0]


def _cached(compiled: Any, function: Callable[..., Any], origin: Callable[..., Any]) -> Any:
    """Keep our own code on disk, under a hash of all source that it can reach.

    Numba alone would miss an edit to another file. Nothing bounds what a user's code reaches,
    so that is compiled afresh in each process.
    """
    package, root = _package_of(origin), numba.config.CACHE_DIR
    _loaded.add(package)
    if package in _REACH:
        folder = _folder(package)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                numba.config.CACHE_DIR = str(folder)
                compiled._cache = _OwnTypesCache(function)
        except OSError:
            pass  # With nowhere to write, each process compiles for itself.
        finally:
            numba.config.CACHE_DIR = root
    return compiled


def prepare() -> None:
    """Load the parts of Numba that the first kernel would wait for, even if it is cached."""
    numba.core.registry.cpu_target.target_context.refresh()


def is_first_use(package: str) -> bool:
    """Whether no process has yet loaded the kernels of this version of a package."""
    return not (os.access(_folder(package), os.F_OK) or package in _loaded)


def interpret_once(package: str) -> None:
    """Let Python run the kernels that this process has yet to load. The next will compile them."""
    numba.config.DISABLE_JIT = True
    with suppress(OSError):
        _folder(package).mkdir(parents=True, exist_ok=True)


def is_interpreting() -> bool:
    """Whether Python runs the kernels, hundreds of times slower than usual."""
    return bool(numba.config.DISABLE_JIT)


def _folder(package: str) -> Path:
    return Path(numba.config.CACHE_DIR or user_cache_dir("pobe-gym"), _source_hash(package))


@cache
def _source_hash(package: str) -> str:
    digest = hashlib.sha256()
    for name, _, folder in (reached.partition("/") for reached in _REACH[package]):
        root = Path(cast(Any, find_spec(name)).origin).parent
        for file in sorted((root / folder).rglob("[!.]*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:20]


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
        if (key := (function, _kind_of(held))) not in _entrances:
            _entrances[key] = _new_entrances(function, numba.typeof(held))
        self._layout, store, call = _entrances[key]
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
        return _in_c_form(self.function, self._layout).ctypes

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundKernel, (self.function, *self.held)


NO_POINTER = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 3, ctypes.c_double)(max)
"""Of the type of `BoundKernel.pointer`, for compiled code that will not call it."""

# `_specialised` gives each copy of the next three functions its own values of these two.
_target: Any = None
_Layout: Any = None


def _store(address: int, held: Any) -> Any:
    if address:
        _write(address, held)
    return _size(held)


def _call(address: int, *rest: Any) -> Any:
    return _target(*(_read(address, _Layout) + rest))


def _call_from_c(address: int, first: int, second: int, third: float) -> Any:
    return _target(*(_read(address, _Layout) + (first, second, third)))  # noqa: RUF005


def _kind_of(value: Any) -> Any:
    """All that decides Numba's type for `value`, found many times faster than that type."""
    if isinstance(value, tuple):
        return type(value), *map(_kind_of, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return type(value)


def _new_entrances(function: Any, layout: Any) -> tuple[Any, ...]:
    copies = (_specialised(pattern, function, layout) for pattern in (_store, _call))
    store, call = (_compiled(copy, function) for copy in copies)
    return layout, store.compile((numba.int64, layout)), call


@cache
def _in_c_form(function: Any, layout: Any) -> Any:
    signature = numba.core.sigutils.normalize_signature("int64(int64, int64, int64, float64)")
    source = _specialised(_call_from_c, function, layout)
    compiled = numba.core.ccallback.CFunc(source, signature, {}, _OPTIONS | _C_CALLABLE)
    _cached(compiled, source, function).compile()
    return compiled


def _specialised(pattern: Any, function: Any, layout: Any) -> Any:
    """A copy of `pattern` for one function and layout. Numba could not cache a closure."""
    target = function if numba.extending.is_jitted(function) else subkernel(function)
    copy = FunctionType(pattern.__code__, globals() | {"_target": target, "_Layout": layout})
    identity = f"{function.__module__}.{function.__qualname__}{layout}".encode()
    copy.__qualname__ = f"{pattern.__name__}_{hashlib.sha256(identity).hexdigest()[:16]}"
    return copy


def _size_in_bytes(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(numba.int64, context.get_abi_sizeof(arguments[0].type))

    return numba.int64(value), generate


def _write_at(_: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place, written = arguments
        builder.store(written, builder.inttoptr(place, written.type.as_pointer()))

    return numba.void(address, value), generate


def _read_at(_: Any, address: Any, layout: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = context.get_value_type(signature.return_type)
        return builder.load(builder.inttoptr(arguments[0], stored.as_pointer()))

    return layout.instance_type(address, layout), generate


_size, _write, _read = map(intrinsic, (_size_in_bytes, _write_at, _read_at))
