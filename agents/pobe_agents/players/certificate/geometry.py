"""What is worked out once for a game: coordinates, certificates, and where to explore."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pobe_gym import Game
from pobe_gym.arrays import Bools, Floats, Ints, normalised
from pobe_gym.envelopes.programs import WorstCaseProgram
from pobe_gym.geometry.cells import Cells
from pobe_gym.geometry.rewards import Rewards
from pobe_gym.solvers.rank import row_basis

_ROUNDING = 1e-9  # Rewards that differ by less than this part of their range count as equal.
_INWARD = 1e-6  # A step off the simplex's faces, where a dominated action can tie for best.
_PROGRAMS = 24  # Mixes of outcomes whose best certificates make a hopeless game's first pool.
_AFFORDABLE = 3e8  # Multiplications in the programs that find the best actions: a few seconds.
_DESIGN_STEPS = 40
_OWN_REWARD = 0.01  # In the design, the weight of a reward itself, which only `floor` needs,
_ANY_DIRECTION = 1e-6  # and of all else that is visible, which only the proof needs.
_UNKNOWN_FLOORS = 0.1  # The same in a hopeless game, where the pool may lack the best certificate.
_LARGEST_DESIGN = 8.0  # So that a direction too faint to measure cannot eat every round.


class Channels(NamedTuple):
    """The signal laws of the C channels: P(s | c, z) = centres[c, s] + slopes[c, s]·z."""

    of_action: Ints  # (A,)
    centres: Floats  # (C, S)
    slopes: Floats  # (C, S, D)
    scores: Floats  # (C, S, D): slopes/centres
    pseudo_counts: Floats  # (C,): half a count for each possible signal, as in Jeffreys' prior
    positions: Floats  # (B, D): z of each outcome
    gains: Floats  # (A, D): the slope of each action's reward, as far as it is visible
    design: Floats  # (C,): the shares of exploration, up to a factor t^(−1/3)
    explorers: Ints  # (C,): the cheapest action of each


class Options(NamedTuple):
    """K certificates: the A actions, then any mixes. A floor at z is levels[k] + slopes[k]·z."""

    mixes: Floats  # (K, A)
    floors: Floats  # (K, B): at each outcome
    levels: Floats  # (K,)
    slopes: Floats  # (K, D)
    in_pool: Bools  # (K,): whether it is known to be the best at some mix of outcomes
    values: Floats  # (K,): each floor at the belief's mean
    by_belief: Floats  # (K,): the weights that the belief proposes
    by_hedge: Floats  # (K,): those that Hedge proposes
    scores: Floats  # (K,): the estimated sum of each floor over the past


class Geometry:
    """A game in the learner's coordinates, with repeated outcomes merged.

    z is the visible part of a mix of outcomes, in D coordinates in which a uniformly drawn
    outcome has mean 0 and covariance I. Rewards are measured from `origin` in steps of `unit`,
    which only actions that are the best for some outcome decide.

    Attributes:
        hopeless: Whether the signals leave open which action is best, so that mixes are needed.
    """

    def __init__(self, game: Game) -> None:
        columns = np.vstack([game.rewards, game.channels.reshape(-1, game.n_outcomes)]).T
        kept = list({column.tobytes(): place for place, column in enumerate(columns)}.values())
        rewards, laws = game.rewards[:, kept], game.channels[:, :, kept]
        leaders = _best_somewhere(rewards)
        self.origin = float(rewards[leaders].min())
        self.unit = float(np.ptp(rewards[leaders])) or game.reward_span
        self._rewards = (rewards - self.origin) / self.unit
        self._basis = basis = row_basis(laws.reshape(-1, len(kept)))
        centres, positions = laws.mean(axis=2), basis[1:].T.copy() * len(kept) ** 0.5
        slopes = (laws - centres[:, :, None]) @ positions / len(kept)
        self.hopeless = not _is_visible(
            self._rewards[leaders] - self._rewards[leaders[0]], basis
        ).all()
        self._leaders = leaders
        # A hidden part that all the best actions share is left out of their differences.
        shared = self._rewards[leaders[0]] * (not self.hopeless)
        floors = _highest_floors(self._rewards - shared, basis)
        floors += _highest_floors(shared[None], basis)
        options = _options(np.eye(len(floors)), floors, positions)
        options.in_pool[:] = np.isin(np.arange(len(floors)), leaders) & (not self.hopeless)
        if self.hopeless:
            corners = normalised(np.eye(min(len(kept), _PROGRAMS), len(kept)) + _INWARD)
            for q in [normalised(np.ones(len(kept))), *corners, *_drawn_mixes(len(kept))]:
                options = self.with_best_at(q, options, positions, _ROUNDING)
            # The pool comes first, so that an action joins it only if it is better somewhere.
            known = np.roll(np.arange(len(options.floors)), -len(floors))
            options.in_pool[known[_best_somewhere(options.floors[known], _ROUNDING)]] = True
        self.options = options
        of_action = game.channel_of.copy()
        order = np.argsort(-options.levels[: len(of_action)], kind="stable")
        explorers = order[np.unique(of_action[order], return_index=True)[1]]
        scores = slopes / np.where(centres > 0, centres, 1)[:, :, None]
        halves = np.count_nonzero(centres, axis=1) / 2
        gains = self._rewards @ positions / len(positions)
        parts = centres, slopes, scores, halves
        design = np.zeros(len(centres))
        self.channels = Channels(of_action, *parts, positions, gains, design, explorers)
        design[:] = self.design(self.channels, options)

    def design(self, channels: Channels, options: Options) -> Floats:
        """Each channel's share of exploration, for this pool."""
        return _design(channels, options, _UNKNOWN_FLOORS if self.hopeless else _ANY_DIRECTION)

    def with_best_at(self, q: Floats, options: Options, positions: Floats, slack: float) -> Options:
        """`options`, with the best certificate at q in its pool unless one is within `slack`."""
        heights = options.floors @ q
        bar = heights.max(where=options.in_pool, initial=-np.inf) + slack
        if not self.hopeless:
            options.in_pool[heights.argmax()] |= heights.max() > bar
            return options
        mix, useful = np.zeros(len(self._rewards)), self._leaders
        mix[useful], floor = _best_certificate(self._rewards[useful], self._basis, q)
        if floor @ q <= bar:
            return options
        newcomer = _options(mix[None], floor[None], positions)
        return Options._make(map(np.concatenate, zip(options, newcomer, strict=True)))


geometry_of = lru_cache(maxsize=2)(Geometry)
"""The geometry of a game. Runs on many seeds share it, so its arrays must not be changed."""


def _best_somewhere(rows: Floats, slack: float = 0.0) -> Ints:
    """The rows that alone are the highest at some mix of outcomes; of equal rows, the first.

    A row that never leads an earlier one by more than `slack` is left out. If the linear programs
    would take too long, it returns all the rows that no single other one dominates.
    """
    kept = np.arange(len(rows))
    for place in np.argsort(-rows.sum(axis=1).round(9), kind="stable"):
        if place in kept:
            kept = kept[(kept == place) | (rows[kept] > rows[place] + slack).any(axis=1)]
    unsettled = len(kept) - len(np.unique(rows[kept].argmax(axis=0)))
    if not 0 < unsettled * rows[kept].size * min(rows[kept].shape) < _AFFORDABLE:
        return kept
    return kept[Cells(Rewards(rows[kept])).pareto]


def _drawn_mixes(outcomes: int) -> Floats:
    """Mixes of outcomes in general position, some even and some lopsided."""
    powers = 4.0 ** (np.arange(_PROGRAMS) % 3)[:, None]
    return normalised(np.random.default_rng(0).random((_PROGRAMS, outcomes)) ** powers + _INWARD)


def _is_visible(rows: Floats, basis: Floats) -> Bools:
    misses = np.abs(rows @ basis.T @ basis - rows).max(axis=1)
    return np.asarray(misses <= _ROUNDING * (1 + np.ptp(rows, axis=1)))


def _highest_floors(rows: Floats, basis: Floats) -> Floats:
    """Under each row of rewards, the floor that is highest at the uniform mix."""
    floors = rows @ basis.T @ basis
    for place in (~_is_visible(rows, basis)).nonzero()[0]:
        floors[place] = _best_certificate(rows[[place]], basis, normalised(basis[0]))[1]
    return np.asarray(floors - (floors - rows).max(axis=1, keepdims=True))


def _best_certificate(rewards: Floats, basis: Floats, q: Floats) -> tuple[Floats, Floats]:
    """The mix and the floor that are highest at q: the dual of the POBE's linear program."""
    span = np.ptp(rewards) or 1.0
    mix, floor = WorstCaseProgram((rewards - rewards.min()) / span, basis).certificate(q)
    return mix, span * floor - (span * floor - mix @ rewards).max()


def _options(mixes: Floats, floors: Floats, positions: Floats) -> Options:
    slopes, count = floors @ positions / len(positions), len(mixes)
    blanks = (np.zeros(count) for _ in range(4))
    return Options(mixes, floors, floors.mean(axis=1), slopes, np.ones(count, bool), *blanks)


def _design(channels: Channels, options: Options, elsewhere: float) -> Floats:
    """Each channel's share of exploration.

    The shares w minimise v·c, where v = trace(W·M(w)⁻¹) is the variance of a round's estimate
    of the differences between floors, and c = Σ w·cost. They are scaled to cost (v·c)^(1/3).
    """
    centres, slopes, explorers = channels.centres, channels.slopes, channels.explorers
    count, signals, size = slopes.shape
    if not size:
        return np.zeros(count)
    rows = (slopes / np.sqrt(np.where(centres > 0, centres, 1))[:, :, None]).reshape(-1, size)
    pool = options.slopes[options.in_pool]
    spread = pool - pool.mean(axis=0)
    wanted = (4 * spread.T @ spread + _OWN_REWARD * pool.T @ pool) / len(pool)
    wanted += elsewhere * rows.T @ rows / np.square(rows).sum()
    # Where the opponent goes is not known, so each channel costs a part of the stake besides.
    regrets = options.floors[options.in_pool].max(axis=0).mean() - options.levels[explorers]
    costs = np.maximum(regrets, 0) + np.sqrt(np.trace(wanted)) / 2
    shares = 1 / costs
    for _ in range(_DESIGN_STEPS if size < 200 else 3):
        shares /= shares @ costs
        reach = np.linalg.solve((rows.T * shares.repeat(signals)) @ rows, rows.T).T
        worth = ((reach @ wanted) * reach).reshape(count, -1).sum(axis=1).clip(0)
        variance = worth @ shares
        shares *= np.sqrt(worth / costs)
    shares *= np.cbrt(variance) / (shares @ costs)
    return np.asarray(shares / max(1.0, shares.sum() / _LARGEST_DESIGN))
