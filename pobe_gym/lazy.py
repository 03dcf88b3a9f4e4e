"""Public names that are imported on first use, so that importing a package stays quick."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any


def lazy_attributes(package: str, targets: Mapping[str, str]) -> Callable[[str], Any]:
    """A module `__getattr__` that finds each name at its target, "module:" or "module:name"."""

    def find(name: str) -> Any:
        if name not in targets:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return resolve_name(targets[name])

    return find
