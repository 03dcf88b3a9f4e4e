"""A layer over the fitted model that follows change, along the order of decisions.

Each of a few filters assumes that every weight wanders about its fitted value and returns to it
(an Ornstein–Uhlenbeck process), each filter with its own reach and pace. So what a filter has
learnt fades with the age of its evidence. The filters and the fitted model itself are mixed by
how well they have predicted, with a fixed share for each (Herbster and Warmuth 1998).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import BoundKernel, subroutine
from pobe_gym.contexts.link import Link, differentiate, new_link, predict

_FILTERS = [
    # The variance that drift gives the constant, and the decisions in which it fades; the same
    # for the other weights together; the variance of a weight per its own square.
    (6.0, 30.0, 1.0, 1000.0, 0.0),
    (1.0, 200.0, 0.3, 2000.0, 0.0),
    (4.0, 100.0, 8.0, 500.0, 0.0),
    (2.0, 1000.0, 16.0, 2000.0, 1.0),
]
_SWITCHING = 1e-4  # The share that each filter gets at each lesson; the fitted model gets ten.
_SURPRISE = 0.01  # Added to each chance, so that one surprise cannot settle the matter.


class Drift(NamedTuple):
    """M filters over K scores of F features."""

    # `is_included`: whether the fitted model is taken for the average over this drift already.
    filters: Any  # (M,) records
    shares: Floats  # (M + 1,): the fitted model's is last
    variances: Floats  # (M, K, F): of each weight's drift, before any evidence
    means: Floats  # (M, K, F)
    known: Floats  # (M, K, F): the part of each variance that evidence has taken away
    status: Any  # `time`: the row of the latest evidence


class Shifts(NamedTuple):
    """What each filter makes of a row."""

    scores: Floats  # (M, K): added to the fitted score
    variances: Floats  # (M, K): added to its variance; negative where knowing the drift sharpens it
    doubts: Floats  # (M, K): the variance of the drift itself
    scales: Floats  # (M, K): from the filter's units to the score's
    fades: Floats  # (M, 2): what is left of the latest evidence, for the constant and the others
    link: Link  # room for the work
    status: Any  # the row's `time`, and the `scores` in use


def new_drift(scores: int, features: int) -> Drift:
    """A layer that changes nothing yet."""
    filters = record(level_time=0.0, weight_time=0.0, is_included=False).repeat(len(_FILTERS))
    _, filters["level_time"], _, filters["weight_time"], own = np.transpose(_FILTERS)
    filters["is_included"] = own == 0
    variances, means, known = (np.zeros((len(_FILTERS), scores, features)) for _ in range(3))
    shares = np.eye(len(_FILTERS) + 1)[-1].copy()
    drift = Drift(filters, shares, variances, means, known, record(time=0))
    restart(drift, np.zeros((scores, 1)), np.ones((scores, 1)), np.ones(1))
    return drift


def new_shifts(drift: Drift, outcomes: int) -> Shifts:
    """Room for `shift`."""
    scores, variances, doubts, scales = np.zeros((4, *drift.means.shape[:2]))
    fades, status = np.zeros((len(scores), 2)), record(time=0, scores=1)
    return Shifts(scores, variances, doubts, scales, fades, new_link(outcomes), status)


def restart(drift: Drift, weights: Floats, priors: Floats, squares: Floats) -> None:
    """Forget all drift, for a new fit with these weights and priors (K, F) and mean φ² (F,)."""
    level, _, others, _, own = np.transpose(_FILTERS)[:, :, None, None]
    parts = priors[:, 1:] / (priors[:, 1:] @ (squares[1:] + 0.05) + 1e-300)[:, None]
    drift.means[:] = drift.known[:] = drift.variances[:] = drift.status["time"] = 0
    drift.variances[:, :, :1], drift.variances[:, :, 1 : len(squares)] = level, others * parts
    drift.variances[:, :, : len(squares)] += own * weights**2


@subroutine
def shift(drift: Drift, values: Floats, scores: int, time: int, out: Shifts) -> None:
    """Set each filter's forecast for a row with these features, decided at `time`."""
    age = max(time - drift.status[0].time, 0)
    out.status[0].time, out.status[0].scores = drift.status[0].time + age, scores
    for m in range(len(drift.filters)):
        one = drift.filters[m]
        level = out.fades[m, 0] = math.exp(-age / one.level_time)
        others = out.fades[m, 1] = math.exp(-age / one.weight_time)
        for k in range(scores):
            means, known, variances = drift.means[m, k], drift.known[m, k], drift.variances[m, k]
            mean, gone, whole = 0.0, 0.0, 0.0
            for index in range(len(values)):
                mean += means[index] * values[index]
                gone += known[index] * values[index] ** 2
                whole += variances[index] * values[index] ** 2
            mean = others * mean + (level - others) * means[0]
            gone = others**2 * gone + (level**2 - others**2) * known[0]
            out.doubts[m, k] = whole - gone
            # With no evidence left, an included filter gives just the fitted model's chances.
            flattening = 1 / (1 + math.pi / (4 if k else 8) * whole) if one.is_included else 1.0
            out.scales[m, k] = math.sqrt(flattening)
            out.scores[m, k] = mean * out.scales[m, k]
            out.variances[m, k] = -gone * flattening if one.is_included else whole - gone


@subroutine
def follow(
    drift: Drift, shifts: Shifts, values: Floats, fitted: Link, cuts: Floats, likelihood: Floats
) -> None:
    """Learn from a signal. `shifts` are its row's, and `fitted` has been differentiated for it."""
    shares, last, link, scores = (
        drift.shares,
        len(drift.filters),
        shifts.link,
        shifts.status[0].scores,
    )
    drift.status[0].time = shifts.status[0].time
    ordered, unordered = fitted.families[0], fitted.families[1]
    evidence = ordered.share * ordered.evidence + unordered.share * unordered.evidence
    total = shares[last] = shares[last] * (evidence + _SURPRISE)
    for m in range(last):
        for k in range(scores):
            link.scores[k] = fitted.scores[k] + shifts.scores[m, k]
            link.variances[k] = fitted.variances[k] + shifts.variances[m, k]
        predict(link, cuts, ordered.share)
        shares[m] *= differentiate(link, likelihood) + _SURPRISE
        total += shares[m]
        level, others = shifts.fades[m, 0], shifts.fades[m, 1]
        for k in range(scores):
            means, known, variances = drift.means[m, k], drift.known[m, k], drift.variances[m, k]
            gradient = link.gradients[k] * shifts.scales[m, k]
            curvature = max(link.curvatures[k], 0.0) * shifts.scales[m, k] ** 2
            curvature = min(curvature, 0.9 / shifts.doubts[m, k])
            ratio = level / others if level else 0.0
            means[0], known[0] = means[0] * ratio, known[0] * ratio**2
            for index in range(len(values)):
                gone = known[index] * others**2
                gain = (variances[index] - gone) * values[index]
                means[index] = means[index] * others + gradient * gain
                known[index] = gone + curvature * gain**2
    for m in range(last + 1):
        fixed = _SWITCHING * (10 if m == last else 1)
        shares[m] = (1 - (last + 10) * _SWITCHING) * shares[m] / total + fixed


def replay(drift: Drift, cuts: Floats, ordered_share: float, *lessons: Any) -> None:
    """Lead the layer through L lessons in order: their features, scores, likelihoods and times."""
    held = drift, new_shifts(drift, len(cuts)), new_link(len(cuts))
    BoundKernel(_replay, *held).call(cuts, ordered_share, *lessons)


@subroutine
def _replay(
    drift: Drift,
    shifts: Shifts,
    fitted: Link,
    cuts: Floats,
    ordered_share: float,
    features: Floats,
    scores: Floats,
    likelihoods: Floats,
    times: Ints,
) -> None:
    for index, time in enumerate(times):
        for k in range(scores.shape[1]):
            fitted.scores[k] = scores[index, k]
        predict(fitted, cuts, ordered_share)
        differentiate(fitted, likelihoods[index])
        shift(drift, features[index], scores.shape[1], time, shifts)
        follow(drift, shifts, features[index], fitted, cuts, likelihoods[index])
