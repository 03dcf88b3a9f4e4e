"""Check what a user reports of a round, singly or as a log."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from pobe_gym import Game, InputError
from pobe_gym.inputs import tables
from pobe_gym.inputs.checks import as_index, as_number, located, shown
from pobe_gym.inputs.parsing import Names

Round = tuple[int, int, float, int]
"""The action and the signal, then the reward or NaN, and the outcome or −1."""

_ROUNDING = 1e-6  # Of the largest reward: what single precision may add to one.


class Feedback:
    """Turns reports into the arguments of an agent's `update`, and hides what it may not see."""

    def __init__(self, game: Game, privileged: bool, needs_outcome: bool) -> None:
        self._game, self._privileged, self._needs_outcome = game, privileged, needs_outcome
        self._gives = [
            frozenset(np.flatnonzero(laws.any(axis=0)).tolist()) for laws in game.signals
        ]
        spread, bernoulli = game.noise_terms
        slack = spread + _ROUNDING * np.abs(game.rewards).max()
        self._range = (
            (0, 1) if bernoulli else (game.rewards.min() - slack, game.rewards.max() + slack)
        )

    def round(self, action: Any, signal: Any, reward: Any, outcome: Any) -> Round:
        """One round. Text is a name, and an integer an index."""
        game = self._game
        if type(action) is not int or not 0 <= action < len(self._gives):
            action = _index(action, "action", game.action_names)
        if type(signal) is not int or signal not in self._gives[action]:
            signal = _index(signal, "signal", game.signal_names)
            if signal not in self._gives[action]:
                raise InputError(
                    f"in this game, action {action} ({shown(game.action_names[action])}) never "
                    f"gives signal {signal} ({shown(game.signal_names[signal])})"
                )
        if self._needs_outcome:
            outcome = _index(outcome, "this privileged agent's outcome=", game.outcome_names)
            if not game.signals[action, outcome, signal]:
                raise InputError(
                    f"action {action} never gives signal {signal} on outcome {outcome}"
                )
            return action, signal, np.nan, outcome
        if self._privileged:
            if type(reward) is not float or not self._range[0] <= reward <= self._range[1]:
                reward = as_number(reward, "this privileged agent's reward=", *self._range)
            return action, signal, reward, -1
        return action, signal, np.nan, -1

    def logged_rounds(self, log: Any) -> tuple[list[Round], Any]:
        """Every round of a log, all checked before any is used, and the log as a DataFrame."""
        game, is_file = self._game, isinstance(log, str | os.PathLike)
        with located(log) if is_file else nullcontext():
            table = tables.read_table(log)

            def indices(title: str, names: Sequence[str]) -> list[int]:
                return _indices(tables.column_of(table, title), names, title, is_file)

            actions = indices("action", game.action_names)
            signals = indices("signal", game.signal_names)
            rewards: list[Any] = [None] * len(table)
            outcomes = indices("outcome", game.outcome_names) if self._needs_outcome else rewards
            if self._privileged and not self._needs_outcome:
                rewards = tables.column_of(table, "reward").tolist()
            rounds = []
            try:
                for row in zip(actions, signals, rewards, outcomes, strict=True):
                    rounds.append(self.round(*row))
            except InputError as error:
                raise InputError(
                    f"{tables.place(table.iloc[:, 0], len(rounds))}: {error}"
                ) from None
        return rounds, table


def _index(given: Any, noun: str, names: Sequence[str]) -> int:
    if not isinstance(given, str):
        return as_index(given, noun, len(names))
    index = names.index(given) if given in names else Names(names).named(given)
    if index is None:
        raise InputError(f"unknown {noun} {shown(given)}; valid: {tables.listed(names)}")
    return index


def _indices(column: Any, names: Sequence[str], noun: str, is_file: bool) -> list[int]:
    """A DataFrame's integers are indices, as in `observe`. A file's could be names as well."""
    if column.dtype.kind in "iu" and column.between(0, len(names) - 1).all():
        known = Names(names)
        named = {number: known.named(number) for number in column.unique().tolist()}
        if not is_file or None in named.values() or list(named) == list(named.values()):
            return list(column.tolist())
        raise InputError(
            f"the numbers under {noun} could be indices or the names {tables.listed(names)}; "
            "give a DataFrame, in which integers are indices and text is names"
        )
    return list(tables.as_indices(column, names, noun).tolist())
