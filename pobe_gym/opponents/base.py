"""What an opponent is, and the base of those that ignore the player."""

from abc import ABC, abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np

from pobe_gym.arrays import Floats, Ints, cumulative
from pobe_gym.games import Game

_BLOCK = 512


@runtime_checkable
class Opponent(Protocol):
    """The two methods that an opponent of your own needs."""

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        """Start an episode, and take all of its randomness from `rng`."""

    def play(self, last_action: int | None) -> int:
        """This round's outcome, given the player's previous action (`None` in round 1)."""


class ObliviousOpponent(ABC):
    """Plays by a schedule: in round t (from 0) it draws from `mixes[schedule(t)]`.

    Attributes:
        mixes: This episode's mixes of outcomes, (K, B), set by `reset`.
        length: The rounds that it can play, or `None` for no end.
    """

    length: int | None = None
    mixes: Floats

    @abstractmethod
    def draw_mixes(self, uniforms: Floats) -> Floats:
        """The mixes (N, K, B) of N episodes, from B uniform numbers for each."""

    def schedule(self, rounds: Ints) -> Ints:
        """Which of the K mixes each of these rounds uses."""
        return np.zeros_like(rounds)

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        """Draw this episode's mixes."""
        self.mixes = self.draw_mixes(rng.random((1, game.n_outcomes)))[0]
        self._thresholds = cumulative(self.mixes)
        self._rng = rng
        self._drawn = 0
        self._waiting: list[int] = []

    def outcomes(self, count: int) -> Ints:
        """The next `count` outcomes. They do not depend on how a run is cut into blocks."""
        uniforms = self._rng.random(count)
        first, self._drawn = self._drawn, self._drawn + count
        if len(self.mixes) == 1:
            return _pick(self._thresholds[0], uniforms)
        phases = self.schedule(np.arange(first, first + count))
        if phases.min() == phases.max():
            return _pick(self._thresholds[phases[0]], uniforms)
        return np.asarray((self._thresholds[phases] <= uniforms[:, None]).sum(axis=1))

    def play(self, last_action: int | None) -> int:
        """The next outcome."""
        if not self._waiting:
            self._waiting = self.outcomes(_BLOCK)[::-1].tolist()
        return self._waiting.pop()


def _pick(thresholds: Floats, uniforms: Floats) -> Ints:
    if len(thresholds) > 16:
        return thresholds.searchsorted(uniforms, side="right")
    # For few outcomes, comparing with each threshold is several times faster than bisecting.
    picks = np.zeros(len(uniforms), dtype=np.uint8)
    for threshold in thresholds[:-1]:
        picks += uniforms >= threshold
    return picks.astype(np.int64)
