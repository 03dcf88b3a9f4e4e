"""The SQLite file behind `open_agent`: its tables, its transactions and its errors."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from pobe_gym import InputError, PobeError

FORMAT = 1

_APPLICATION = int.from_bytes(b"pobe")
_TABLES = (
    """CREATE TABLE agent (
    name TEXT NOT NULL,
    arguments TEXT NOT NULL,     -- JSON, as it was first made
    is_whole INTEGER NOT NULL    -- whether this file holds all that it has ever been told
)""",
    """CREATE TABLE games (
    version INTEGER PRIMARY KEY,
    time TEXT NOT NULL,          -- UTC, as are all times
    first_decision INTEGER NOT NULL,
    game TEXT NOT NULL           -- JSON, with the keys of a game file
)""",
    """CREATE TABLE decisions (
    number INTEGER PRIMARY KEY,  -- from 0, in the order decided
    id NOT NULL,                 -- the caller's, or else the number
    has_own_id INTEGER NOT NULL,
    time TEXT,
    action TEXT NOT NULL,
    probability REAL,
    mix TEXT,                    -- JSON: each action's chance, where it had any
    barred TEXT,                 -- JSON: the actions that were not allowed, if any
    belief TEXT,                 -- JSON: each outcome's probability, if the agent states it
    game INTEGER NOT NULL REFERENCES games,
    rewards TEXT,                -- JSON: by action and outcome, at this row's stakes
    stakes TEXT,                 -- JSON
    row TEXT,                    -- JSON
    taken TEXT NOT NULL,         -- the action, unless a person overrode it
    signal TEXT,                 -- NULL while it is awaited
    answered TEXT,               -- when learn was called
    reward REAL,                 -- only a privileged agent is told these two
    outcome TEXT
)""",
    "CREATE UNIQUE INDEX decisions_by_id ON decisions (CAST(id AS TEXT))",
    "CREATE INDEX unanswered ON decisions (action, number) WHERE answered IS NULL",
    """CREATE TABLE history (        -- the rounds given to warm_start
    log TEXT NOT NULL,           -- a hash of the log that it came in
    action TEXT NOT NULL,
    probability REAL,
    signal TEXT,
    reward REAL,
    outcome TEXT,
    row TEXT                     -- JSON
)""",
    """CREATE TABLE events (         -- the order in which every worker takes things in
    step INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,          -- 'decision', 'answer', or 'change' for all that needs a snapshot
    number INTEGER REFERENCES decisions
)""",
    """CREATE TABLE snapshot (       -- one row
    step INTEGER NOT NULL,
    agent BLOB NOT NULL          -- a saved agent that has taken in the events up to this step
)""",
)


def now() -> str:
    """The time, in a form that SQLite's date functions read."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Database:
    """One connection. A child process that inherits it makes its own.

    Args:
        timeout: The seconds to wait for another worker's write.
        sync: Whether a write waits for the disk. It outlasts the process in any case.
    """

    def __init__(self, path: Path, timeout: float = 30, *, sync: bool = False) -> None:
        self.path, self.timeout, self.sync = path, timeout, sync
        self._connections: dict[int, sqlite3.Connection] = {}

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[sqlite3.Connection]:
        """All or nothing, on one state of the file. Writers take turns."""
        with self._explained():
            connection = self._connections.get(os.getpid()) or self._connect()
            connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            try:
                yield connection
                connection.execute("COMMIT")
            except BaseException:
                with suppress(sqlite3.Error):
                    connection.rollback()
                raise

    def is_empty(self, connection: sqlite3.Connection) -> bool:
        """Whether the file has no tables yet. One that is not our record is refused."""
        if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return True
        if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise InputError(f"{self.path} is a database, but not one that open_agent made")
        if (version := connection.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
            raise InputError(
                f"{self.path} has format {version}, and this release reads format {FORMAT}; "
                "upgrade pobe-gym"
            )
        return False

    def prepare(self) -> None:
        """Give an empty file a write-ahead log, so that readers hold up no writer."""
        deadline = time.monotonic() + self.timeout
        with self._explained():
            while True:  # SQLite does not wait for a lock here.
                try:
                    self._connections[os.getpid()].execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    if not _is_busy(error) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def create_tables(self, connection: sqlite3.Connection) -> None:
        """Within a transaction."""
        for statement in _TABLES:
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION}")
        connection.execute(f"PRAGMA user_version = {FORMAT}")

    def close(self) -> None:
        """The next transaction connects again."""
        if connection := self._connections.pop(os.getpid(), None):
            connection.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, self.timeout, isolation_level=None, check_same_thread=False
        )
        self._connections[os.getpid()], connection.row_factory = connection, sqlite3.Row
        connection.execute(f"PRAGMA synchronous = {'FULL' if self.sync else 'NORMAL'}")
        return connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if _is_busy(error):
                raise PobeError(
                    f"{self.path} is locked: another program has been writing to it for over "
                    f"{self.timeout:g} seconds. Nothing was stored, so the call can be made again"
                ) from None
            if type(error) is sqlite3.DatabaseError:
                raise InputError(
                    f"{self.path} is damaged, or is not a record of open_agent ({error}); "
                    "a file that save wrote is opened with load_agent"
                ) from None
            raise PobeError(f"cannot use {self.path}: {error}. Nothing was stored") from None


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
