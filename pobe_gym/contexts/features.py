"""Features of a row, built from the rows before it alone.

A feature is added when the rows first call for it, so a constant column, a counter, a clock and a
column of identifiers never get one. Here a `row` is (2C,): the cells, then each column's recent
level at that time, or NaN where the column shows no trend.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import subroutine
from pobe_gym.contexts.columns import WORD

CONSTANT, NUMBER, WORD_FLAG, STRAIGHT, BUMP, CHANGE, LANDMARK = range(7)
"""The kinds of feature. With z a standardised number, they are: 1; z, squashed; whether a cell is
a given word, or a gap; z itself; a bump around z = 0; z against its recent level; and the
likeness of the row to an earlier one that was mispredicted."""
KINDS = 7

MAX_WORDS, MAX_LANDMARKS, MAX_SHAPED = 128, 40, 12
_GAP = -WORD
_WAITING_WORDS = 128  # A word gets a feature once it is three times among so many without one.
_CLIP, _OUTLIER = 4.0, 10.0  # In standard deviations: for z, and for the running moments.
_RECENT_ROWS, _LEAST_PERSISTENCE = 30.0, 0.2


class Features(NamedTuple):
    """What the rows so far say of C columns, and the F features that there is room for."""

    columns: Any  # (C,) records
    waiting: Floats  # (C, _WAITING_WORDS): a ring of the last words that had no feature
    slots: Any  # (F,) records, of which `status.size` are in use
    landmarks: Floats  # (C, MAX_LANDMARKS): standardised rows
    landmark_slots: Ints  # (MAX_LANDMARKS,)
    status: Any


class Filled(NamedTuple):
    """One row's features (F,), its standardised cells (C,), and room for the work."""

    values: Floats
    standard: Floats
    distances: Floats


def new_features(columns: int, *, curved: bool = True) -> Features:
    """Features that have seen no row. Only `curved` ones have room for the last four kinds."""
    column = record(
        count=0, mean=0.0, variance=0.0, scale=0.0, last=0.0, recent=0.0, persistence=0.0,
        rises=0, falls=0, first=0.0, other=0.0, is_graded=False, is_used=False, is_shaped=False,
        has_change=False, strangers=0, newest_word=0, relevance=0.0,
    )  # fmt: skip
    slot = record(kind=CONSTANT, column=0, word=0.0, older_word=0, count=0.0, mean=0.0)
    extras = 3 * min(columns, MAX_SHAPED) + MAX_LANDMARKS if curved else 0
    room = 1 + (columns + MAX_WORDS + extras if columns else 0)
    return Features(
        columns=column.repeat(columns),
        waiting=np.zeros((columns, _WAITING_WORDS)),
        slots=slot.repeat(room),
        landmarks=np.zeros((columns, MAX_LANDMARKS)),
        landmark_slots=np.zeros(MAX_LANDMARKS, dtype=np.int64),
        status=record(size=1, rows=0, numbers=0, words=0, shaped=0, landmarks=0),
    )


def new_filled(features: Features) -> Filled:
    """Room for `fill`."""
    return Filled(*map(np.zeros, (len(features.slots), len(features.columns), MAX_LANDMARKS)))


@subroutine
def take_row(features: Features, cells: Floats, row: Floats) -> None:
    """Write the row that these cells make now."""
    for place in range(len(cells)):
        column = features.columns[place]
        row[place] = cells[place]
        row[len(cells) + place] = column.recent if column.persistence > 0 else np.nan


@subroutine
def _standardised(column: Any, number: float) -> float:
    return float(min(max((number - column.mean) * column.scale, -_CLIP), _CLIP))


@subroutine
def _squashed(z: float) -> float:
    return 2.5 * z / (1 + abs(z))


@subroutine
def fill(features: Features, row: Floats, filled: Filled) -> None:
    """Compute the features of `row`. This changes nothing in `features`."""
    columns, status, standard = features.columns, features.status[0], filled.standard
    for place in range(len(columns)):
        cell = row[place]
        if cell < WORD:
            standard[place] = _standardised(columns[place], cell)
        else:
            standard[place] = cell if cell >= WORD else 0.0
    filled.values[0] = 1.0
    for index in range(1, status.size):
        slot = features.slots[index]
        cell = row[slot.column]
        z = standard[slot.column] if cell < WORD else 0.0
        value = 0.0
        if slot.kind == NUMBER:
            value = _squashed(z)
        elif slot.kind == WORD_FLAG:
            value = ((cell if cell == cell else _GAP) == slot.word) - slot.count / status.rows
        elif slot.kind == STRAIGHT:
            value = z
        elif slot.kind == BUMP:
            value = 3 / (1 + z * z) - 2
        elif slot.kind == CHANGE and cell < WORD and row[len(columns) + slot.column] < WORD:
            level = _standardised(columns[slot.column], row[len(columns) + slot.column])
            value = 3 * (_squashed(z) - _squashed(level))
        filled.values[index] = value
    if status.landmarks:
        _fill_likenesses(features, filled)


@subroutine
def _fill_likenesses(features: Features, filled: Filled) -> None:
    """exp(−d), centred, where d is a mean of squared differences, weighted by relevance."""
    distances, count = filled.distances, features.status[0].landmarks
    for index in range(MAX_LANDMARKS):
        distances[index] = 0.0
    for place in range(len(features.columns)):
        weight, here = features.columns[place].relevance, filled.standard[place]
        if weight > 0:
            farthest = 2.0 if here >= WORD else 4 * _CLIP**2
            theirs = features.landmarks[place]
            for index in range(MAX_LANDMARKS):
                difference = min(abs(here - theirs[index]), 2 * _CLIP)
                distances[index] += weight * min(difference * difference, farthest)
    for index in range(count):
        slot = features.landmark_slots[index]
        filled.values[slot] = 3 * (math.exp(-distances[index]) - features.slots[slot].mean)


@subroutine
def note_row(features: Features, row: Floats, filled: Filled) -> None:
    """Count a row that has just been filled, and add the features that it calls for."""
    status = features.status[0]
    status.rows += 1
    for index in range(status.landmarks):
        slot = features.slots[features.landmark_slots[index]]
        slot.count += 1
        slot.mean += filled.values[features.landmark_slots[index]] / (3 * slot.count)
    for place in range(len(features.columns)):
        cell, column = row[place], features.columns[place]
        if not cell < WORD:
            _note_word(features, place, cell if cell == cell else _GAP)
            continue
        _note_number(column, cell)
        if not column.is_used and column.rises and column.falls:
            column.is_used = True
            status.numbers += 1
            _add(features, NUMBER, place)


@subroutine
def _note_number(column: Any, number: float) -> None:
    if column.count == 0:
        column.mean = column.last = column.recent = column.first = column.other = number
    if not (column.is_used and column.is_graded):
        column.rises += number > column.last
        column.falls += number < column.last
        column.last = number
        if column.other == column.first:
            column.other = number
        column.is_graded |= number != column.first and number != column.other
    column.count += 1
    share, deviation = 1 / column.count, number - column.mean
    if column.count > 20 and abs(deviation) * column.scale > _OUTLIER:
        deviation = math.copysign(_OUTLIER / column.scale, deviation)
    level = column.recent - column.mean
    agreement = deviation * level * column.scale**2
    column.persistence += share * (min(max(agreement, -_CLIP), _CLIP) - column.persistence)
    column.recent += (deviation - level) / _RECENT_ROWS
    column.mean += share * deviation
    column.variance += share * (deviation * deviation * (1 - share) - column.variance)
    column.scale = 1 / math.sqrt(column.variance) if column.variance > 1e-200 else 0.0


@subroutine
def _note_word(features: Features, place: int, word: float) -> None:
    column, status = features.columns[place], features.status[0]
    index = column.newest_word
    while index and features.slots[index].word != word:
        index = features.slots[index].older_word
    if index:
        features.slots[index].count += 1
    elif status.words < MAX_WORDS:
        waiting, sightings = features.waiting[place], 1
        for earlier in range(_WAITING_WORDS):
            sightings += waiting[earlier] == word
        waiting[column.strangers % _WAITING_WORDS] = word
        column.strangers += 1
        if sightings >= 3:
            index = _add(features, WORD_FLAG, place)
            slot = features.slots[index]
            slot.word, slot.count, slot.older_word = word, sightings, column.newest_word
            column.newest_word = index
            status.words += 1


@subroutine
def _add(features: Features, kind: int, place: int) -> int:
    index = features.status[0].size
    features.status[0].size += 1
    features.slots[index].kind, features.slots[index].column = kind, place
    return int(index)


@subroutine
def add_landmark(features: Features, filled: Filled) -> None:
    """Add the likeness to the row that has just been filled, if there is room."""
    status = features.status[0]
    if status.landmarks < MAX_LANDMARKS and status.numbers + status.words > 1:
        for place in range(len(features.columns)):
            features.landmarks[place, status.landmarks] = filled.standard[place]
        index = features.landmark_slots[status.landmarks] = _add(features, LANDMARK, 0)
        features.slots[index].count, features.slots[index].mean = 3.0, 0.2
        status.landmarks += 1


@subroutine
def add_shapes(features: Features, most: int) -> None:
    """Let the most relevant numbers bend, until `most` do, and follow those that show a trend."""
    columns, status = features.columns, features.status[0]
    while status.shaped < min(most, MAX_SHAPED):
        best, relevance = -1, 0.0
        for place in range(len(columns)):
            column = columns[place]
            is_free = column.is_used and column.is_graded and not column.is_shaped
            if is_free and column.relevance > relevance:
                best, relevance = place, column.relevance
        if best < 0:
            break
        columns[best].is_shaped = True
        status.shaped += 1
        _add(features, STRAIGHT, best)
        _add(features, BUMP, best)
    for place in range(len(columns)):
        column = columns[place]
        is_trending = column.count > 2 * _RECENT_ROWS and column.persistence > _LEAST_PERSISTENCE
        if is_trending and column.is_shaped and not column.has_change:
            column.has_change = True
            _add(features, CHANGE, place)
