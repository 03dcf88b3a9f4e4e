"""Save and load agents. docs/live.md gives the format."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from pobe_agents.players import archive as archives
from pobe_agents.players.archive import shape_of
from pobe_agents.players.old_formats import check_integers
from pobe_agents.registry import AGENTS
from pobe_gym import Game, InputError, PobeError
from pobe_gym.arrays import plain
from pobe_gym.games.laws import Laws
from pobe_gym.inputs.checks import as_choice, as_count, located, printable, shown
from pobe_gym.inputs.files import FilePath, locked_folder, write_whole
from pobe_gym.limits import check_game_size

FORMAT = 5

_OBJECT = "__object__"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError)
_ODD_ZIP = (RuntimeError, OverflowError, AttributeError, MemoryError)


def save_agent(agent: Any, path: FilePath, *, overwrite: bool = False) -> None:
    """Write a `CompiledAgent`, unless that would erase what a copy of it has saved since.

    Copies of one agent share an `origin`. The agent remembers the checksum of each file that it
    has read or written, and so can tell that another has been there.
    """
    content, record = agent_file(agent)
    file = Path(path).expanduser()
    key = os.path.realpath(file)
    with locked_folder(Path(key).parent):
        if key in agent._files and not overwrite:
            found: dict[str, Any] = {}
            with suppress(InputError), _opened(file) as archive:
                found = archives.read_record(archive)
            is_ours = found.get("checksum") in (agent._files[key], record["checksum"])
            if found.get("origin") == record["origin"] and not is_ours:
                raise PobeError(
                    f"{path} has been saved again since this agent last read or wrote it, and "
                    "saving would erase that. Load it again, or pass overwrite=True. Workers "
                    "that share an agent should use open_agent"
                )
        write_whole(file, content)
    agent._origin, agent._files = record["origin"], agent._files | {key: record["checksum"]}


def agent_file(agent: Any) -> tuple[bytes, dict[str, Any]]:
    """The bytes and the record of a file: how to make the agent, and all that it has learnt."""
    game, budget = agent.game, agent._budget
    parts = agent.extras()
    parts = dict(stored_parts(agent)) | parts
    arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
    arrays |= {
        "game/rewards": game.reward_terms if game.stakes else game.rewards,
        "game/signals": game.signals,
        "budget/spent": budget.spent,
        "budget/decisions": budget.status["decisions"],
        "open/is_behind": np.array(agent._is_behind),
        **agent.open_decisions.arrays(),
    }
    record = {
        "format": FORMAT,
        "agent": name_of(type(agent)),
        "arguments": stored_arguments(agent),
        "game": game.details(),
        "decisions": agent.decisions,
        "origin": agent._origin,
        "values": {
            name: part.bit_generator.state if isinstance(part, np.random.Generator) else plain(part)
            for name, part in parts.items()
            if name not in arrays
        },
    }
    return archives.packed(record, arrays), record


def stored_arguments(agent: Any) -> dict[str, Any]:
    """The agent's arguments. Of one that JSON cannot hold, only the name of its class is kept."""
    arguments = plain(agent.arguments)
    for name, value in arguments.items():
        try:
            json.dumps(value)
        except TypeError:
            arguments[name] = {_OBJECT: type(value).__name__}
    return dict(arguments)


def given_objects(agent: Any) -> dict[str, Any]:
    """The agent's arguments that JSON cannot hold."""
    stored = stored_arguments(agent).items()
    return {k: agent.arguments[k] for k, v in stored if isinstance(v, dict) and _OBJECT in v}


def with_objects(arguments: dict[str, Any], objects: dict[str, Any]) -> dict[str, Any]:
    """Stored arguments, with the objects that the user has handed back."""
    needed = {k: v[_OBJECT] for k, v in arguments.items() if isinstance(v, dict) and _OBJECT in v}
    for name in needed.keys() - objects.keys():
        raise InputError(
            f"the agent was made with a {printable(needed[name])} as {printable(name)}, which a "
            f"file cannot hold; give it again, as {printable(name)}=..."
        )
    for name in objects.keys() - needed.keys():
        raise InputError(f"the agent has no argument {shown(name)} that must be given again")
    return arguments | objects


def name_of(kind: type) -> str:
    """A built-in agent's name in specs, or else the name of its class."""
    target = f"{kind.__module__}:{kind.__qualname__}"
    return next((name for name, entry in AGENTS.data.items() if entry == target), kind.__qualname__)


def load_agent(path: FilePath, kind: type | None = None, **objects: Any) -> Any:
    """The agent that `save` wrote, which continues exactly as the saved one would.

    No code is run from the file, so an agent of your own needs its class as `kind`, and an
    argument that is an object, such as `model=`, must be given again.
    """
    with located(path):
        agent, record = read_agent(Path(path).expanduser(), kind, objects)
    agent._files = {os.path.realpath(Path(path).expanduser()): record.get("checksum")}
    return agent


def read_agent(
    file: Path | IO[bytes], kind: Any, objects: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The agent in a file, and the file's record."""
    with _opened(file) as archive:
        record = archives.read_record(archive)
        if record["format"] not in range(1, FORMAT + 1):
            raise InputError(
                f"the file has format {record['format']!r}, and this release reads formats up to "
                f"{FORMAT}; upgrade pobe-gym"
            )
        if kind is None:
            savable = [*AGENTS, "or your own class, given as kind="]
            kind = AGENTS[as_choice(record["agent"], "agent", savable)]
        if not hasattr(kind, "open_decisions"):  # Making an RL agent could load a pickle.
            raise InputError(f"{kind.__name__} is not an agent that can be saved")
        arguments = with_objects(record["arguments"], objects)
        return _restored(archive, record, partial(kind, **arguments)), record


@contextmanager
def _opened(file: Path | IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None
    except (OSError, *_DAMAGE, *_ODD_ZIP) as error:
        raise InputError(f"the file is damaged, or is not a saved agent ({error})") from None


def _restored(archive: zipfile.ZipFile, record: dict[str, Any], make: Any) -> Any:
    """Compiled code trusts its indices, so nothing in the file is used before it is checked.

    Checksums vouch for all of a file of format 5 or later, and ranges for an older one's integers.
    """

    def check(name: str, array: Any) -> None:
        if record["format"] < 5 and record["agent"] in AGENTS and name.startswith("state/"):
            check_integers(name, array, raw, game)

    raw = archives.read_entries(archive, record, lambda name, array: None)
    stored, details = archives.read_entries(archive, record, check), record["game"]
    shape = tuple(len(details[key]) for key in ("actions", "outcomes", "signal_names"))
    check_game_size(*shape)
    _check_shape(stored, "game/signals", shape)
    terms = (1 + len(details["stakes"]),) if "stakes" in details else ()
    _check_shape(stored, "game/rewards", (*terms, *shape[:2]))
    game = Game(stored["game/rewards"], Laws(stored["game/signals"]), **details)
    agent = make(game)
    agent.decisions = as_count(record["decisions"], "decisions", low=0)
    stored = agent.restore(stored, record["format"])
    state = agent.state
    grown = {name: _resized(getattr(state, name), name, stored) for name in agent.growing}
    kept = {name: getattr(state, name) for name in state._fields if _is_saved(agent, name)} | grown
    agent.state = state._replace(
        **{name: _refilled(part, f"state/{name}", stored) for name, part in kept.items()}
    )
    for name, part in stored_parts(agent):
        if isinstance(part, np.random.Generator):
            part.bit_generator.state = stored[name]
    if "budget/spent" in stored:
        agent._budget.spent[:] = stored["budget/spent"]
        agent._budget.status["decisions"] = stored["budget/decisions"]
    agent._origin = record.get("origin") or archives.checksum(record)
    agent.open_decisions.restore(stored, agent.ticket, agent.decisions)
    agent.restored()
    agent._is_behind = bool(stored.get("open/is_behind", False))
    return agent


def stored_parts(agent: Any) -> Iterator[tuple[str, Any]]:
    """By name: the agent's generators, and the fields of its state that are saved."""
    yield from ((k, v) for k, v in vars(agent).items() if isinstance(v, np.random.Generator))
    for name, part in agent.state._asdict().items():
        if _is_saved(agent, name):
            yield from _fields(part, f"state/{name}")


def _is_saved(agent: Any, field: str) -> bool:
    return field not in agent.derived and getattr(agent.state, field) is not agent._budget.case


def _fields(part: Any, name: str) -> Iterator[tuple[str, Any]]:
    if hasattr(part, "_fields"):
        for field, value in part._asdict().items():
            yield from _fields(value, f"{name}/{field}")
    else:
        yield name, part


def _check_shape(stored: Any, name: str, shape: tuple[int, ...]) -> None:
    if shape_of(stored, name) != shape:
        raise ValueError(f"{name} has another shape than this agent's")


def _resized(group: Any, name: str, stored: Any) -> Any:
    """Empty arrays like those of `group`, with the stored length along their shared first axis."""
    length = shape_of(stored, f"state/{name}/{group._fields[0]}")[0]
    if length < min(len(group[0]), 1):
        raise ValueError(f"state/{name} is empty")
    for field, part in group._asdict().items():
        _check_shape(stored, f"state/{name}/{field}", (length, *part.shape[1:]))
    return type(group)(*(np.zeros((length, *part.shape[1:]), part.dtype) for part in group))


def _refilled(part: Any, name: str, stored: Any) -> Any:
    """`part` with its stored values. Arrays are filled in place, for helpers that hold them."""
    if hasattr(part, "_fields"):
        fields = part._asdict().items()
        return type(part)(*(_refilled(value, f"{name}/{key}", stored) for key, value in fields))
    if isinstance(part, np.random.Generator):
        return part
    if not isinstance(part, np.ndarray):
        return type(part)(stored[name])
    _check_shape(stored, name, part.shape)
    if stored[name].dtype.names != part.dtype.names:
        raise ValueError(f"{name} has other fields than this agent's")
    if part.flags.writeable:
        np.copyto(part, stored[name], casting="same_kind")
    return part
