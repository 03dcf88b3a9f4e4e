"""Fit the model of the outcome anew, from the whole log."""

import math

import numpy as np

from pobe_gym.arrays import Floats, Ints, copy_into
from pobe_gym.contexts import basis as kinds
from pobe_gym.contexts import drift
from pobe_gym.contexts.design import Design, likelihood_of
from pobe_gym.contexts.log import NO_LESSON, Log
from pobe_gym.contexts.model import Model, new_model, ordered_share
from pobe_gym.contexts.posterior import Point, find_mode
from pobe_gym.contexts.priors import BASE_PRIORS, Priors, choose_priors, prior_means
from pobe_gym.contexts.selection import Lessons, add_features, choose_basis

GROWTH = 2.0  # Of the lessons between two fits. All fits together then cost twice the last.
_ROUNDS_AFRESH = 4
_LONGEST_STEP = 4.0  # In a row's score.
_LANDMARKS_EVIDENCE = 1.0  # In nats. With less, they are not worth their time.
_SETTLED = 20.0  # The ordered family's lead, in nats, at which the other rests.
_REPLAYED = 2000  # The last lessons, from which drift is worked out; fewer if there was none.


def lesson_places(model: Model, log: Log) -> Ints:
    """Where the log's lessons are."""
    return np.flatnonzero(log.entries["lesson"][: model.status["rows"].item()] != NO_LESSON)


def schedule(model: Model, growth: float = GROWTH) -> None:
    """Count the model as fitted now, and let the next fit wait for its lessons to grow so much."""
    status = model.status[0]
    status.last_fit, status.next_time = status.lessons, 3 * status.time
    status.next_fit = math.ceil(growth * status.lessons) + 2


def trust_scores(model: Model, places: range) -> None:
    """Let a model that has seen no row go by the scores at these places among the extras."""
    add_features(model.basis, kinds.SCORE, index=places)
    size = model.basis.status["size"].item()
    model.weights[:, :size] = prior_means(model.basis.slots[:size], len(model.cuts))
    model.covariances[:, :size, :size] = np.eye(size) * BASE_PRIORS[kinds.SCORE]


def fit_afresh(model: Model, log: Log) -> None:
    """Fit from the log alone, with no trace of the present belief."""
    blank = new_model(log.cells.shape[1], model.likelihoods, log.extras.shape[1] - kinds.MAX_CURVED)
    for name in ("rows", "time", "lessons"):
        blank.status[name] = model.status[name]
    copy_into(model, blank)
    for _ in range(_ROUNDS_AFRESH):
        refit(model, log, is_live=False)


def refit(model: Model, log: Log, *, is_live: bool = True) -> None:
    """Choose the features, the priors and the belief again, starting from the present model.

    Args:
        is_live: Whether the model has predicted the log's rows as they came. How well its
            families and its filters for drift did is then known, and need not be estimated.
    """
    status, basis, places = model.status[0], model.basis, lesson_places(model, log)
    schedule(model)
    if not len(places):
        return
    taught, design = np.asarray(log.entries)[places], Design(basis, log, places)
    counts, weights = taught["weight"].copy(), model.weights[:, : design.size]
    likelihood = likelihood_of(model.likelihoods, taught["lesson"].copy(), counts)
    before = design.scores(weights)
    found = likelihood(model.cuts, before)

    leading = slice(0, 1) if status.log_odds_ordered >= 0 else slice(1, None)
    parts = (part[:, leading].copy() for part in (before, found.gradients, found.curvatures))
    used = Log(*(part[: status.rows] for part in log))
    choose_basis(basis, used, Lessons(log.cells[places], counts, *parts), weights[leading])
    design.renew()
    squares, slots = design.centre(counts), np.asarray(basis.slots)[: design.size]

    # Newton's step is unbounded for a row that is confidently wrong, so its curvature gets a floor.
    curvatures = np.maximum(found.curvatures, np.abs(found.gradients) / _LONGEST_STEP)
    quadratic = design.hessians(curvatures), design.gather(curvatures * before + found.gradients)
    priors = choose_priors(
        slots, prior_means(slots, len(model.cuts)), *quadratic, model.kind_scales
    )
    size = design.size - basis.status["landmarks"].item()
    if size < design.size and priors.evidences()[leading, size:].sum() < _LANDMARKS_EVIDENCE:
        priors, basis.status["landmarks"] = priors.narrowed(size), 0
        design.narrow(size)
    mode, covariances = find_mode(design, likelihood, priors, model.cuts, curvatures[:, 0].sum())

    determined = (1 - np.einsum("kii->ki", covariances) / priors.variances).sum(axis=1)
    _weigh_families(model, mode, determined, is_live=is_live)
    _weigh_columns(model, priors, squares[: design.size])
    _set_belief(model, mode, covariances, determined[0], len(weights[0]))
    shares = model.drift.shares.copy()
    replayed = _REPLAYED // 20 if is_live and shares[-1] > 0.9 else _REPLAYED
    recent = np.flatnonzero(taught["is_ordered"])[-replayed:]
    drift.restart(model.drift, mode.weights, priors.variances, squares[: design.size])
    past = design.features(recent), mode.scores[recent, : status.scores].copy()
    likelihoods, times = model.likelihoods[taught["lesson"][recent]], taught["time"][recent]
    drift.replay(model.drift, mode.cuts, ordered_share(model), *past, likelihoods, times)
    if is_live:
        model.drift.shares[:] = shares


def _weigh_families(model: Model, mode: Point, determined: Floats, *, is_live: bool) -> None:
    """A family's fit, less its number of well-determined weights, foretells its log score.

    An unordered family that is far behind rests until the next fit.
    """
    if len(determined) > 1:
        status = model.status[0]
        ordered, unordered = mode.derivatives.totals - (determined[0], determined[1:].sum())
        lead = min(max(ordered - unordered, -30.0), 30.0)
        if not is_live or status.scores == 1:
            status.log_odds_ordered = lead
        is_settled = min(lead, 2 * status.log_odds_ordered) > _SETTLED
        status.scores = 1 if is_settled else len(determined)


def _weigh_columns(model: Model, priors: Priors, squares: Floats) -> None:
    """Set each column's part of the variance that the priors give, and its new words' prior."""
    share, columns = ordered_share(model), np.asarray(model.basis.columns)
    slots, width = np.asarray(model.basis.slots)[: len(squares)], len(columns)
    apart = priors.variances[1:].sum(axis=0) / len(model.cuts)
    variances, kind = share * priors.variances[0] + (1 - share) * apart, slots["kind"]
    is_own, is_flag = (kind > kinds.CONSTANT) & (kind < kinds.LANDMARK), kind == kinds.FLAG
    relevance = np.bincount(slots["column"][is_own], (variances * squares)[is_own], width)
    columns["relevance"] = relevance / (relevance.sum() + 1e-300)
    flagged = slots["column"][is_flag]
    total = np.bincount(flagged, variances[is_flag], width) + BASE_PRIORS[kinds.FLAG]
    columns["flag_prior"] *= total / (np.bincount(flagged, minlength=width) + 1)


def _set_belief(
    model: Model, mode: Point, covariances: Floats, determined: float, old: int
) -> None:
    """A forecast is flattened by its variance, but the mode fits the lessons unflattened.

    So the ordered score is made sharper by as much as a typical lesson's variance flattens it.
    """
    size, variance = (
        mode.weights.shape[1],
        determined / (mode.derivatives.curvatures[:, 0].sum() + 1),
    )
    sharpness = (1 + math.pi / 8 * variance) ** 0.5
    model.weights[:] = model.covariances[:, :old, :old] = 0.0
    model.weights[:, :size], model.covariances[:, :size, :size] = mode.weights, covariances
    model.weights[0] *= sharpness
    model.cuts[:] = mode.cuts * sharpness
