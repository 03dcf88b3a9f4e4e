"""One agent for many workers, with every decision on record."""

import hashlib
import json
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from sqlite3 import Connection, Row
from typing import Any, Self

import numpy as np

from pobe_agents.players.decisions import Decision
from pobe_agents.players.fit import check_fit
from pobe_agents.records.database import Database, now
from pobe_agents.records.record import Record
from pobe_agents.records.replay import replay, take_answer
from pobe_agents.records.rows import (
    INSERT_DECISION,
    Id,
    as_id,
    decision_row,
    history_rows,
    log_of,
    plain_row,
    plain_rows,
)
from pobe_gym import Game, InputError, load_game
from pobe_gym.contexts.entries import as_mapping
from pobe_gym.games import GameLike
from pobe_gym.games.changes import check_same_signals
from pobe_gym.inputs.checks import as_count, as_list, shown
from pobe_gym.inputs.tables import column_of, read_table

_BY_ID = "SELECT * FROM decisions WHERE CAST(id AS TEXT) = ?"
# What can be asked of the agent in memory without changing it.
_QUERIES = frozenset({
    *("game", "decisions", "arguments", "columns", "kinds", "form", "privileged", "needs_outcome"),
    *("takes_context", "shares_mix", "policy", "probabilities", "importance", "best_actions"),
    *("floor", "save"),
})  # fmt: skip


class SharedAgent:
    """An agent whose decisions and signals go through a record that other workers share.

    Every call first takes in what the others have stored. A call that returns has been stored, one
    that raises has not, and the same request sent again changes nothing. Besides the methods here,
    it answers all questions that its agent does, such as `game`, `probabilities` and `floor`.
    """

    __slots__ = ("_record",)

    def __init__(self, record: Record) -> None:
        self._record = record

    @property
    def agent(self) -> Any:
        """The agent in memory, brought up to date. Only read it: a change would not be stored."""
        with self._record.reading():
            return self._record.agent

    def __getattr__(self, name: str) -> Any:
        if name not in _QUERIES:
            raise AttributeError(f"an agent from open_agent has no {name!r}")
        found = getattr(self.agent, name)
        return partial(self._ask, name) if callable(found) else found

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "game":
            raise AttributeError("an agent's game cannot be assigned; use agent.change_game(game)")
        object.__setattr__(self, name, value)

    def decide(self, context: Any = None, *, id: Id | None = None, allowed: Any = None) -> Decision:
        """Draw an action, and store the decision. An `id` that is on record gives its decision.

        Args:
            id: Your own name for the case: text or a whole number. By default it is numbered.
            allowed: The actions that may be taken.
        """
        own_id, record = None if id is None else as_id(id), self._record
        with record.writing() as connection:
            agent = record.agent
            row = plain_row(as_mapping(context, getattr(agent, "columns", None) or None))
            if known := self._known(connection, own_id, agent.decisions, row):
                return known
            mask = self._mask(allowed)
            stakes = agent.stakes_of(row) if agent.game.stakes else np.zeros(0)
            made: Decision = agent.decide(row, allowed=mask)
            stored = decision_row(agent, record.version, made, own_id, row, mask, stakes)
            connection.execute(INSERT_DECISION, stored)
            record.add_events(connection, "decision", [made.id])
        return made._replace(id=stored[1])

    def decide_all(self, rows: Any, *, ids: Any = None, allowed: Any = None) -> Any:
        """Decide on all rows of a DataFrame at once, and store all of the decisions or none.

        Args:
            ids: One for each row, or the title of the column that holds them.

        Returns:
            A DataFrame of id, action and probability, with the index of `rows`.
        """
        import pandas as pd

        table, record = read_table(rows), self._record
        if isinstance(ids, str):
            ids = column_of(table, ids)
            table = table.drop(columns=ids.name)
        own_ids = [None] * len(table) if ids is None else list(map(as_id, as_list(ids, "ids")))
        if ids is not None and not len(table) == len(own_ids) == len(set(map(str, own_ids))):
            raise InputError(f"ids must be {len(table):,} different ids, one for each row")
        plain = plain_rows(table)
        with record.writing() as connection:
            agent, mask = record.agent, self._mask(allowed)
            made = [
                self._known(connection, own_id, agent.decisions + place, plain[place])
                for place, own_id in enumerate(own_ids)
            ]
            new = [place for place, known in enumerate(made) if known is None]
            before, stored = _reading_of(agent), []
            each = agent._decide_each(table.iloc[new], mask) if new else ()
            for (decision, stakes), place in zip(each, new, strict=True):
                details = own_ids[place], plain[place], mask, stakes
                stored.append(decision_row(agent, record.version, decision, *details))
                made[place] = decision._replace(id=stored[-1][1])
            connection.executemany(INSERT_DECISION, stored)
            record.add_events(connection, "decision", [values[0] for values in stored])
            if _reading_of(agent) != before:  # A table says more of its columns than its rows do.
                record.add_change(connection)
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.DataFrame(made, index, list(Decision._fields))

    def learn(
        self,
        id: Id,
        signal: int | str,
        reward: float | None = None,
        outcome: Any = None,
        *,
        action: int | str | None = None,
    ) -> None:
        """Store the answer to a decision, however old, and learn from it.

        Args:
            action: The action that was really taken, if a person overrode the decision.

        Raises:
            InputError: if there is no such decision, or it has had another answer.
        """
        with self._record.writing() as connection:
            stored = connection.execute(_BY_ID, (str(as_id(id)),)).fetchone()
            if stored is None:
                raise InputError(f"the record has no decision with the id {shown(id)}")
            taken = stored["taken"] if action is None else action
            self._answer(connection, stored, taken, signal, reward, outcome)

    def act(self, context: Any = None) -> int:
        """The action of a new decision."""
        return self.decide(context).action

    def observe(
        self, action: int | str, signal: int | str, reward: float | None = None, outcome: Any = None
    ) -> None:
        """`learn` for the oldest unanswered decision with this action, whoever made it."""
        with self._record.writing() as connection:
            agent = self._record.agent
            name = agent.game.action_names[
                agent._feedback.round(action, signal, reward, outcome)[0]
            ]
            oldest = "SELECT * FROM decisions WHERE action = ? AND answered IS NULL ORDER BY number"
            if (stored := connection.execute(oldest + " LIMIT 1", (name,)).fetchone()) is None:
                raise InputError(
                    f"no open decision took the action {shown(name)}; give rounds that were "
                    "decided elsewhere to warm_start"
                )
            self._answer(connection, stored, name, signal, reward, outcome)

    def learn_silence(self, signal: int | str, after: int) -> list[Id]:
        """Answer with this signal each open decision that can give it and is `after` decisions old.

        Returns:
            The ids of the decisions that were answered.
        """
        with self._record.writing() as connection:
            agent = self._record.agent
            newest = agent.decisions - 1 - as_count(after, "after", low=0)
            can_give = agent.game.signals[:, :, agent._feedback.signal(signal)].any(axis=1)
            names = json.dumps([agent.game.action_names[a] for a in np.flatnonzero(can_give)])
            silent = connection.execute(
                "SELECT * FROM decisions WHERE answered IS NULL AND number <= ? "
                "AND action IN (SELECT value FROM json_each(?)) ORDER BY number",
                (newest, names),
            ).fetchall()
            for stored in silent:
                self._answer(connection, stored, stored["action"], signal, None, None)
        return [stored["id"] for stored in silent]

    def warm_start(self, log: Any, time: str | None = None) -> None:
        """Learn from a log, as its agent does, and keep the log's rounds in the record.

        The same log, in any order, is taken only once, so every worker may start with this call.
        """
        record = self._record
        with record.writing() as connection:
            rounds = history_rows(record.agent, log, time)
            digest = hashlib.sha256("".join(sorted(map(json.dumps, rounds))).encode()).hexdigest()
            if not connection.execute("SELECT 1 FROM history WHERE log = ?", (digest,)).fetchone():
                record.agent.warm_start(log, time)
                insert = "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?)"
                connection.executemany(insert, ((digest, *values) for values in rounds))
                record.add_change(connection)

    def change_game(self, game: GameLike) -> None:
        """Go on under other rewards or another budget, in every worker.

        An agent that cannot change its rewards is made anew, and goes through the record again.
        """
        record, new = self._record, load_game(game)
        with record.writing() as connection:
            agent = record.agent
            if new == agent.game:
                return
            check_same_signals(agent.game, new)
            check_fit(type(agent), new)
            try:
                agent.change_game(new)
            except InputError:
                is_whole = connection.execute("SELECT is_whole FROM agent").fetchone()[0]
                if not is_whole or (agent.privileged and not agent.needs_outcome):
                    raise
                record.agent = _made_again(agent, new, connection)
            record.add_game(connection, record.agent)
            record.add_change(connection)

    def add_columns(self, titles: Sequence[str], kinds: Mapping[str, str] | None = None) -> None:
        """Let rows have more columns, in every worker. Those that it has already are left alone."""
        titles = [titles] if isinstance(titles, str) else as_list(titles, "columns")
        with self._record.writing() as connection:
            agent = self._record.agent  # One that reads no rows stores whatever it is given.
            if new := [t for t in titles if agent.takes_context and t not in agent.schema]:
                old = set(titles) - set(new)
                agent.add_columns(new, kinds and {t: k for t, k in kinds.items() if t not in old})
                self._record.add_change(connection)

    def log(self) -> Any:
        """A DataFrame of each round's id, action, probability, signal and row, for `warm_start`.

        Rounds from `warm_start` come first, with no id. The action is the one that was really
        taken. The probability of an override is blank, and so is a signal that has not come.
        """
        with self._record.reading() as connection:
            return log_of(connection, self._record.agent)

    def close(self) -> None:
        """Let go of the file. Nothing is lost without this, and a later call opens it again."""
        self._record.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        record, old = self._record, self._record.database
        database = Database(old.path, old.timeout, sync=old.sync)
        return _reopened, (database, record.kind, record.objects)

    def _ask(self, name: str, *given: Any, **named: Any) -> Any:
        with self._record.reading():
            return getattr(self._record.agent, name)(*given, **named)

    def _mask(self, allowed: Any) -> Any:
        agent = self._record.agent
        return (
            np.ones(agent.game.n_actions, bool)
            if allowed is None
            else agent._feedback.mask(allowed)
        )

    def _known(
        self, connection: Connection, own_id: Id | None, number: int, row: dict[str, Any]
    ) -> Decision | None:
        """The decision that is on record under this id."""
        name = number if own_id is None else own_id
        if (stored := connection.execute(_BY_ID, (str(name),)).fetchone()) is None:
            return None
        if own_id is None or not stored["has_own_id"]:
            raise InputError(
                f"the id {name} would be both one of your own and a number that the agent gave; "
                "give every decision an id, or use ids that are not whole numbers"
            )
        if json.loads(stored["row"] or "{}") != row:
            message = f"the id {shown(own_id)} was decided on another row, and that decision stands"
            warnings.warn(message, stacklevel=3)
        action = self._record.agent.game.action_names.index(stored["action"])
        return Decision(stored["id"], action, stored["probability"])

    def _answer(self, connection: Connection, stored: Row, *told: Any) -> None:
        record, game = self._record, self._record.agent.game
        action, signal, reward, outcome = record.agent._feedback.round(*told)
        answer = {
            "taken": game.action_names[action],
            "signal": game.signal_names[signal],
            "reward": None if np.isnan(reward) else reward,
            "outcome": None if outcome < 0 else game.outcome_names[outcome],
        }
        if stored["answered"] is not None:
            if any(stored[key] != value for key, value in answer.items()):
                raise InputError(
                    f"decision {shown(stored['id'])} was answered already, with the action "
                    f"{shown(stored['taken'])} and the signal {shown(stored['signal'])}"
                )
            return
        connection.execute(
            "UPDATE decisions SET taken = :taken, signal = :signal, reward = :reward, "
            "outcome = :outcome, answered = :now WHERE number = :number",
            answer | {"now": now(), "number": stored["number"]},
        )
        record.add_events(connection, "answer", [stored["number"]])
        take_answer(record.agent, dict(stored) | answer)


def _reopened(database: Database, kind: type | None, objects: dict[str, Any]) -> SharedAgent:
    return SharedAgent(Record(database, kind, objects))


def _reading_of(agent: Any) -> Any:
    return getattr(agent, "kinds", None)


def _made_again(old: Any, game: Game, connection: Connection) -> Any:
    """An agent like `old` for another game, which has taken in the whole record."""
    agent = type(old)(game, **old.arguments)
    if len(history := log_of(connection, old, decisions=False)):
        agent.warm_start(history.assign(id=history.index))  # They are stored in the order decided.
    replay(agent, connection, 0)
    agent.action_rng.bit_generator.state = old.action_rng.bit_generator.state
    is_same = np.array_equal(game.budget, old.game.budget)
    agent._budget.spent[:] = old._budget.spent * is_same
    agent._budget.status["decisions"] = old._budget.status["decisions"] * is_same
    return agent
