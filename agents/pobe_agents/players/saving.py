"""Saved agents: one zip of JSON and `.npy` arrays. docs/live.md gives the format."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pobe_agents.registry import AGENTS
from pobe_gym import Game, InputError
from pobe_gym.arrays import plain
from pobe_gym.games.laws import Laws
from pobe_gym.inputs.checks import as_choice, as_count, as_index, located
from pobe_gym.inputs.files import FilePath, write_whole

FORMAT = 5

_RECORD = "agent.json"
_MAX_BYTES = 4 * 2**30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError)
_ODD_ZIP = (RuntimeError, OverflowError, AttributeError, MemoryError)


def save_agent(agent: Any, path: FilePath) -> None:
    """Write a `CompiledAgent`: how to make it, then all that it has learnt and drawn."""
    kind, game, book = type(agent), agent.game, agent.open_decisions.entries
    target = f"{kind.__module__}:{kind.__qualname__}"
    built_in = [name for name, entry in AGENTS.data.items() if entry == target]
    parts = dict(stored_parts(agent)) | agent.extras()
    arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)} | {
        "game/rewards": game.rewards,
        "game/signals": game.signals,
        "open/ids": np.array(list(book), dtype=np.int64),
        "open/actions": np.array([action for action, _ in book.values()], dtype=np.int64),
        "open/tickets": np.array([np.concatenate([[], *ticket]) for _, ticket in book.values()]),
    }
    record = {
        "format": FORMAT,
        "agent": built_in[0] if built_in else kind.__qualname__,
        "arguments": plain(agent.arguments),
        "game": game.details(),
        "decisions": agent.decisions,
        "values": {
            name: part.bit_generator.state if isinstance(part, np.random.Generator) else plain(part)
            for name, part in parts.items()
            if name not in arrays
        },
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        try:
            archive.writestr(_RECORD, json.dumps(record))
        except TypeError as error:
            raise InputError(f"this agent's arguments cannot be saved: {error}") from None
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)
    write_whole(Path(path).expanduser(), buffer.getvalue())


def load_agent(path: FilePath, kind: type | None = None) -> Any:
    """The agent that `save` wrote, which continues exactly as the saved one would.

    No code is run from the file, so an agent of your own needs its class as `kind`.
    """
    with located(path):
        try:
            with zipfile.ZipFile(Path(path).expanduser()) as archive:
                return _restored(archive, kind)
        except InputError:
            raise
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"cannot read the file: {error.strerror}") from None
        except (OSError, *_DAMAGE, *_ODD_ZIP) as error:
            raise InputError(f"the file is damaged, or is not a saved agent ({error})") from None


def _restored(archive: zipfile.ZipFile, kind: Any) -> Any:
    if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
        raise InputError(f"the file unpacks to more than {_MAX_BYTES // 2**30} GiB")
    record = json.loads(archive.read(_RECORD))
    if record["format"] not in range(1, FORMAT + 1):
        raise InputError(
            f"the file has format {record['format']!r}, and this release reads formats up to "
            f"{FORMAT}; upgrade pobe-gym"
        )
    stored = record["values"] | {
        name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        for name in archive.namelist()
        if name != _RECORD
    }
    if kind is None:
        savable = [*AGENTS, "or your own class, given as kind="]
        kind = AGENTS[as_choice(record["agent"], "agent", savable)]
    if not hasattr(kind, "open_decisions"):  # Making an RL agent could load a pickle.
        raise InputError(f"{kind.__name__} is not an agent that can be saved")
    game = Game(stored["game/rewards"], Laws(stored["game/signals"]), **record["game"])
    agent = kind(game, **record["arguments"])
    stored = agent.restore(stored, record["format"])
    grown = {name: _resized(getattr(agent.state, name), name, stored) for name in agent.growing}
    agent.state = _refilled(agent.state._replace(**grown), "state", stored)
    for name, part in stored_parts(agent):
        if isinstance(part, np.random.Generator):
            part.bit_generator.state = stored[name]
    agent.decisions = as_count(record["decisions"], "decisions", low=0)
    ends = np.cumsum([0, *map(len, agent.ticket)])
    opened = (stored[f"open/{name}"] for name in ("ids", "actions", "tickets"))
    for number, action, ticket in zip(*opened, strict=True):
        fields = np.split(ticket.reshape(ends[-1]), ends[1:])[:-1]
        agent.open_decisions.add(int(number), as_index(action, "action", game.n_actions), fields)
    return agent


def stored_parts(agent: Any) -> Iterator[tuple[str, Any]]:
    """By name: the agent's generators, and every field of its state."""
    yield from ((k, v) for k, v in vars(agent).items() if isinstance(v, np.random.Generator))
    yield from _fields(agent.state, "state")


def _fields(part: Any, name: str) -> Iterator[tuple[str, Any]]:
    if hasattr(part, "_fields"):
        for field, value in part._asdict().items():
            yield from _fields(value, f"{name}/{field}")
    else:
        yield name, part


def _resized(group: Any, name: str, stored: dict[str, Any]) -> Any:
    """Empty arrays like those of `group`, with the stored length along their shared first axis."""
    length = len(stored[f"state/{name}/{group._fields[0]}"])
    return type(group)(*(np.zeros((length, *part.shape[1:]), part.dtype) for part in group))


def _refilled(part: Any, name: str, stored: dict[str, Any]) -> Any:
    """`part` with its stored values. Arrays are filled in place, for helpers that hold them."""
    if hasattr(part, "_fields"):
        fields = part._asdict().items()
        return type(part)(*(_refilled(value, f"{name}/{key}", stored) for key, value in fields))
    if isinstance(part, np.random.Generator):
        return part
    if not isinstance(part, np.ndarray):
        return type(part)(stored[name])
    if (stored[name].shape, stored[name].dtype.names) != (part.shape, part.dtype.names):
        raise ValueError(f"{name} has another shape than this agent's")
    if part.flags.writeable:
        part[...] = stored[name]
    return part
