"""The actions that a policy, in any of its forms, takes on a log's rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pobe_agents.estimation.agents import agent_mixes
from pobe_agents.players.logs import Log
from pobe_gym import Game, InputError
from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts.schema import Schema
from pobe_gym.inputs.checks import is_default_index, shown
from pobe_gym.inputs.parsing import Names, fold
from pobe_gym.inputs.tables import as_indices, column_of, listed

_HIDDEN = ("signal", "outcome", "reward")


class Policy(NamedTuple):
    """A policy on N rows. It has `mixes`, or else `replies`.

    Attributes:
        mixes: Its chance of each action, (N, A).
        replies: Its action if the logged one had been a, (N, A), when it reads the logged action.
    """

    mixes: Floats | None = None
    replies: Ints | None = None

    def rewards(self, rows: Ints, tables: Floats) -> Floats:
        """Its rewards (n, A, B) on these rows, by logged action and outcome."""
        if self.replies is not None:
            return np.take_along_axis(tables, self.replies[rows][:, :, None], axis=1)
        assert self.mixes is not None
        return np.broadcast_to(self.mixes[rows][:, None] @ tables, tables.shape)

    def played(self, actions: Ints) -> Floats:
        """Its mixes (N, A), given the logged actions."""
        if self.replies is not None:
            return np.eye(self.replies.shape[1])[self.replies[np.arange(len(actions)), actions]]
        assert self.mixes is not None
        return self.mixes


def read_policy(game: Game, log: Log, policy: Any) -> tuple[list[Policy], str]:
    """The policies that the bounds must hold for, and a sentence on what was judged."""
    if hasattr(policy, "log") and hasattr(policy, "agent"):  # From `open_agent`.
        policy = policy.agent
    if hasattr(policy, "observe"):
        mixes, note = agent_mixes(game, log, policy)
        return list(map(Policy, mixes)), note
    if callable(policy):
        found = _of_function(game, log, policy)
    else:
        actions, every = _listed_actions(game, log, policy), np.arange(game.n_actions)
        found = Policy(mixes=np.eye(game.n_actions)[actions])
        if (actions == log.actions).all() and np.ptp(actions):
            found = Policy(replies=np.tile(every, (len(actions), 1)))
    return [found], "The bounds take it that the policy was not fitted to these rows' signals."


def _listed_actions(game: Game, log: Log, policy: Any) -> Ints:
    table, names = log.table, game.action_names
    if isinstance(policy, str | int | np.integer):
        is_title = isinstance(policy, str) and Names(list(table.columns)).named(policy) is not None
        action = Names(names).find(policy) if isinstance(policy, str) else int(policy)
        if is_title:
            return _indices(column_of(table, str(policy)), names)
        if action is None or not 0 <= action < len(names):
            raise InputError(
                f"the policy {shown(policy)} is neither a column nor an action; the columns are "
                f"{listed(list(table.columns))}, and the actions are {listed(names)}"
            )
        return np.full(len(table), action)
    if isinstance(policy, pd.DataFrame):  # As `decide_all` returns it.
        policy = column_of(policy, "action")
    if np.ndim(policy) != 1:
        raise InputError(
            "a policy is an action for each row, a column's title, a function of a row or an "
            f"agent, not {shown(policy)}"
        )
    if len(policy) != len(table):
        raise InputError(f"the policy has {len(policy):,} actions, and the log {len(table):,} rows")
    if isinstance(policy, pd.Series) and policy.index.is_unique:  # As pandas would align it.
        places = policy.index.get_indexer(table.index)
        if (places >= 0).all() and (np.diff(places) < 0).any():
            if is_default_index(policy.index):
                raise InputError(
                    "the log's index is in another order than the policy's 0, 1, 2, …; give "
                    "policy.to_numpy() to pair them by position, or policy[log.index] by index"
                )
            policy = policy.iloc[places]
    return _indices(pd.Series(policy).rename("policy"), names)


def _indices(given: pd.Series[Any], names: Sequence[str]) -> Ints:
    """Integers are indices, as under `action`, unless the column's title is an action's name."""
    is_question = Names(names).named(given.name) is not None
    if given.dtype.kind in "iu" and not is_question and given.between(0, len(names) - 1).all():
        return given.to_numpy(np.int64)
    return as_indices(given, names, "action")


class _Row(dict[Any, Any]):
    """A row's columns, also as attributes. It gives the logged action if asked, and notes that."""

    logged, reads_action = "", False

    def __missing__(self, title: str) -> str:
        if title == "action":
            self.reads_action = True
            return self.logged
        why = "was not known before the decision" if fold(title) in _HIDDEN else "is not a column"
        raise InputError(f"the policy reads {shown(title)}, which {why}; it has {listed([*self])}")

    def get(self, title: str, default: Any = None) -> Any:
        return self[title] if title in self or title == "action" else default

    def __getattr__(self, title: str) -> Any:
        if title in self or title == "action":
            return self[title]
        raise AttributeError(f"the row has no column {shown(title)}")


def _of_function(game: Game, log: Log, function: Callable[[Any], Any]) -> Policy:
    names, answers, reads = game.action_names, [], False
    records = _typed(log.rows).to_dict("records") if log.rows.shape[1] else [{}] * len(log.actions)
    for record in records:
        row = _Row(record)
        row.logged = names[0]
        answers.append([function(row)] * len(names))
        for action in range(1, len(names) if row.reads_action else 0):
            row.logged, reads = names[action], True
            answers[-1][action] = function(row)
    columns = list(zip(*answers, strict=True))[: len(names) if reads else 1]
    replies = [_listed_actions(game, log, _as_vector(column)) for column in columns]
    if reads:
        return Policy(replies=np.column_stack(replies))
    return Policy(mixes=np.eye(len(names))[replies[0]])


def _typed(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows as they were given, but that text such as "$1,200" is a number."""
    texts = rows.select_dtypes(exclude=["number", "bool", "datetime", "category"])
    schema = Schema(list(texts.columns))
    read = schema.frame(schema.read(texts)).set_index(rows.index)
    numbers = [t for t in schema.titles if schema.kinds[t] == "number" and schema[t].unit != "date"]
    return rows.assign(**{title: read[title] for title in numbers})


def _as_vector(answers: tuple[Any, ...]) -> Any:
    return pd.Series([getattr(answer, "action", answer) for answer in answers]).to_numpy()
