"""Opponents that draw outcomes from mixes, whatever the player does."""

from typing import Any

import numpy as np

from pobe_gym.arrays import Floats, Ints, cumulative, normalised
from pobe_gym.checks import as_count, as_list, as_mix, as_number
from pobe_gym.errors import InputError
from pobe_gym.games import Game
from pobe_gym.games.paper import routing
from pobe_gym.opponents.base import ObliviousOpponent

_LAST_ROUND = 2**62


class Stationary(ObliviousOpponent):
    """Independent draws from q; with no q, from one drawn uniformly at each reset."""

    def __init__(self, game: Game, q: Any = None) -> None:
        self.q = None if q is None else as_mix(q, "q", game.n_outcomes)

    def draw_mixes(self, uniforms: Floats) -> Floats:
        if self.q is None:
            return normalised(-np.log1p(-uniforms))[:, None]
        return np.tile(self.q, (len(uniforms), 1, 1))


class Switching(ObliviousOpponent):
    """The mixes in a cycle, phase k lasting period·growth^k rounds; by default the outcomes.

    A phase's length is rounded to the nearest whole number.
    """

    def __init__(
        self, game: Game, strategies: Any = None, period: int = 100, growth: float = 2
    ) -> None:
        self.strategies = _strategies(game, strategies)
        self.period = as_count(period, "period", high=_LAST_ROUND)
        self.growth = as_number(growth, "growth", low=1, high=1e15)
        self._ends = np.array([float(self.period)])

    def draw_mixes(self, uniforms: Floats) -> Floats:
        return np.broadcast_to(self.strategies, (len(uniforms), *self.strategies.shape))

    def schedule(self, rounds: Ints) -> Ints:
        if self.growth == 1:
            return rounds // self.period % len(self.strategies)
        first, last = rounds.min(), rounds.max()
        while self._ends[-1] <= last:
            lengths = self.period * self.growth ** np.arange(2 * len(self._ends))
            self._ends = np.cumsum(np.rint(lengths))
        low, high = self._ends.searchsorted([first, last], side="right")
        if low == high:
            return np.full_like(rounds, low % len(self.strategies))
        return self._ends.searchsorted(rounds, side="right") % len(self.strategies)


class CoinFlip(ObliviousOpponent):
    """One toss at each reset picks the mix for the whole episode.

    By default the toss is even among the pure outcomes. On Routing it is that of Mannor and
    Shimkin (2003), section 3.3: link 2 with probability 1/3, or else links 1 and 3 evenly.
    """

    def __init__(self, game: Game, strategies: Any = None, probabilities: Any = None) -> None:
        paper = routing()
        same_numbers = np.array_equal(game.rewards, paper.rewards) and np.array_equal(
            game.signals, paper.signals
        )
        if strategies is None and same_numbers:
            strategies = [[0, 1, 0], [0.5, 0, 0.5]]
            probabilities = [1 / 3, 2 / 3] if probabilities is None else probabilities
        self.strategies = _strategies(game, strategies)
        count = len(self.strategies)
        if probabilities is None:
            probabilities = np.full(count, 1 / count)
        self.probabilities = as_mix(probabilities, "probabilities", count)

    def draw_mixes(self, uniforms: Floats) -> Floats:
        tosses = cumulative(self.probabilities).searchsorted(uniforms[:, :1], side="right")
        return self.strategies[tosses]


def _strategies(game: Game, strategies: Any) -> Floats:
    if strategies is None:
        return np.eye(game.n_outcomes)
    rows = as_list(strategies, "strategies")
    if not rows:
        raise InputError("strategies must hold at least one mix")
    return np.array(
        [as_mix(row, f"strategies, row {i}", game.n_outcomes) for i, row in enumerate(rows, 1)]
    )
