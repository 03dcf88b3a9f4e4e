"""Columns that must hold numbers, such as stakes, read by the rule of `Schema`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.contexts.cells import WORD, plain_value
from pobe_gym.contexts.kinds import NUMBER
from pobe_gym.contexts.schema import Schema
from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import located, shown
from pobe_gym.inputs.tables import column_of, place

if TYPE_CHECKING:
    import pandas as pd


def column_numbers(
    table: pd.DataFrame, title: str, *, needed_as: str | None = None, like: Schema | None = None
) -> Floats:
    """The numbers (N,) under a title, with NaN for a gap. A word is an error that gives its row.

    Args:
        needed_as: What to call the number if a gap is an error too.
        like: A schema whose way of reading this column, if it has one, is to be followed.
    """
    column = column_of(table, title)
    title = str(column.name)
    schema = Schema([title], {title: NUMBER})
    if like is not None and title in like and like[title].keeps_numbers:
        schema.replace(like[title]._replace(title=title, given=NUMBER))
    numbers = schema.read(table[[title]])[:, 0]
    if schema[title].is_doubtful:
        raise InputError(
            f"the numbers under {shown(title)} have two meanings, as 1.125 has beside decimal "
            "commas; write them with no mark for thousands, and more or fewer than three decimals"
        )
    if (wrong := np.flatnonzero(~(numbers < WORD) if needed_as else numbers >= WORD)).size:
        entry = column.iloc[wrong[0]]
        is_gap = plain_value(entry) is None and "inf" not in str(entry)
        cause = "is missing" if is_gap else f"must be a finite number, not {shown(entry)}"
        raise InputError(f"{place(column, wrong[0])}: {needed_as or shown(title)} {cause}")
    return numbers


def table_stakes(
    table: pd.DataFrame,
    titles: Sequence[str],
    like: Schema | None = None,
    *,
    may_start_late: bool = False,
) -> Floats:
    """Each row's stakes (N, K). A missing column, a gap or a word is an error.

    Args:
        may_start_late: Whether to accept gaps that all come before a column's first number.
    """
    stakes = np.empty((len(table), len(titles)))
    for at, title in enumerate(titles):
        with located(f"the rewards depend on {shown(title)}"):
            column_of(table, title)
        if may_start_late:
            stakes[:, at] = column_numbers(table, title, like=like)
            is_gap = np.isnan(stakes[:, at])
            if (is_gap[:-1] >= is_gap[1:]).all():
                continue
        stakes[:, at] = column_numbers(
            table, title, needed_as=f"the stake {shown(title)}", like=like
        )
    return stakes
