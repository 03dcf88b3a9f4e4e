"""From a belief to weights on the options: information-directed sampling."""

import math
from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import argmax, dot, scale, solve, subtract, total, whiten
from pobe_agents.players.certificate.belief import Belief
from pobe_agents.players.certificate.geometry import Channels, Options
from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import subroutine

_DOUBT = 0.5  # Times a lead's variance. At 1, it goes on checking for longer than that pays.
_TAIL = 0.26  # Times that variance: a heavy tail, as a Gaussian trusts a few signals too much.
_TAILS = 5  # A larger pool shares this many, lest they add up to a threat that is not there.
_TAIL_WIDTH = 4.5  # In squared standard errors: where that tail has fallen to a quarter.
_BLUR = 0.35  # In standard errors: the lead over which a rival's weight falls by a factor e.
_RIVALS = 8  # The most that are tested at once, as each takes a pass over all signal laws.
_NEGLIGIBLE = 0.02  # Of all threats: one that is not worth such a pass.
_RAREST_SIGNAL = 1e-3  # Of its chance under the prior: the least that a signal is taken to have.


class Workspace(NamedTuple):
    """Arrays that each block fills before it reads them."""

    roots: Floats  # (J, D, D): Cholesky factors of the memories' precisions
    precisions: Floats  # (C, S): the weights of a regression
    direction: Floats  # (D,)
    information: Floats  # (A,): how much each action's signal tells about one rival
    threats: Floats  # (K,): by how much each option is expected to beat the leader
    sharpness: Floats  # (K,): 1/variance of its lead, averaged over the memories
    biases: Floats  # (B,)
    doubters: Ints  # (K,): the memory that adds most to its threat


@subroutine
def choose(work: Workspace, belief: Belief, channels: Channels, options: Options, t: int) -> None:
    """Set `options.by_belief`: the leader, its close rivals, and a test of each.

    With the largest threat as the gap Δ, a test that costs d more and has information g, where the
    leader has g₀, gets the chance p that minimises (Δ + p·d)² / (g₀ + p·(g − g₀)).
    """
    values, weights, leader = options.values, options.by_belief, _find_leader(options, belief.mean)
    _find_threats(work, belief, options, leader)
    scale(weights, 0.0)
    gap, explored = work.threats[argmax(work.threats)], 0.0
    whole = min(total(work.threats), _RIVALS * gap) + 1e-300
    for _ in range(_RIVALS):
        rival = argmax(work.threats)
        part, work.threats[rival] = work.threats[rival] / whole, 0.0
        if part <= _NEGLIGIBLE:
            break
        memory = work.doubters[rival]
        subtract(options.slopes[rival], options.slopes[leader], work.direction)
        variance = solve(work.roots[memory], work.direction)
        _inform(work, channels, belief.means[memory])
        own, least, test, chance = dot(options.mixes[leader], work.information), np.inf, 0, 0.0
        for k in range(len(values)):
            more = dot(options.mixes[k], work.information) - own
            if more > 1e-9 * own:
                cost = max(values[leader] - values[k], 1e-12)
                share = min(max(gap / cost - 2 * own / more, 0.0), 1.0)
                ratio = (gap + share * cost) ** 2 / (own + share * more)
                if ratio < least:
                    least, test, chance = ratio, k, share
        weights[test] += chance * part
        explored += chance * part
        # As far as the leader's own signals can move the lead, no one of them may flip the mix.
        blur = _BLUR * math.sqrt(min(t * own / (variance + 1e-300), 1.0) / work.sharpness[rival])
        weights[rival] += math.exp((values[rival] - values[leader]) / (blur + 1e-100))
    weights[leader] += max(1 - explored, 0.0)
    scale(weights, 1 / total(weights))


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
def _find_threats(work: Workspace, belief: Belief, options: Options, leader: int) -> None:
    """For each option of the pool, the belief's mean of (its floor − the leader's)⁺."""
    heaviness = _TAIL / max(total(options.in_pool) / _TAILS, 1.0)
    for k in range(len(options.levels)):
        work.threats[k] = work.sharpness[k] = largest = most = least = 0.0
        if k == leader or not options.in_pool[k]:
            continue
        for outcome in range(options.floors.shape[1]):  # A Gaussian's tail passes the simplex.
            gain = options.floors[k, outcome] - options.floors[leader, outcome]
            most, least = max(most, gain), min(least, gain)
        for j, weight in enumerate(belief.weights):
            subtract(options.slopes[k], options.slopes[leader], work.direction)
            lead = options.levels[k] - options.levels[leader] + dot(work.direction, belief.means[j])
            variance = whiten(work.roots[j], work.direction) + 1e-200
            spread = math.sqrt(2 * _DOUBT * variance)
            chance = math.erfc(-lead / spread) / 2
            gain = lead * chance + spread * math.exp(-((lead / spread) ** 2)) / math.sqrt(4 * np.pi)
            tail = heaviness * min(variance / (most - least + 1e-100), most)
            tail /= (1 + lead**2 / (_TAIL_WIDTH * variance)) ** 2
            threat = weight * (min(gain, most * chance) + tail)
            work.threats[k] += threat
            work.sharpness[k] += weight / variance
            if threat > largest:
                largest, work.doubters[k] = threat, j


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
