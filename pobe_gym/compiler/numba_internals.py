"""Everything that relies on Numba's private parts. Check this file before raising Numba's cap."""

import itertools
import os
import re
import secrets
from pathlib import Path
from typing import Any

import numba
from numba.core import bytecode, ccallback, compiler, serialize, sigutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from pobe_gym.errors import InputError

_NEEDS_RUNTIME = re.compile(r"\bNRT\b|Only accept returning of array passed")


def _number_functions_apart() -> None:
    """Numba tells functions of one name apart by a counter, which starts at 1 in each process.

    Cached code from two processes could then hold one symbol for two functions, and the linker
    would pick either. A random start keeps the symbols of all processes distinct.
    """
    bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))


_number_functions_apart()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_number_functions_apart)


def set_cache(compiled: Any, cache: Any) -> None:
    """Have Numba call `cache.load_overload` before it compiles, and `save_overload` after."""
    compiled._cache = cache


def explain_allocations(compiled: Any) -> None:
    """Replace Numba's pages about its missing runtime, "NRT", by the rule that was broken."""
    compile_for, function = compiled.compile, compiled.py_func

    def explained(signature: Any) -> Any:
        try:
            return compile_for(signature)
        except numba.NumbaError as error:
            if not _NEEDS_RUNTIME.search(str(error)):
                raise
            file = function.__code__.co_filename
            lines = re.findall(rf'{re.escape(Path(file).name)}(?:", line | \()(\d+)', str(error))
            place = f"{Path(file).name}, line {lines[0]}" if lines else Path(file).name
        raise InputError(
            f"the kernel {function.__name__} ({place}) makes an array or a list, and a kernel may "
            "not. Make it in __init__, keep it in the state, and fill it in a loop. `a + b`, "
            "`a[:] = b` and some NumPy functions make arrays too"
        )

    compiled.compile = explained


def build_settings() -> tuple[Any, ...]:
    """The processor, and those of Numba's settings that change the machine code."""
    config = numba.config
    switches = config.OPT, config.BOUNDSCHECK, config.DEBUGINFO_DEFAULT, config.LOOP_VECTORIZE
    return cpu_target.target_context.codegen().magic_tuple(), *switches, config.SLP_VECTORIZE


def to_bytes(code: Any) -> bytes | None:
    """Compiled code as bytes, or None if it holds addresses that only this process can use."""
    return None if code.library.has_dynamic_globals else bytes(serialize.dumps(code._reduce()))


def from_bytes(stored: bytes, context: Any) -> Any:
    """The compiled code that `to_bytes` was given."""
    context.refresh()
    return compiler.CompileResult._rebuild(context, *serialize.loads(stored))


def definition(value: Any) -> tuple[Any, Any] | None:
    """The Python function and the options behind a compiled function or an intrinsic."""
    if numba.extending.is_jitted(value):
        return value.py_func, (value.targetoptions, value.locals)
    if isinstance(value, numba.extending._Intrinsic):
        return value._defn, "intrinsic"
    return None


def c_callback(function: Any, signature: str, options: dict[str, Any], cache: Any) -> Any:
    """`numba.cfunc(signature, **options)(function)`, kept in `cache`."""
    compiled = ccallback.CFunc(function, sigutils.normalize_signature(signature), {}, options)
    set_cache(compiled, cache)
    compiled.compile()
    return compiled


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


size_of, write_at, read_at = map(intrinsic, (_size_in_bytes, _write_at, _read_at))
