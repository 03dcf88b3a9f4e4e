"""Check what a user reports of a round, singly or as a log."""

import os
from collections.abc import Sequence, Set
from contextlib import nullcontext
from typing import Any

import numpy as np

from pobe_gym import Game, InputError
from pobe_gym.arrays import Bools
from pobe_gym.inputs import tables
from pobe_gym.inputs.checks import as_index, as_list, as_number, located, shown
from pobe_gym.inputs.parsing import Names
from pobe_gym.limits import MAX_REWARD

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
        means = np.array([-MAX_REWARD, MAX_REWARD]) if game.stakes else game.rewards
        slack = spread + _ROUNDING * np.abs(means).max()
        self._range = (0, 1) if bernoulli else (means.min() - slack, means.max() + slack)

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

    def signal(self, given: Any) -> int:
        """A signal's index."""
        return _index(given, "signal", self._game.signal_names)

    def mask(self, allowed: Any) -> Bools:
        """The actions (A,) that a user allows: one, a list of them, or a mask."""
        names = self._game.action_names
        if isinstance(allowed, str | int | np.integer):
            allowed = [allowed]
        elif getattr(allowed, "dtype", None) == np.int8:  # Gymnasium's masks are of this type.
            allowed = allowed.astype(bool)
        given = list(allowed) if isinstance(allowed, Set) else as_list(allowed, "allowed")
        if any(isinstance(entry, bool | np.bool_) for entry in given):
            if np.shape(given) != (len(names),) or np.array(given).dtype != bool:
                raise InputError(f"a mask of allowed actions must have {len(names)} truth values")
            return np.array(given)
        actions = [_index(action, "action", names) for action in given]
        if len(set(given)) < len(given) == len(names) and set(given) <= {0, 1}:
            raise InputError("allowed could be a mask or a list of indices; give a mask as bool")
        return np.isin(np.arange(len(names)), actions)

    def logged_rounds(self, log: Any, time: str | None) -> list[Round]:
        """A log's ripe rounds in the order to learn them, all checked before any is used."""
        from pobe_agents.players.logs import read_log
        from pobe_gym.contexts.stakes import column_numbers

        read = read_log(self._game, log, time, with_outcomes=self._needs_outcome)
        read = read.with_implied_time()
        read.check_silence(self._game)
        rewards, rows = np.full(len(read.table), np.nan), np.flatnonzero(read.signals >= 0)
        if self._privileged and not self._needs_outcome:
            with located(log) if isinstance(log, str | os.PathLike) else nullcontext():
                rewards = column_numbers(read.table, "reward")
                for row in rows[~((rewards >= self._range[0]) & (rewards <= self._range[1]))[rows]]:
                    with located(tables.place(read.table.iloc[:, 0], row)):
                        as_number(rewards[row], "the reward", *self._range)
        columns = read.actions, read.signals, rewards, read.outcomes
        rows = read.rows_to_replay(np.column_stack([rewards, read.outcomes]))
        return list(zip(*(column[rows].tolist() for column in columns), strict=True))


def _index(given: Any, noun: str, names: Sequence[str]) -> int:
    if not isinstance(given, str):
        return as_index(given, noun, len(names))
    index = names.index(given) if given in names else Names(names).named(given)
    if index is None:
        raise InputError(f"unknown {noun} {shown(given)}; valid: {tables.listed(names)}")
    return index
