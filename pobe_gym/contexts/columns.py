"""Rows as users have them, as arrays of cells, and as an environment's observations.

A cell is one float: a number, NaN for a gap, or a word's code, which is at least `WORD`. A cell
depends on nothing but its own value and its column's title, so no row tells of a later one.
"""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.inputs.parsing import cell_value

if TYPE_CHECKING:
    import pandas as pd

WORD = 1e300
LARGEST = 1e30
"""A number beyond this, such as infinity, is a gap."""
WORD_PLACES = 32
"""The entries that a column of words has in an observation."""

_IDENTIFIER = re.compile(r"(?i:(.*[ _.-])?(id|uuid))|.*[a-z]I[dD]")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{4}}[-/]\d\d?[-/]\d\d?|(?:\d\d?\.\d\d?\.|\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )\d{{4}}"
)
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?([-/])\d\d?\1(?:19|20)?\d\d(?: |$)")


def is_identifier(title: str) -> bool:
    """Whether a title, such as `id` or `shop_id`, says that its numbers are only labels."""
    return _IDENTIFIER.fullmatch(title) is not None


def as_cell(value: Any, is_label: bool = False) -> float:
    """The cell for a user's value. A date is its time in seconds, and a label is a word."""
    if isinstance(value, str):
        return _text_cell(value, is_label)
    meant = value if type(value) in (float, int) else cell_value(value)
    if isinstance(meant, str):
        return _text_cell(meant, is_label)
    if not abs(meant) <= LARGEST:
        return math.nan
    return _code(repr(float(meant))) if is_label else float(meant)


@lru_cache(maxsize=4096)
def _text_cell(text: str, is_label: bool) -> float:
    meant = cell_value(text)
    if not isinstance(meant, str):
        return as_cell(meant, is_label)
    if _DAY_OR_MONTH_FIRST.match(meant):
        return math.nan  # One cell cannot say which; as words they would crowd out the rest.
    if _DATE.match(meant):
        with suppress(ValueError, OverflowError):
            moment = _moment(meant.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return _code(meant)


def _moment(text: str) -> datetime:
    if text[:4].isdigit() and text[4] == "-":
        return datetime.fromisoformat(text)  # The usual form, a hundred times faster.
    from dateutil.parser import parse

    moment: datetime = parse(text, dayfirst=text[4] != "/", ignoretz=True)
    return moment


def _code(word: str) -> float:
    digest = hashlib.blake2b(word.encode(errors="replace"), digest_size=6).digest()
    return WORD * (1 + int.from_bytes(digest) / 2**48)


def table_cells(table: pd.DataFrame) -> tuple[Floats, dict[float, Any]]:
    """The cells (T, C) of a table, and for each word's code the value that first had it."""
    import pandas as pd

    cells, words = np.empty(table.shape), dict[float, Any]()
    for place, (title, column) in enumerate(table.items()):
        is_label = is_identifier(str(title))
        if column.dtype.kind in "biuf" and not is_label:
            numbers = column.to_numpy(float, na_value=np.nan)
            cells[:, place] = np.where(np.abs(numbers) <= LARGEST, numbers, np.nan)
            continue
        try:
            positions, distinct = pd.factorize(column)
        except TypeError:  # Lists and the like count by their text.
            positions, distinct = pd.factorize(column.astype(str))
        values = distinct.tolist()
        codes = [as_cell(value, is_label) for value in values]
        for code, value in zip(codes, values, strict=True):
            if code >= WORD:
                words.setdefault(code, value)
        cells[:, place] = np.array([*codes, np.nan])[positions]  # A gap has the position −1.
    return cells, words


class Row(dict[str, Any]):
    """A context by column, with NaN for a gap. `np.asarray(row)` is its observation."""

    observation: Floats

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.observation, dtype=dtype)


class Columns:
    """What a source's contexts are made of.

    In an observation a number stands as it is. A column that holds mostly words has `WORD_PLACES`
    entries, of which one is 1: the places go to the words in the order of the table, and the last
    is shared once all are taken. So the shape tells nothing of the words to come.

    Args:
        names: The C titles.
        cells: The table (T, C), if any column may hold words.
        words: The value behind each word's code.

    Attributes:
        size: The length of an observation.
    """

    def __init__(
        self,
        names: Sequence[str],
        cells: Floats | None = None,
        words: Mapping[float, Any] | None = None,
    ) -> None:
        self.names = tuple(names)
        # Arrays, since a column of identifiers has as many words as rows.
        self._codes = np.array(sorted(words or ()))
        self._words = tuple((words or {})[code] for code in self._codes.tolist())
        table = np.zeros((0, len(names))) if cells is None or not words else cells
        is_text = (table >= WORD).sum(axis=0) > (table < WORD).sum(axis=0)
        widths = np.where(is_text, WORD_PLACES, 1)
        starts = np.cumsum(widths) - widths
        self.size = int(widths.sum())
        self._numbers, self._number_places = np.flatnonzero(~is_text), starts[~is_text]
        self._texts = [
            (column, int(starts[column]), _first_words(table[:, column]))
            for column in np.flatnonzero(is_text).tolist()
        ]

    def row(self, cells: Floats, observation: Floats) -> Row:
        """The row that has these cells (C,)."""
        values = (
            self._words[self._codes.searchsorted(cell)] if cell >= WORD else cell
            for cell in cells.tolist()
        )
        row = Row(zip(self.names, values, strict=True))
        row.observation = observation
        return row

    def observe(self, cells: Floats, before: Floats) -> Floats:
        """The observations (N, size) of rows (N, C). A missing number repeats that of `before`."""
        if not self._texts:
            return np.where(cells < WORD, cells, before)
        observations, numbers = np.zeros_like(before), cells.take(self._numbers, axis=1)
        earlier = before.take(self._number_places, axis=1)
        observations[:, self._number_places] = np.where(numbers < WORD, numbers, earlier)
        for column, start, places in self._texts:
            for copy, word in enumerate(cells[:, column].tolist()):
                if word == word:
                    observations[copy, start + places.get(word, WORD_PLACES - 1)] = 1.0
        return observations


def _first_words(cells: Floats) -> dict[float, int]:
    distinct, firsts = np.unique(cells[cells == cells], return_index=True)
    in_order = distinct[firsts.argsort()][:WORD_PLACES].tolist()
    return {word: place for place, word in enumerate(in_order)}
