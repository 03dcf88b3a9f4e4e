"""From a belief to weights on the options: information-directed sampling."""

import math
from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import dot, scale, total
from pobe_agents.players.certificate.belief import Belief
from pobe_agents.players.certificate.geometry import Channels, Options
from pobe_agents.players.certificate.regression import solve, whiten
from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiling import subroutine

_EAGERNESS = 0.85  # Times the leader's expected gap: what it will spend on information.
_DOUBT = 0.78  # Times a lead's variance. At 1, it goes on checking for longer than that pays.
_RAREST_SIGNAL = 1e-3  # Of its chance under the prior: the least that a signal is taken to have.


class Workspace(NamedTuple):
    """Arrays that each block fills before it reads them."""

    roots: Floats  # (J, D, D): Cholesky factors of the memories' precisions
    precisions: Floats  # (C, S): the weights of a regression
    rivals: Ints  # (J,): under each memory, the option that threatens the leader most
    threats: Floats  # (J,): its part of the leader's expected gap
    direction: Floats  # (D,)
    information: Floats  # (A,): how much each action's signal tells about one rival


@subroutine
def choose(work: Workspace, belief: Belief, channels: Channels, options: Options) -> None:
    """Set `options.by_belief`: the leader, and against each rival the option that tests it best.

    With Δ the leader's expected gap, an option that costs d more and has information g, where
    the leader has g₀, gets the chance p that minimises (Δ + p·d)² / (g₀ + p·(g − g₀)).
    """
    values, weights = options.values, options.by_belief
    leader = _find_leader(options, belief.mean)
    scale(weights, 0.0)
    gap = _find_rivals(work, belief, options, leader)
    explored = 0.0
    for j in range(len(work.threats)):
        if work.threats[j] <= 1e-3 * gap:
            continue
        _difference(options.slopes, work.rivals[j], leader, work.direction)
        solve(work.roots[j], work.direction)
        _inform(work, channels, belief.means[j])
        own, least, test, chance = dot(options.mixes[leader], work.information), np.inf, 0, 0.0
        for k in range(len(values)):
            more = dot(options.mixes[k], work.information) - own
            if more > 1e-9 * own:
                cost = max(values[leader] - values[k], 1e-12)
                share = min(max(gap / cost - 2 * own / more, 0.0), 1.0)
                ratio = (gap + share * cost) ** 2 / (own + share * more)
                if ratio < least:
                    least, test, chance = ratio, k, share
        weights[test] += chance * work.threats[j] / gap
        explored += chance * work.threats[j] / gap
    weights[leader] += max(1 - explored, 0.0)


@subroutine
def _find_leader(options: Options, mean: Floats) -> int:
    """Set `options.values`, and return the best of the pool."""
    leader, best = 0, -np.inf
    for k in range(len(options.values)):
        options.values[k] = options.levels[k] + dot(options.slopes[k], mean)
        if options.in_pool[k] and options.values[k] > best:
            leader, best = k, options.values[k]
    return leader


@subroutine
def _find_rivals(work: Workspace, belief: Belief, options: Options, leader: int) -> float:
    """Under each memory, the option with the largest E[(its floor − the leader's)⁺]."""
    threats = work.threats
    scale(threats, 0.0)
    for k in range(len(options.levels)):
        if k == leader or not options.in_pool[k]:
            continue
        most = 0.0  # A Gaussian's tail reaches past the simplex, where no gain is possible.
        for outcome in range(options.floors.shape[1]):
            most = max(most, options.floors[k, outcome] - options.floors[leader, outcome])
        for j in range(len(threats)):
            _difference(options.slopes, k, leader, work.direction)
            lead = options.levels[k] - options.levels[leader]
            lead += dot(work.direction, belief.means[j])
            spread = math.sqrt(2 * _DOUBT * whiten(work.roots[j], work.direction)) + 1e-100
            chance = math.erfc(-lead / spread) / 2
            gain = lead * chance + spread * math.exp(-((lead / spread) ** 2)) / math.sqrt(4 * np.pi)
            threat = _EAGERNESS * belief.weights[j] * min(gain, most * chance)
            if threat > threats[j]:
                threats[j], work.rivals[j] = threat, k
    return total(threats)


@subroutine
def _inform(work: Workspace, channels: Channels, mean: Floats) -> None:
    """Σ_s (slope·direction)² / P(s): how far one signal lowers a difference's variance."""
    for action in range(len(work.information)):
        channel, information = channels.of_action[action], 0.0
        for signal in range(channels.centres.shape[1]):
            centre, slope = channels.centres[channel, signal], channels.slopes[channel, signal]
            if centre:
                chance = max(centre + dot(slope, mean), _RAREST_SIGNAL * centre)
                information += dot(slope, work.direction) ** 2 / chance
        work.information[action] = information


@subroutine
def _difference(slopes: Floats, rival: int, leader: int, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = slopes[rival, i] - slopes[leader, i]
