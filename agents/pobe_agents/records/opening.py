"""Open a shared record, or make it."""

import json
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.saving import given_objects, name_of, stored_arguments
from pobe_agents.records.database import Database
from pobe_agents.records.record import Record
from pobe_agents.records.shared import SharedAgent
from pobe_agents.registry import AGENTS
from pobe_gym import Game, InputError, load_game
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number, shown
from pobe_gym.inputs.files import FilePath
from pobe_gym.seeding import as_seed


def open_agent(
    path: FilePath,
    agent: Any = None,
    game: GameLike | None = None,
    seed: int | None = None,
    *,
    timeout: float = 30,
    sync: bool = False,
    **objects: Any,
) -> SharedAgent:
    """An agent that keeps its record in an SQLite file, which many processes may open at once.

    Args:
        agent: A spec, a class, or an agent to start from. It is needed to make the file, and later
            only if the class is your own. If the file exists, it must be the agent in it.
        game: Needed to make the file. Later it may be left out, or be any that the record has had.
        timeout: The seconds that a call waits for another worker.
        sync: Whether each call waits for the disk. Without that it outlasts the process, but a
            power cut can undo the last few seconds.
        **objects: The agent's arguments that a file cannot hold, such as `model=`.
    """
    file = Path(path).expanduser().absolute()
    is_object = not (agent is None or isinstance(agent, str | type))
    spec, kind = (None, type(agent)) if is_object or agent is None else AGENTS.choose(agent)
    if agent is not None and not issubclass(kind, CompiledAgent):
        raise InputError(f"{kind.__name__} cannot be saved, so it cannot keep a record")
    game = None if game is None else load_game(game)
    made = agent if is_object else None
    if spec is not None and game is not None:
        made = spec.build(kind, game, seed=as_seed(seed), **objects)
    if made is None and not file.is_file():
        raise InputError(f"there is no file {path}; to make it, give an agent and a game too")
    with suppress(OSError):  # SQLite then says that it cannot open the file.
        file.parent.mkdir(parents=True, exist_ok=True)
    database = Database(file, as_number(timeout, "timeout", 0, 1e6), sync=sync)
    objects = objects if made is None else given_objects(made)
    record = Record(database, None if agent is None else kind, objects)
    try:
        with database.transaction(writes=False) as connection:
            is_empty = database.is_empty(connection)
        if is_empty and made is None:
            raise InputError(f"{path} is empty; to make the record, give an agent and a game too")
        if is_empty:
            database.prepare()
            with database.transaction(writes=True) as connection:
                if database.is_empty(connection):  # Another worker may have come first.
                    record.create(connection, made, is_whole=not is_object)
        with database.transaction(writes=False) as connection:
            _check_is_same(connection, record.kind, made, game if made is None else made.game)
        with record.reading():
            return SharedAgent(record)
    except BaseException:
        database.close()
        raise


def _check_is_same(connection: Connection, kind: Any, made: Any, game: Game | None) -> None:
    """What was asked for must not be passed over in silence."""
    name, arguments = connection.execute("SELECT name, arguments FROM agent").fetchone()
    if kind is not None and name_of(kind) != name:
        raise InputError(f"the record's agent is {shown(name)}, not {shown(name_of(kind))}")
    asked = {} if made is None else json.loads(json.dumps(stored_arguments(made)))
    for key, value in json.loads(arguments).items():
        if asked.get(key, value) != value and not (key == "columns" and asked[key] is None):
            raise InputError(
                f"the record's agent was made with {key}={shown(value)}, not {shown(asked[key])}; "
                "to open it as it is, give only the path"
            )
    stored = connection.execute("SELECT game FROM games")
    if game is not None and all(Game.from_dict(json.loads(text)) != game for (text,) in stored):
        raise InputError(
            "the record has never had this game; open it with only the path, and to change the "
            "game call change_game"
        )
