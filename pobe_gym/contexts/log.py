"""The log: every decision's row, and what its signal said. The model is fitted from it."""

from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import subroutine
from pobe_gym.contexts.basis import MAX_CURVED
from pobe_gym.errors import InputError

MAX_ROWS, MAX_BYTES = 2_000_000, 2**30
NO_LESSON = -1
_FIRST_ROOM = 256

# `time` rises by one from row to row. `lesson` is the signal's row in the model's table of
# likelihoods, or NO_LESSON while none has come that tells anything; `heard` is how many lessons
# came before it. A row that `is_ordered` has its true place among the others, so it can show drift.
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


def with_room(log: Log, status: Any, more: int) -> Log:
    """This log, or a longer one, with room for `more` rows besides those in use.

    A log that would pass its limit lets its oldest rows go, until it is three quarters full.

    Args:
        status: The model's, whose `rows` is kept true.
    """
    rows, most = status["rows"].item(), most_rows(log)
    if rows + more <= len(log.entries):
        return log
    kept = rows if rows + more <= most else min(max(most * 3 // 4 - more, 0), rows)
    room = max(min(2 * kept + more + _FIRST_ROOM, most), kept + more)
    grown = Log(_ENTRY.repeat(room), *(np.zeros((room, part.shape[1])) for part in log[1:]))
    for new, old in zip(grown, log, strict=True):
        new[:kept] = old[rows - kept : rows]
    status["rows"] = kept
    return grown


def extended(
    log: Log, status: Any, cells: Floats, mixes: Any, extras: Any, lessons: Ints, **fields: Any
) -> Log:
    """The log with N more rows, whose entries have these `fields`. `status` counts them."""
    if len(cells) > (most := most_rows(log)):
        raise InputError(
            f"the log has {len(cells):,} rows, and at most {most:,} of this width can be kept; "
            "use the newest, or fewer columns"
        )
    log, counts = with_room(log, status, len(cells) + 1), status[0]
    part, is_lesson = slice(counts.rows, counts.rows + len(cells)), lessons != NO_LESSON
    log.cells[part], log.mixes[part], log.extras[part] = cells, mixes, extras
    times, heard = counts.time + np.arange(len(cells)), counts.lessons + np.cumsum(is_lesson) - 1
    for name, values in (fields | {"time": times, "lesson": lessons, "heard": heard}).items():
        log.entries[name][part] = values
    counts.rows, counts.time = counts.rows + len(cells), counts.time + len(cells)
    counts.lessons += np.count_nonzero(is_lesson)
    return log


@subroutine
def find(log: Log, rows: int, time: int) -> int:
    """The place of the row with this time, or −1 if the log has let it go."""
    place = rows - 1 - (log.entries[max(rows - 1, 0)].time - time)
    return int(place) if 0 <= place < rows else -1
