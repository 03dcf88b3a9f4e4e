"""The zip file of a saved agent: one JSON record, and arrays that are unpacked only when needed."""

import hashlib
import io
import json
import math
import zipfile
from collections import UserDict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pobe_gym import InputError

RECORD = "agent.json"

_MAX_BYTES = 4 * 2**30
_PLAIN_RECORD_BYTES, _MOST_COMPRESSION = 2**24, 100


class Packed(NamedTuple):
    """An array that is still in the file."""

    shape: tuple[int, ...]
    unpack: Callable[[], Any]


class Entries(UserDict[str, Any]):
    """A file's values and arrays by name. An array is unpacked when it is first read."""

    def __getitem__(self, name: str) -> Any:
        if isinstance(entry := self.data[name], Packed):
            entry = self.data[name] = entry.unpack()
        return entry


def shape_of(stored: Any, name: str) -> tuple[int, ...]:
    """An entry's shape, which is known without unpacking it."""
    entry = stored.data[name] if isinstance(stored, Entries) else stored[name]
    return entry.shape if isinstance(entry, Packed) else np.shape(entry)


def checksum(record: dict[str, Any]) -> str:
    """A hash of a record, which holds the checksums of the arrays too."""
    content = {key: part for key, part in record.items() if key not in ("checksum", "origin")}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def packed(record: dict[str, Any], arrays: dict[str, Any]) -> bytes:
    """The file's bytes. `record` gets its checksums, and is its own `origin` unless it has one."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)
        record["entries"] = {e.filename: [e.file_size, e.CRC] for e in archive.infolist()}
        try:
            record["checksum"] = checksum(json.loads(json.dumps(record)))
        except TypeError as error:
            raise InputError(f"this agent cannot be saved: {error}") from None
        record["origin"] = record["origin"] or record["checksum"]
        archive.writestr(RECORD, json.dumps(record))
    return buffer.getvalue()


def read_record(archive: zipfile.ZipFile) -> dict[str, Any]:
    """The JSON record."""
    entry = archive.getinfo(RECORD)
    if entry.file_size > _PLAIN_RECORD_BYTES + _MOST_COMPRESSION * entry.compress_size:
        raise ValueError(f"{RECORD} is too large")
    return dict(json.loads(archive.read(entry)))


def read_entries(
    archive: zipfile.ZipFile, record: dict[str, Any], check: Callable[[str, Any], None]
) -> Entries:
    """The record's values and the arrays. Each array goes through `check` as it is unpacked."""
    found = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
    if "entries" in record or record["format"] >= 5:
        if record["checksum"] != checksum(record):
            raise ValueError(f"{RECORD} has been changed")
        found = [archive.getinfo(name) for name in record["entries"]]
        for entry in found:  # Unpacking compares the content with this CRC.
            if [entry.file_size, entry.CRC] != record["entries"][entry.filename]:
                raise ValueError(f"{entry.filename} has been changed")
    if sum(entry.file_size for entry in found) > _MAX_BYTES:
        raise InputError(f"the file unpacks to more than {_MAX_BYTES // 2**30} GiB")
    arrays = {entry.filename.removesuffix(".npy"): entry for entry in found}
    lazy = {name: _packed(archive, entry, name, check) for name, entry in arrays.items()}
    return Entries(record["values"] | lazy)


def _packed(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str, check: Callable[[str, Any], None]
) -> Packed:
    def unpack() -> Any:
        if length != entry.file_size or dtype.itemsize > 2**16:
            raise ValueError(f"{name} has another size than it says")
        with archive.open(entry) as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
        check(name, array)
        return array

    with archive.open(entry) as stream:
        try:
            np.lib.format.read_magic(stream)
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        except ValueError:  # That matters only if it is needed.
            shape, dtype = (), np.dtype(float)
        length = stream.tell() + math.prod(shape) * dtype.itemsize
    return Packed(shape, unpack)
