"""CSV files as people save them: find the separator and the header, and let pandas read the rows.

The tables are indexed by line, so that a message can say where a cell stands.
"""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from itertools import islice, zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import numpy as np

from pobe_gym.errors import InputError
from pobe_gym.inputs.files import FilePath, opened, read_text, tidy_name
from pobe_gym.inputs.parsing import GAPS, Names, typed_number
from pobe_gym.inputs.quantities import parse
from pobe_gym.limits import MAX_TABLE_BYTES

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE_LINES = 200
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_GAP_SPELLINGS = sorted({form for gap in GAPS for form in (gap, gap.upper())} | {"NaN"})
_PLAIN = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?")
_TWO_MEANINGS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class _Layout(NamedTuple):
    """How a file is written, as its first lines show."""

    separator: str
    decimal: str
    title_lines: int
    rows: list[list[str]]  # From the header on.
    width: int


def _layout(lines: list[str], separators: str = _SEPARATORS, *, is_long: bool = True) -> _Layout:
    """The separator that splits most lines alike, the decimal mark, and where the table starts.

    A table that `is_long` has cases for rows, which makes its header stand out from them.
    """

    def split(separator: str) -> list[list[str]]:
        try:
            return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"this is not a table: {error}") from None

    def agreement(separator: str) -> int:
        spans = Counter[int]()  # By width. A quoted cell may span lines, and all of them count.
        for row in split(separator):
            spans[len(row)] += (len(row) > 1) * (1 + sum(cell.count("\n") for cell in row))
        return max(spans.values(), default=0)

    separator = max(separators, key=agreement)
    rows = [[tidy_name(cell) for cell in row] for row in split(separator)]
    extents = [max((i for i, cell in enumerate(row, 1) if cell), default=0) for row in rows]
    if not any(extents):
        raise InputError("the file is empty")
    usual = Counter(filter(None, reversed(extents))).most_common(1)[0][0]
    is_remark = [len(row) > 0 and row[0].startswith("# ") for row in rows]
    # A title fills a cell or two, and the header reaches as far as the rows below it.
    starts = [i for i, n in enumerate(extents) if n >= min(usual, 3) and not is_remark[i]]
    start = starts[0] if starts and usual > 1 else 0
    if usual > 1 and start > 0 and is_remark[start - 1] and extents[start - 1] == usual:
        start -= 1  # np.savetxt writes its header as a remark.
        rows[start][0] = rows[start][0].removeprefix("# ")
    elif usual > 1 and is_long:  # A title that holds the separator is as wide as a header.
        later = [i for i in starts[1:5] if extents[i] >= usual]
        start = next((i for i in later if _is_header(rows, i, extents[start:i])), start)
    cells = {cell for row in rows[start:] for cell in row[:50]}
    marks = Counter(
        max(".,", key=cell.rfind)
        for cell in cells
        if ("." in cell or "," in cell)
        and (number := typed_number(cell, ".")) is not None
        and number == typed_number(cell, ",")
    )
    has_commas = (marks[","], separator == ";") > (marks["."], False)
    return _Layout(separator, "," if has_commas else ".", start, rows[start:], max(map(len, rows)))


def _is_header(rows: list[list[str]], at: int, extents_above: list[int]) -> bool:
    """Whether a row has only words, none of which recurs, above numbers or recurring words."""
    titles, below = rows[at], [row for row in rows[at + 1 :] if any(row)]
    while not titles[-1]:
        titles = titles[:-1]
    if len(below) < 2 or any(parse(title) or title.casefold() in GAPS for title in titles[1:]):
        return False
    columns = [set(column) - {""} for column in zip_longest(*below, fillvalue="")]
    if parse(titles[0]) or any(t in column for t, column in zip(titles, columns, strict=False)):
        return False
    has_numbers = any(2 * sum(map(bool, map(parse, column))) > len(column) for column in columns)
    recurring = sum(0 < len(column) < len(below) / 5 for column in columns)
    is_set_apart = extents_above[-1] != len(titles) or recurring > 1
    return has_numbers or (recurring > 0 and is_set_apart)


def _parse(stream: TextIO, layout: _Layout, skipped: int, **options: Any) -> pd.DataFrame:
    import pandas as pd

    stream.seek(0)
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
        wider = re.fullmatch(r"Expected \d+ fields in line \d+, saw (\d+)", cause)
        if wider and int(wider[1]) <= 2 * len(layout.rows[0]) + 8:  # They may be empty.
            return _parse(stream, layout._replace(width=int(wider[1])), skipped, **options)
        if opening := re.fullmatch(r"EOF inside string starting at row (\d+)", cause):
            cause = f"a quote on line {int(opening[1]) + 1} is never closed"
        raise InputError(f"the rows do not line up: {cause}") from None
    table.index = pd.RangeIndex(skipped + 1, skipped + 1 + len(table), name="line")
    return table


def _count_lines(table: pd.DataFrame, texts: dict[int, list[Any]], layout: _Layout) -> None:
    """Refuse a quoted cell that has swallowed other rows, and allow for those that span lines.

    Args:
        texts: The distinct values of each column of text.
    """
    gaps, breaks = len(layout.rows[0]) - 1, np.zeros(len(table), dtype=np.int64)
    for key, values in texts.items():
        spanning = {value: value.count("\n") for value in values if "\n" in value}
        if not spanning:
            continue
        breaks += table[key].map(spanning).fillna(0).to_numpy(np.int64)
        # The cell at the other end of a swallowed line would be like those in its column.
        other = table[0 if key == gaps else gaps].dropna().astype(str).unique()[:10_000]
        usual = {_shape(value) for value in other}
        for value, count in spanning.items():
            lines = [line.split(layout.separator) for line in value.split("\n")]
            ends = [line[0] for line in lines[1:]] if key == gaps else [x[-1] for x in lines[:-1]]
            whole = sum(len(line) > gaps for line in lines[1:-1])
            is_like = 2 * sum(_shape(end) in usual for end in ends) > count
            has_room = value.count(layout.separator) >= max(gaps * (count - 1), 1)
            if (is_like and has_room) or whole >= max(0.9 * (count - 1), 20 / max(gaps, 1) ** 2, 2):
                line = table.index[int((table[key] == value).argmax())]
                raise InputError(
                    f"a quote on line {line} is closed only on line {line + count}, so the rows "
                    'between would be lost; remove the stray quotes, or write each as "" inside '
                    "a quoted cell"
                )
    if breaks.any():
        table.index = (table.index + breaks.cumsum() - breaks).rename("line")


def _shape(cell: str) -> str:
    return re.sub(r"[-+]?\d[\d.,]*", "0", cell.strip())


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
    layout = _layout(lines, _NO_SEPARATOR if is_list else _SEPARATORS, is_long=names is not None)
    cells = _parse(io.StringIO(text), layout, layout.title_lines, dtype=object, na_filter=False)
    cells.iloc[0, : len(layout.rows[0])] = layout.rows[0]
    texts = {key: cells[key].unique().tolist() for key in range(cells.shape[1])}
    _count_lines(cells, texts, layout)
    for key, values in texts.items():
        cells[key] = cells[key].map({cell: cell.strip() for cell in values})
    filled = cells != ""
    cells = cells.loc[:, filled.any()]
    cells.attrs["decimal"] = layout.decimal
    return cells if cells.shape[1] == 1 else cells[filled.any(axis=1)]


def read_rows(path: FilePath) -> tuple[pd.DataFrame, list[str]]:
    """The rows of a CSV file, without empty ones, and the cells of its header.

    A column of plain numbers holds numbers. Any other stays text, so that nothing is lost that
    bears on its meaning: the zero of 02101, the digits of a long id, or the mark in 220.000.
    """
    import pandas as pd

    with opened(path, MAX_TABLE_BYTES) as stream:
        layout = _layout(list(islice(stream, _SAMPLE_LINES)))
        samples = enumerate(zip_longest(*layout.rows[1:], fillvalue=""))
        numbers = {key for key, sample in samples if _is_surely_numbers(set(sample))}
        table = _parse(
            stream,
            layout,
            layout.title_lines + 1,
            dtype={key: object for key in range(layout.width) if key not in numbers},
            na_values=dict.fromkeys(numbers, _GAP_SPELLINGS),
            low_memory=False,
            **exact_floats(),
        )
    texts = {
        key: pd.factorize(table[key].fillna(""))
        for key in range(table.shape[1])
        if table[key].dtype.kind == "O"
    }
    distinct = {key: [str(value) for value in found[1].tolist()] for key, found in texts.items()}
    _count_lines(table, distinct, layout)
    for key, (positions, _) in texts.items():
        table[key] = _typed([value.strip() for value in distinct[key]])[positions]
    if (is_empty := table.isna().all(axis=1)).any():
        table = table[~is_empty]
    table.attrs["decimal"] = layout.decimal
    return table, layout.rows[0]


def exact_floats() -> dict[str, Any]:
    """The options with which `pandas.read_csv` gives floats to the last bit, as 3.1 always does."""
    import pandas as pd

    is_old = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    return {"float_precision": "round_trip"} if is_old else {}


def _is_surely_numbers(sample: set[str]) -> bool:
    """Whether a column's first cells show that it holds no codes and no marks for thousands."""
    cells = sample.difference(_GAP_SPELLINGS)
    if not all(map(_PLAIN.fullmatch, cells)):
        return False
    lengths = {len(cell) for cell in cells if cell.isdigit()}
    has_point = any("." in cell and not _TWO_MEANINGS.fullmatch(cell) for cell in cells)
    return has_point or (len(lengths) > 1 and max(lengths) > 3)


def _typed(values: list[str]) -> Any:
    """A column's distinct texts as numbers if they are plain ones, with NaN for the empty text."""
    filled = [value for value in values if value]
    if all(map(_PLAIN.fullmatch, filled)):
        marked = [value for value in filled if not value.lstrip("-").isdigit()]
        if not marked and len(filled) == len(values):
            return np.array(list(map(int, values)), dtype=np.int64)
        if not marked or not all(map(_TWO_MEANINGS.fullmatch, marked)):
            return np.array([float(value or "nan") for value in values])
    return np.array([value or np.nan for value in values], dtype=object)
