"""Read and check a log of decisions: a DataFrame or a CSV file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pobe_gym import Game, InputError
from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts.stakes import column_numbers
from pobe_gym.inputs import tables
from pobe_gym.inputs.checks import located, shown
from pobe_gym.inputs.parsing import Names, fold

if TYPE_CHECKING:
    import pandas as pd

_NOT_CONTEXT = ("id", "action", "signal", "reward", "outcome", "probability")


class Log(NamedTuple):
    """N decisions.

    Attributes:
        signals: −1 where a decision has no answer yet.
        outcomes: −1 unless they were asked for.
        probabilities: Of the action that was taken; NaN where it is not known.
        times: From the column that was named as `time`, if one was. A date is in seconds.
        rows: The columns of the context.
        table: All of the log's columns.
    """

    actions: Ints
    signals: Ints
    outcomes: Ints
    probabilities: Floats
    times: Floats | None
    rows: pd.DataFrame
    table: pd.DataFrame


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
        gives = game.signals.any(axis=1)
        is_blind = (signals < 0) & (gives.sum(axis=1) == 1)[actions]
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
        if time is not None:
            times = column_numbers(table, time, needed_as=f"the time {shown(time)}")
            left_out.add(fold(tables.column_of(table, time).name))
        rows = table[[title for title in table.columns if fold(title) not in left_out]]
        return Log(actions, signals, outcomes, _probabilities(table), times, rows, table)


def _probabilities(table: pd.DataFrame) -> Floats:
    if "probability" not in map(fold, table.columns):
        return np.full(len(table), np.nan)
    chances = column_numbers(table, "probability")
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
            return column.astype(float).fillna(-1).to_numpy(np.int64, copy=True)
        raise InputError(
            f"the numbers under {title} could be indices or the names {tables.listed(names)}; "
            "give a DataFrame, in which integers are indices and text is names"
        )
    return tables.as_indices(column, names, title, may_be_blank=may_be_blank)
