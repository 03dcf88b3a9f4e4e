"""What `generalist` knows of each option, in terms that mean the same in every game.

An option is an action, a mix of actions that a hopeless game needs, or the maximin mix. Two
Gaussian beliefs about the visible part z of the opponent's mix are kept: one from all signals, and
one from recent ones. Under each, the leader is the option with the highest floor, and the rival is
the one with the greatest expected improvement on it. The shipped weights were trained on exactly
these features, so a change here needs a new training.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import (
    add_scaled,
    argmax,
    dot,
    factor,
    scale,
    solve,
    subtract,
    total,
    whiten,
)
from pobe_agents.players.certificate.belief import project
from pobe_agents.players.certificate.geometry import geometry_of
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import subkernel, subroutine
from pobe_gym.solvers.linear import solve_matrix_game

PER_BELIEF = 11
FEATURES = 2 * PER_BELIEF + 13
_PRIOR_PRECISION = 1.5
_LONGEST = 20_000  # Rounds: later ones look like this one, as training had no longer runs.
_TINY = 1e-12


class Coordinates(NamedTuple):
    """A game with C channels and K options. P(s | c, z) = centres[c, s] + slopes[c, s]·z."""

    channel_of: Ints  # (A,)
    centres: Floats  # (C, S)
    slopes: Floats  # (C, S, D)
    positions: Floats  # (B, D): z of each outcome
    mixes: Floats  # (K, A)
    shares: Floats  # (K, C): the same, by channel
    levels: Floats  # (K,): a floor at z is levels[k] + gains[k]·z
    gains: Floats  # (K, D)
    fixed: Floats  # (K, 5): the features that never change


class Memory(NamedTuple):
    """The signals so far, the two beliefs, and room to work."""

    clock: Any  # one record: see `empty_memory`
    counts: Floats  # (2, C, S)
    means: Floats  # (2, D)
    path: Floats  # (D,): an estimate of z, summed over the rounds
    features: Floats  # (K, FEATURES)
    root: Floats  # (D, D): the Cholesky factor of a belief's precision
    rates: Floats  # (C, S): the signals' smoothed frequencies
    precisions: Floats  # (C, S)
    telling: Floats  # (C,): what one signal tells of the rival's gap, over its variance
    direction: Floats  # (D,)
    gaps: Floats  # (K,)
    information: Floats  # (K,)


def coordinates_of(game: Game) -> Coordinates:
    """The game in the coordinates of `certificate`, whose rewards have a range of about 1."""
    geometry = geometry_of(game)
    channels, options = geometry.channels, geometry.options
    floors = options.levels[:, None] + options.slopes @ channels.positions.T
    blends = np.vstack([np.eye(len(floors)), solve_matrix_game(floors)[0]])
    mixes, worst, count = blends @ options.mixes, (blends @ floors).min(axis=1), len(blends)
    columns = [
        np.log(np.minimum(worst.max() - worst, 50) + 0.05) / 4,
        np.append(options.in_pool, False),
        np.arange(count) == count - 1,
        np.full(count, math.log(min(count, 64)) / 2 - 1),
        np.full(count, geometry.hopeless),
    ]
    shares = mixes @ np.eye(len(channels.centres))[channels.of_action]
    parts: list[Any] = [channels.of_action, channels.centres, channels.slopes, channels.positions]
    parts += [
        mixes,
        shares,
        blends @ options.levels,
        blends @ options.slopes,
        np.transpose(columns),
    ]
    return Coordinates(*(np.array(part, order="C") for part in parts))


def empty_memory(game: Coordinates) -> Memory:
    """The memory before any signal."""
    (options, size), cells = game.gains.shape, game.centres.shape
    clock = record(
        rounds=0,
        recent=0.0,  # the rounds that the second belief holds
        leader=0,  # under the second belief
        earned=0.0,  # an estimate of the floors played, summed over the rounds
        changes=0.0,  # of that leader, lately
    )
    shapes = [(2, *cells), (2, size), size, (options, FEATURES), (size, size), cells, cells]
    return Memory(clock, *map(np.zeros, [*shapes, cells[0], size, options, options]))


@subroutine
def remember(game: Coordinates, memory: Memory, block: Floats, length: int, played: Floats) -> None:
    """Add a block's signal counts (C, S), under the options' weights `played`, and fill `features`.

    The second belief fades over a sixth of the run.
    """
    clock = memory.clock[0]
    clock.rounds += length
    kept = math.exp(-length / (clock.rounds / 6 + 8))
    for channel, signal in np.ndindex(block.shape):
        faded = kept * memory.counts[1, channel, signal]
        memory.counts[0, channel, signal] += block[channel, signal]
        memory.counts[1, channel, signal] = block[channel, signal] + (faded > 1e-3) * faded
    _credit(game, memory, played, -kept * clock.recent)
    clock.recent = kept * clock.recent + length
    features, gaps, rounds, first = memory.features, memory.gaps, clock.rounds + 1.0, 0
    for belief in range(2):
        _fit(game, memory, belief)
        leader = _compare(game, memory, belief, rounds)
        first = first if belief else leader
    _credit(game, memory, played, clock.recent)
    clock.changes *= math.exp(-length / (clock.rounds / 2 + 8))
    clock.changes, clock.leader = clock.changes + (leader != clock.leader), leader
    for k in range(len(gaps)):
        gaps[k] = clock.rounds * game.levels[k] + dot(game.gains[k], memory.path)
    best = gaps[argmax(gaps)]
    for k in range(len(gaps)):
        own, lag, plays = features[k, 2 * PER_BELIEF :], (best - gaps[k]) / math.sqrt(rounds), 0.0
        for channel in range(len(game.centres)):
            if game.shares[k, channel] > 0:
                plays += game.shares[k, channel] * total(memory.counts[1, channel])
        own[0], own[1] = min(lag, 4.0) / 2, _log(lag + 0.03)
        own[2] = _log((plays + 0.3) / (clock.recent + 1))
        own[3] = math.log(min(rounds, _LONGEST)) / 3 - 2
        own[4] = features[first, PER_BELIEF + 1]  # How far the recent signals are against it.
        own[5] = math.log1p(min(clock.changes, 50.0)) / 2
        own[6] = min(max(math.asinh((best - clock.earned) / math.sqrt(rounds)), -2.0), 3.0)
        for place in range(5):
            own[7 + place] = game.fixed[k, place]
        own[12] = (k == len(gaps) - 1) * max(own[6], 0.0)  # Its own regret speaks for maximin.


@subroutine
def _credit(game: Coordinates, memory: Memory, played: Floats, rounds: float) -> None:
    """Count so many rounds at the second belief's mean. The rounds that it holds after a block,
    less those that it kept from before, add up to what the block showed."""
    add_scaled(memory.path, rounds, memory.means[1])
    for k in range(len(played)):
        floor = game.levels[k] + dot(game.gains[k], memory.means[1])
        memory.clock[0].earned += rounds * played[k] * floor


@subkernel
def _log(ratio: float) -> float:
    return math.log(min(max(ratio, 1e-4), 1e4)) / 4


@subroutine
def _fit(game: Coordinates, memory: Memory, belief: int) -> None:
    """Regress the frequencies on z. A frequency f of n signals has the precision n/f."""
    mean, counts = memory.means[belief], memory.counts[belief]
    scale(mean, 0.0)
    for channel in range(len(counts)):
        plays, centres = total(counts[channel]), game.centres[channel]
        for signal in range(len(centres)):
            rate = (counts[channel, signal] + centres[signal]) / (plays + 1)
            precision = plays / rate if centres[signal] > 0 else 0.0
            memory.rates[channel, signal], memory.precisions[channel, signal] = rate, precision
            if precision:
                add_scaled(mean, precision * (rate - centres[signal]), game.slopes[channel, signal])
    factor(memory.precisions, game.slopes, _PRIOR_PRECISION, memory.root)
    solve(memory.root, mean)
    project(mean, memory.root, game.positions, memory.direction)


@subroutine
def _compare(game: Coordinates, memory: Memory, belief: int, rounds: float) -> int:
    """Fill the features of the belief that was just fitted, and return its leader."""
    gaps, information, direction = memory.gaps, memory.information, memory.direction
    features = memory.features[:, belief * PER_BELIEF :]
    for k in range(len(gaps)):
        gaps[k] = game.levels[k] + dot(game.gains[k], memory.means[belief])
    leader = rival = argmax(gaps)
    top, promise, spread, score = gaps[leader], -np.inf, _TINY, 30.0
    for k in range(len(gaps)):
        gaps[k] = top - gaps[k]
        subtract(game.gains[k], game.gains[leader], direction)
        deviation = math.sqrt(whiten(memory.root, direction))
        z = min(gaps[k] / (deviation + _TINY), 30.0)
        features[k, 0], features[k, 1] = k == leader, math.log1p(z) / 2
        features[k, 2] = math.exp(-z * z / 2)
        own = math.log(deviation / (1 + z) ** 2 + _TINY**2) - z * z / 2
        if deviation > 1e3 * _TINY and own > promise:
            rival, promise, spread, score = k, own, deviation, z

    subtract(game.gains[rival], game.gains[leader], direction)
    solve(memory.root, direction)
    for channel in range(len(game.centres)):
        told = 0.0
        for signal in range(game.centres.shape[1]):
            if game.centres[channel, signal] > 0:
                moved = dot(game.slopes[channel, signal], direction) / spread
                told += moved * moved / memory.rates[channel, signal]
        memory.telling[channel] = told
    doubt, most, cheapest = 0.4 * spread / (1 + score * score), _TINY, np.inf
    for k in range(len(gaps)):
        information[k] = dot(game.shares[k], memory.telling) + _TINY**2
        most, cheapest = (
            max(most, information[k]),
            min(cheapest, (gaps[k] + doubt) / information[k]),
        )
    unlikely = score * score / 2 + 2 * math.log1p(score)
    for k in range(len(gaps)):
        cost, row = gaps[k] + doubt, features[k]
        worth = rounds * information[k] * spread / cost
        row[3], row[4] = _log(cost / (gaps[rival] + spread)), _log(information[k] / most)
        row[5], row[6] = _log(cost / information[k] / cheapest), _log(worth)
        row[7] = min(max(math.log(worth) - unlikely, -12.0), 4.0) / 4
        row[8], row[9] = _log(cost * math.sqrt(rounds)), math.log1p(score) / 2
        row[10] = _log(rounds * information[leader])
    return leader
