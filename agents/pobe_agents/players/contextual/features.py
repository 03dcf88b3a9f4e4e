"""The features that `cbpside` regresses on, built from the rows so far.

A feature is added when the rows first call for it, so a constant column, a counter, a clock and a
column of identifiers never get one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, record
from pobe_gym.compiler import subroutine
from pobe_gym.contexts.cells import WORD

CONSTANT, NUMBER, WORD_FLAG = range(3)
"""The kinds of feature: 1; a standardised number, squashed; whether a cell is a word, or a gap."""

_GAP = -WORD
_WAITING_WORDS = 128  # A word gets a feature once it is three times among so many without one.
_WORDS_PER_FREE_SLOT = 4  # So a column with few words finds room, however late they come.
_CLIP, _OUTLIER = 4.0, 10.0  # In standard deviations: for a feature, and for the running moments.


class Features(NamedTuple):
    """What the rows so far say of C columns, and the F features that there is room for."""

    columns: Any  # (C,) records
    waiting: Floats  # (C, _WAITING_WORDS): a ring of the last words that had no feature
    slots: Any  # (F,) records, of which `status.size` are in use
    status: Any


def room_for(columns: int, categories: int) -> int:
    """F: the constant, a number for each column, and the words."""
    return 1 + (columns + 128 + 32 * min(categories, 32) if columns else 0)


def new_features(columns: int, room: int) -> Features:
    """Features that have seen no row."""
    column = record(
        count=0, mean=0.0, variance=0.0, scale=0.0, last=0.0, rises=0, falls=0, is_used=False,
        strangers=0, newest_word=0,
    )  # fmt: skip
    slot = record(kind=CONSTANT, column=0, word=0.0, older_word=0, count=0.0)
    return Features(
        columns=column.repeat(columns),
        waiting=np.zeros((columns, _WAITING_WORDS)),
        slots=slot.repeat(room),
        status=record(size=1, rows=0, words=0),
    )


@subroutine
def fill(features: Features, cells: Floats, values: Floats) -> None:
    """Write a row's features into `values` (F,). This changes nothing in `features`."""
    status = features.status[0]
    values[0] = 1.0
    for index in range(1, status.size):
        slot = features.slots[index]
        cell, column = cells[slot.column], features.columns[slot.column]
        if slot.kind == WORD_FLAG:
            is_word = (cell if cell == cell else _GAP) == slot.word
            values[index] = is_word - slot.count / status.rows
        else:
            z = min(max((cell - column.mean) * column.scale, -_CLIP), _CLIP) if cell < WORD else 0.0
            values[index] = 2.5 * z / (1 + abs(z))


@subroutine
def note_row(features: Features, cells: Floats) -> None:
    """Count a row, and add the features that it calls for."""
    features.status[0].rows += 1
    for place in range(len(features.columns)):
        cell, column = cells[place], features.columns[place]
        if not cell < WORD:
            _note_word(features, place, cell if cell == cell else _GAP)
            continue
        _note_number(column, cell)
        if not column.is_used and column.rises and column.falls:
            column.is_used = True
            _add(features, NUMBER, place)


@subroutine
def _note_number(column: Any, number: float) -> None:
    if column.count == 0:
        column.mean = column.last = number
    column.rises += number > column.last
    column.falls += number < column.last
    column.last = number
    column.count += 1
    share, deviation = 1 / column.count, number - column.mean
    if column.count > 20 and abs(deviation) * column.scale > _OUTLIER:
        deviation = math.copysign(_OUTLIER / column.scale, deviation)
    column.mean += share * deviation
    column.variance += share * (deviation * deviation * (1 - share) - column.variance)
    column.scale = 1 / math.sqrt(column.variance) if column.variance > 1e-200 else 0.0


@subroutine
def _note_word(features: Features, place: int, word: float) -> None:
    column, status = features.columns[place], features.status[0]
    index, own = column.newest_word, 0
    while index and features.slots[index].word != word:
        index, own = features.slots[index].older_word, own + 1
    free = len(features.slots) - 1 - len(features.columns) - status.words
    if index:
        features.slots[index].count += 1
    elif own < _WORDS_PER_FREE_SLOT * free:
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
