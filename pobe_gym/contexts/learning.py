"""How the model learns from a signal's likelihood (B,), whatever the game.

Each score's belief takes the mean and variance of its exact posterior (assumed-density filtering),
which is an update of rank one. Sharpness and cuts follow the likelihood's gradient, by Adagrad.
"""

import math
from typing import Any

from pobe_gym.arrays import Floats
from pobe_gym.compiler import subroutine
from pobe_gym.contexts.algebra import assign, subtract_outer
from pobe_gym.contexts.features import (
    CONSTANT,
    KINDS,
    LANDMARK,
    NUMBER,
    STRAIGHT,
    WORD_FLAG,
    add_landmark,
    add_shapes,
    note_row,
)
from pobe_gym.contexts.model import (
    BASE_PRIORS,
    LEAST_DRIFT,
    ORDERED,
    UNORDERED,
    Forecast,
    Model,
    foresee,
)

_PRIOR_STRENGTH = 2.0  # How many well-determined weights count as much as the prior above them.
_MOST_SCALE = 10.0
_SHARPNESS_STEP, _SPACING_STEP = 0.05, 0.2
_DRIFT_STEP, _DRIFT_DOUBT, _MOST_DRIFT, _TREND_LESSONS = 0.1, 0.1, -4.0, 30.0
_MOST_NEW_DOUBT = 0.03
_FAMILY_MEMORY = 0.998


@subroutine
def advance(model: Model, row: Floats, forecast: Forecast) -> None:
    """Count the round that `forecast` has just foreseen, whether or not its signal ever comes."""
    note_row(model.features, row, forecast.filled)
    _start_weights(model)
    _drift(model, 1)


@subroutine
def learn(model: Model, row: Floats, likelihood: Floats, forecast: Forecast) -> bool:
    """Learn from a signal that has this probability under each outcome.

    `forecast` must be that of `row`, with nothing learnt since. It is used up. Returns whether
    `review` must run next.
    """
    status, memory, rows = model.status[0], model.memory, model.features.status[0].rows
    if status.lessons < len(memory.rounds):
        assign(memory.rows[status.lessons], row)
        assign(memory.likelihoods[status.lessons], likelihood)
        memory.rounds[status.lessons] = rows
    status.lessons += 1
    expected, most = 0.0, 0.0
    for b in range(len(likelihood)):
        expected += forecast.chances[b] * likelihood[b]
        most = max(most, likelihood[b])
    _update(model, likelihood, forecast, True)
    if expected < most / 2 and status.lessons > 16 and rows >= status.last_landmark + 4:
        add_landmark(model.features, forecast.filled)
        _start_weights(model)
        status.last_landmark = rows
    return bool(status.lessons == status.next_review and status.lessons <= len(memory.rounds))


@subroutine
def _base_prior(model: Model, kind: int) -> float:
    shared_by = max(model.features.status[0].numbers, 4) if kind in (NUMBER, STRAIGHT) else 1
    return float(BASE_PRIORS[kind] / shared_by)


@subroutine
def _start_weights(model: Model) -> None:
    """Give each new feature's weights their prior."""
    status, size = model.status[0], model.features.status[0].size
    for index in range(status.size, size):
        kind = model.features.slots[index].kind
        for k in range(len(model.weights)):
            prior = _base_prior(model, kind) * model.kind_scales[min(k, 1), kind]
            model.priors[k, index] = model.covariances[k, index, index] = prior
    status.size = size


@subroutine
def _drift(model: Model, rounds: int) -> None:
    """Let the weights walk at random, but never to much more doubt than they started with."""
    for k in range(len(model.weights)):
        covariance, priors, drifts = model.covariances[k], model.priors[k], model.drifts[min(k, 1)]
        for index in range(model.status[0].size):
            if covariance[index, index] < priors[index]:
                step = min(rounds * drifts[min(index, 1)].rate, 1.0)
                covariance[index, index] += step * priors[index]


@subroutine
def _update(model: Model, likelihood: Floats, forecast: Forecast, is_new: bool) -> None:
    ordered = _update_ordered(model, likelihood, forecast, is_new)
    if len(model.weights) > 1:
        unordered = _update_unordered(model, likelihood, forecast, is_new)
        status = model.status[0]
        # The 0.01 keeps one surprise from settling the matter.
        odds = _FAMILY_MEMORY * status.log_odds_ordered
        odds += math.log((ordered + 0.01) / (unordered + 0.01))
        status.log_odds_ordered = min(max(odds, -30.0), 30.0)


@subroutine
def _update_ordered(model: Model, likelihood: Floats, forecast: Forecast, is_new: bool) -> float:
    """Returns the chance that this family gave the signal."""
    family, evidence = forecast.families[ORDERED], 0.0
    for b in range(len(likelihood)):
        evidence += likelihood[b] * forecast.by_family[ORDERED, b]
    first, second, by_sharpness = 0.0, 0.0, 0.0  # Derivatives of the evidence, over it.
    for b in range(1, len(likelihood)):
        pull = _pull(likelihood, forecast, b) / evidence
        first += pull
        second += pull * (1 - 2 * forecast.at_least[b])
        by_sharpness += pull * forecast.margins[b]
    above = 0.0
    for b in range(len(likelihood) - 1, 1, -1):
        above += _pull(likelihood, forecast, b) / evidence
        spacing = model.spacings[b]
        gradient = family.slope * spacing.width * (first / 2 - above)
        spacing.squares += gradient**2
        spacing.width *= math.exp(_SPACING_STEP * gradient / math.sqrt(spacing.squares))
    _sharpen(model.families[ORDERED], by_sharpness * family.flattening)
    gradient, curvature = family.slope * first, family.slope**2 * (first**2 - second)
    offset, others = _update_score(model, forecast, 0, gradient, curvature)
    if is_new:
        _adapt_drift(model, ORDERED, offset, others)
    return evidence


@subroutine
def _pull(likelihood: Floats, forecast: Forecast, b: int) -> float:
    """The derivative of the signal's chance by the margin at cut b."""
    chance = forecast.at_least[b]
    return float((likelihood[b] - likelihood[b - 1]) * chance * (1 - chance))


@subroutine
def _update_unordered(model: Model, likelihood: Floats, forecast: Forecast, is_new: bool) -> float:
    """Returns the chance that this family gave the signal."""
    family, chances, evidence = forecast.families[UNORDERED], forecast.by_family[UNORDERED], 0.0
    for b in range(len(likelihood)):
        evidence += likelihood[b] * chances[b]
    by_sharpness, offset, others = 0.0, 0.0, 0.0
    for b in range(len(likelihood)):
        before, after = chances[b], likelihood[b] * chances[b] / evidence
        gradient = family.slope * (after - before)
        curvature = family.slope**2 * (before * (1 - before) - after * (1 - after))
        by_sharpness += gradient * forecast.scores[1 + b]
        agreements = _update_score(model, forecast, 1 + b, gradient, curvature)
        offset, others = offset + agreements[0], others + agreements[1]
    _sharpen(model.families[UNORDERED], by_sharpness * family.flattening)
    if is_new:
        _adapt_drift(model, UNORDERED, offset, others)
    return evidence


@subroutine
def _sharpen(family: Any, gradient: float) -> None:
    family.squares += gradient**2
    step = math.exp(_SHARPNESS_STEP * gradient / math.sqrt(family.squares))
    family.sharpness = min(max(family.sharpness * step, 0.1), 20.0)


@subroutine
def _update_score(
    model: Model, forecast: Forecast, k: int, gradient: float, curvature: float
) -> tuple[float, float]:
    """Move score k by its log evidence's derivatives.

    Returns how far the move agrees with the last ones, in the constant and in the other weights.
    """
    size, gain, values = forecast.size[0], forecast.gains[k], forecast.filled.values
    weights, trend, priors = model.weights[k], model.trends[k], model.priors[k]
    offset, others = gradient * trend[0], 0.0
    for index in range(1, size):
        others += trend[index] * values[index]
    for index in range(size):
        weights[index] += gradient * gain[index]
        trend[index] += gradient * values[index] * priors[index] - trend[index] / _TREND_LESSONS
    variance = forecast.variances[k]
    # The part of the score's variance that goes. A wrong guess adds a little to the others'.
    part = min(max(curvature * variance, -_MOST_NEW_DOUBT if k else 0.0), 0.9)
    if abs(part) > 1e-4:
        subtract_outer(model.covariances[k], gain, size, part / variance)
    return offset, gradient * others


@subroutine
def _adapt_drift(model: Model, family: int, offset: float, others: float) -> None:
    """Where nothing drifts, one move says nothing of the next. So agreement raises the rate."""
    for part in range(2):
        drift, agreement = model.drifts[family, part], others if part else offset
        drift.mean_square += (agreement**2 - drift.mean_square) / min(model.status[0].lessons, 200)
        step = _DRIFT_STEP * (agreement / math.sqrt(drift.mean_square + 1e-12) - _DRIFT_DOUBT)
        drift.log_rate = min(max(drift.log_rate + step, LEAST_DRIFT), _MOST_DRIFT)
        drift.rate = math.exp(drift.log_rate)


def review(model: Model, forecast: Forecast) -> None:
    """Choose the priors anew, and learn the remembered rounds again under today's features."""
    status, memory = model.status[0], model.memory
    status.next_review *= 2
    _choose_priors(model)
    _weigh_columns(model, forecast.families[ORDERED].share)
    add_shapes(model.features, status.lessons // 8)
    _start_weights(model)
    for k in range(len(model.weights)):
        for index in range(status.size):
            model.weights[k, index] = model.trends[k, index] = 0.0
            for other in range(status.size):
                model.covariances[k, index, other] = 0.0
            model.covariances[k, index, index] = model.priors[k, index]
    status.log_odds_ordered = 0.0
    for lesson in range(status.lessons):
        if lesson:
            _drift(model, memory.rounds[lesson] - memory.rounds[lesson - 1])
        foresee(model, memory.rows[lesson], forecast)
        _update(model, memory.likelihoods[lesson], forecast, False)


@subroutine
def _choose_priors(model: Model) -> None:
    """One step of MacKay's evidence rule, for each kind of feature and then for each weight.

    A variance becomes the weights' sum of squares over how many of them the data determine.
    """
    slots, size, scores = model.features.slots, model.status[0].size, len(model.weights)
    for family in range(min(scores, 2)):
        members = range(family, scores if family else 1)
        for kind in range(CONSTANT + 1, KINDS):
            base = _base_prior(model, kind)
            squares, count = _PRIOR_STRENGTH * base, _PRIOR_STRENGTH
            for k in members:
                for index in range(size):
                    if slots[index].kind == kind:
                        squares += model.weights[k, index] ** 2
                        count += _determined(model, k, index)
            scale = model.kind_scales[family, kind] = min(squares / count / base, _MOST_SCALE)
            for k in members:
                for index in range(size):
                    if slots[index].kind == kind:
                        squares = model.weights[k, index] ** 2 + _PRIOR_STRENGTH * scale * base
                        count = _determined(model, k, index) + _PRIOR_STRENGTH
                        model.priors[k, index] = squares / count


@subroutine
def _determined(model: Model, k: int, index: int) -> float:
    return float(max(1 - model.covariances[k, index, index] / model.priors[k, index], 0.0))


@subroutine
def _weigh_columns(model: Model, ordered_share: float) -> None:
    """Set each column's relevance: its part of the variance that the priors give the scores."""
    features, total = model.features, 1e-300
    for place in range(len(features.columns)):
        features.columns[place].relevance = 0.0
    for index in range(1, model.status[0].size):
        slot = features.slots[index]
        if slot.kind != LANDMARK:
            variance = ordered_share * model.priors[0, index]
            for k in range(1, len(model.weights)):
                variance += (1 - ordered_share) * model.priors[k, index] / len(model.spacings)
            if slot.kind == WORD_FLAG:
                frequency = slot.count / features.status[0].rows
                variance *= frequency * (1 - frequency)
            features.columns[slot.column].relevance += variance
            total += variance
    for place in range(len(features.columns)):
        features.columns[place].relevance /= total
