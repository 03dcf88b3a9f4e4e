"""The one reader of users' tables: CSV files as people save them, and DataFrames.

A table read from a file is indexed by line, so that a message can say where a cell stands.
pandas is imported on first use.
"""

from __future__ import annotations

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import numpy as np

from pobe_gym.arrays import Ints
from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.files import FilePath, opened, read_text, tidy_name
from pobe_gym.inputs.parsing import ANSWERS, GAPS, Names, fold, typed_number
from pobe_gym.limits import MAX_TABLE_BYTES

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE_LINES = 200
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_BITS: dict[float | None, bool] = {0.0: False, 1.0: True}
_NO_OUTCOME = (
    ". A back-test needs every row's outcome, and leaving out the rows that have none would "
    "flatter it. If an earlier rule hid some outcomes, use estimate() or pobe estimate on its log"
)
_CODE = re.compile(r"0\d+")


class _Layout(NamedTuple):
    """How a file is written, as its first lines show."""

    separator: str
    decimal: str
    title_lines: int
    first_row: list[str]
    width: int
    codes: set[int]


def _layout(lines: list[str], separators: str = _SEPARATORS) -> _Layout:
    """The separator that splits most lines alike, the decimal mark, and where the table starts."""

    def split(separator: str) -> list[list[str]]:
        try:
            return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"this is not a table: {error}") from None

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in split(separator) if len(row) > 1)
        return max(widths.values(), default=0)

    separator = max(separators, key=agreement)
    rows = split(separator)
    extents = [max((i for i, cell in enumerate(row, 1) if cell.strip()), default=0) for row in rows]
    if not any(extents):
        raise InputError("the file is empty")
    usual = Counter(filter(None, reversed(extents))).most_common(1)[0][0]
    is_remark = [len(row) > 0 and row[0].startswith("# ") for row in rows]
    # A title fills a cell or two, and the header reaches as far as the rows below it.
    starts = (i for i, n in enumerate(extents) if n >= min(usual, 3) and not is_remark[i])
    start = next(starts, 0) if usual > 1 else 0
    if usual > 1 and start > 0 and is_remark[start - 1] and extents[start - 1] == usual:
        start -= 1  # np.savetxt writes its header as a remark.
        rows[start][0] = rows[start][0].removeprefix("# ")
    cells = {cell.strip() for row in rows[start:] for cell in row[:50]}
    marks = Counter(
        max(".,", key=cell.rfind)
        for cell in cells
        if ("." in cell or "," in cell)
        and (number := typed_number(cell, ".")) is not None
        and number == typed_number(cell, ",")
    )
    has_commas = (marks[","], separator == ";") > (marks["."], False)
    first_row = [tidy_name(cell) for cell in rows[start]]
    codes = {i for row in rows[start + 1 :] for i, cell in enumerate(row) if _CODE.fullmatch(cell)}
    decimal = "," if has_commas else "."
    return _Layout(separator, decimal, start, first_row, max(map(len, rows)), codes)


def _parse(stream: TextIO, layout: _Layout, skipped: int, **options: Any) -> pd.DataFrame:
    import pandas as pd

    try:
        table: pd.DataFrame = pd.read_csv(
            stream,
            sep=layout.separator,
            names=range(layout.width),
            skiprows=skipped,
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            **options,
        )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"the rows do not line up: {cause}") from None
    table.index = pd.RangeIndex(skipped + 1, skipped + 1 + len(table), name="line")
    return table


def read_cells(path: FilePath, names: Names | None = None) -> pd.DataFrame:
    """Every cell of a CSV file as text, the header included, with "" for an empty one.

    Title lines and empty columns are left out, and so are empty rows unless there is only one
    column. A file whose lines are `names` has one column, even if those names hold commas.
    """
    text = read_text(path).rstrip()
    lines = list(islice(io.StringIO(text), _SAMPLE_LINES))
    is_list = names is not None and any(
        names.named(line) is not None for line in lines if set(line.strip()) & set(_SEPARATORS)
    )
    layout = _layout(lines, _NO_SEPARATOR if is_list else _SEPARATORS)
    cells = _parse(io.StringIO(text), layout, layout.title_lines, dtype=object, na_filter=False)
    cells.iloc[0, : len(layout.first_row)] = layout.first_row
    for key in cells:
        cells[key] = cells[key].map({cell: cell.strip() for cell in cells[key].unique()})
    filled = cells != ""
    cells = cells.loc[:, filled.any()]
    cells.attrs["decimal"] = layout.decimal
    return cells if cells.shape[1] == 1 else cells[filled.any(axis=1)]


def read_table(source: Any) -> pd.DataFrame:
    """A table with a header, from a CSV file, a DataFrame, or a mapping of columns.

    The titles are text. A file's numbers are numbers, however they were typed, and its empty
    cells are NaN. Words such as NA, and codes such as 007, stay text: `values.cell_value` says
    what they mean.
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
    with opened(source, MAX_TABLE_BYTES) as stream:
        layout = _layout(list(islice(stream, _SAMPLE_LINES)))
        stream.seek(0)
        options = {"decimal": layout.decimal, "na_values": [""], "low_memory": False}
        options["dtype"] = dict.fromkeys(layout.codes, object)
        table = _parse(stream, layout, layout.title_lines + 1, **options)
    for key in table.select_dtypes(exclude=["number", "bool"]):
        cells = table[key].dropna().unique()
        if key not in layout.codes:
            table[key] = table[key].map({cell: _typed(cell, layout.decimal) for cell in cells})
    if (is_empty := table.isna().all(axis=1)).any():
        table = table[~is_empty]
    return _titled(table, layout.first_row)


def _typed(cell: Any, decimal: str) -> Any:
    if not isinstance(cell, str):
        return cell
    number = typed_number(cell, decimal)
    return (cell.strip() or np.nan) if number is None else number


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
