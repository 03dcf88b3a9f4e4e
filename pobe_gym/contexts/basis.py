"""The features φ that the model of the outcome computes from a row.

A row is its C `cells` and its `extras`: the recent levels, at that time, of up to `MAX_CURVED`
columns, and then the scores that other models gave it. `selection.py` chooses the features.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, record
from pobe_gym.compiler import subroutine
from pobe_gym.contexts.columns import WORD

CONSTANT, NUMBER, FLAG, STRAIGHT, BUMP, CHANGE, LANDMARK, SCORE = range(8)
"""The kinds of feature. With z the normal score of a number's rank, they are: 1; z, squashed;
whether a cell is a given word, value or gap; z itself; a bump around z = 0; z against its recent
level; the likeness of the row to one that was mispredicted; and another model's score."""
KINDS = 8

GAP = -WORD
"""A gap, as the value of a flag."""

MAX_FLAGS, SPARE_FLAGS, MAX_LANDMARKS, MAX_CURVED, KNOTS = 176, 24, 40, 12, 17
FIRST_PATIENCE = 30
_RECENT_ROWS = 30.0
_WAITING_WORDS = 64  # A new word gets a flag once it is three times among so many without one.


class Basis(NamedTuple):
    """How C columns become at most F features."""

    # A number up to `low_code` or from `high_code` is a special code, and counts as a word. A
    # new word's weight gets the prior variance `flag_prior`; if that is 0, the word gets no flag.
    # `relevance` is the column's share in the last fit, and `weight` its share in distances.
    # After `patience` more lessons in which the column is filled, a fit is due.
    columns: Any  # (C,) records
    knots: Floats  # (C, KNOTS): rising numbers
    normals: Floats  # (C, KNOTS): their z, which is linear between them and flat outside
    slots: Any  # (F,) records, `status.size` in use; `index` is of a landmark or an extra
    landmarks: Floats  # (C, MAX_LANDMARKS): rows, as z or words
    waiting: Floats  # (C, _WAITING_WORDS): a ring of the last words that had no flag
    status: Any


class Features(NamedTuple):
    """One row's features (F,), its cells as z or words (C,), and room for the work."""

    values: Floats
    standard: Floats
    distances: Floats


def new_basis(columns: int, scores: int) -> Basis:
    """A basis that has only the constant."""
    column = record(
        low_code=-math.inf, high_code=WORD, relevance=0.0, weight=0.0, level=0.0, flag_prior=0.0,
        only_word=math.nan, strangers=0, patience=2**62,
    )  # fmt: skip
    extras = MAX_FLAGS + SPARE_FLAGS + 3 * min(columns, MAX_CURVED) + MAX_LANDMARKS + scores
    slot = record(kind=CONSTANT, column=0, index=0, word=math.nan, mean=0.0)
    return Basis(
        columns=column.repeat(columns),
        knots=np.zeros((columns, KNOTS)),
        normals=np.zeros((columns, KNOTS)),
        slots=slot.repeat(1 + (columns + extras if columns else 0)),
        landmarks=np.zeros((columns, MAX_LANDMARKS)),
        waiting=np.zeros((columns, _WAITING_WORDS)),
        status=record(size=1, landmarks=0),
    )


def new_features(basis: Basis) -> Features:
    """Room for `fill`."""
    return Features(*map(np.zeros, (len(basis.slots), len(basis.columns), MAX_LANDMARKS)))


@subroutine
def standardised(basis: Basis, place: int, cell: float) -> float:
    """A number's z, or a word as it is. A gap and a special code give NaN."""
    if not basis.columns[place].low_code < cell < basis.columns[place].high_code:
        return cell if cell >= WORD else math.nan
    knots, below = basis.knots[place], 0
    for index in range(KNOTS):
        below += knots[index] <= cell
    if below == 0 or below == KNOTS:
        return float(basis.normals[place, max(below - 1, 0)])
    low, high = basis.normals[place, below - 1], basis.normals[place, below]
    return float(low + (high - low) * (cell - knots[below - 1]) / (knots[below] - knots[below - 1]))


@subroutine
def _squashed(z: float) -> float:
    return 2.5 * z / (1 + abs(z))


@subroutine
def fill(basis: Basis, cells: Floats, extras: Floats, features: Features) -> None:
    """Compute the features of a row, each less its mean. This changes nothing in `basis`."""
    standard = features.standard
    for place in range(len(cells)):
        standard[place] = standardised(basis, place, cells[place])
    if basis.status[0].landmarks:
        _measure_distances(basis, features)
    features.values[0] = 1.0
    for index in range(1, basis.status[0].size):
        slot, value = basis.slots[index], 0.0
        if slot.kind == LANDMARK:
            value = 3 * math.exp(-features.distances[slot.index])
        elif slot.kind == FLAG:
            cell = cells[slot.column]
            value = 1.0 if (cell if cell == cell else GAP) == slot.word else 0.0
        elif slot.kind == SCORE:
            value = extras[slot.index]
        else:
            is_number = standard[slot.column] < WORD
            z = standard[slot.column] if is_number else 0.0
            if slot.kind == NUMBER:
                value = _squashed(z)
            elif slot.kind == STRAIGHT:
                value = z
            elif slot.kind == BUMP:
                value = 3 / (1 + z * z) - 2
            elif is_number and extras[slot.index] < WORD:
                value = 3 * (_squashed(z) - _squashed(extras[slot.index]))
        features.values[index] = value - slot.mean


@subroutine
def _measure_distances(basis: Basis, features: Features) -> None:
    """To each landmark: the weighted mean of the columns' squared differences."""
    distances = features.distances
    for index in range(MAX_LANDMARKS):
        distances[index] = 0.0
    for place in range(len(basis.columns)):
        weight, here = basis.columns[place].weight, features.standard[place]
        if weight > 0:
            here = here if here == here else 0.0
            farthest, theirs = 2.0 if here >= WORD else 64.0, basis.landmarks[place]
            for index in range(MAX_LANDMARKS):
                difference = min(abs(here - theirs[index]), 8.0)
                distances[index] += weight * min(difference * difference, farthest)


@subroutine
def follow_level(column: Any, z: float) -> None:
    """Move a column's recent level, a running mean of z over about 30 rows."""
    if z < WORD:
        column.level += (z - column.level) / _RECENT_ROWS


@subroutine
def add_flag(basis: Basis, place: int, cell: float) -> bool:
    """Count a word or a gap. Returns whether it has now recurred enough, and has got a flag."""
    column, status, word = basis.columns[place], basis.status[0], cell if cell == cell else GAP
    if column.flag_prior == 0 or word == column.only_word or status.size == len(basis.slots):
        return False
    for index in range(1, status.size):
        if basis.slots[index].word == word and basis.slots[index].column == place:
            return False
    waiting, sightings = basis.waiting[place], 1
    for earlier in range(_WAITING_WORDS):
        sightings += waiting[earlier] == word
    waiting[column.strangers % _WAITING_WORDS] = word
    column.strangers += 1
    if sightings < 3:
        return False
    slot = basis.slots[status.size]
    slot.kind, slot.column, slot.word, slot.mean = FLAG, place, word, 0.0
    status.size += 1
    return True
