"""The frame around a compiled rule that follows N copies of a game."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.compiler import BoundKernel
from pobe_gym.games.families import GameStack

Rule = Callable[[Any, Ints, Ints, Floats], None]


class Tracker:
    """Follows `count` copies with `rule(state, actions, signals, rewards)`, each of shape (N,).

    The rule notes each copy's action and signal, and writes its reward or its observation. A
    negative action means that the copy heard nothing in this step, and is paid 0.

    Args:
        memory: The arrays of `state` with one row for each copy, which a reset restores.
        observed: The one among them that holds the observations, if the rule makes any.
    """

    def __init__(
        self,
        count: int,
        rule: Rule,
        state: Any,
        memory: Sequence[NDArray[Any]],
        observed: NDArray[np.float32] | None = None,
    ) -> None:
        self.observed = observed
        self._actions, self._signals = np.full(count, -1), np.zeros(count, dtype=np.int64)
        self._rewards = np.zeros(count)
        self._rule = BoundKernel(rule, state, self._actions, self._signals, self._rewards)
        self._rule.call()
        self._blanks = [(array, array[0].copy()) for array in memory]

    def reset(self, copies: Bools | Ints | int, games: GameStack | None = None) -> None:
        """Forget these copies' episodes. Where the game varies, `games` holds each copy's next."""
        for array, blank in self._blanks:
            array[copies] = blank
        if games is not None:
            self._take_games(np.atleast_1d(np.arange(len(games))[copies]), games)

    def _take_games(self, copies: Ints, games: GameStack) -> None:
        """Let these copies follow their games, in a tracker that was made with `varies`."""

    def _refresh(self) -> None:
        """Work out the observations again, with no round noted."""
        self._actions[:] = -1
        self._rule.call()

    def note(self, action: int, signal: int, ended: bool = False) -> float:
        """Note a round of the only copy, which may be its episode's last, and give its reward."""
        self._actions[0] = action
        self._signals[0] = signal
        self._rule.call()
        return self._rewards.item()

    def note_all(self, actions: Ints, signals: Ints, ended: Bools | bool = False) -> Floats:
        """`note` for every copy."""
        self._actions[:], self._signals[:] = actions, signals
        self._rule.call()
        return self._rewards.copy()
