"""From a belief to weights on the options, by information-directed sampling.

Source: Russo and Van Roy (2014).
"""

import math

import numpy as np

from pobe_agents.engine.algebra import argmax, dot, scale, solve, subtract, total, whiten
from pobe_agents.players.certificate.geometry import Channels, Options
from pobe_agents.players.certificate.tuning import Tuning
from pobe_agents.players.certificate.workspace import Workspace
from pobe_gym.arrays import Floats
from pobe_gym.compiler import subroutine

_RIVALS = 8  # The most that are tested at once, as each takes a pass over all signal laws.
_NEGLIGIBLE = 0.02  # Of all threats: one that is not worth such a pass.
_RAREST_SIGNAL = 1e-3  # Of its chance under the prior: the least that a signal is taken to have.


@subroutine
def find_threats(work: Workspace, weights: Floats, options: Options, tuning: Tuning) -> int:
    """Return the leader, which is the best of the pool at the belief's mean.

    The others in the pool are its rivals. A rival's threat is the mean of (its floor − the
    leader's)⁺ under the memories, which have these `weights`.
    """
    leader, best = 0, -np.inf
    for k in range(len(work.values)):
        work.values[k] = options.levels[k] + dot(options.slopes[k], work.mean)
        if options.in_pool[k] and work.values[k] > best:
            leader, best = k, work.values[k]
    for k in range(len(work.values)):
        work.threats[k] = work.sharpness[k] = largest = 0.0
        for j in range(len(weights) * (options.in_pool[k] and k != leader)):
            subtract(options.slopes[k], options.slopes[leader], work.direction)
            lead = options.levels[k] - options.levels[leader] + dot(work.direction, work.means[j])
            variance = whiten(work.roots[j], work.direction) + 1e-200
            spread = math.sqrt(2 * tuning.doubt * variance)
            density = math.exp(-((lead / spread) ** 2)) / math.sqrt(np.pi)
            threat = weights[j] * (lead * math.erfc(-lead / spread) + spread * density) / 2
            work.threats[k] += threat
            work.sharpness[k] += weights[j] / variance
            if threat > largest:
                largest, work.doubters[k] = threat, j
    return leader


@subroutine
def choose(
    work: Workspace, channels: Channels, options: Options, leader: int, t: int, tuning: Tuning
) -> None:
    """Set `work.by_belief`: the leader, its close rivals, and a test of each.

    With the largest threat as the gap Δ, a test that costs d more and has information g, where the
    leader has g₀, gets the chance p that minimises (Δ + p·d)² / (g₀ + p·(g − g₀)).
    """
    values, weights, information = work.values, work.by_belief, work.per_action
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
        # Σ_s (slope·direction)² / P(s) is how far one signal lowers the variance of the lead.
        for action in range(len(information)):
            channel, information[action] = channels.of_action[action], 0.0
            for signal in range(channels.centres.shape[1]):
                centre, slope = channels.centres[channel, signal], channels.slopes[channel, signal]
                if centre:
                    chance = max(centre + dot(slope, work.means[memory]), _RAREST_SIGNAL * centre)
                    information[action] += dot(slope, work.direction) ** 2 / chance
        own, least, test, chance = dot(options.mixes[leader], information), np.inf, 0, 0.0
        for k in range(len(values) * tuning.tests):
            more = dot(options.mixes[k], information) - own
            if more > 1e-9 * own:
                cost = max(values[leader] - values[k], 1e-12)
                share = min(max(gap / cost - 2 * own / more, 0.0), 1.0)
                ratio = (gap + share * cost) ** 2 / (own + share * more)
                if ratio < least:
                    least, test, chance = ratio, k, share
        weights[test] += chance * part
        explored += chance * part
        # As far as the leader's own signals can move the lead, no one of them may flip the mix.
        # Otherwise an opponent could wait for each change of leader, and strike at once.
        error = math.sqrt(min(t * own / (variance + 1e-300), 1.0) / work.sharpness[rival])
        weights[rival] += math.exp(
            (values[rival] - values[leader]) / (tuning.blur * error + 1e-100)
        )
    weights[leader] += max(1 - explored, 0.0)
    scale(weights, 1 / total(weights))
