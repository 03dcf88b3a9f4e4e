"""A Bayesian model of the outcome given the row: what it foresees, and its step between fits.

The weights of each score have a Gaussian belief. `fitting.refit` sets it from the whole log. Until
the next fit, each signal moves it to the mean and variance of its posterior (assumed-density
filtering; Opper 1998), which is an update of rank one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import jitable, routine, subroutine
from pobe_gym.compiler.algebra import assign, multiply_symmetric, subtract_outer
from pobe_gym.contexts.basis import (
    CHANGE,
    KINDS,
    Basis,
    Features,
    add_flag,
    fill,
    follow_level,
    new_basis,
    new_features,
)
from pobe_gym.contexts.columns import WORD
from pobe_gym.contexts.drift import Drift, Shifts, follow, new_drift, new_shifts, shift
from pobe_gym.contexts.link import (
    ORDERED,
    UNORDERED,
    Link,
    count_scores,
    cuts_of,
    differentiate,
    new_link,
    predict,
)
from pobe_gym.contexts.log import NO_LESSON, Log
from pobe_gym.limits import check_model_size

CONSTANT_PRIOR = 4.0
_FIRST_FIT, _FEW_LESSONS = 4, 8
_MOST_NEW_DOUBT = 0.03
_FAMILY_MEMORY = 0.998


class Model(NamedTuple):
    """K scores over F features, for B outcomes."""

    basis: Basis
    likelihoods: Floats  # (L, B): for each signal that tells something, its chance by outcome
    weights: Floats  # (K, F): their means
    covariances: Floats  # (K, F, F)
    kind_scales: Floats  # (2, KINDS): each family's learnt factor on each kind's prior
    cuts: Floats  # (B,)
    drift: Drift
    # The `rows` in the log, the `time` of the next row, the `lessons` (signals that told
    # something) and their number at the last and the next fit, and how many `scores` are in use.
    status: Any


class Forecast(NamedTuple):
    """What the model foresees for one row."""

    features: Features
    gains: Floats  # (K, F): each covariance times φ
    fitted: Link  # without drift
    shifts: Shifts
    link: Link  # with drift
    status: Any  # the `time` of its row while it is still true, and the features' `size`


def lessons_of(laws: Floats) -> tuple[Ints, Floats]:
    """For signals' laws (A, B, S): each action and signal's lesson (A, S), and their likelihoods.

    The G signals that tell something come first, by action, and lesson G + b shows outcome b.
    """
    tells = np.ptp(laws, axis=1) > 0
    actions, signals = np.nonzero(tells)
    lessons = np.full(tells.shape, NO_LESSON)
    lessons[actions, signals] = np.arange(len(actions))
    return lessons, np.vstack([laws[actions, :, signals], np.eye(laws.shape[1])])


def new_model(columns: int, likelihoods: Floats, scores: int = 0) -> Model:
    """A model that has seen no row, whose rows also hold so many `scores` of other models."""
    basis, outcomes = new_basis(columns, scores), likelihoods.shape[1]
    shape = (count_scores(outcomes), len(basis.slots))
    check_model_size(8 * shape[0] * shape[1] ** 2, columns)
    model = Model(
        basis=basis,
        likelihoods=likelihoods,
        weights=np.zeros(shape),
        covariances=np.zeros((*shape, shape[1])),
        kind_scales=np.ones((2, KINDS)),
        cuts=cuts_of(np.full(max(outcomes - 2, 0), 4 / outcomes))[:outcomes],
        drift=new_drift(*shape),
        status=record(
            rows=0, time=0, lessons=0, last_fit=0, next_fit=_FIRST_FIT, next_time=_FIRST_FIT,
            scores=shape[0], log_odds_ordered=0.0,
        ),
    )  # fmt: skip
    model.covariances[:, 0, 0] = CONSTANT_PRIOR
    return model


def new_forecast(model: Model) -> Forecast:
    """Room for `foresee`."""
    return Forecast(
        features=new_features(model.basis),
        gains=np.zeros(model.weights.shape),
        fitted=new_link(len(model.cuts)),
        shifts=new_shifts(model.drift, len(model.cuts)),
        link=new_link(len(model.cuts)),
        status=record(time=-1, size=1),
    )


@jitable
def ordered_share(model: Model) -> float:
    """The weight of the ordered family."""
    status = model.status[0]
    return 1 / (1 + math.exp(-status.log_odds_ordered)) if status.scores > 1 else 1.0


@routine
def take_levels(basis: Basis, extras: Floats) -> None:
    """Write the recent levels among the extras of a row that comes now."""
    for index in range(basis.status[0].size):
        slot = basis.slots[index]
        if slot.kind == CHANGE:
            extras[slot.index] = basis.columns[slot.column].level


@subroutine
def look(model: Model, log: Log, cells: Floats, forecast: Forecast) -> None:
    """Take a row in hand, and foresee it. Other models' scores must be in the log already."""
    status = model.status[0]
    assign(log.cells[status.rows], cells)
    take_levels(model.basis, log.extras[status.rows])
    foresee(model, log.cells[status.rows], log.extras[status.rows], status.time, forecast)


@subroutine
def foresee(model: Model, cells: Floats, extras: Floats, time: int, forecast: Forecast) -> None:
    """Fill `forecast` for a row that is decided at `time`. This changes nothing in the model."""
    fill(model.basis, cells, extras, forecast.features)
    values, size = forecast.features.values, model.basis.status[0].size
    scores = model.status[0].scores
    forecast.status[0].time, forecast.status[0].size = -1, size
    fitted, shifts, shares = forecast.fitted, forecast.shifts, model.drift.shares
    shift(model.drift, values[:size], scores, time, shifts)
    for k in range(scores):
        gain, weights, score, variance = forecast.gains[k], model.weights[k], 0.0, 1e-300
        multiply_symmetric(model.covariances[k], values, size, gain)
        for index in range(size):
            score += weights[index] * values[index]
            variance += gain[index] * values[index]
        fitted.scores[k], fitted.variances[k] = score, max(variance, 1e-300)
        mean, added = 0.0, 0.0
        for m in range(len(shares) - 1):
            mean += shares[m] * shifts.scores[m, k]
            added += shares[m] * shifts.variances[m, k]
        forecast.link.scores[k] = score + mean
        forecast.link.variances[k] = fitted.variances[k] + added
    predict(forecast.link, model.cuts, ordered_share(model))


@subroutine
def append(model: Model, log: Log, forecast: Forecast) -> int:
    """Keep the row in hand, and return its place. If the log is then full, `with_room` must run."""
    status, basis, standard = model.status[0], model.basis, forecast.features.standard
    entry, forecast.status[0].time = log.entries[status.rows], status.time
    entry.time = status.time
    for place in range(len(standard)):
        follow_level(basis.columns[place], standard[place])
        if not standard[place] < WORD and add_flag(basis, place, log.cells[status.rows, place]):
            index = basis.status[0].size - 1
            for k in range(len(model.weights)):
                model.covariances[k, index, index] = basis.columns[place].flag_prior
    status.rows += 1
    status.time += 1
    return int(status.rows - 1)


@subroutine
def learn(model: Model, log: Log, place: int, lesson: int, forecast: Forecast) -> None:
    """Learn that the log's row at this place had the signal `lesson`."""
    status, likelihood, fitted = model.status[0], model.likelihoods[lesson], forecast.fitted
    entry, time = log.entries[place], log.entries[place].time
    entry.lesson, entry.heard = lesson, status.lessons
    status.lessons += 1
    for at, cell in enumerate(log.cells[place]):  # A column that was empty must not wait long.
        model.basis.columns[at].patience -= cell == cell
        if model.basis.columns[at].patience < 0:
            status.next_fit = 0
    if forecast.status[0].time != time:
        foresee(model, log.cells[place], log.extras[place], time, forecast)
    forecast.status[0].time, size = -1, forecast.status[0].size
    predict(fitted, model.cuts, ordered_share(model))
    differentiate(fitted, likelihood)
    values, shifts = forecast.features.values[:size], forecast.shifts
    follow(model.drift, shifts, values, fitted, model.cuts, likelihood)
    for k in range(status.scores):
        gain, weights, variance = forecast.gains[k], model.weights[k], fitted.variances[k]
        for index in range(size):
            weights[index] += fitted.gradients[k] * gain[index]
        # The part of the score's variance that goes. A wrong guess adds a little to the others'.
        part = min(max(fitted.curvatures[k] * variance, -_MOST_NEW_DOUBT if k else 0.0), 0.9)
        if abs(part) > 1e-4:
            subtract_outer(model.covariances[k], gain, size, part / variance)
    if status.scores > 1:
        # The 0.01 keeps one surprise from settling the matter.
        ordered, unordered = fitted.families[ORDERED].evidence, fitted.families[UNORDERED].evidence
        odds = _FAMILY_MEMORY * status.log_odds_ordered
        odds += math.log((ordered + 0.01) / (unordered + 0.01))
        status.log_odds_ordered = min(max(odds, -30.0), 30.0)


@jitable
def is_due(model: Model) -> bool:
    """Whether to fit again: the lessons have grown, or they are few and the rows have grown."""
    status = model.status[0]
    is_early = 0 < status.lessons < _FEW_LESSONS and status.time >= status.next_time
    return bool(status.lessons >= status.next_fit or is_early)
