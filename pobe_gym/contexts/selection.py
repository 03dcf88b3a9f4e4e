"""Choose the basis from the log: ranks, special codes, words, curves and landmarks.

Nothing here depends on the order of rows that have none, on a column's unit, or on a word's
spelling. Where candidates tie for the last room, none of them gets it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.compiler import BoundKernel, subroutine
from pobe_gym.contexts import basis as kinds
from pobe_gym.contexts.basis import GAP, KNOTS, Basis, follow_level, standardised
from pobe_gym.contexts.columns import WORD
from pobe_gym.contexts.log import Log

_USUAL_FLAGS = 48  # So many words get a flag before there is evidence for them.
_LESSONS_PER_CURVE, _LESSONS_PER_LANDMARK = 8, 16
_NEEDED_EVIDENCE = 3.0  # In nats; the values of a number need two more.
_RANKS = ndtr(np.linspace(-2.8, 2.8, KNOTS))
_RANKS[[0, -1]] = 0.0, 1.0
_FLAG_VARIANCES = np.array([0.01, 0.04, 0.15, 0.6, 2.5, 10.0])
_FREQUENT = 0.02  # The share of the rows from which one value of a number may get a flag.
_LEAST_PERSISTENCE = 0.2


class Lessons(NamedTuple):
    """The N rows of the log that teach something, and what the last fit makes of them."""

    cells: Floats  # (N, C)
    weights: Floats  # (N,)
    scores: Floats  # (N, ·): the leading family's
    gradients: Floats  # (N, ·)
    curvatures: Floats  # (N, ·)


@subroutine
def _run_end(values: Floats, start: int, stop: int) -> int:
    end = start + 1
    while end < stop and values[end] == values[start]:
        end += 1
    return end


@subroutine
def _is_code(values: Floats, count: int, distance: float, low: int, high: int) -> bool:
    """Whether a value that came `count` times lies further from the rest than they spread."""
    if count < 2 or high - low < 4:
        return False
    margin, middle = (high - low) // 50, values[(low + high) // 2]
    first, last = values[low + margin], values[high - 1 - margin]
    return bool(first < middle < last and distance > 3 * (last - first))


@subroutine
def _survey(
    basis: Basis, ordered: Floats, ranks: Floats, distinct: Ints, found: Floats, least: int
) -> int:
    """From each column's sorted cells (C, N): set its codes, and its knots with their mid-ranks.

    Counts each column's distinct numbers. Writes the candidates for a flag into `found` (·, 4),
    as the column, the value, its count, and whether it is a number; returns how many there are.
    """
    count = 0
    for place in range(len(ordered)):
        values, column, low, high = ordered[place], basis.columns[place], 0, ordered.shape[1]
        while low < high and values[low] == GAP:
            low += 1
        while low < high and values[high - 1] >= WORD:
            high -= 1
        column.low_code, column.high_code = -math.inf, WORD
        column.only_word = values[0] if values[0] == values[-1] else math.nan
        if low < high:
            end = _run_end(values, low, high)
            if end < high and _is_code(values, end - low, values[end] - values[low], end, high):
                column.low_code, low = values[low], end
            start = high - 1
            while start > low and values[start - 1] == values[high - 1]:
                start -= 1
            distance = values[start] - values[max(start - 1, low)]
            if _is_code(values, high - start, distance, low, start):
                column.high_code, high = values[start], start
        start, knot = 0, 0
        while start < len(values):
            end, is_number = _run_end(values, start, len(values)), low <= start < high
            distinct[place] += is_number
            while is_number and knot < KNOTS and low + ranks[knot] * (high - low - 1) < end - 0.5:
                basis.knots[place, knot] = values[start]
                basis.normals[place, knot] = ((start + end) / 2 - low) / (high - low)
                knot += 1
            if end - start >= (least if is_number else 2) and end - start < len(values):
                found[count, 0], found[count, 1] = place, values[start]
                found[count, 2], found[count, 3] = end - start, is_number
                count += 1
            start = end
    return count


@subroutine
def _add_up(lessons: Lessons, starts: Ints, words: Floats, first: Floats, second: Floats) -> None:
    """Sum the gradients and the curvatures of the rows that have each candidate's value."""
    for index in range(len(lessons.cells)):
        for place in range(len(starts) - 1):
            cell, low, high = lessons.cells[index, place], starts[place], starts[place + 1]
            word = cell if cell == cell else GAP
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if words[middle] <= word else (low, middle)
            if low < high and words[low] == word:
                for k in range(first.shape[1]):
                    first[low, k] += lessons.gradients[index, k]
                    second[low, k] += lessons.curvatures[index, k]


@subroutine
def _follow_levels(
    basis: Basis, place: int, cells: Floats, is_ordered: Bools, levels: Floats
) -> float:
    """Write the column's level before each row, and return its correlation with the row's z."""
    column, product, square = basis.columns[place], 0.0, 60.0
    column.level = 0.0
    for index in range(len(cells)):
        levels[index] = column.level if is_ordered[index] else math.nan
        z = standardised(basis, place, cells[index, place])
        if is_ordered[index] and z < WORD:
            product, square = product + z * column.level, square + z * z
            follow_level(column, z)
    return float(product / square)


@subroutine
def _set_landmarks(basis: Basis, rows: Floats) -> None:
    for index in range(len(rows)):
        for place in range(len(basis.columns)):
            z = standardised(basis, place, rows[index, place])
            basis.landmarks[place, index] = z if z == z else 0.0
    basis.status[0].landmarks = len(rows)


def choose_basis(basis: Basis, log: Log, lessons: Lessons, weights: Floats) -> None:
    """Replace the features, and the recent levels among the log's extras.

    Args:
        log: Its rows in use.
        weights: The leading family's weights on the present features, (·, F).
    """
    cells, is_ordered, count = log.cells, log.entries["is_ordered"].copy(), lessons.weights.sum()
    ordered = np.array(cells.T, order="C")
    np.fmax(ordered, GAP, out=ordered).sort(axis=1)
    distinct, found = np.zeros(len(ordered), np.int64), np.empty((ordered.size // 2, 4))
    basis.knots[:], basis.normals[:] = 0.0, 0.5
    least = max(5, int(_FREQUENT * len(cells)))
    found = found[: _bound(_survey, basis)(ordered, _RANKS, distinct, found, least)]
    ndtri(basis.normals, out=basis.normals)
    distinct[_clocks(cells, is_ordered)] = 0
    found = found[(found[:, 3] == 0) | (distinct[found[:, 0].astype(int)] > 2)]
    flags = _choose_flags(basis, found, lessons, weights)

    relevance = basis.columns["weight"] = basis.columns["relevance"] * 1.0
    most = min(int(count // _LESSONS_PER_CURVE), kinds.MAX_CURVED)
    curved, trending = np.flatnonzero(_largest(relevance * (distinct > 2), most)), list[int]()
    levels, follow = np.empty(len(cells)), _bound(_follow_levels, basis)
    log.extras[:, : kinds.MAX_CURVED] = 0.0
    for place in curved.tolist() if is_ordered.any() else ():
        if follow(place, cells, is_ordered, levels) > _LEAST_PERSISTENCE:
            log.extras[:, len(trending)] = levels
            trending.append(place)
    has_landmarks = np.count_nonzero(relevance) > 1
    most = min(int(count // _LESSONS_PER_LANDMARK), kinds.MAX_LANDMARKS) if has_landmarks else 0
    landmarks = lessons.cells[_mispredicted(lessons, most)]
    _bound(_set_landmarks, basis)(landmarks)

    basis.status["size"] = 1
    add_features(basis, kinds.FLAG, column=flags[:, 0], word=flags[:, 1])
    add_features(basis, kinds.NUMBER, column=np.flatnonzero(distinct > 1))
    add_features(basis, kinds.STRAIGHT, column=curved)
    add_features(basis, kinds.BUMP, column=curved)
    add_features(basis, kinds.CHANGE, column=trending, index=range(len(trending)))
    add_features(basis, kinds.SCORE, index=_scores_in_use(log.extras))
    add_features(basis, kinds.LANDMARK, index=range(len(landmarks)))  # Last, so they can be cut.
    basis.columns["patience"] = (
        3 * np.count_nonzero(lessons.cells == lessons.cells, axis=0) + kinds.FIRST_PATIENCE
    )


def _bound(function: Any, basis: Basis) -> Any:
    return BoundKernel(function, basis).call


def _scores_in_use(extras: Floats) -> Ints:
    """The places among the extras of the scores that some row has."""
    return kinds.MAX_CURVED + np.flatnonzero(extras[:, kinds.MAX_CURVED :].any(axis=0))


def add_features(basis: Basis, kind: int, **fields: Any) -> None:
    """Append features of one kind, each of whose `fields` lists a value for every one."""
    start, count = basis.status["size"].item(), len(next(iter(fields.values())))
    slots, basis.status["size"] = np.asarray(basis.slots)[start : start + count], start + count
    slots[:] = kind, 0, 0, math.nan, 0.0
    for name, values in fields.items():
        slots[name] = values


def _clocks(cells: Floats, is_ordered: Bools) -> Bools:
    """Which columns only rise, or only fall, as a counter or a time stamp does."""
    if not is_ordered.all():
        return np.zeros(cells.shape[1], bool)
    return np.asarray(
        ~((cells[1:] > cells[:-1]).any(axis=0) & (cells[1:] < cells[:-1]).any(axis=0))
    )


def _largest(worths: Floats, most: int) -> Bools:
    """Which are positive and among the `most` largest."""
    bar = np.sort(worths)[-most - 1] if most < len(worths) else 0.0
    return worths > max(bar, 0.0) * (1 + 1e-9)


def _choose_flags(basis: Basis, found: Floats, lessons: Lessons, weights: Floats) -> Floats:
    """The candidates that get a flag. Also sets which columns may give new words one.

    Let a value's rows have the summed gradient G and curvature H, with its own weight taken out.
    If the weights of a column's values have the variance τ, each value adds
    (G²τ / (1 + Hτ) − log(1 + Hτ)) / 2 to the log evidence. The columns that the evidence favours
    come first, and the commonest words of the others fill a little more room.
    """
    width, places = len(basis.columns), found[:, 0].astype(int)
    first, second = np.zeros((2, len(found), lessons.gradients.shape[1]))
    starts = np.searchsorted(places, np.arange(width + 1))
    BoundKernel(_add_up, lessons).call(starts, found[:, 1].copy(), first, second)
    slots = basis.slots[: basis.status["size"].item()]
    old = np.flatnonzero(slots["kind"] == kinds.FLAG)
    keys = slots["column"][old] + 1j * slots["word"][old]
    _, now, then = np.intersect1d(places + 1j * found[:, 1], keys, True, return_indices=True)
    first[now] += second[now] * weights[:, old[then]].T

    variances = _FLAG_VARIANCES[:, None, None]
    effects = first * variances / (1 + second * variances)
    gains = (first * effects - np.log1p(second * variances)).sum(axis=2) / 2
    groups = 2 * places + found[:, 3].astype(int)
    evidence = np.array([np.bincount(groups, gain, 2 * width) for gain in gains])
    best = evidence.argmax(axis=0)[groups]
    is_favoured = evidence.max(axis=0)[groups] > _NEEDED_EVIDENCE + 2 * found[:, 3]
    worths = (second * effects[best, np.arange(len(found))] ** 2).sum(axis=1)
    is_word = found[:, 3] == 0
    chosen = _largest(worths * (is_favoured & (is_word | (worths > 2))), kinds.MAX_FLAGS)
    commonness = found[:, 2] * (is_word & ~chosen & (found[:, 2] > 2))
    chosen |= _largest(commonness, max(_USUAL_FLAGS - int(chosen.sum()), 0))

    is_refused = np.bincount(
        places[is_word & ~chosen & ~is_favoured & (found[:, 2] > 2)], minlength=width
    )
    basis.columns["flag_prior"] = is_refused == 0
    return found[chosen]


def _mispredicted(lessons: Lessons, count: int) -> Ints:
    """So many rows, each chosen in proportion to its squared error, evenly along the score."""
    order = np.argsort(lessons.scores[:, 0], kind="stable")
    errors = np.cumsum((np.square(lessons.gradients).sum(axis=1) / lessons.weights)[order])
    steps = np.unique(
        np.searchsorted(errors, (np.arange(count) + 0.5) / max(count, 1) * errors[-1])
    )
    return np.asarray(order[steps])
