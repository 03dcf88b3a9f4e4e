"""What the signals so far say of the opponent's mix q, if it is stationary.

The posterior is Π (offset + direction·q)^count over the factors, on the simplex. Where every
signal names the outcome or says nothing, that is a Dirichlet law, and its moments are exact.
Otherwise they come from expectation propagation (Minka 2001): a Gaussian "site" stands in for
each factor, and refitting one site changes the covariance by a matrix of rank one. A round
refits the site of its signal, one other in turn, and that of the lowest entry if it is negative.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import jitable, kernel, routine
from pobe_gym.games import Game
from pobe_gym.games.families import GameStack
from pobe_gym.limits import check_copies_size
from pobe_gym.tracking.base import Tracker
from pobe_gym.tracking.factors import Factors, factors_of, stacked_factors

PRIOR_ROUNDS = 8
"""The flat prior weighs one round for each outcome, which would drown a large game's signals.
With K outcomes above this number, each signal counts K / PRIOR_ROUNDS times instead."""

# The sites move little once each has had a few turns, so turns then come only every so often.
_EARLY_TURNS, _LATE_PERIOD = 10, 8

# These three bound one refit, so that rounding errors cannot build up over a long episode.
_LEAST_CAVITY = 1e-6  # the share of the precision that stays when a site is taken out
_MOST_WIDENING = 4.0  # of the variance along the site
_MOST_PRECISION = 100.0  # of a site, for each signal heard


class _State(NamedTuple):
    factors: Factors
    weight: float  # of one signal
    covaried: Floats  # (K,), a buffer: covariance @ direction
    # The rest has one row for each copy.
    heard: Ints  # (N,): the signals that said something
    turn: Ints  # (N,): the site that was last refitted in turn
    counts: Floats  # (N, F)
    precisions: Floats  # (N, F): a site is exp(pull·y − precision·y²/2) of y = direction·q
    pulls: Floats  # (N, F)
    mean: Floats  # (N, K)
    covariance: Floats  # (N, K, K), or (N, 0, 0) for a Dirichlet law
    observed: NDArray[np.float32]  # (N, 2B) or (N, 0)


@jitable
def _tilted(z: float, count: float) -> tuple[float, float]:
    """The mean less z, and the variance, of the density ∝ x^count·exp(−(x − z)²/2) on x > 0."""
    if count == 0 and z > 6:
        return 0.0, 1.0
    if count == 0 and z > -20:
        shift = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-z / math.sqrt(2))
        return shift, 1 - shift * (shift + z)
    # The mean m solves m·(m − z) = power, which runs from count + 1 (a Gamma law, as z → −∞) to
    # count (a narrow Gaussian, as z → ∞). The variance is the mean's derivative by z.
    scale = 1 / math.sqrt(z * z + 4 * count + 2)
    power, slope = count + (1 - z * scale) / 2, -(2 * count + 1) * scale**3
    root = math.sqrt(z * z + 4 * power)
    shift = 2 * power / (root + z) if z > 0 else (root - z) / 2
    return shift, (power / shift + slope) / root


@kernel
def _refit(state: _State, game: int, copy: int, site: int) -> None:
    """Give direction·q the moments that it has with the true factor in the site's place."""
    direction, covaried = state.factors.directions[game, site], state.covaried
    mean, covariance = state.mean[copy], state.covariance[copy]
    size, level, variance = len(mean), 0.0, 0.0
    for i in range(size):
        covaried[i] = 0.0
    for i in range(size):
        entry = direction[i]
        if entry != 0:
            level += entry * mean[i]
            for j in range(size):
                covaried[j] += entry * covariance[i, j]
    for i in range(size):
        variance += direction[i] * covaried[i]
    if not variance > 0:
        return
    precision, site_precision = 1 / variance, state.precisions[copy, site]
    cavity_precision = max(precision - site_precision, _LEAST_CAVITY * precision)
    deviation = 1 / math.sqrt(cavity_precision)
    cavity_mean = level + (level * site_precision - state.pulls[copy, site]) * deviation**2
    z = (cavity_mean + state.factors.offsets[game, site]) * cavity_precision * deviation
    shift, narrowing = _tilted(z, state.counts[copy, site])
    new_level = cavity_mean + deviation * shift
    most = cavity_precision + _MOST_PRECISION * (state.weight * state.heard[copy] + size**2)
    new_precision = max(min(cavity_precision / narrowing, most), precision / _MOST_WIDENING)
    state.precisions[copy, site] += new_precision - precision
    state.pulls[copy, site] += new_level * new_precision - level * precision
    step, shrinking = (new_level - level) * precision, precision * (1 - precision / new_precision)
    for i in range(size):
        mean[i] += step * covaried[i]
        along = shrinking * covaried[i]
        for j in range(size):
            covariance[i, j] -= along * covaried[j]


@kernel
def _hear(state: _State, game: int, copy: int, factor: int) -> None:
    counts, size = state.counts[copy], state.mean.shape[1]
    counts[factor] += state.weight
    state.heard[copy] += 1
    sites = state.factors.sites[game]
    if sites == 0:
        per_count = 1 / (size + state.weight * state.heard[copy])
        for group in range(size):
            state.mean[copy, group] = (counts[group] + 1) * per_count
        return
    # One call in a loop, because each inlined copy of `_refit` would add to the compile time.
    for which in range(3):
        site = factor
        if which > 0:
            site = _turn(state, copy, sites) if which == 1 else _dip(state, copy)
        if site >= 0:
            _refit(state, game, copy, site)


@kernel
def _turn(state: _State, copy: int, sites: int) -> int:
    """The next site whose factor matters, or −1 if no turn is due."""
    counts, heard = state.counts[copy], state.heard[copy]
    if heard > _EARLY_TURNS * sites and heard % _LATE_PERIOD:
        return -1
    turn: int = state.turn[copy] + 1
    while state.mean.shape[1] <= turn < sites and counts[turn] == 0:
        turn += 1
    state.turn[copy] = turn = turn if turn < sites else 0
    return turn


@kernel
def _dip(state: _State, copy: int) -> int:
    """The entry of the mean that lies furthest below 0, or −1 if none does."""
    lowest, least = -1, 0.0
    for group in range(state.mean.shape[1]):
        if state.mean[copy, group] < least:
            lowest, least = group, state.mean[copy, group]
    return lowest


@kernel
def _observe(state: _State, game: int, copy: int, per_mass: float) -> None:
    group_of, shares = state.factors.group_of, state.factors.shares
    is_dirichlet = state.factors.sites[game] == 0
    per_count = 1 / (state.mean.shape[1] + state.weight * state.heard[copy] + 1)
    for outcome in range(len(group_of)):
        group = group_of[outcome]
        mean = max(state.mean[copy, group], 0.0) * per_mass
        if is_dirichlet:
            variance = mean * (1 - mean) * per_count
        else:
            variance = state.covariance[copy, group, group]
        spread = np.sqrt(np.float32(min(max(state.weight * variance, 0.0), 0.25)))
        state.observed[copy, outcome] = shares[outcome] * mean
        state.observed[copy, len(group_of) + outcome] = shares[outcome] * spread


@routine
def _advance(state: _State, actions: Ints, signals: Ints, rewards: Floats) -> None:
    for copy in range(len(actions)):
        action, game = actions[copy], min(copy, len(state.factors.sites) - 1)
        factor = state.factors.factor_of[game, action, signals[copy]] if action >= 0 else -1
        if factor >= 0:
            _hear(state, game, copy, factor)
        # Between two refits of its site, an entry of the mean can dip below 0.
        mass = reward = 0.0
        for group in range(state.mean.shape[1]):
            chance = max(state.mean[copy, group], 0.0)
            mass += chance
            reward += chance * state.factors.rewards[game, max(action, 0), group]
        per_mass = 1 / mass
        rewards[copy] = reward * per_mass if action >= 0 else 0.0
        if state.observed.shape[1]:
            _observe(state, game, copy, per_mass)


@cache
def _flat_site(size: int) -> tuple[float, float]:
    """The precision and pull that a refit leaves alone, for each entry of q under the flat prior.

    By symmetry the site must narrow its cavity's variance to 1/K of it, and give the mean 1/K.
    """
    low, high = -20.0, 6.0
    for _ in range(60):
        z = (low + high) / 2
        shift, narrowing = _tilted(z, 0.0)
        low, high = (z, high) if narrowing < 1 / size else (low, z)
    per_deviation = size * (z + shift)
    return (size - 1) * per_deviation**2, per_deviation * (per_deviation - z)


class Posterior(Tracker):
    """Pays r(a, E[q]) after each signal, or with `observe`, observes q's mean and spread.

    The observation is the B means, and then the B standard deviations. In a group of outcomes
    each gets an equal share of both. If the game `varies`, `reset` gives each copy its own.
    With stakes it pays the constant part of the reward alone, so only its observation is of use.
    """

    def __init__(
        self, game: Game, count: int, *, observe: bool = False, varies: bool = False
    ) -> None:
        if varies:
            one = stacked_factors(game.rewards[None], game.signals[None])
            factors = Factors._make([*(part.repeat(count, axis=0) for part in one[:5]), *one[5:]])
        else:
            factors = factors_of(game)
        self._factors, (_, sites, size) = factors, factors.directions.shape
        precisions, pulls = np.zeros((2, sites))
        covariance = np.zeros((0, 0))
        if sites:
            precisions[:size], pulls[:size] = _flat_site(size)
            covariance = (np.eye(size) - 1 / size) / (precisions[0] or 1.0)
        observed = np.zeros(2 * game.n_outcomes * observe, dtype=np.float32)
        counts, mean = np.zeros(factors.offsets.shape[1]), np.full(size, 1 / size)
        one_copy: list[Any] = [np.int64(0), np.int64(0), counts, precisions, pulls, mean]
        one_copy += [covariance, observed]
        what = 'the posterior over q (reward="estimate" needs none)'
        check_copies_size(count, sum(part.nbytes for part in one_copy), what)
        memory = [np.repeat(part[None], count, axis=0) for part in one_copy]
        state = _State(factors, max(1.0, size / PRIOR_ROUNDS), np.zeros(size), *memory)
        super().__init__(count, _advance, state, memory, state.observed if observe else None)

    def _take_games(self, copies: Ints, games: GameStack) -> None:
        new = stacked_factors(games.rewards[copies], games.signals[copies])
        for ours, theirs in zip(self._factors[:5], new[:5], strict=True):
            ours[copies] = theirs
        self._refresh()
