"""The belief about z: a Gaussian for each of several memories, weighed by how well they predict."""

import math
from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, assign, dot, factor, scale, softmax, solve, total
from pobe_agents.players.certificate.geometry import Channels
from pobe_gym.arrays import Floats
from pobe_gym.compiler import jitable, subkernel, subroutine

_MEMORY_RATIO = 4.0  # Memory j > 0 fades over t/4^j rounds. Memory 0 does not fade.
_HAZARD = 0.2  # Over t: the chance in a round of a change after which memory 0 is the right one.
_HAZARD_RATIO = 0.25  # The same for each shorter memory, as a part of the one before.
_AGEING = 0.25  # Over a memory's span: the chance in a round that the next longer one takes over.
_SETTLING = 100.0  # Added to t, so that the first rounds do not expect a change in each.
_DRIFT_HAZARD = 0.11  # Over t: the chance in a round that a drift begins, or that it ends.
_DRIFT = 0.03  # Over t: what a round of drift adds to 1/n, for a frequency of n signals.
_DRIFT_SETTLING = 1e4  # Added to t there, as a slow drift cannot have gone far in a short run.
_PRIOR_PRECISION = 1.0  # Of z: that of a single outcome. More makes it slow to credit a corner.
_USUAL_PRECISION = 2.0  # The same in a fading memory, lest each turn of a cycle start from scratch.
_LEAST_CHANCE = 0.2  # Of a signal's smoothed frequency, as a linear fit can predict 0 or less.
_FORGOTTEN = 1e-3  # A count too small to be worth the work.


class Belief(NamedTuple):
    """A mixture of J Gaussians, each fitted to the signal counts that one memory holds."""

    counts: Floats  # (J, C, S)
    weights: Floats  # (J,)
    means: Floats  # (J, D)
    mean: Floats  # (D,): of the mixture
    average: Floats  # (D,): of `mean` over the run; a fading memory expects a change to end near it
    tilt: Floats  # (D,): a tiny random shift of the prior, which breaks ties


def prior_belief(channels: Channels, memories: int, rng: np.random.Generator) -> Belief:
    """The belief before any signal."""
    counts, size = np.zeros((memories, *channels.centres.shape)), channels.slopes.shape[2]
    weights, tilt = 1.0 * (np.arange(memories) == 0), rng.normal(0, 1e-9, (size,))
    return Belief(counts, weights, np.zeros((memories, size)), np.zeros(size), np.zeros(size), tilt)


@subroutine
def weigh(belief: Belief, channels: Channels, block: Floats) -> None:
    """Bayes' rule over the memories, for a block's signal counts (C, S)."""
    centres, slopes, weights = channels.centres, channels.slopes, belief.weights
    for j in range(len(weights)):
        evidence = math.log(weights[j] + 1e-300)
        for channel in range(len(block)):
            plays = total(block[channel])
            if plays:
                counts, whole = belief.counts[j, channel], 0.0
                seen, prior = total(counts), channels.pseudo_counts[channel]
                for signal in range(len(counts)):
                    centre = centres[channel, signal]
                    chance = max(
                        centre + dot(slopes[channel, signal], belief.means[j]),
                        _LEAST_CHANCE * _frequency(counts[signal], seen, prior, centre),
                    )
                    whole += chance
                    evidence += block[channel, signal] * math.log(chance + 1e-300)
                evidence -= plays * math.log(whole)
        weights[j] = evidence
    softmax(weights, 1.0, weights)


@subroutine
def remember(belief: Belief, block: Floats, length: int, rounds: int) -> None:
    """Let a block of this length pass: allow for a change, fade the memories, add its counts.

    Weight that ages into a longer memory takes its counts along, so a change that is borne out
    erases what went before it. The last memory is a random walk: it only loses precision.
    """
    weights, counts, walker = belief.weights, belief.counts, len(belief.weights) - 1
    passed = length / (rounds + _SETTLING)
    scale(belief.average, 1 - passed)
    add_scaled(belief.average, passed, belief.mean)
    weights[0] += _HAZARD * passed
    spans, hazard = passed, _HAZARD * passed
    for channel in range(len(block)):
        _fade(counts[0, channel], 1.0, 1.0, block[channel])
    for j in range(1, walker):
        spans, hazard = spans * _MEMORY_RATIO, hazard * _HAZARD_RATIO
        aged, kept = weights[j] * _AGEING * spans / (1 + spans), math.exp(-spans)
        weights[j - 1], weights[j] = weights[j - 1] + aged, weights[j] - aged + hazard
        part = aged / (weights[j - 1] + 1e-300)
        for channel in range(len(block)):
            _fade(counts[j, channel], kept, 1.0, block[channel])
            _fade(counts[j - 1, channel], 1 - part, part, counts[j, channel])
    weights[0] += _DRIFT_HAZARD * passed * weights[walker]
    weights[walker] += _DRIFT_HAZARD * passed * (1 - weights[walker])
    step = _DRIFT * length / (rounds + _DRIFT_SETTLING)
    for channel in range(len(block)):
        walked = counts[walker, channel]
        _fade(walked, 1 / (1 + step * total(walked)), 1.0, block[channel])
    scale(weights, 1 / total(weights))


@subroutine
def fit(
    belief: Belief, channels: Channels, precisions: Floats, roots: Floats, spare: Floats
) -> None:
    """Regress each memory's frequencies on z. A frequency f of n signals has precision n/f.

    `roots` (J, D, D) gets the Cholesky factors of the Gaussians' precisions.
    """
    centres, slopes, positions = channels.centres, channels.slopes, channels.positions
    scale(belief.mean, 0.0)
    for j in range(len(belief.weights)):
        mean, fades = belief.means[j], 0 < j < len(belief.weights) - 1
        assign(mean, belief.tilt)
        add_scaled(mean, _USUAL_PRECISION * fades, belief.average)
        for channel in range(len(centres)):
            counts = belief.counts[j, channel]
            seen, prior = total(counts), channels.pseudo_counts[channel]
            for signal in range(len(counts)):
                centre, precision = centres[channel, signal], 0.0
                if seen and centre:
                    frequency = _frequency(counts[signal], seen, prior, centre)
                    precision = seen / frequency
                    add_scaled(mean, precision * (frequency - centre), slopes[channel, signal])
                precisions[channel, signal] = precision
        factor(precisions, slopes, _USUAL_PRECISION if fades else _PRIOR_PRECISION, roots[j])
        solve(roots[j], mean)
        # Where z tells all of q, an outcome's chance is (1 + position·z)/B, and cannot be negative.
        for b in range(len(positions) if len(positions) == len(mean) + 1 else 0):
            shortfall = -1 - dot(positions[b], mean)
            if shortfall > 0:
                assign(spare, positions[b])
                add_scaled(mean, shortfall / solve(roots[j], spare), spare)
        add_scaled(belief.mean, belief.weights[j], mean)


@jitable
def set_aside(belief: Belief, signals: int) -> float:
    """The part of its `signals` that the belief no longer counts, the random walk apart."""
    kept = whole = 0.0
    for j in range(len(belief.weights) - 1):
        kept, whole = kept + belief.weights[j] * belief.counts[j].sum(), whole + belief.weights[j]
    return max(signals - kept / (whole + 1e-300), 0.0) / (signals + _SETTLING)


@subkernel
def _frequency(count: float, seen: float, prior: float, centre: float) -> float:
    """A signal's frequency, drawn by `prior` pseudo-counts towards its chance under the prior."""
    return (count + prior * centre) / (seen + prior)


@subkernel
def _fade(counts: Floats, kept: float, taken: float, new: Floats) -> None:
    for signal in range(len(counts)):
        count = kept * counts[signal] + taken * new[signal]
        counts[signal] = count if count > _FORGOTTEN else 0.0
