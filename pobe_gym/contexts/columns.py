"""A source's rows as an environment shows them: by title, and as observations."""

from __future__ import annotations

import copy
import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.contexts.cells import LARGEST, WORD
from pobe_gym.contexts.kinds import CATEGORY, IGNORED, NUMBER
from pobe_gym.contexts.schema import Schema
from pobe_gym.errors import UnfitGameError
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.parsing import fold

__all__ = ["LARGEST", "WORD", "WORD_PLACES", "Columns", "Row", "Schema"]

WORD_PLACES = 32
"""The entries that a category or a text has in an observation."""

Layout = list[tuple[str, str, list[float]]]


class Row(dict[str, Any]):
    """A context by column, with NaN for a gap. `np.asarray(row)` is its observation.

    Attributes:
        cells: Shape (C,).
        columns: Those of the source that it comes from.
        stakes: The row's stakes (K,), if the game has any.
    """

    observation: Floats
    cells: Floats
    columns: Columns
    stakes: Floats | None

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.observation, dtype=dtype)


class Columns:
    """What a source's contexts are made of.

    In an observation a number stands as it is. A category has `WORD_PLACES` entries, of which one
    is 1: the places go to the words in the order of the table, and the last is shared once all are
    taken. So the shape tells nothing of the words to come. A text has as many entries, and each of
    its words sets one of them to 1, by its hash.

    Args:
        schema: The one that has read the source's rows, or the titles of columns of numbers.
        cells: The table (T, C), if any column is a category.
        counters: The titles of the columns that only count the rows, which agents ignore.

    Attributes:
        names: The C titles.
        layout: Each column's title and kind, and the codes of the words that have places.
        size: The length of an observation.
    """

    def __init__(
        self,
        schema: Schema | Sequence[str],
        cells: Floats | None = None,
        counters: Sequence[str] = (),
    ) -> None:
        self.schema = schema if isinstance(schema, Schema) else Schema(schema)
        self.names, self.counters = self.schema.titles, tuple(counters)
        table = np.zeros((0, len(self.names))) if cells is None else cells
        self.layout: Layout = [
            (
                title,
                NUMBER if kind == IGNORED else kind,
                _first_words(column) if kind == CATEGORY else [],
            )
            for (title, kind), column in zip(self.schema.kinds.items(), table.T, strict=True)
        ]
        self._arrange(self.layout)

    def laid_out(self, layout: Layout) -> Columns:
        """The same rows, observed in another table's `layout`. Further columns are left out."""
        kinds = {fold(title): kind for title, kind, _ in self.layout}
        for title, kind, _ in layout:
            if (found := kinds.get(fold(title))) != kind:
                cause = f"is a {found} here" if found else "this table lacks"
                raise UnfitGameError(f"it needs the {kind} column {shown(title)}, which {cause}")
        twin = copy.copy(self)
        twin._arrange(layout)
        return twin

    def _arrange(self, layout: Layout) -> None:
        numbers, number_places, self.size = [], [], 0
        self._texts: list[tuple[int, int, dict[float, int] | None]] = []
        for title, kind, words in layout:
            if kind == NUMBER:
                numbers.append(self.schema.place(title))
                number_places.append(self.size)
            else:
                places = {word: at for at, word in enumerate(words)} if kind == CATEGORY else None
                self._texts.append((self.schema.place(title), self.size, places))
            self.size += 1 if kind == NUMBER else WORD_PLACES
        self._numbers, self._number_places = np.array(numbers, int), np.array(number_places, int)
        self._is_plain = not self._texts and numbers == list(range(len(self.names)))

    def row(self, cells: Floats, observation: Floats, stakes: Floats | None = None) -> Row:
        """The row that has these cells (C,)."""
        value = self.schema.value
        values = (
            value(at, cell) if cell >= WORD else cell for at, cell in enumerate(cells.tolist())
        )
        row = Row(zip(self.names, values, strict=True))
        row.observation, row.cells, row.columns, row.stakes = observation, cells, self, stakes
        return row

    def observe(self, cells: Floats, before: Floats) -> Floats:
        """The observations (N, size) of rows (N, C). A missing number repeats that of `before`."""
        if self._is_plain:
            return np.where(cells < WORD, cells, before)
        observations, numbers = np.zeros_like(before), cells.take(self._numbers, axis=1)
        earlier = before.take(self._number_places, axis=1)
        observations[:, self._number_places] = np.where(numbers < WORD, numbers, earlier)
        for column, start, places in self._texts:
            for index, cell in enumerate(cells[:, column].tolist()):
                if places is None:
                    for word in re.findall(r"\w+", self.schema.text(cell).casefold()):
                        observations[index, start + zlib.crc32(word.encode()) % WORD_PLACES] = 1.0
                elif cell == cell:
                    observations[index, start + places.get(cell, WORD_PLACES - 1)] = 1.0
        return observations


def _first_words(cells: Floats) -> list[float]:
    distinct, firsts = np.unique(cells[cells == cells], return_index=True)
    return list(distinct[firsts.argsort()][:WORD_PLACES].tolist())
