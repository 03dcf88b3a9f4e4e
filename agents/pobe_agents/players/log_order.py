"""The order of a log's rows, and which of them are too young to learn from."""

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints

_CLEAR_CHANGE = 4.0  # In standard errors.
_RECOVERED = 0.25  # Of a rise in the share of open rows: so much may remain once it has passed.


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
