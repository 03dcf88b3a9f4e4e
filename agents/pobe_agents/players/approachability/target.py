"""The set that the paper's players approach, and the mix that moves towards it.

The set is the convex hull of the points (z, H_c q) with max_a r(a, q) ≤ z ≤ 1, over the mixes q
and the channels c. With one channel this is the paper's B (equation 4), and otherwise its C. A
point is (reward in [0, 1], π), of shape (1 + S,).

Its corners are never listed. The one furthest along a direction solves a matrix game for each
channel, and Wolfe's method asks for corners only until it has the nearest point.
"""

from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, argmax, assign, dot, multiply
from pobe_agents.players.approachability.active_set import ActiveSet, active_set, admit, descend
from pobe_agents.players.approachability.matrix_game import MatrixGame, matrix_game, solve_game
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import jitable, routine

MOST_ERROR = 1e-6
"""The largest `Target.error` that stands."""

_ON_TARGET = 1e-8
_TOLERANCE = 1e-10
_DEPTH = 1e-6
_NEWTON_STEPS = 20


class Target(NamedTuple):
    """The game, and all that one projection leaves to speed up the next."""

    rewards: Floats  # (A, B), in [0, 1]
    channels: Floats  # (C, S, B)
    channel_of: Ints  # (A,)
    identifies_q: bool  # Whether there are several channels, which together show all of q.
    error: Floats  # (1,): the widest gap that a matrix game or a projection has left
    nearest: ActiveSet  # for the average so far
    beneath: ActiveSet  # for the point of the set's floor under it
    floor: Floats  # (1 + S,): the floor's plane there, as reward = floor[0] + floor[1:]·π
    probe: Floats  # (1 + S,)
    secured: Floats  # (C, B): r(p, b) for the mix p of each channel's last game
    tilts: Floats  # (C, B): the direction's value on each channel's laws
    bounds: Floats  # (C,): minus a floor under the direction's value on each channel's corners
    game: MatrixGame


def make_target(game: Game) -> Target:
    """The target of `game`."""
    (count, signals, outcomes), rewards = game.channels.shape, game.unit_rewards
    first, opponent = np.r_[1.0, game.channels[0, :, 0]], np.eye(1, outcomes)[0]
    capacity = min(signals, count * outcomes) + 2
    return Target(
        rewards=rewards,
        channels=game.channels,
        channel_of=game.channel_of,
        identifies_q=count > 1 and len(game.visible_basis) == outcomes,
        error=np.zeros(1),
        nearest=active_set(capacity, first, opponent),
        beneath=active_set(capacity, first, opponent),
        floor=np.zeros(1 + signals),
        probe=np.zeros(1 + signals),
        secured=np.tile(rewards.mean(axis=0), (count, 1)),
        tilts=np.zeros((count, outcomes)),
        bounds=np.zeros(count),
        game=matrix_game(*rewards.shape),
    )


@jitable
def steer(target: Target, point: Floats, mix: Floats) -> None:
    """Steps 3 to 5 of Algorithm 1: set `mix` (A,) for the stage that follows `point`.

    The set is an epigraph, so the way to it rises exactly when the reward is too low. If it does
    not, Newton's method finds the set's floor under the point, from a probe just below that.
    """
    probe, floor, active, height = target.probe, target.floor, target.nearest, -1.0
    assign(probe, point)
    for step in range(_NEWTON_STEPS):
        project(target, active, probe)
        normal = active.offset
        if step == 0:
            if normal[0] > _ON_TARGET:
                break
            add_scaled(probe, 1.0, normal)
            active = target.beneath
        elif normal[0] > _TOLERANCE:
            for s in range(len(floor)):
                floor[s] = -normal[s] / normal[0]
            floor[0] = (dot(normal, probe) + dot(normal, normal)) / normal[0]
        probe[0] = 1.0
        last, height = height, min(max(dot(floor, probe), height, 0.0), 1.0)
        if height <= last + _DEPTH:
            break
        probe[0] = height - _DEPTH
    if height >= 0 and target.identifies_q:
        _reply(target.rewards, active.weights[: active.size[0]], active.opponents, mix)
    else:
        _tilt(target.channels, target.secured, active.offset, target.tilts, target.bounds)
        _solve(target, active.offset[0], -1)
        assign(mix, target.game.player)


@jitable
def project(target: Target, active: ActiveSet, point: Floats) -> None:
    """Set `active.offset` to the step from `point`, whose reward is at most 1, to the set.

    A channel's game is solved only if the mix of its last one no longer rules out a better corner.
    """
    direction, bounds, previous = active.offset, target.bounds, np.inf
    while True:
        descend(active, point)
        square = dot(direction, direction)
        if square <= _TOLERANCE**2:
            return
        level = dot(direction, point) + square - _TOLERANCE * np.sqrt(square)
        corner, opponent = active.points[active.size[0]], active.opponents[active.size[0]]
        _tilt(target.channels, target.secured, direction, target.tilts, bounds)
        gain = 0.0
        while gain <= 0:
            c = argmax(bounds)
            if -bounds[c] >= level:
                return
            bounds[c], corner[0] = -np.inf, 1.0
            if direction[0] > 0:
                _solve(target, direction[0], c)
                assign(opponent, target.game.opponent)
                corner[0] = _secure(target.rewards, target.game.player, opponent, target.secured[c])
            else:
                _lowest_outcome(target.tilts[c], opponent)
            multiply(target.channels[c], opponent, corner[1:])
            gain = level - dot(direction, corner)
        if square >= previous or not admit(active):  # Rounding has stopped the progress.
            target.error[0] = max(target.error[0], gain)
            return
        previous = square


@jitable
def _solve(target: Target, weight: float, channel: int) -> None:
    """Solve the game weight·R + tilts, with one `channel` for all actions, or at −1 their own."""
    _fill(target.game.payoffs, weight, target.rewards, target.tilts, target.channel_of, channel)
    gap = solve_game(target.game)
    target.error[0] = max(target.error[0], np.inf if np.isnan(gap) else gap)


@routine
def _fill(
    payoffs: Floats, weight: float, rewards: Floats, tilts: Floats, channel_of: Ints, channel: int
) -> None:
    for a in range(len(payoffs)):
        for b in range(payoffs.shape[1]):
            own = channel if channel >= 0 else channel_of[a]
            payoffs[a, b] = weight * rewards[a, b] + tilts[own, b]


@routine
def _tilt(
    channels: Floats, secured: Floats, direction: Floats, tilts: Floats, bounds: Floats
) -> None:
    for c in range(len(channels)):
        bounds[c] = -np.inf
        for b in range(tilts.shape[1]):
            tilts[c, b] = 0.0
            for s in range(channels.shape[1]):
                tilts[c, b] += direction[1 + s] * channels[c, s, b]
            height = secured[c, b] if direction[0] > 0 else 1.0
            bounds[c] = max(bounds[c], -direction[0] * height - tilts[c, b])


@routine
def _secure(rewards: Floats, player: Floats, opponent: Floats, secured: Floats) -> float:
    """Set secured = player·R, and return the Bayes envelope at `opponent`."""
    best = 0.0
    for a in range(len(rewards)):
        mean = 0.0
        for b in range(len(secured)):
            secured[b] = (a > 0) * secured[b] + player[a] * rewards[a, b]
            mean += rewards[a, b] * opponent[b]
        best = max(best, mean)
    return best


@jitable
def _lowest_outcome(tilts: Floats, opponent: Floats) -> None:
    lowest = 0
    for b in range(len(tilts)):
        opponent[b], lowest = 0.0, b if tilts[b] < tilts[lowest] else lowest
    opponent[lowest] = 1.0


@routine
def _reply(rewards: Floats, weights: Floats, opponents: Floats, mix: Floats) -> None:
    """Share `mix` among the best replies to the weighted opponents."""
    top, ties = 0.0, 0.0
    for a in range(len(mix)):
        mix[a] = 0.0
        for k in range(len(weights)):
            for b in range(rewards.shape[1]):
                mix[a] += weights[k] * opponents[k, b] * rewards[a, b]
        top = max(top, mix[a])
    for a in range(len(mix)):
        mix[a] = mix[a] >= top - 10 * _DEPTH
        ties += mix[a]
    for a in range(len(mix)):
        mix[a] /= ties
