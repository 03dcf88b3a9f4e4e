"""Both bounds on the mean of one target over a log's rows."""

import math
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.estimation.chances import Chances
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints
from pobe_gym.bounds.model import OutcomeModel
from pobe_gym.bounds.odds import Unseen
from pobe_gym.bounds.scores import Rounds, Scores, Targets, likelihoods, row_scores
from pobe_gym.bounds.totals import LowerBound
from pobe_gym.geometry.span import Span

_NEGLIGIBLE = 0.25  # Of the width: a gap that no data could close may be so large under a value.
_TINY_CHANCE = 0.005
_SAMPLE = 2000  # The rows on which exploring is tried out.


class Bounds(NamedTuple):
    """95% bounds on a mean over a log's rows, in the game's units.

    Attributes:
        value: A point estimate, or None where the log cannot give one.
        unknown_share: Of the rows, on which the log could never have shown the answer.
    """

    low: float
    high: float
    value: float | None
    unknown_share: float


class Quantity:
    """The mean of a target. Its upper bound is minus the lower bound on minus the target.

    Attributes:
        unknown: The rows on which the log could never have shown the target.
        unheard: The other rows, on which a missing signal leaves it open.
    """

    def __init__(
        self, game: Game, rounds: Rounds, chances: Chances, model: OutcomeModel, targets: Targets
    ) -> None:
        self._game, self._rounds, self._model = game, rounds, model
        self._targets, self._count = targets, len(rounds.actions)
        sides = (partial(self._target, sign, np.arange(self._count)) for sign in (1, -1))
        self._scores = [row_scores(game, rounds, model.beliefs, side) for side in sides]
        self._overridden = float(np.ptp(targets(chances.overridden), axis=2).max(axis=1).sum())
        self._sides = [self._lower_bound(scores, chances) for scores in self._scores]
        low, high = self._scores
        is_open = -high.sure > low.sure
        self.unknown: Any = (low.hidden | high.hidden) & is_open
        self.unheard: Any = (rounds.signals < 0) & ~self.unknown & (is_open | (low.jump != 0))

    def _target(self, sign: int, rows: Ints, places: Ints) -> Floats:
        return sign * self._targets(rows[places])

    def _lower_bound(self, scores: Scores, chances: Chances) -> LowerBound:
        """A rounded chance misweights its row's jump. An override takes a row, of a kind that a
        person chose, out of those that the drawn rows stand for."""
        taken, error = chances.table[np.arange(self._count), self._rounds.actions], chances.error
        ranges = np.ptp(scores.sure_slack, axis=1)
        bias = error * (np.abs(scores.jump) / np.maximum(taken - error, error or 1) + ranges)
        return LowerBound(scores, bias, self._overridden)

    def bounds(self, odds: float = math.inf) -> Bounds:
        """With the unseen rows' odds within this factor of the model's."""
        totals = [side.total() for side in self._sides]
        value = self._value(width=abs(totals[0] + totals[1]))
        if odds < math.inf:
            pairs = zip(self._sides, self._unseen, strict=True)
            totals = np.maximum(totals, [s.total(*u.least(odds)) for s, u in pairs]).tolist()
        ends = np.clip([totals[0], -totals[1]], *self.certain) / self._count + 0.0
        low, high = sorted(ends.tolist())
        value = None if value is None else min(max(value, low), high)
        return Bounds(low, high, value, float(self.unknown.mean()))

    def _value(self, width: float) -> float | None:
        """The mean score, unless missing signals, tiny chances or overrides leave much open."""
        low, high = self._scores
        chances = self._rounds.chances
        has_tiny = ((chances > 0) & (chances < _TINY_CHANCE)).any(axis=1)
        distrust = has_tiny * (1 - np.maximum(*(side.trust for side in self._sides)))
        gap = distrust @ np.maximum(low.promise + high.promise, 0)
        gap -= (low.weighted + high.weighted).sum()
        gap += self._overridden * sum(float(side.trust.max()) for side in self._sides)
        if self.unknown.any() or gap > _NEGLIGIBLE * width + 1e-9 * np.abs(low.sure).sum():
            return None
        return float((low.weighted - high.weighted).mean()) / 2

    @property
    def certain(self) -> tuple[float, float]:
        """The least and the greatest sum that fit the signals."""
        return self._sides[0].sure, -self._sides[1].sure

    def guess(self) -> float:
        """What the model makes of the mean. Nothing vouches for it."""
        joint = self._model.forecasts * self._fits
        rises = (joint * self._scores[0].sure_slack).sum(axis=1) / joint.sum(axis=1)
        return (self.certain[0] + float(rises.sum())) / self._count

    def expected_width(self, chances: Floats) -> tuple[float, float]:
        """The width that the model expects of a log like this one with other chances (N, A), and
        the part of it that more rows would not narrow."""
        rows = np.random.default_rng(0).permutation(self._count)[:_SAMPLE]
        rounds = Rounds(chances[rows].argmax(axis=1), np.full(len(rows), -1), chances[rows])
        beliefs, noise, gap = self._model.beliefs[rows], 0.0, 0.0
        for sign in (1, -1):
            scores = row_scores(self._game, rounds, beliefs, partial(self._target, sign, rows))
            noise += LowerBound.expected_loss(scores, self._count / len(rows)) / self._count
            gap += float(scores.forgone.mean())
        return noise + gap, gap

    @cached_property
    def _fits(self) -> Floats:
        return likelihoods(self._game, self._rounds.actions, self._rounds.signals)

    @cached_property
    def _unseen(self) -> list[Unseen]:
        laws = self._game.signals[np.unique(self._rounds.actions[self._rounds.signals >= 0])]
        size = self._game.n_outcomes
        basis = Span(laws.transpose(0, 2, 1)).basis if len(laws) else np.ones((1, size))
        slacks = [
            scores.sure_slack + side.trust[:, None] * (scores.slack - scores.sure_slack)
            for scores, side in zip(self._scores, self._sides, strict=True)
        ]
        return [Unseen(slack, self._fits, basis, self._model) for slack in slacks]
