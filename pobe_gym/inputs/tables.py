"""Users' tables, from CSV files and DataFrames: their titles, and columns of a game's names.

pandas is imported on first use.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_gym.arrays import Ints
from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.csv_files import read_cells as read_cells
from pobe_gym.inputs.csv_files import read_rows
from pobe_gym.inputs.files import tidy_name
from pobe_gym.inputs.parsing import ANSWERS, GAPS, Names, fold, typed_number

if TYPE_CHECKING:
    import pandas as pd

_BITS: dict[float | None, bool] = {0.0: False, 1.0: True}
_NO_OUTCOME = (
    ". A back-test needs every row's outcome, and leaving out the rows that have none would "
    "flatter it. If an earlier rule hid some outcomes, use estimate() or pobe estimate on its log"
)


def read_table(source: Any) -> pd.DataFrame:
    """A table with a header, from a CSV file, a DataFrame, or a mapping of columns.

    The titles are text. A file's empty cells are NaN, and its rows are indexed by line. Its
    columns stay text unless they hold plain numbers: a `Schema` says what they mean.
    """
    import pandas as pd

    if isinstance(source, pd.DataFrame | Mapping | list):
        try:
            table = pd.DataFrame(source)
        except ValueError as error:
            raise InputError(f"this is not a table: {error}") from None
        return _titled(table, [tidy_name(title) for title in table.columns])
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a table is a DataFrame or the path of a CSV file, not {shown(source)}")
    return _titled(*read_rows(source))


def with_header(cells: pd.DataFrame) -> pd.DataFrame:
    """The table whose header is the first row of `cells`."""
    return _titled(cells.iloc[1:], cells.iloc[0].tolist())


def _titled(table: pd.DataFrame, titles: list[str]) -> pd.DataFrame:
    """Name the columns. An untitled first column is the index that pandas and R write."""
    titles = titles + [""] * (table.shape[1] - len(titles))
    for position, title in enumerate(titles):
        if not title and position > 0:
            column = table.iloc[:, position]
            if (filled := np.flatnonzero(column.notna() & (column != ""))).size:
                raise InputError(
                    f"{place(column, filled[0])} has a value in column {position + 1}, which has "
                    "no title; give it one, or put quotes around a cell that holds the separator"
                )
    kept = [i for i, title in enumerate(titles) if title and (i, title) != (0, "Unnamed: 0")]
    for title, count in Counter(titles[i] for i in kept).items():
        if count > 1:
            raise InputError(f"{count} columns have the title {shown(title)}")
    return table.iloc[:, kept].set_axis([titles[i] for i in kept], axis=1)


def column_of(table: pd.DataFrame, title: str | int) -> pd.Series[Any]:
    """The column with this title, whatever its case and spacing, or at this position from 0."""
    titles = [str(name) for name in table.columns]
    position = Names(titles).named(title)
    if position is None and type(title) is int and -len(titles) <= title < len(titles):
        position = title
    if position is None:
        raise InputError(f"there is no column {shown(title)}; the columns are {listed(titles)}")
    return table.iloc[:, position]


def listed(names: Sequence[str], most: int = 30) -> str:
    """Users' names as they appear in a message."""
    return ", ".join(map(shown, names[:most])) + (", …" if len(names) > most else "")


def counted(indices: Ints, names: Sequence[str], most: int = 12) -> str:
    """A sentence that says how many rows have each name."""
    counts = np.bincount(indices, minlength=len(names))
    parts = [f"{count:,} {shown(name)}" for count, name in zip(counts[:most], names, strict=False)]
    return f"{len(indices):,} rows: {', '.join(parts)}{', …' * (len(names) > most)}."


def place(column: pd.Series[Any], position: int) -> str:
    """Where a column's entry stands, as a user would look for it."""
    label = column.index[position]
    if column.index.name != "line":
        return f"row {position + 1} (index {shown(label)})"
    return f"line {label}" + (f" (row {position + 1})" if label != position + 1 else "")


def as_indices(
    column: Any,
    names: Sequence[str],
    noun: str,
    *,
    true: Any = None,
    may_be_blank: bool = False,
    may_be_indices: bool = False,
) -> Ints:
    """The index in `names` of each entry of a Series or a list, by the rule of `Names`.

    An unknown entry is an error that gives its row, and calls the entry a `noun`.

    Args:
        true: Which of two names True, 1 and yes stand for. A title that is one of them says so too.
        may_be_blank: Whether a gap gives −1. Otherwise it is an error.
        may_be_indices: Whether 0 and 1 are indices under any title. They are under `noun`.
    """
    import pandas as pd

    if not isinstance(column, pd.Series):
        column = pd.Series(column, dtype=None if isinstance(column, np.ndarray) else object)
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise InputError(f"each {noun} must be one name or index, not a list") from None
    known, cells = Names(names), distinct.tolist()
    found = [known.find(cell) for cell in cells]
    answers = [_answer(cell) if known.named(cell) is None else None for cell in cells]
    if true is not None or (len(names) == 2 and any(answer is not None for answer in answers)):
        are_numbers = not any(fold(cell) in ANSWERS for cell in cells)
        are_bits = all(i is not None for i, a in zip(found, answers, strict=True) if a is not None)
        is_settled = may_be_indices or (are_bits and fold(column.name) == noun)
        meant = _meaning_of_true(known, column.name, true, noun, is_settled)
        if meant == 0 and true is None and are_numbers and may_be_indices and known.takes_indices:
            raise InputError(
                f"under the title {shown(column.name)}, 1 could mean {shown(names[0])} or the "
                f"index of {shown(names[1])}; say which with true="
            )
        if meant is not None and (true is not None or not are_numbers or known.takes_indices):
            pairs = zip(answers, found, strict=True)
            found = [i if answer is None else meant if answer else 1 - meant for answer, i in pairs]
    gaps = [index is None and fold(cell) in GAPS for index, cell in zip(found, cells, strict=True)]
    # A gap has the code −1, and so takes the last entry.
    indices = np.array([-1 if i is None else i for i in found] + [-1], dtype=np.int64)[codes]
    is_gap = np.array([*gaps, True])[codes]
    if (wrong := np.flatnonzero((indices < 0) & ~(is_gap & may_be_blank))).size:
        cell, where = column.iloc[wrong[0]], place(column, wrong[0])
        if is_gap[wrong[0]]:
            raise InputError(f"{where}: the {noun} is missing" + _NO_OUTCOME * (noun == "outcome"))
        valid = listed(names) + (f", or 0 to {len(names) - 1}" if known.takes_indices else "")
        raise InputError(f"{where}: unknown {noun} {shown(cell)}; valid: {valid}")
    return indices


def _answer(cell: Any) -> bool | None:
    """Whether a cell says yes or no, if it says either."""
    word = fold(cell)
    return ANSWERS.get(word, _BITS.get(typed_number(word)))


def _meaning_of_true(
    known: Names, title: Any, true: Any, noun: str, is_settled: bool
) -> int | None:
    """The index that yes stands for, or `None` if the column holds indices."""
    names = known.names
    if true is not None:
        if len(names) != 2:
            raise InputError(f"true= needs two {noun}s, and the game has {len(names)}")
        if (index := known.named(true)) is None:
            raise InputError(
                f"true= must be {shown(names[0])} or {shown(names[1])}, not {shown(true)}"
            )
        return index
    if not isinstance(title, str) or typed_number(title) is not None:
        return None
    if (index := known.named(re.sub(r"(?i)^(is|has|was)[ _]|\?$", "", title))) is not None:
        return index
    if is_settled or not known.takes_indices:
        return None
    remedy = (
        f"add true={names[0]!r} or true={names[1]!r}" if noun == "outcome" else "write the names"
    )
    raise InputError(
        f"the title {shown(title)} does not say which {noun} True, 1 or yes stands for; {remedy}"
    )
