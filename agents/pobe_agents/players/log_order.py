"""The order of a log's rows, and which of them are too young to learn from."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from pobe_gym import InputError
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.contexts.cells import plain_value
from pobe_gym.contexts.kinds import ReadingWarning
from pobe_gym.contexts.leaks import is_counter
from pobe_gym.contexts.stakes import column_numbers
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.quantities import parse

if TYPE_CHECKING:
    import pandas as pd

_CLEAR_CHANGE = 4.0  # In standard errors.
_RECOVERED = 0.25  # Of a rise in the share of open rows: so much may remain once it has passed.
_CLEAR_CONTRAST = 4.0  # An odds ratio. A date of birth goes with the blanks too, but more weakly.
# 1990 to 2050 as a spreadsheet's days, as 20240131, and as Unix seconds and milliseconds.
_DATE_RANGES = (32_874, 54_789), (19_900_101, 20_500_101), (6.3e8, 2.6e9), (6.3e11, 2.6e12)


def replay_order(rows: Floats, times: Floats | None) -> Ints:
    """An order for rows (N, ·): by time, and otherwise at random but decided by the rows alone.

    So the order in which the rows were given makes no difference, and a sorted log does not look
    like a change.
    """
    times = np.zeros(len(rows)) if times is None else times
    if len(np.unique(times)) == len(times):
        return np.argsort(times)
    order = np.random.default_rng(0).permutation(np.lexsort([times, *rows.T]))
    return np.asarray(order[times[order].argsort(kind="stable")])


def unripe(order: Floats, actions: Ints, is_open: Bools) -> Bools:
    """The rows in the newest stretch of each action, if far more of them than before are open.

    Some signals come sooner than others, so those heard there are no fair sample.

    Args:
        order: A number for each row that rises with the time of its decision.
    """
    found = np.zeros(len(order), bool)
    for action in np.unique(actions[is_open]):
        rows = np.flatnonzero(actions == action)
        _, moments, counts = np.unique(order[rows], return_inverse=True, return_counts=True)
        opened = np.bincount(moments[is_open[rows]], minlength=len(counts))
        found[rows] = moments >= _ripe_moments(counts, opened)
    return found


def implied_time(rows: pd.DataFrame, actions: Ints, is_open: Bools) -> tuple[str, Floats] | None:
    """The title and numbers of the date or counter by which the open rows are clearly the newest.

    The order of the rows is not trusted in that way, so it gives only a warning.
    """
    if not is_open.any():
        return None

    def contrast(order: Floats) -> float:
        """The odds of being open among the unripe rows, over those among the others."""
        is_young = unripe(order, actions, is_open)
        is_like = np.isin(actions, actions[is_young])
        old, young = np.bincount((2 * is_young + is_open)[is_like], minlength=4).reshape(2, 2)
        return float(young[0] and young[1] / young[0] * old[0] / (old[1] + 1))

    columns = ((contrast(times), title, times) for title, times in _dates_and_counters(rows))
    best = max(columns, key=lambda column: column[0], default=None)
    if best is not None and best[0] >= _CLEAR_CONTRAST:
        _, title, times = best
        message = (
            f"the blank signals gather among the newest rows by {shown(title)}, so that column "
            "was taken for the time of each decision; if it is not, name the right one as time="
        )
        warnings.warn(message, ReadingWarning, stacklevel=4)
        return title, times
    places = np.arange(len(is_open), dtype=float)
    if max(contrast(places), contrast(-places)) >= _CLEAR_CONTRAST:
        message = (
            "the blank signals gather at one end of the log. If those are the newest rows, and "
            "some signals come sooner than others, the answers among them mislead. Add a column "
            "that gives the order of the decisions, and name it as time="
        )
        warnings.warn(message, ReadingWarning, stacklevel=4)
    return None


def _dates_and_counters(rows: pd.DataFrame) -> Iterator[tuple[str, Floats]]:
    """Each column that has a date in every row, or that numbers the rows."""
    for title, column in rows.items():
        first = parse(str(plain_value(column.iloc[0])))
        is_date = first is not None and first.unit == "date"
        if is_date or column.dtype.kind in "iuf":
            with suppress(InputError):
                numbers = column_numbers(rows, str(title), needed_as="a time")
                least, most = numbers.min(), numbers.max()
                is_date = is_date or any(low <= least <= most <= high for low, high in _DATE_RANGES)
                if is_date or is_counter(numbers):
                    yield str(title), numbers


def _ripe_moments(counts: Ints, opened: Ints) -> int:
    """How many of the moments, with so many rows and open rows each, come before the last rise.

    A rise that passes again is an outage in which signals were lost, and what follows it is ripe.
    """

    def share(start: int, stop: int) -> float:
        return float(opened[start:stop].sum() / counts[start:stop].sum())

    def before_any_rise(start: int) -> int:
        stop = len(counts)
        while rise := _first_after_rise(counts[start:stop], opened[start:stop]):
            stop = start + rise
        return stop

    fall = end = before_any_rise(0)
    usual = share(0, end)
    while step := _first_after_rise(counts[fall:], counts[fall:] - opened[fall:]):
        raised, fall = share(end, fall + step), fall + step
        stop = before_any_rise(fall)
        if share(fall, stop) - usual <= _RECOVERED * (raised - usual):
            fall = end = stop
    return end


def _first_after_rise(counts: Ints, hits: Ints) -> int:
    """The moment from which the hits most exceed their even share, or 0 if chance explains it.

    This is a CUSUM test.
    """
    if len(counts) < 2:
        return 0
    total, before = counts.sum(), np.cumsum(counts)[:-1]
    share = hits.sum() / total
    shortfalls = share * before - np.cumsum(hits)[:-1]
    errors = np.sqrt((share * (1 - share) + 1 / total) * before * (1 - before / total))
    return int(shortfalls.argmax()) + 1 if (shortfalls / errors).max() >= _CLEAR_CHANGE else 0
