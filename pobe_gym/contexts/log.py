"""The log: every decision's row, and what its signal said. The model is fitted from it."""

from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, record
from pobe_gym.compiler import subroutine
from pobe_gym.contexts.basis import MAX_CURVED

MAX_ROWS, MAX_BYTES = 2_000_000, 2**30
NO_LESSON = -1
_FIRST_ROOM = 256

# `time` rises from row to row. `lesson` is the signal's row in the model's table of likelihoods,
# or NO_LESSON while none has come that tells anything; `heard` is how many lessons came before
# it. A row that `is_ordered` has its true place among the others, so it can show drift.
_ENTRY = record(
    time=0, id=-1, action=-1, signal=-1, lesson=NO_LESSON, heard=0, weight=1.0, is_ordered=True
)


class Log(NamedTuple):
    """Room for N rows. The model's `status.rows` are in use, and the next is the one in hand."""

    entries: Any  # (N,) records
    mixes: Floats  # (N, A): each action's probability, or NaN
    cells: Floats  # (N, C)
    extras: Floats  # (N, MAX_CURVED + S)


def new_log(columns: int, actions: int, scores: int) -> Log:
    """An empty log."""
    widths = actions, columns, MAX_CURVED + scores
    return Log(_ENTRY.repeat(_FIRST_ROOM), *(np.zeros((_FIRST_ROOM, width)) for width in widths))


def most_rows(log: Log) -> int:
    """How many rows of this width a log may hold."""
    return min(MAX_ROWS, MAX_BYTES // sum(part[:1].nbytes for part in log))


def with_room(log: Log, rows: int, more: int, is_blind: Any) -> tuple[Log, int]:
    """A log that holds these first `rows` and has room for over `more`, and its rows in use.

    A log that would pass its limit is cut to three quarters of it. The oldest rows whose action
    `is_blind` (A,) go first, since they teach nothing, and then the oldest of the others.
    """
    if rows + more < len(log.entries):
        return log, rows
    most, kept = most_rows(log), np.arange(rows)
    if rows + more > most:
        entries = log.entries[:rows]
        is_idle = (entries["lesson"] == NO_LESSON) & is_blind[entries["action"]]
        kept = np.sort(np.argsort(~is_idle, kind="stable")[rows + more - most * 3 // 4 :])
    room = max(min(2 * len(kept) + more + _FIRST_ROOM, most), len(kept) + more) + 1
    grown = Log(_ENTRY.repeat(room), *(np.zeros((room, part.shape[1])) for part in log[1:]))
    for new, old in zip(grown, log, strict=True):
        new[: len(kept)] = old[kept]
    return grown, len(kept)


@subroutine
def find(log: Log, rows: int, time: int) -> int:
    """The place of the row with this time, or −1 if the log has let it go."""
    low, high = max(rows - 1 - (log.entries[max(rows - 1, 0)].time - time), 0), rows
    while low < high and log.entries[low].time < time:
        middle = (low + high + 1) // 2
        if middle < rows and log.entries[middle].time <= time:
            low = middle
        else:
            high = middle - 1
    return low if low < rows and log.entries[low].time == time else -1
