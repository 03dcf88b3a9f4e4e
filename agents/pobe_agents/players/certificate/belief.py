"""The belief about z: a Gaussian for each of several memories, weighed by how well they predict."""

import math
from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, assign, dot, factor, scale, softmax, solve, total
from pobe_agents.players.certificate.geometry import Channels
from pobe_agents.players.certificate.tuning import Tuning
from pobe_agents.players.certificate.workspace import Workspace
from pobe_gym.arrays import Floats
from pobe_gym.compiler import subkernel, subroutine

_MEMORY_RATIO = 4.0  # Memory j > 0 fades over t/4^j rounds. Memory 0 does not fade.
_SETTLING = 100.0  # Added to t, so that the first rounds do not expect a change in each.
_LEAST_CHANCE = 0.2  # Of a signal's smoothed frequency, as a linear fit can predict 0 or less.


class Belief(NamedTuple):
    """The signal counts that J memories hold, and the chance that each is the right one."""

    counts: Floats  # (J, C, S)
    weights: Floats  # (J,)
    tilt: Floats  # (D,): a tiny random shift of the prior, which breaks ties


def prior_belief(channels: Channels, memories: int, rng: np.random.Generator) -> Belief:
    """The belief before any signal."""
    counts, size = np.zeros((memories, *channels.centres.shape)), channels.slopes.shape[2]
    return Belief(counts, 1.0 * (np.arange(memories) == 0), rng.normal(0, 1e-9, (size,)))


@subroutine
def weigh(belief: Belief, channels: Channels, means: Floats, block: Floats) -> None:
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
                        centre + dot(slopes[channel, signal], means[j]),
                        _LEAST_CHANCE * _frequency(counts[signal], seen, prior, centre),
                    )
                    whole += chance
                    if block[channel, signal]:
                        evidence += block[channel, signal] * math.log(chance + 1e-300)
                evidence -= plays * math.log(whole)
        weights[j] = evidence
    softmax(weights, 1.0, weights)


@subroutine
def remember(belief: Belief, block: Floats, length: int, t: int, tuning: Tuning) -> None:
    """Let a block of this length pass: fade the memories, and move its counts into them.

    Each memory gains a little weight, for the chance of a change. Each fading one also gives some
    back to memory 0, for the chance that a change was only a passing one.
    """
    weights, counts = belief.weights, belief.counts
    spans = length / (t + _SETTLING)
    hazard = tuning.hazard * spans
    for j in range(len(weights)):
        kept, returned = math.exp(-spans * (j > 0)), weights[j] * tuning.relapse / (1 + 1 / spans)
        weights[j] += hazard - returned
        weights[0] += returned
        for channel in range(len(block)):
            for signal in range(block.shape[1]):
                count = kept * counts[j, channel, signal] + block[channel, signal]
                counts[j, channel, signal] = count if count > 1e-3 else 0.0  # Zeros save work.
        spans, hazard = spans * _MEMORY_RATIO, hazard * tuning.hazard_ratio
    scale(weights, 1 / total(weights))


@subroutine
def fit(belief: Belief, channels: Channels, work: Workspace, tuning: Tuning) -> None:
    """Regress each memory's frequencies on z. A frequency f of n signals has precision n/f.

    The prior has the mean and the covariance of a uniformly drawn outcome.
    """
    centres, slopes, positions = channels.centres, channels.slopes, channels.positions
    spare, precisions = work.direction, work.per_signal
    scale(work.mean, 0.0)
    for j in range(len(belief.weights)):
        mean, root = work.means[j], work.roots[j]
        assign(mean, belief.tilt)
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
        factor(precisions, slopes, 1.0, root)
        solve(root, mean)
        if tuning.projects:
            project(mean, root, positions, spare)
        add_scaled(work.mean, belief.weights[j], mean)
    # Every mix of outcomes has ‖z‖² < B. The proof needs the belief's mean to be bounded too.
    scale(work.mean, min(math.sqrt(len(positions) / (dot(work.mean, work.mean) + 1e-300)), 1.0))


@subkernel
def project(mean: Floats, root: Floats, positions: Floats, spare: Floats) -> None:
    """Move a mean (D,) with precision UᵀU, U = `root`, towards the possible mixes.

    Where z tells all of q, an outcome's chance is (1 + position·z)/B, and cannot be negative.
    `spare` (D,) is room to work in.
    """
    for b in range(len(positions) if len(positions) == len(mean) + 1 else 0):
        shortfall = -1 - dot(positions[b], mean)
        if shortfall > 0:
            assign(spare, positions[b])
            add_scaled(mean, shortfall / solve(root, spare), spare)


def has_forgotten_most(belief: Belief) -> bool:
    """Whether the belief has set aside most of its signals."""
    kept = belief.counts.sum(axis=(1, 2)) + _SETTLING
    return bool(belief.weights @ kept < kept[0] / 2)


@subkernel
def _frequency(count: float, seen: float, prior: float, centre: float) -> float:
    """A signal's frequency, drawn by `prior` pseudo-counts towards its chance under the prior."""
    return (count + prior * centre) / (seen + prior)
