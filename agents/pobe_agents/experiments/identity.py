"""Hashes of what decides a run's result, so that stale results are never reused."""

import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Mapping
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np

from pobe_gym import Game
from pobe_gym.opponents import OPPONENTS, Opponent

_OURS = ("pobe_gym", "pobe_agents")
_SCALARS = (str, bytes, int, float, type(None))


class Fingerprint:
    """A hash of values, and of all the user's code that they reach.

    Code counts both as it is loaded and as it stands on disk, since the two differ after an
    edit in a running interpreter.

    Attributes:
        modules: The user's own modules that were reached; workers need them sent by value.
    """

    def __init__(self) -> None:
        self.modules: list[ModuleType] = []
        self._hash = hashlib.sha256()
        self._seen: dict[int, object] = {}
        self._files: set[Path] = set()

    def hexdigest(self) -> str:
        """The hash so far."""
        return self._hash.hexdigest()[:24]

    def add(self, value: Any) -> None:
        """Mix `value` into the hash."""
        if isinstance(value, np.ndarray) and value.dtype != object:
            self._mix((value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).digest()))
        elif isinstance(value, _SCALARS):
            self._mix(int(value) if isinstance(value, float) and value.is_integer() else value)
        elif isinstance(value, Game):
            self._mix(value.digest)
        elif isinstance(value, list | tuple):
            self._mix(f"{len(value)} items")
            for item in value:
                self.add(item)
        elif isinstance(value, set | frozenset):
            self.add(sorted(value, key=repr))
        elif isinstance(value, Mapping):
            self.add(sorted(value.items(), key=lambda item: repr(item[0])))
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            self._add_object(value)

    def _mix(self, value: object) -> None:
        self._hash.update(repr(value).encode() + b"\0")

    def _add_object(self, value: Any) -> None:
        if isinstance(value, CodeType):
            self.add([value.co_code, value.co_names, value.co_consts])
        elif isinstance(value, ModuleType):
            self._mix(value.__name__)
            if self._enter(value):
                self._add_namespace(vars(value), value)
        elif isinstance(value, type | FunctionType):
            self._mix(value.__qualname__)
            self._add_definition(value)
        elif isinstance(value, property):
            self.add(value.fget)
        elif isinstance(value, partial | cached_property):
            self.add([value.func, getattr(value, "args", ()), getattr(value, "keywords", {})])
        elif hasattr(value, "__wrapped__"):
            self.add(value.__wrapped__)
        elif self._enter(sys.modules.get(type(value).__module__)) and hasattr(value, "__dict__"):
            self.add([type(value), vars(value)])
        else:
            try:
                self._mix(joblib.hash(value))
            except Exception:  # A lock or an open file has no content to compare.
                self._mix(type(value).__qualname__)

    def _add_definition(self, definition: type | FunctionType) -> None:
        module = sys.modules.get(definition.__module__)
        if not self._enter(module):
            self._mix(definition.__module__)
        elif isinstance(definition, type):
            self.add(definition.__bases__)
            self._add_namespace(vars(definition), module)
        else:
            code, scope = definition.__code__, definition.__globals__
            cells = [cell.cell_contents for cell in definition.__closure__ or ()]
            self.add([code, definition.__defaults__, definition.__kwdefaults__, cells])
            names = _names_in(code)
            self._add_namespace({name: scope[name] for name in names if name in scope}, module)
            # A neighbouring module may be imported only when the function runs.
            for name in names:
                self._add_file(Path(code.co_filename).parent / f"{name.replace('.', '/')}.py")

    def _add_namespace(self, namespace: Mapping[str, Any], module: ModuleType | None) -> None:
        # A file's hash covers its lists and dicts, which may since have filled up as caches.
        on_disk = module in self.modules
        for name, value in sorted(namespace.items()):
            special = name.startswith(("__", "_abc_")) and not inspect.isfunction(value)
            if not special and not (on_disk and isinstance(value, list | dict | set)):
                self.add([name, value])

    def _enter(self, module: ModuleType | None) -> bool:
        """Whether `module` is the user's own. Its file, if importable, joins the hash."""
        if module is None or module.__name__ == "__main__" or module in self.modules:
            return True
        package, file = module.__name__.partition(".")[0], getattr(module, "__file__", None)
        if package in _OURS or package in sys.stdlib_module_names or file is None:
            return False
        self._add_file(Path(file))
        if any(Path(file).is_relative_to(sysconfig.get_path(k)) for k in ("purelib", "platlib")):
            self._mix(getattr(sys.modules[package], "__version__", None))
            return False
        self.modules.append(module)
        return True

    def _add_file(self, path: Path) -> None:
        if path not in self._files and path.is_file():
            self._files.add(path)
            self._hash.update(path.read_bytes())


def _names_in(code: CodeType) -> list[str]:
    inner = (const for const in code.co_consts if isinstance(const, CodeType))
    return sorted({*code.co_names, *(name for const in inner for name in _names_in(const))})


def fingerprint(
    game: Game, opponent: Opponent, agent: type, arguments: dict[str, Any], horizon: int
) -> Fingerprint:
    """The identity of a run, but for its seed. A `path` argument counts by its file's content."""
    parameters = inspect.signature(agent).parameters.values()
    settings = {p.name: p.default for p in parameters if p.default is not p.empty} | arguments
    if isinstance(path := settings.get("path"), str) and Path(path).is_file():
        settings["path"] = Path(path).read_bytes()
    rival: object = opponent
    if type(opponent) in OPPONENTS.values():
        data = {key: value for key, value in vars(opponent).items() if not key.startswith("_")}
        rival = [type(opponent), data]
    identity = Fingerprint()
    identity.add([version("pobe-gym"), game, rival, agent, settings, horizon])
    return identity
