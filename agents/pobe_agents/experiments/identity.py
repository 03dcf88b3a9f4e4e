"""Hashes of everything that can decide a run's result, so that no stale result is reused.

The rule errs on the side of playing again. Each module of the user's that a run touches counts
whole: its text, the text of what it imports, and every value that it holds now.
"""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from pobe_agents.experiments import source_code

_SCALARS = {str, bytes, int, float, complex, bool, type(None)}
_Parts = tuple[Any, ...]

_BEFORE_THE_RUNS: dict[str, str] = {}


class Fingerprint:
    """A hash of an agent's class, an opponent or plain values, and of all that they lead to.

    Attributes:
        digest: The hash. Equal values and code give the same one in every process.
        modules: The user's own modules that were reached; workers need those sent by value.
        has_user_code: Whether there is any, in a module, a script or a notebook.
    """

    def __init__(self, subject: Any) -> None:
        self.modules: list[ModuleType] = []
        self.has_user_code = False
        self._subject = subject
        # A user's agent or opponent counts whole even where it is installed like a library.
        home = source_code.package_of(getattr(subject, "__module__", None))
        self._libraries = {home: home in source_code.OURS or home in sys.stdlib_module_names}
        self._texts: dict[str, list[bytes]] = {}
        self._values = self._hash(subject)
        self._origin = _BEFORE_THE_RUNS.get(self._values, self._values)
        self.digest = self._hash((self._origin, *sorted(self._texts.items())))

    def accept_changes(self) -> None:
        """Let the subject keep its hash, although runs in this process have filled its caches."""
        if self.has_user_code and (now := Fingerprint(self._subject)._values) != self._values:
            _BEFORE_THE_RUNS[now] = self._origin

    def _hash(self, subject: Any) -> str:
        digest, waiting = hashlib.sha256(), [subject]
        seen: dict[int, tuple[int, object]] = {}
        while waiting:
            value = waiting.pop()
            if type(value) in _SCALARS:
                digest.update(repr(value).encode() + b"\0")
            elif type(value) is tuple:
                is_flat = set(map(type, value)) <= _SCALARS
                waiting += [repr(value)] if is_flat else [*value, len(value)]
            elif id(value) in seen:
                waiting.append(f"object {seen[id(value)][0]} again")
            else:
                seen[id(value)] = len(seen), value
                waiting += [self._parts(value), type(value).__qualname__]
        return digest.hexdigest()[:24]

    def _parts(self, value: Any) -> _Parts:
        if type(value) is list:
            return tuple(value)
        if type(value) is dict:
            return tuple(value), tuple(value.values())
        if type(value) in (set, frozenset):
            return tuple(sorted(value, key=repr))
        if type(value) is np.ndarray and not value.dtype.hasobject:
            content = hashlib.sha256(value.ravel().view(np.uint8).data).hexdigest()
            return value.shape, str(value.dtype), content
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_consts, value.co_exceptiontable
        if isinstance(value, ModuleType):
            return self._module_parts(value)
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        try:
            return _object_parts(value)
        except Exception:  # A lock or an open file has no content to compare.
            return type(value), getattr(value, "__dict__", None)

    def _is_library(self, module: str | None) -> bool:
        package = source_code.package_of(module)
        if package not in self._libraries:
            self._libraries[package] = source_code.is_library(package)
        return self._libraries[package]

    def _module_parts(self, module: ModuleType) -> _Parts:
        name, package = module.__name__, source_code.package_of(module.__name__)
        if name == "__main__" or self._is_library(name):
            return name, str(vars(sys.modules.get(package, module)).get("__version__"))
        if sys.modules.get(name) is module and not source_code.is_library(package):
            self.modules.append(module)
        return name, _namespace(vars(module)), *self._read(name)

    def _class_parts(self, kind: type) -> _Parts:
        name = kind.__qualname__, sys.modules.get(kind.__module__)
        if self._is_library(kind.__module__) and kind.__module__ not in ("abc", "types"):
            return name  # Those two are named as the home of classes made by calling `type`.
        self.has_user_code |= not self._is_library(kind.__module__)
        return name, kind.__bases__, _namespace(vars(kind))

    def _function_parts(self, function: FunctionType) -> _Parts:
        scope, code, cells = function.__globals__, function.__code__, []
        home = sys.modules.get(scope.get("__name__", ""))
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                cells.append(cell.cell_contents)
        if function.__module__ and self._is_library(function.__module__):
            return function.__qualname__, home, cells if "<locals>" in function.__qualname__ else ()
        self.has_user_code = True
        own = code, function.__defaults__, function.__kwdefaults__, vars(function), cells
        if home is not None and home.__name__ != "__main__" and vars(home) is scope:
            return own, home
        # A script or a notebook also holds its results and plots, so only what is named counts.
        names = {name for inner in source_code.with_inner(code) for name in inner.co_names}
        named = {name: scope[name] for name in names & scope.keys()}
        return own, _namespace(named), *self._read(*source_code.imports_of(code))

    def _read(self, *modules: str) -> Iterator[ModuleType | None]:
        """Take in the text of these modules' packages and imports, and yield those now loaded."""
        for name in (name for name in modules if not self._is_library(name)):
            yield sys.modules.get(name)
            if (package := source_code.package_of(name)) not in self._texts:
                self._texts[package] = [file.read_bytes() for file in source_code.files_of(package)]
                for text in self._texts[package]:
                    yield from self._read(*source_code.imports_in(text))


def _object_parts(value: Any) -> _Parts:
    """An object as pickle takes it apart, without what differs from process to process."""
    if isinstance(value, MethodType | BuiltinMethodType):
        library = sys.modules.get(type(value.__self__).__module__)
        if getattr(library, name := value.__name__, None) is value:  # As `random.choice` is.
            return library, name
        return value.__self__, getattr(value, "__func__", name)
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, Mapping) and not hasattr(value, "__dict__"):
        return tuple(value.items())
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return (value.numpy(force=True),)
    if "__wrapped__" in dir(value):  # A compiled, cached or static function.
        return (value.__wrapped__,)
    reduced = value.__reduce_ex__(4)
    return tuple(tuple(part) if isinstance(part, Iterator) else part for part in reduced)


def _namespace(names: Mapping[str, Any]) -> _Parts:
    """Names and values, without Python's own entries such as `__file__`."""
    return tuple(
        (name, value)
        for name, value in sorted(names.items())
        if isinstance(value, FunctionType) or not (name.startswith("__") and name.endswith("__"))
    )
