"""A hash of everything that decides a function's machine code.

It covers the function's bytecode, the types of its arguments, and every global that it reads,
through every function that it calls. Paths, line numbers, comments and docstrings do not count.
"""

import dis
import hashlib
import random
import sys
from enum import Enum
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import llvmlite
import numba
import numpy as np
from numba import types

from pobe_gym.compiler.numba_internals import build_settings, definition
from pobe_gym.errors import InputError

JITABLES: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""The options of each plain function that compiled code may call."""

_OURS = {"pobe_gym", "pobe_agents"}
_VERSIONED = {"builtins", "math", "cmath", "operator", "_operator", "typing", "numpy", "numba"}
_VERSIONS = sys.version, np.__version__, numba.__version__, llvmlite.__version__
_PLAIN_VALUES = (type(None), bool, int, float, complex, str, bytes, slice, type(...))
_PLAIN_TYPES = (  # Their names say all about them.
    types.Number,
    types.Boolean,
    types.NoneType,
    types.Record,
    types.UnicodeType,
    types.NumPyRandomGeneratorType,
    types.ExternalFunctionPointer,
)
_first_seen: WeakKeyDictionary[Any, str | None] = WeakKeyDictionary()


def fingerprint(function: Any, options: dict[str, Any], signature: Any) -> str | None:
    """The hash, or None if the function reaches a user's code or anything else unknown.

    Raises:
        InputError: if it reaches a global random generator, which no seed of ours controls.
    """
    walk = _Walk(function)
    parts = [_VERSIONS, build_settings(), walk.describe(options), walk.describe(signature)]
    digest = hashlib.sha256(repr(parts).encode())
    for reached in walk.functions:  # The list grows as it is read.
        digest.update(walk.describe_function(reached).encode())
    digest.update(repr(walk.calls).encode())
    return digest.hexdigest()[:40] if walk.is_complete else None


class _Walk:
    """Describes values as text that is the same in every process.

    Attributes:
        functions: Those that have been reached so far.
        calls: The place in `functions` of each one mentioned, since two may share a name.
        is_complete: Whether the descriptions have left nothing out.
    """

    def __init__(self, function: Any) -> None:
        self.functions, self.is_complete = [function], True
        self.calls: list[int] = []

    def describe_function(self, function: Any) -> str:
        code, paths = _read_code(function.__code__)
        read = [self.describe(_look_up(function, path)) for path in paths]
        given = self.describe((function.__defaults__, function.__kwdefaults__))
        text = repr((function.__module__, function.__qualname__, code, read, given))
        # Numba keeps the value that a global had when the function was compiled. Once that value
        # has changed, nobody can tell which of the two a caller's code would hold.
        if _first_seen.setdefault(function, text) != text:
            _first_seen[function] = None
            self.is_complete = False
        self.is_complete &= _package(function) in _OURS
        return text

    def describe(self, value: Any) -> Any:
        if type(value) in _PLAIN_VALUES or isinstance(value, np.dtype):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic):
            content = hashlib.sha256(value.tobytes()).hexdigest()
            return repr(value.dtype), value.shape, value.strides, content
        if isinstance(value, tuple):
            return self._describe_class(type(value)), *map(self.describe, value)
        if isinstance(value, dict):
            return [(key, self.describe(value[key])) for key in sorted(value)]
        if isinstance(value, Enum):
            return self._describe_class(type(value)), value.name
        if isinstance(value, type):
            return self._describe_class(value)
        if isinstance(value, types.Type):
            return self._describe_type(value)
        if isinstance(value, FunctionType) and value in JITABLES:
            return self._reach(value, JITABLES[value])
        if defined := definition(value):
            return self._reach(*defined)
        if callable(value) and _package(value) in _VERSIONED and hasattr(value, "__name__"):
            return value.__module__, value.__name__
        self.is_complete = False
        return self._reach(value, None) if isinstance(value, FunctionType) else None

    def _reach(self, function: Any, options: Any) -> Any:
        if function not in self.functions:
            self.functions.append(function)
        self.calls.append(self.functions.index(function))
        return function.__module__, function.__qualname__, self.describe(options)

    def _describe_class(self, kind: Any) -> Any:
        name = kind.__module__, kind.__qualname__
        if _package(kind) in _VERSIONED:
            return name
        # Stored code finds its classes by importing them.
        can_be_found = getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind
        self.is_complete &= can_be_found and _package(kind) in _OURS
        if issubclass(kind, Enum):
            return name, [(member.name, self.describe(member.value)) for member in kind]
        if hasattr(kind, "_fields"):
            return name, kind._fields, self.describe(kind._field_defaults)
        self.is_complete &= issubclass(kind, BaseException)
        return name

    def _describe_type(self, kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            named = self.describe(getattr(kind, "instance_class", None))
            return type(kind).__name__, named, *map(self._describe_type, kind)
        if isinstance(kind, types.Array):
            return str(kind), self._describe_type(kind.dtype)
        if isinstance(kind, types.Omitted):
            return "omitted", self.describe(kind.value)
        if isinstance(kind, types.Optional):
            return "optional", self._describe_type(kind.type)
        self.is_complete &= isinstance(kind, (*_PLAIN_TYPES, types.StringLiteral))
        return str(kind)


def _package(defined: Any) -> str:
    return str(getattr(defined, "__module__", "")).partition(".")[0]


def _look_up(function: Any, path: tuple[str, ...]) -> Any:
    """The value of a name from outside the function, or of `module.name`."""
    enclosed = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    value = function.__globals__.get(path[0], f"builtins.{path[0]}")
    if path[0] in enclosed:
        value = enclosed[path[0]].cell_contents
    module = ""
    for name in path[1:]:
        if isinstance(value, ModuleType):
            module = value.__name__
            value = getattr(value, name, value)
    if isinstance(getattr(value, "__self__", None), np.random.RandomState | random.Random):
        raise InputError(
            f"the kernel {function.__name__} draws from {'.'.join(path)}, which ignores the "
            "agent's seed. Keep `rng = np.random.default_rng(seed)` in the state, and draw from "
            "`state.rng`"
        )
    return (module, *path[1:]) if module.partition(".")[0] in _VERSIONED else value


@cache
def _read_code(code: CodeType) -> tuple[str, list[tuple[str, ...]]]:
    """A hash of the instructions, and each global that they read with its attributes."""
    steps: list[Any] = [code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames]
    paths: list[tuple[str, ...]] = []
    in_path = False
    for step in dis.get_instructions(code):
        name, argument = step.opname, step.argval
        if name == "LOAD_GLOBAL" or (name == "LOAD_DEREF" and argument in code.co_freevars):
            paths.append((argument,))
            in_path = True
        elif in_path and name in ("LOAD_ATTR", "LOAD_METHOD"):
            paths[-1] += (argument,)
        elif name != "EXTENDED_ARG":
            in_path = False
        if isinstance(argument, CodeType):
            argument, inner_paths = _read_code(argument)
            paths += inner_paths
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        steps.append((name, argument, None if step.opcode in dis.hasconst else step.arg))
    # Python 3.11 does not resolve the names of keyword arguments, which are tuples of constants.
    steps += [constant for constant in code.co_consts if isinstance(constant, tuple)]
    digest = hashlib.sha256(repr(steps).encode() + code.co_exceptiontable)
    return digest.hexdigest(), list(dict.fromkeys(paths))
