"""Keep an agent in memory level with the record, in which every worker's events have one order."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from sqlite3 import Connection
from threading import RLock
from typing import Any

from pobe_agents.players.saving import agent_file, name_of, read_agent, stored_arguments
from pobe_agents.records.database import Database, now
from pobe_agents.records.replay import replay
from pobe_gym import InputError, PobeError
from pobe_gym.inputs.checks import located

# A snapshot is stored whenever the events since the last are a tenth of all, within these limits.
_FEWEST_EVENTS, _MOST_EVENTS = 2_000, 20_000


class Record:
    """A database, and an agent that has taken in its events up to `step`.

    Attributes:
        agent: `None` until it is loaded, and after any failure that may have left it ahead.
        version: That of the game in force.
    """

    def __init__(self, database: Database, kind: type | None, objects: dict[str, Any]) -> None:
        self.database, self.kind, self.objects = database, kind, objects
        self.agent: Any = None
        self.step = self.version = self._snapshot_step = 0
        self._lock = RLock()

    def create(self, connection: Connection, agent: Any, *, is_whole: bool) -> None:
        """Fill an empty database, within a transaction."""
        self.database.create_tables(connection)
        made = name_of(type(agent)), json.dumps(stored_arguments(agent)), is_whole
        connection.execute("INSERT INTO agent VALUES (?, ?, ?)", made)
        self.add_game(connection, agent)
        names = agent.game.action_names
        connection.executemany(
            "INSERT INTO decisions (number, id, has_own_id, action, taken, game) "
            "VALUES (?1, ?1, 0, ?2, ?2, 1)",
            [(number, names[a]) for number, (a, _) in agent.open_decisions.entries.items()],
        )
        connection.execute("INSERT INTO snapshot VALUES (0, ?)", (_saved(agent),))

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A transaction in which the agent is up to date."""
        with self._lock, self.database.transaction(writes=False) as connection:
            self._catch_up(connection)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """The same, with no other writer. If it fails, the file and the agent are as they were."""
        with self._lock:
            with self.reading():  # The long part keeps no other worker waiting.
                before = None
            try:
                with self.database.transaction(writes=True) as connection:
                    self._catch_up(connection)
                    before = self.step, self.agent.decisions
                    yield connection
            except BaseException as error:
                is_refusal = isinstance(error, InputError) and self.agent is not None
                if before and not (is_refusal and before == (self.step, self.agent.decisions)):
                    self.agent = None
                raise
            due = min(max(self.step // 10, _FEWEST_EVENTS), _MOST_EVENTS)
            if self.step - self._snapshot_step >= due:
                self._store_snapshot()

    def add_events(self, connection: Connection, kind: str, numbers: list[Any]) -> None:
        """Note events that the agent has taken in."""
        rows = [(self.step + place, kind, number) for place, number in enumerate(numbers, 1)]
        connection.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
        self.step += len(rows)

    def add_change(self, connection: Connection) -> None:
        """Store the agent as it is now, for a change that the others cannot replay."""
        self.add_events(connection, "change", [None])
        stored = self.step, _saved(self.agent)
        connection.execute("UPDATE snapshot SET step = ?, agent = ?", stored)
        self._snapshot_step = self.step

    def add_game(self, connection: Connection, agent: Any) -> None:
        """Note that the agent's game is in force from now."""
        stored = now(), agent.decisions, json.dumps(agent.game.to_dict())
        cursor = connection.execute("INSERT INTO games VALUES (NULL, ?, ?, ?)", stored)
        self.version = cursor.lastrowid or 0

    def _catch_up(self, connection: Connection) -> None:
        newest = connection.execute("SELECT coalesce(max(step), 0) FROM events").fetchone()[0]
        if newest == self.step and self.agent is not None:
            return
        agent, self.agent = self.agent, None
        self._snapshot_step = connection.execute("SELECT step FROM snapshot").fetchone()[0]
        changes = "SELECT 1 FROM events WHERE step > ? AND kind = 'change'"
        if (
            agent is None
            or not self._snapshot_step - _MOST_EVENTS < self.step <= newest
            or connection.execute(changes, (self.step,)).fetchone()
        ):
            self.step, content = connection.execute("SELECT step, agent FROM snapshot").fetchone()
            self.version = connection.execute("SELECT max(version) FROM games").fetchone()[0]
            with located(self.database.path):
                agent = read_agent(io.BytesIO(content), self.kind, self.objects)[0]
        self.step, self.agent = replay(agent, connection, self.step), agent

    def _store_snapshot(self) -> None:
        """It only saves time, so a failure is no failure of the call that has just been stored."""
        self._snapshot_step, content = self.step, _saved(self.agent)
        with suppress(PobeError), self.database.transaction(writes=True) as connection:
            update = "UPDATE snapshot SET step = ?1, agent = ?2 WHERE step < ?1"
            connection.execute(update, (self.step, content))


def _saved(agent: Any) -> bytes:
    with agent.as_it_stands():
        return agent_file(agent)[0]
