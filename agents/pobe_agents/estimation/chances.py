"""Read the chances in a log, and check that its actions were really drawn with them."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from pobe_gym import Game, InputError
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.contexts.stakes import column_numbers
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.parsing import Names
from pobe_gym.inputs.tables import listed, place

_FALSE_ALARM = 1e-4  # The chance that a check fails on a sound log.
_MOST_PLACES = 6
_FEW_VALUES = 10  # So many round chances may have been chosen by a person, and be exact.


class Chances(NamedTuple):
    """The chances (N, A), which are one-hot where the log gives none.

    Attributes:
        error: By how much rounding may have changed each.
        note: What the reader should know about them, if anything.
        overridden: The rows that have no chances, and come after one that was drawn at random.
    """

    table: Floats
    error: float = 0.0
    note: str | None = None
    overridden: Ints = np.zeros(0, np.int64)


def read_chances(game: Game, table: pd.DataFrame, actions: Ints, of_taken: Floats) -> Chances:
    """The chances in the columns `probability_NAME`, or else in `probability` (`of_taken`)."""
    taken, names = np.eye(game.n_actions)[actions], game.action_names
    titles = [f"probability_{name}" for name in names]
    places = [Names(list(table.columns)).named(title) for title in titles]
    absent = [title for title, found in zip(titles, places, strict=True) if found is None]
    if len(absent) < len(names):
        if len(absent) > 1:
            raise InputError(f"the log gives some actions' chances, and lacks {listed(absent)}")
        stated = _named_chances(table, places, actions, of_taken)
    elif len(names) <= 2:
        stated = np.where(taken > 0, of_taken[:, None], 1 - of_taken[:, None])
    elif (np.abs(of_taken * len(names) - 1) < 0.02).all():
        stated = np.full(taken.shape, 1 / len(names))
    elif (of_taken < 1).any():
        note = (
            "The log gives only the chance of the action taken, so it was read as if no action "
            f"was random. For narrower bounds, add the columns {listed(titles, 4)}."
        )
        return Chances(taken, note=note)
    else:
        return Chances(taken)
    is_blank = np.isnan(stated).any(axis=1)
    stated[is_blank] = taken[is_blank]
    is_late = np.logical_or.accumulate(stated.max(axis=1) < 1)
    overridden = np.flatnonzero(is_blank & is_late & (of_taken != 1))
    step, groups = _step(stated), _bands(stated)
    is_exact = len(np.unique(stated.round(_MOST_PLACES))) <= _FEW_VALUES
    is_exact = is_exact and bool((stated * taken).any(axis=1).all())
    if is_exact and misfit(Chances(stated), actions, groups) is None:
        return Chances(stated, overridden=overridden)
    if misfit(Chances(stated, step / 2), actions, groups) is None:
        note = f"The chances look rounded to {step:g}, and the bounds allow for that."
        return Chances(stated, step / 2, note if step > 1e-4 and is_late[-1] else None, overridden)
    note = (
        "The logged actions are too far from the logged chances to have been drawn with them, so "
        "the chances were not used. The column probability must hold the chance of the action "
        "that was taken, and the log must hold every decision."
    )
    return Chances(taken, note=note)


def misfit(chances: Chances, actions: Ints, columns: Floats) -> int | None:
    """The column, if any, that tells more of the logged actions than their chances allow.

    For a column x that was known before the draw, Σ x·(1[action = a] − p(a)) is a martingale, and
    Bernstein's inequality bounds it.
    """
    rows = np.flatnonzero(chances.table.max(axis=1) < 1)
    if not rows.size or not columns.size:
        return None
    p, x = chances.table[rows].astype(np.float32), columns[rows].astype(np.float32, copy=False)
    sums = np.abs(x.T @ (np.eye(p.shape[1], dtype=np.float32)[actions[rows]] - p))
    level = math.log(2 * sums.size / _FALSE_ALARM)
    sizes, variances = np.abs(x), (x * x).T @ (p * (1 - p) + np.float32(chances.error))
    reach = level * sizes.max(axis=0)[:, None] / 3
    limits = reach + np.sqrt(reach**2 + 2 * level * variances)
    excess = (sums / (limits + chances.error * sizes.sum(axis=0)[:, None] + 1e-9)).max(axis=1)
    return int(excess.argmax()) if excess.max() > 1 else None


def _named_chances(
    table: pd.DataFrame, places: list[int | None], actions: Ints, of_taken: Floats
) -> Floats:
    """One action's column may be left out. A row with `probability` 1 was not drawn."""
    stated = np.zeros((len(table), len(places)))
    for action, found in enumerate(places):
        if found is not None:
            title = table.columns[found]
            stated[:, action] = numbers = column_numbers(table, title)
            _refuse(table, (numbers < 0) | (numbers > 1), f"{shown(title)} must be from 0 to 1")
    if None in places:
        stated[:, places.index(None)] = np.maximum(1 - stated.sum(axis=1), 0)
    stated[of_taken == 1] = np.nan
    slack = max(min(_step(stated[~np.isnan(stated)]), 0.01), 1e-6)
    totals, own = stated.sum(axis=1), stated[np.arange(len(table)), actions]
    _refuse(table, np.abs(totals - 1) > slack * len(places), "the chances do not add up to 1")
    _refuse(table, np.abs(own - of_taken) > 0.01, "probability is not that of the action taken")
    return stated


def _refuse(table: pd.DataFrame, wrong: Bools, cause: str) -> None:
    if wrong.any():
        raise InputError(f"{place(table.iloc[:, 0], int(wrong.argmax()))}: {cause}")


def _step(chances: Floats) -> float:
    """The last decimal place that the chances use, or 0 if they have many."""
    for places in range(1, _MOST_PLACES + 1):
        if (np.abs(chances - chances.round(places)) < 1e-12).all():
            return 10.0**-places
    return 0.0


def _bands(chances: Floats) -> Floats:
    """Indicators (N, ·) of the likeliest action, and of the octave of the other actions' chance."""
    octaves = np.minimum(-np.log2(1 - chances.max(axis=1).clip(max=1) + 1e-9), 12).astype(int)
    bands = np.eye(chances.shape[1], dtype=bool)[chances.argmax(axis=1)]
    if chances.shape[1] == 2:
        octaves += 13 * bands[:, 0]
    return np.hstack([bands, octaves[:, None] == np.unique(octaves)])
