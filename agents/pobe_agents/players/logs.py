"""Read and check a log of decisions: a DataFrame or a CSV file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pobe_agents.players import log_order
from pobe_gym import Game, InputError
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.contexts import leaks
from pobe_gym.contexts.cells import LARGEST
from pobe_gym.contexts.kinds import ReadingWarning
from pobe_gym.contexts.schema import Schema
from pobe_gym.contexts.stakes import column_numbers
from pobe_gym.inputs import tables
from pobe_gym.inputs.checks import located, shown
from pobe_gym.inputs.parsing import Names, fold

if TYPE_CHECKING:
    import pandas as pd

_NOT_CONTEXT = {"id", "action", "signal", "outcome", "probability", "reward"}
_MANY_ANSWERS = 20
_OF_THE_ROW = "row."  # Before the title of a row's column that the log has a use for itself.


class Log(NamedTuple):
    """N decisions.

    Attributes:
        signals: −1 where a decision has no answer yet.
        outcomes: −1 unless they were asked for.
        probabilities: Of the action that was taken, or `all_probabilities`; NaN where unknown.
        time: The title of the column that gives the order of the decisions, if there is one.
        times: The numbers in that column. A date is in seconds.
        rows: The columns of the context.
        table: All of the log's columns.
    """

    actions: Ints
    signals: Ints
    outcomes: Ints
    probabilities: Floats
    time: str | None
    times: Floats | None
    rows: pd.DataFrame
    table: pd.DataFrame

    def rows_to_replay(self, details: Floats) -> Ints:
        """The answered rows that are ripe, in `replay_order`. `details` (N, ·) tell them apart."""
        rows = np.flatnonzero((self.signals >= 0) & ~self.unripe())
        content = np.column_stack([self.actions, self.signals, details])[rows]
        times = None if self.times is None else self.times[rows]
        return rows[log_order.replay_order(content, times)]

    def unripe(self) -> Bools:
        """The rows (N,) that are too young to learn from, by their times or else their ids."""
        order = self._ids() if self.times is None else self.times
        if order is None:
            return np.zeros(len(self.table), bool)
        return log_order.unripe(order, self.actions, self.signals < 0)

    def with_implied_time(self) -> Log:
        """The log with one of its columns as its `time`, if its blank signals single one out."""
        if self.times is not None or self.unripe().any():
            return self
        if (found := log_order.implied_time(self.rows, self.actions, self.signals < 0)) is None:
            return self
        title, times = found
        return self._replace(time=title, times=times, rows=self.rows.drop(columns=title))

    def _ids(self) -> Floats | None:
        """The ids if they are numbers, with −inf for a blank one."""
        if "id" not in map(fold, self.table.columns):
            return None
        ids = tables.column_of(self.table, "id")
        are_numbers = ids.dtype.kind in "iuf" and ids.notna().any()
        return ids.to_numpy(float, na_value=-np.inf) if are_numbers else None

    def check_silence(self, game: Game) -> None:
        """Warn if only one kind of news was written down, so that a blank may be the other kind."""
        for action in np.unique(self.actions[self.signals < 0]).tolist():
            signals = self.signals[self.actions == action]
            heard = signals[signals >= 0]
            if _MANY_ANSWERS <= len(heard) < 0.9 * len(signals) and not np.ptp(heard):
                warnings.warn(
                    f"under the action {shown(game.action_names[action])}, the log's signals are "
                    f"all {shown(game.signal_names[heard[0]])} or blank, and a blank teaches "
                    "nothing. If no news means another signal, write that into the rows that are "
                    "old enough to tell",
                    ReadingWarning,
                    stacklevel=3,
                )

    def all_probabilities(self, game: Game) -> Floats:
        """Each action's chance (N, A) if there are over two and the log has all; or else (N,)."""
        titles = [f"probability_{name}" for name in game.action_names]
        if len(titles) <= 2 or not set(map(fold, titles)) <= set(map(fold, self.table.columns)):
            return self.probabilities
        return np.column_stack([_probabilities(self.table, title) for title in titles])

    def rows_with(self, known: Sequence[str]) -> pd.DataFrame:
        """`rows`, and any column such as the time's that is `known` as part of the row."""
        wanted = {*map(fold, known), *map(fold, self.rows.columns)} - (_NOT_CONTEXT - {"reward"})
        titles = [t for t in self.table.columns if fold(t) in wanted or _own_title(t) != t]
        return self.table[titles].rename(columns=_own_title)

    def cells(self, schema: Schema, given: pd.DataFrame, trusted: Collection[str] = ()) -> Floats:
        """The cells (N, C) of the `given` rows. A new column that only numbers them is ignored.

        Raises:
            InputError: if a column that is not `trusted` copies the signal.
        """
        fresh = [title for title in schema.titles if schema[title].is_open]
        cells = schema.read(given)
        groups = [
            np.flatnonzero((self.actions == a) & (self.signals >= 0))
            for a in np.unique(self.actions)
        ]
        groups = [rows for rows in groups if len(rows) and np.ptp(self.signals[rows])]
        suspects = []
        for title, column in zip(schema.titles, cells.T, strict=True):
            is_copy = (leaks.is_copy(column[rows], self.signals[rows]) for rows in groups)
            if fold(title) not in map(fold, trusted) and any(is_copy):
                raise InputError(
                    f"the column {shown(title)} copies the signal, so it can hardly have been "
                    "known before the decision; leave it out, or if it was known, make the agent "
                    f"with kinds={{{title!r}: {schema[title].kind!r}}}"
                )
            if title not in fresh:
                continue
            if any(leaks.is_too_good(column[rows], self.signals[rows]) for rows in groups):
                suspects.append(title)
            dated = groups if schema[title].unit == "date" else []
            if any(leaks.follows_blocks(column[rows], self.signals[rows]) for rows in dated):
                leaks.ignore_counter(schema, title, column, warn=True)
            elif leaks.is_counter(column):
                in_order = (self.signals[rows[column[rows].argsort()]] for rows in groups)
                leaks.ignore_counter(schema, title, column, any(map(leaks.is_grouped, in_order)))
        leaks.warn_of(schema, suspects, "signal")
        return cells


def read_log(game: Game, log: Any, time: str | None = None, *, with_outcomes: bool = False) -> Log:
    """A log with the columns action and signal, all checked. An error gives its row.

    The columns id, reward, outcome, probability and probability_ACTION, and the one that `time`
    names, are no part of the context. A blank signal is filled in if its action has only one.
    """
    is_file = isinstance(log, str | os.PathLike)
    with located(log) if is_file else nullcontext():
        table = tables.read_table(log)
        actions = _indices(table, "action", game.action_names, is_file)
        signals = _indices(table, "signal", game.signal_names, is_file)
        gives = game.signals.max(axis=1) > 0
        is_blind = (signals < 0) & (np.count_nonzero(gives, axis=1)[actions] == 1)
        signals[is_blind] = gives.argmax(axis=1)[actions[is_blind]]
        outcomes, is_possible = np.full(len(table), -1), gives[actions, signals]
        if with_outcomes:
            outcomes = _indices(table, "outcome", game.outcome_names, is_file)
            is_possible = game.signals[actions, outcomes, signals] > 0
        if (wrong := np.flatnonzero(~is_possible & (signals >= 0))).size:
            action, signal, outcome = actions[wrong[0]], signals[wrong[0]], outcomes[wrong[0]]
            raise InputError(
                f"{tables.place(table.iloc[:, 0], wrong[0])}: in this game, action {action} "
                f"({shown(game.action_names[action])}) never gives signal {signal} "
                f"({shown(game.signal_names[signal])})" + f" on outcome {outcome}" * with_outcomes
            )
        left_out = {*_NOT_CONTEXT, *(fold(f"probability_{name}") for name in game.action_names)}
        times = None
        if time is not None and fold(time) == "id":  # In `log()`, the rows from before have none.
            times = np.nan_to_num(column_numbers(table, time), nan=-LARGEST)
        elif time is not None:
            times = column_numbers(table, time, needed_as=f"the time {shown(time)}")
            left_out.add(fold(tables.column_of(table, time).name))
        rows = table[[title for title in table.columns if fold(title) not in left_out]]
        rows = rows.rename(columns=_own_title)
        return Log(actions, signals, outcomes, _probabilities(table), time, times, rows, table)


def joined(decisions: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """A log of these decisions and their rows. A row's own column id, say, becomes row.id."""
    import pandas as pd

    taken = set(map(fold, decisions.columns))
    titles = [_OF_THE_ROW * (fold(title) in taken) + title for title in rows.columns]
    return pd.concat([decisions, rows.set_axis(titles, axis=1)], axis=1)


def _own_title(title: str) -> str:
    own = title.removeprefix(_OF_THE_ROW)
    return own if fold(own) in _NOT_CONTEXT or own.startswith("probability_") else title


def _probabilities(table: pd.DataFrame, title: str = "probability") -> Floats:
    if fold(title) not in map(fold, table.columns):
        return np.full(len(table), np.nan)
    chances = column_numbers(table, title)
    if (wrong := np.flatnonzero((chances < 0) | (chances > 1 + 1e-6))).size:
        where = tables.place(table.iloc[:, 0], wrong[0])
        raise InputError(f"{where}: the probability must be from 0 to 1, not {chances[wrong[0]]:g}")
    return np.minimum(chances, 1.0)


def _indices(table: pd.DataFrame, title: str, names: Sequence[str], is_file: bool) -> Ints:
    """A DataFrame's integers are indices, as in `observe`. A file's could be names as well."""
    column, may_be_blank = tables.column_of(table, title), title == "signal"
    filled = column.dropna() if may_be_blank else column
    is_whole = column.dtype.kind in "iu" or (column.dtype.kind == "f" and len(filled) < len(column))
    if is_whole and filled.isin(range(len(names))).all():
        known = Names(names)
        named = {number: known.named(number) for number in filled.unique().tolist()}
        if not is_file or None in named.values() or list(named) == list(named.values()):
            return np.array(column.astype(float).fillna(-1), dtype=np.int64)
        raise InputError(
            f"the numbers under {title} could be indices or the names {tables.listed(names)}; "
            "give a DataFrame, in which integers are indices and text is names"
        )
    return tables.as_indices(column, names, title, may_be_blank=may_be_blank)
