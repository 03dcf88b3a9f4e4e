"""Opponents that draw outcomes from mixes, whatever the player does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pobe_gym.arrays import Floats, Ints, cumulative, normalised
from pobe_gym.errors import InputError, UnfitGameError
from pobe_gym.games import Game
from pobe_gym.games.paper import routing
from pobe_gym.inputs.checks import as_choice, as_count, as_mix, as_number, as_strategies, in_order
from pobe_gym.inputs.settings import set_once
from pobe_gym.opponents.base import ObliviousOpponent, pick

_LAST_ROUND = 2**62
_RANDOM_SHARE = 0.2  # Of a "balanced" or "imbalanced" q; it gives the published ranges at B = 2.


@set_once("q", "concentration")
class Stationary(ObliviousOpponent):
    """Independent draws from q; with no q, from one drawn at each reset.

    That draw d is Dirichlet with one `concentration` for all outcomes, so by default uniform.
    q="balanced" is 0.8·(the even mix) + 0.2·d, and q="imbalanced" is 0.8·(a random outcome) +
    0.2·d. With two outcomes the first one's chance is then uniform on [0.4, 0.6], or on
    [0, 0.2] ∪ [0.8, 1], as in Heuillet, Ahmad and Durand (2024).
    """

    def __init__(self, game: Game, q: Any = None, concentration: float = 1) -> None:
        self.concentration = as_number(concentration, "concentration", 0.01, 1e9)
        self.family = as_choice(q, "q", ("balanced", "imbalanced")) if isinstance(q, str) else None
        self.q = None if q is None or self.family else as_mix(q, "q", game.outcome_names)
        if self.q is not None and self.concentration != 1:
            raise InputError("concentration is for a q that is drawn, so give one or the other")

    @property
    def law(self) -> Floats:  # type: ignore[override]
        """This episode's q."""
        return np.asarray(self.mixes[0])

    def draw_mixes(self, uniforms: Floats) -> Floats:
        episodes, size = uniforms.shape
        if self.q is not None:
            return np.tile(self.q, (episodes, 1, 1))
        centres = np.full_like(uniforms, 1 / size)
        if self.family == "imbalanced":  # The first uniform picks the outcome, and has digits left.
            favourites, rest = np.divmod(uniforms[:, :1] * size, 1)
            centres, uniforms = 1.0 * (favourites == np.arange(size)), np.c_[rest, uniforms[:, 1:]]
        share = _RANDOM_SHARE if self.family else 1.0
        return ((1 - share) * centres + share * normalised(self._gammas(uniforms)))[:, None]

    def _gammas(self, uniforms: Floats) -> Floats:
        if self.concentration == 1:
            return -np.log1p(-uniforms)
        from scipy.special import gammaincinv  # Keeps SciPy unimported.

        return np.asarray(gammaincinv(self.concentration, uniforms) + np.finfo(float).tiny)


@set_once("means")
class Independent(ObliviousOpponent):
    """Draws each part of the outcome by itself; with no `means`, at means drawn at each reset.

    It is for games whose outcome has parts, such as a bandit's arms. A part that is 0 or 1 is 1
    with the chance that `means` gives it. The level of a part with L levels is binomial, from L − 1
    trials of that chance. Means that are drawn are uniform from 0 to 1.
    """

    def __init__(self, game: Game, means: Any = None) -> None:
        if game.outcome_parts is None:
            raise UnfitGameError(
                "it needs outcomes that have parts: they must be named after every combination, "
                'as are "00", "01", "10" and "11", or "dry, warm", "dry, cold" and so on'
            )
        self._levels = game.outcome_parts
        if means is not None:
            typed = enumerate(in_order(means, "means", self._levels.shape[1]), 1)
            means = np.array([as_number(mean, f"means, entry {i}", 0, 1) for i, mean in typed])
        self.means = means

    @property
    def law(self) -> Floats:  # type: ignore[override]
        """This episode's mix of whole outcomes."""
        return np.asarray(self.mixes[0])

    def draw_mixes(self, uniforms: Floats) -> Floats:
        from scipy.stats import binom  # Keeps SciPy unimported.

        mixes = np.ones_like(uniforms)
        for part, levels in enumerate(self._levels.T):
            mean = uniforms[:, [part]] if self.means is None else self.means[part]
            trials = int(levels.max())
            mixes *= binom.pmf(np.arange(trials + 1), trials, mean)[..., levels]
        return normalised(mixes)[:, None]


@set_once("strategies", "period", "growth")
class Switching(ObliviousOpponent):
    """The mixes in a cycle, phase k lasting period·growth^k rounds; by default the outcomes.

    A phase's length is rounded to the nearest whole number.
    """

    def __init__(
        self, game: Game, strategies: Any = None, period: int = 100, growth: float = 2
    ) -> None:
        self.strategies = _strategies(game, strategies)[1]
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


@set_once("start", "end", "rounds")
class Drifting(ObliviousOpponent):
    """A mix that moves in a straight line from `start` to `end` in `rounds` rounds, then stays.

    By default it moves from the first outcome to the last.
    """

    def __init__(self, game: Game, start: Any = None, end: Any = None, rounds: int = 1000) -> None:
        size, names = game.n_outcomes, game.outcome_names
        self.start = np.eye(1, size)[0] if start is None else as_mix(start, "start", names)
        self.end = np.eye(1, size, size - 1)[0] if end is None else as_mix(end, "end", names)
        self.rounds = as_count(rounds, "rounds", high=_LAST_ROUND)

    def draw_mixes(self, uniforms: Floats) -> Floats:
        return np.broadcast_to([self.start, self.end], (len(uniforms), 2, len(self.start)))

    def draw(self, thresholds: Floats, firsts: Ints | int, rounds: Ints, uniforms: Floats) -> Ints:
        progress = np.minimum(rounds / self.rounds, 1.0)
        start, end = thresholds[:, :1], thresholds[:, 1:]
        return pick(start + progress * (end - start), uniforms)


@set_once("strategies", "probabilities")
class CoinFlip(ObliviousOpponent):
    """One toss at each reset picks the mix for the whole episode.

    By default the toss is even among the pure outcomes. On Routing it is that of Mannor and
    Shimkin (2003), section 3.3: link 2 with probability 1/3, or else links 1 and 3 evenly.
    """

    def __init__(self, game: Game, strategies: Any = None, probabilities: Any = None) -> None:
        paper = routing()
        same_numbers = np.array_equal(game.reward_terms, paper.reward_terms) and np.array_equal(
            game.signals, paper.signals
        )
        if strategies is None and same_numbers:
            strategies = [[0, 1, 0], [0.5, 0, 0.5]]
            probabilities = [1 / 3, 2 / 3] if probabilities is None else probabilities
        labels, self.strategies = _strategies(game, strategies)
        count = len(self.strategies)
        if probabilities is None:
            probabilities = np.full(count, 1 / count)
        self.probabilities = as_mix(probabilities, "probabilities", labels)

    def draw_mixes(self, uniforms: Floats) -> Floats:
        tosses = cumulative(self.probabilities).searchsorted(uniforms[:, :1], side="right")
        return self.strategies[tosses]


def _strategies(game: Game, strategies: Any) -> tuple[Sequence[str], Floats]:
    """The strategies' labels, and their mixes."""
    if strategies is None:
        return game.outcome_names, np.eye(game.n_outcomes)
    return as_strategies(strategies, "strategies", game.outcome_names)
