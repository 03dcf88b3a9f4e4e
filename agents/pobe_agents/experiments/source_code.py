"""Whose code a module is, and the text of that code."""

import dis
import hashlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType

import pobe_agents
import pobe_gym

OURS = {package.__name__: Path(package.__path__[0]) for package in (pobe_gym, pobe_agents)}
_DECIDE_RESULTS = (".py", ".toml", ".json", ".npz", ".zip")  # Code, settings and trained models.


def our_source() -> str:
    """A hash of pobe-gym's code and data files, as they stand on disk."""
    found = {file.path: file.stat() for top in OURS.values() for file in _source_files(str(top))}
    return _hash_of(tuple((path, stat.st_mtime_ns, stat.st_size) for path, stat in found.items()))


def _source_files(folder: str) -> Iterator[os.DirEntry[str]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir() and entry.name != "__pycache__":
            yield from _source_files(entry.path)
        elif entry.name.endswith(_DECIDE_RESULTS) and not entry.name.startswith("."):
            yield entry


@cache
def _hash_of(versions: tuple[tuple[str, int, int], ...]) -> str:
    """Files are read again only if the time or the size of one has changed."""
    texts = (Path(path).read_bytes().replace(b"\r\n", b"\n") for path, *_ in versions)
    return hashlib.sha256(b"".join(texts)).hexdigest()[:12]


LOADED_SOURCE = our_source()
"""What this process runs, which is not what stands on disk after an edit or an upgrade."""


def package_of(module: str | None) -> str:
    """The first part of a module's name."""
    return (module or "builtins").partition(".")[0]


def is_library(package: str) -> bool:
    """Whether a top-level module is Python's, ours, or installed, and so not the user's own."""
    if package == "__main__":
        return False
    if package in sys.stdlib_module_names or package in OURS:
        return True
    installed = [sysconfig.get_path(key) for key in ("purelib", "platlib")]
    return any(
        "site-packages" in path.parts or any(map(path.is_relative_to, installed))
        for path in _locations(package)
    )


def files_of(package: str) -> list[Path]:
    """A top-level module's file, or all Python files of a package; none for the main script."""
    found = ([path] if path.is_file() else path.rglob("[!.]*.py") for path in _locations(package))
    return sorted(file for files in found for file in files)


def _locations(package: str) -> list[Path]:
    """Found without importing anything."""
    places: list[str | None] = []
    if package in sys.modules and package != "__main__":
        module = getattr(sys.modules[package], "__dict__", {})
        places = module.get("__path__") or [module.get("__file__")]
    elif package not in sys.modules and package and (spec := importlib.util.find_spec(package)):
        places = [*(spec.submodule_search_locations or ())] or [spec.origin]
    return [Path(place) for place in places if place and Path(place).exists()]


def with_inner(code: CodeType) -> Iterator[CodeType]:
    """Compiled code, and that of every function and class defined in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner(constant)


def imports_of(code: CodeType) -> list[str]:
    """The modules that this code imports, inside its functions too."""
    steps = (step for inner in with_inner(code) for step in dis.get_instructions(inner))
    return sorted({step.argval for step in steps if step.opname == "IMPORT_NAME"})


@cache
def imports_in(text: bytes) -> list[str]:
    """The modules that a file imports; none if it is not Python."""
    try:
        return imports_of(compile(text, "<source>", "exec"))
    except (SyntaxError, ValueError):
        return []
