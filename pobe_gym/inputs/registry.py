"""Games, opponents and agents by name: those built in, and a user's own as `module:Class`."""

import inspect
import sys
from collections import UserDict
from collections.abc import Callable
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
        """An entry's arguments and summary."""
        factory = self[name]
        listed = (
            key if parameter.default is parameter.empty else f"{key}={parameter.default!r}"
            for key, parameter in inspect.signature(factory).parameters.items()
            if key not in _SUPPLIED
        )
        return Description(", ".join(listed), (factory.__doc__ or "").partition("\n")[0])

    def __getitem__(self, name: str) -> Any:
        entry = self.data[name]
        return resolve_name(entry) if isinstance(entry, str) else entry
