"""Read users' text, TOML and JSON files, within the limits, and write files whole."""

import json
import os
import re
import secrets
import stat
import tomllib
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from pobe_gym.errors import InputError, PobeError
from pobe_gym.limits import MAX_FILE_BYTES, MAX_NESTING

FilePath = str | os.PathLike[str]

# tomllib's memory grows with the square of a dotted key's length.
_DEEP_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{MAX_NESTING}}}"""
)


def tidy_name(name: object) -> str:
    """A name without surrounding spaces, and with its accents in one form."""
    return unicodedata.normalize("NFC", str(name).strip())


@contextmanager
def opened(path: FilePath, limit: int = MAX_FILE_BYTES) -> Iterator[TextIO]:
    """A UTF-8 file of at most `limit` bytes, with or without a byte-order mark."""
    try:
        file = Path(path).expanduser()
        if file.stat().st_size > limit:
            raise InputError(f"the file is over the limit of {limit // 2**20:,} MiB")
        if not file.is_file():
            raise InputError("this is not a file")
        with file.open(encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None


def read_text(path: FilePath) -> str:
    """The whole text of a file."""
    with opened(path) as stream:
        return stream.read()


def read_document(path: FilePath, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    """The keys of a JSON file (by its suffix) or else a TOML file."""
    text = read_text(path)
    language = "JSON" if Path(path).suffix.lower() == ".json" else "TOML"
    try:
        if language == "JSON":
            document = json.loads(text, parse_float=parse_float, object_pairs_hook=_each_key_once)
        elif _DEEP_KEY.search(text):
            raise RecursionError
        else:
            document = tomllib.loads(text, parse_float=parse_float)
        _check_nesting(document)
    except RecursionError:
        raise InputError(f"the file is nested more than {MAX_NESTING} levels deep") from None
    except (ValueError, ArithmeticError) as error:
        raise InputError(f"not valid {language}: {error}") from None
    if not isinstance(document, dict):
        raise InputError("the file must hold an object with keys")
    return document


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r:.80} appears twice")
        table[key] = value
    return table


def _check_nesting(value: Any, depth: int = 0) -> None:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, depth + 1)


def write_whole(path: Path, content: str | bytes, *, sync: bool = True) -> None:
    """Write a file so that it is either complete or as it was before.

    A file that exists keeps its mode, and a symbolic link goes on pointing to it. With `sync`,
    the file is on the disk when the call returns, and so outlasts a power cut.
    """
    try:
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        draft = target.with_name(f".{target.name[:48]}.{secrets.token_hex(8)}.partial")
        try:
            with draft.open("xb") as file:
                if mode is not None:
                    draft.chmod(mode)  # Before it holds anything that others may not read.
                file.write(content.encode() if isinstance(content, str) else content)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise PobeError(f"cannot write {path}: {error.strerror}") from None
    if sync:
        _sync_folder(target.parent)


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Wait until no other thread or process is inside this block for the folder.

    Where the system has no such locks, or the folder is missing, nobody waits.
    """
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network drives cannot sync a folder.
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
