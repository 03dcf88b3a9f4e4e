"""A Bayesian model of the outcome given the row, and what it foresees.

Two families of B outcomes share the features φ, and are mixed by how well they have predicted:

- ordered: P(outcome ≥ b) = σ(θ(w·φ − c_b)), with one score and B − 1 cuts c;
- unordered, if B > 2: P(b) ∝ exp(θ w_b·φ), with one score for each outcome.

The weights of each score have a Gaussian belief. A score's variance v flattens the prediction, by
MacKay's (1992) rule: θ becomes θ / √(1 + πθ²v/8).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import subroutine
from pobe_gym.contexts.algebra import multiply
from pobe_gym.contexts.features import KINDS, Features, Filled, fill, new_features, new_filled
from pobe_gym.limits import check_model_size

ORDERED, UNORDERED = 0, 1
LEAST_DRIFT = -14.0
"""The logarithm of the variance, relative to the prior's, that a weight gains in a calm round."""

BASE_PRIORS = (4.0, 12.0, 0.5, 4.0, 0.075, 0.02, 0.3)
"""By kind of feature, a weight's prior variance before any evidence. The numbers share theirs."""

_LEAST_CHANCE = 1e-9


class Memory(NamedTuple):
    """The first M rounds that taught something, which are learnt again as the priors improve."""

    rows: Floats  # (M, 2C)
    likelihoods: Floats  # (M, B)
    rounds: Ints  # (M,)


class Model(NamedTuple):
    """K scores over F features. Score 0 is the ordered family's, and 1 + b is outcome b's."""

    features: Features
    weights: Floats  # (K, F): their means
    covariances: Floats  # (K, F, F)
    priors: Floats  # (K, F): the variances that they started from
    trends: Floats  # (K, F): where the last rounds have pushed them
    kind_scales: Floats  # (2, KINDS): each family's learnt factor on each kind's prior
    families: Any  # (2,) records
    drifts: Any  # (2, 2) records: by family, for the constant's weight and for the others
    spacings: Any  # (B,) records: from cut b − 1 to cut b
    memory: Memory
    status: Any


class Forecast(NamedTuple):
    """What the model foresees for one row."""

    filled: Filled
    gains: Floats  # (K, F): each covariance times φ
    scores: Floats  # (K,)
    variances: Floats  # (K,)
    margins: Floats  # (B + 1,): the logit of P(outcome ≥ b) in the ordered family
    at_least: Floats  # (B + 1,): that probability
    by_family: Floats  # (2, B)
    chances: Floats  # (B,): the mixture
    families: Any  # (2,) records: `share`, the flattened θ as `slope`, and (slope / θ)²
    size: Ints  # (1,): the features that there were


def new_model(columns: int, outcomes: int) -> Model:
    """A model that has seen no row."""
    features = new_features(columns)
    shape = (1 if outcomes <= 2 else 1 + outcomes, len(features.slots))
    check_model_size(8 * shape[0] * shape[1] ** 2, columns)
    kept = 512 if outcomes <= 5 else 2048
    drift = record(log_rate=LEAST_DRIFT, rate=math.exp(LEAST_DRIFT), mean_square=0.0)
    model = Model(
        features=features,
        weights=np.zeros(shape),
        covariances=np.zeros((*shape, shape[1])),
        priors=np.zeros(shape),
        trends=np.zeros(shape),
        kind_scales=np.ones((2, KINDS)),
        families=record(sharpness=1.0, squares=1.0).repeat(2),
        drifts=drift.repeat(4).reshape(2, 2),
        spacings=record(width=4 / outcomes, squares=1.0).repeat(outcomes),
        memory=Memory(
            np.zeros((kept, 2 * columns)), np.zeros((kept, outcomes)), np.zeros(kept, np.int64)
        ),
        status=record(size=1, lessons=0, next_review=8, last_landmark=0, log_odds_ordered=0.0),
    )
    model.priors[:, 0] = model.covariances[:, 0, 0] = BASE_PRIORS[0]
    return model


def new_forecast(model: Model) -> Forecast:
    """Room for `foresee`."""
    scores, outcomes = len(model.weights), len(model.spacings)
    return Forecast(
        filled=new_filled(model.features),
        gains=np.zeros_like(model.weights),
        scores=np.zeros(scores),
        variances=np.zeros(scores),
        margins=np.zeros(outcomes + 1),
        at_least=np.zeros(outcomes + 1),
        by_family=np.zeros((2, outcomes)),
        chances=np.zeros(outcomes),
        families=record(share=0.0, slope=1.0, flattening=1.0).repeat(2),
        size=np.zeros(1, dtype=np.int64),
    )


@subroutine
def foresee(model: Model, row: Floats, forecast: Forecast) -> None:
    """Fill `forecast` for `row`. This changes nothing in the model."""
    fill(model.features, row, forecast.filled)
    values, size = forecast.filled.values, model.status[0].size
    forecast.size[0] = size
    for k in range(len(model.weights)):
        gain, weights, score, variance = forecast.gains[k], model.weights[k], 0.0, 0.0
        multiply(model.covariances[k], values, size, gain)
        for index in range(size):
            score += weights[index] * values[index]
            variance += gain[index] * values[index]
        forecast.scores[k], forecast.variances[k] = score, max(variance, 1e-300)
    _foresee_ordered(model, forecast)
    share = 1.0
    if len(model.weights) > 1:
        _foresee_unordered(model, forecast)
        share = _sigmoid(model.status[0].log_odds_ordered)
    forecast.families[ORDERED].share, forecast.families[UNORDERED].share = share, 1 - share
    for b in range(len(forecast.chances)):
        ordered, unordered = forecast.by_family[ORDERED, b], forecast.by_family[UNORDERED, b]
        forecast.chances[b] = share * ordered + (1 - share) * unordered


@subroutine
def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-min(max(logit, -30.0), 30.0)))


@subroutine
def _flatten(family: Any, sharpness: float, variance: float) -> float:
    family.flattening = 1 / (1 + math.pi / 8 * sharpness**2 * variance)
    family.slope = sharpness * math.sqrt(family.flattening)
    return float(family.slope)


@subroutine
def _foresee_ordered(model: Model, forecast: Forecast) -> None:
    outcomes, sharpness = len(forecast.chances), model.families[ORDERED].sharpness
    slope = _flatten(forecast.families[ORDERED], sharpness, forecast.variances[0])
    cut = 0.0
    for b in range(2, outcomes):
        cut -= model.spacings[b].width / 2
    forecast.at_least[0] = 1.0
    for b in range(1, outcomes):
        cut += model.spacings[b].width if b > 1 else 0.0
        forecast.margins[b] = slope * (forecast.scores[0] - cut)
        forecast.at_least[b] = _sigmoid(forecast.margins[b])
    for b in range(outcomes):
        chance = forecast.at_least[b] - forecast.at_least[b + 1]
        forecast.by_family[ORDERED, b] = chance + _LEAST_CHANCE


@subroutine
def _foresee_unordered(model: Model, forecast: Forecast) -> None:
    scores, variances, chances = forecast.scores, forecast.variances, forecast.by_family[UNORDERED]
    sharpness, top = model.families[UNORDERED].sharpness, scores[1]
    for k in range(2, len(scores)):
        top = max(top, scores[k])
    variance, total = 0.0, 0.0  # Of a difference between two of the likelier outcomes' scores.
    for k in range(1, len(scores)):
        weight = math.exp(0.5 * sharpness * (scores[k] - top))
        variance += 2 * weight * variances[k]
        total += weight
    slope = _flatten(forecast.families[UNORDERED], sharpness, variance / total)
    total = 0.0
    for b in range(len(chances)):
        # An outcome whose own score is in more doubt is likelier than its mean suggests.
        doubt = 0.3 * min(slope**2 * variances[1 + b], 6.0)
        chances[b] = math.exp(slope * (scores[1 + b] - top) + doubt) + _LEAST_CHANCE
        total += chances[b]
    for b in range(len(chances)):
        chances[b] /= total
