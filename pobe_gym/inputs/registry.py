"""Games, opponents and agents by name: those built in, and a user's own as `module:Class`."""

import ast
import inspect
import sys
from collections import UserDict
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import as_choice, shown
from pobe_gym.inputs.specs import Spec, parse_spec

Factory = Callable[..., Any]

_SUPPLIED = ("self", "game", "seed")


class Description(NamedTuple):
    """A spec's arguments with their defaults, and the first line of its docstring."""

    parameters: str
    summary: str


class Registry(UserDict[str, Any]):
    """The factories of one kind of thing. An entry "module:Class" is imported on first use.

    Args:
        noun: What the things are called in messages.
        entries: The built-in factories, by spec name.
        shape: What a user's own must be, in words.
        accepts: Whether an object has that shape.
    """

    def __init__(
        self,
        noun: str,
        entries: dict[str, Factory | str],
        shape: str,
        accepts: Callable[[Any], bool],
    ) -> None:
        super().__init__(entries)
        self.noun, self._shape, self._accepts = noun, shape, accepts

    def find(self, name: str, base: Path = Path()) -> Any:
        """The factory that a spec names. A user's module may also lie in the folder `base`."""
        if ":" not in name:
            as_choice(name, self.noun, [*self, "or your own as module:Name"])
            return self[name]
        if name.partition(":")[0].partition(".")[0] in sys.stdlib_module_names:
            raise InputError(f"{shown(name)} is not {self._shape}: that module is Python's own")
        if (folder := str(base.resolve())) not in sys.path:
            sys.path.append(folder)
        try:
            found = resolve_name(name)
        except (ImportError, AttributeError, SyntaxError, ValueError) as error:
            raise InputError(f"cannot load the {self.noun} {shown(name)}: {error}") from None
        return self._checked(found, name)

    def choose(self, given: str | Spec | type, base: Path = Path()) -> tuple[Spec, Any]:
        """The spec and the factory that a spec or a class stands for."""
        if isinstance(given, type):
            return Spec(given.__name__, {}), self._checked(given, given.__name__)
        spec = given if isinstance(given, Spec) else parse_spec(given)
        return spec, self.find(spec.name, base)

    def _checked(self, found: Any, name: str) -> Any:
        if not self._accepts(found):
            raise InputError(f"{shown(name)} is not {self._shape}")
        return found

    def describe(self, name: str) -> Description:
        """An entry's arguments and summary. One that is not yet imported is read as source."""
        entry = self.data[name]
        if isinstance(entry, str):
            defaults, docstring = _declared(*entry.split(":"))
        else:
            parameters = inspect.signature(entry).parameters.values()
            defaults, docstring = {p.name: p.default for p in parameters}, entry.__doc__ or ""
        listed = (
            key if default is inspect.Parameter.empty else f"{key}={default!r}"
            for key, default in defaults.items()
            if key not in _SUPPLIED
        )
        return Description(", ".join(listed), docstring.partition("\n")[0])

    def __getitem__(self, name: str) -> Any:
        entry = self.data[name]
        return resolve_name(entry) if isinstance(entry, str) else entry


def _declared(module: str, name: str) -> tuple[dict[str, Any], str]:
    """A class's arguments with their literal defaults, and its docstring, from its source."""
    for node in _statements(module):
        if isinstance(node, ast.ImportFrom) and any(alias.name == name for alias in node.names):
            return _declared(str(node.module), name)
        if isinstance(node, ast.ClassDef) and node.name == name:
            own = [part for part in node.body if getattr(part, "name", "") == "__init__"]
            docstring = ast.get_docstring(node) or ""
            if own:
                return _defaults(own[0]), docstring
            return _declared(module, ast.unparse(node.bases[0]))[0], docstring
    raise InputError(f"{module} defines no class {name}")


def _defaults(function: Any) -> dict[str, Any]:
    given = function.args
    padding = [None] * (len(given.args) - len(given.defaults))
    pairs = zip(
        given.args + given.kwonlyargs, padding + given.defaults + given.kw_defaults, strict=True
    )
    return {
        argument.arg: inspect.Parameter.empty if default is None else ast.literal_eval(default)
        for argument, default in pairs
    }


@cache
def _statements(module: str) -> list[ast.stmt]:
    found: Any = find_spec(module)
    return ast.parse(str(found.loader.get_source(module))).body
