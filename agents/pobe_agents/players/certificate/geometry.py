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
_PROGRAMS = 24  # Corners, and as many inner mixes, that seed a hopeless game's pool.
_AFFORDABLE = 3e8  # Multiplications in the programs that find the best actions: a few seconds.
_OWN_REWARD = 0.01  # In the design, the weight of a reward itself, which only `floor` needs.
_LARGEST_DESIGN = 8.0  # So that a direction too faint to measure cannot eat every round.


class Frame(NamedTuple):
    """The coordinates of all that an agent learns. It keeps them for life, even when saved."""

    origin: float  # of the rewards
    unit: float
    positions: Floats  # (B, D): z of each outcome


class Channels(NamedTuple):
    """The signal laws of the C channels: P(s | c, z) = centres[c, s] + slopes[c, s]·z."""

    of_action: Ints  # (A,)
    centres: Floats  # (C, S)
    slopes: Floats  # (C, S, D)
    scores: Floats  # (C, S, D): slopes/centres
    pseudo_counts: Floats  # (C,): half a count for each possible signal, as in Jeffreys' prior
    positions: Floats  # (B, D): z of each outcome
    gains: Floats  # (A, D): the slope of each action's reward, as far as it is visible
    design: Floats  # (C,): the shares of exploration, up to a factor
    explorers: Ints  # (C,): the cheapest action of each


class Options(NamedTuple):
    """K certificates: the A actions, then any mixes. A floor at z is levels[k] + slopes[k]·z."""

    mixes: Floats  # (K, A)
    floors: Floats  # (K, B): at each outcome
    levels: Floats  # (K,)
    slopes: Floats  # (K, D)
    in_pool: Bools  # (K,): whether it is known to be the best at some mix of outcomes
    scores: Floats  # (K,): the estimated sum of each floor over the past, and its bonuses


class Geometry:
    """A game in the learner's coordinates, with repeated outcomes merged.

    z is the visible part of a mix of outcomes, in D coordinates in which a uniformly drawn
    outcome has mean 0 and covariance I. Rewards are measured from `origin` in steps of `unit`,
    which only the actions that are the best somewhere decide.

    Args:
        frame: The coordinates of a saved agent. Another machine may have chosen other axes.

    Attributes:
        hopeless: Whether the signals leave open which action is best, so that mixes are needed.
            Otherwise the first pool is complete.
        kept: The outcomes that stand for their repeats.
    """

    def __init__(self, game: Game, frame: Frame | None = None) -> None:
        columns = np.vstack([game.rewards, game.channels.reshape(-1, game.n_outcomes)]).T
        kept = list({column.tobytes(): place for place, column in enumerate(columns)}.values())
        self.kept = kept
        rewards, laws, size = game.rewards[:, kept], game.channels[:, :, kept], len(kept)
        self._leaders = leaders = _best_somewhere(rewards)
        self._basis = basis = row_basis(laws.reshape(-1, size))
        span, axes = float(np.ptp(rewards[leaders])), basis[1:].T.copy() * size**0.5
        self.frame = frame or Frame(float(rewards[leaders].min()), span or game.reward_span, axes)
        self.origin, self.unit, positions = self.frame
        if positions.shape != axes.shape:
            raise ValueError("its axes do not fit its game")
        self._rewards = rewards = (rewards - self.origin) / self.unit
        self.hopeless = not _is_visible(rewards[leaders] - rewards[leaders[0]], basis).all()
        self.options = self._first_pool()
        centres, of_action = laws.mean(axis=2), game.channel_of.copy()
        slopes = (laws - centres[:, :, None]) @ positions / size
        by_level = np.argsort(-self.options.levels[: len(of_action)], kind="stable")
        self.channels = Channels(
            of_action=of_action,
            centres=centres,
            slopes=slopes,
            scores=slopes / np.where(centres > 0, centres, 1)[:, :, None],
            pseudo_counts=np.count_nonzero(centres, axis=1) / 2,
            positions=positions,
            gains=rewards @ positions / size,
            design=np.zeros(len(centres)),
            explorers=by_level[np.unique(of_action[by_level], return_index=True)[1]],
        )
        self.channels.design[:] = self.design(self.options)

    def with_best_at(self, q: Floats, options: Options, slack: float) -> Options:
        """`options`, with the best certificate at q in its pool unless one is within `slack`."""
        mix = np.zeros(len(self._rewards))
        mix[self._leaders], floor = _best_certificate(self._rewards[self._leaders], self._basis, q)
        if floor @ q <= (options.floors @ q).max(where=options.in_pool, initial=-np.inf) + slack:
            return options
        newcomer = self._options(mix[None], floor[None])
        return Options._make(map(np.concatenate, zip(options, newcomer, strict=True)))

    def design(self, options: Options) -> Floats:
        """Each channel's share of exploration, (C,).

        The shares w minimise v·c, where v = trace(W·M(w)⁻¹) is the variance of a round's estimate
        of the differences between the pool's floors, and c = Σ w·cost. They are scaled to cost
        (v·c)^(1/3). W gives every visible direction some weight, so M(w) is invertible. That weight
        is large in a hopeless game, where the pool may still lack the best certificate.
        """
        centres, slopes = self.channels.centres, self.channels.slopes
        count, signals, size = slopes.shape
        if not size:
            return np.zeros(count)
        rows = (slopes / np.sqrt(np.where(centres > 0, centres, 1))[:, :, None]).reshape(-1, size)
        pool = options.slopes[options.in_pool]
        spread = pool - pool.mean(axis=0)
        wanted = (4 * spread.T @ spread + _OWN_REWARD * pool.T @ pool) / len(pool)
        wanted += (0.1 if self.hopeless else 1e-6) * rows.T @ rows / np.square(rows).sum()
        # Where the opponent goes is not known, so each channel costs a part of the stake besides.
        best = options.floors[options.in_pool].max(axis=0).mean()
        regrets = np.maximum(best - options.levels[self.channels.explorers], 0)
        costs = regrets + np.sqrt(np.trace(wanted)) / 2
        shares = 1 / costs
        for _ in range(40 if size < 200 else 3):
            shares /= shares @ costs
            reach = np.linalg.solve((rows.T * shares.repeat(signals)) @ rows, rows.T).T
            worth = ((reach @ wanted) * reach).reshape(count, -1).sum(axis=1).clip(0)
            variance = worth @ shares
            shares *= np.sqrt(worth / costs)
        shares *= np.cbrt(variance) / (shares @ costs)
        return np.asarray(shares / max(1.0, shares.sum() / _LARGEST_DESIGN))

    def _first_pool(self) -> Options:
        """Each action with its highest floor, and in a hopeless game some best mixes too."""
        rewards, (actions, size) = self._rewards, self._rewards.shape
        # A hidden part that all the best actions share is left out of their differences.
        shared = rewards[self._leaders[0]] * (not self.hopeless)
        floors = _highest_floors(rewards - shared, self._basis)
        options = self._options(
            np.eye(actions), floors + _highest_floors(shared[None], self._basis)
        )
        options.in_pool[:] = np.isin(np.arange(actions), self._leaders) & (not self.hopeless)
        if self.hopeless:
            powers = 4.0 ** (np.arange(_PROGRAMS) % 3)[:, None]  # Even mixes, and lopsided ones.
            drawn = np.random.default_rng(0).random((_PROGRAMS, size)) ** powers
            mixes = np.vstack([np.ones(size), np.eye(min(size, _PROGRAMS), size), drawn])
            for q in normalised(mixes + 1e-6):  # On a face, a poor certificate can tie for best.
                options = self.with_best_at(q, options, _ROUNDING)
            # The pool comes first, so that an action joins it only if it is better somewhere.
            known = np.roll(np.arange(len(options.floors)), -actions)
            options.in_pool[known[_best_somewhere(options.floors[known], _ROUNDING)]] = True
        return options

    def _options(self, mixes: Floats, floors: Floats) -> Options:
        slopes, count = floors @ self.frame.positions / floors.shape[1], len(mixes)
        levels, in_pool = floors.mean(axis=1), np.ones(count, bool)
        return Options(mixes, floors, levels, slopes, in_pool, np.zeros(count))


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
