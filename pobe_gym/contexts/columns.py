"""A source's rows as an environment shows them: by title, and as observations."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.contexts.cells import LARGEST, WORD
from pobe_gym.contexts.kinds import CATEGORY, TEXT
from pobe_gym.contexts.schema import Schema

__all__ = ["LARGEST", "WORD", "WORD_PLACES", "Columns", "Row", "Schema"]

WORD_PLACES = 32
"""The entries that a category or a text has in an observation."""


class Row(dict[str, Any]):
    """A context by column, with NaN for a gap. `np.asarray(row)` is its observation.

    Attributes:
        columns: Those of the source that it comes from.
        stakes: The row's stakes (K,), if the game has any.
    """

    observation: Floats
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
        kinds = list(self.schema.kinds.values())
        is_wide = np.array([kind in (CATEGORY, TEXT) for kind in kinds], dtype=bool)
        widths = np.where(is_wide, WORD_PLACES, 1)
        starts = np.cumsum(widths) - widths
        self.size = int(widths.sum())
        self._numbers, self._number_places = np.flatnonzero(~is_wide), starts[~is_wide]
        table = np.zeros((0, len(kinds))) if cells is None else cells
        self._texts = [
            (at, int(starts[at]), _first_words(table[:, at]) if kinds[at] == CATEGORY else None)
            for at in np.flatnonzero(is_wide).tolist()
        ]

    def row(self, cells: Floats, observation: Floats, stakes: Floats | None = None) -> Row:
        """The row that has these cells (C,)."""
        value = self.schema.value
        values = (
            value(at, cell) if cell >= WORD else cell for at, cell in enumerate(cells.tolist())
        )
        row = Row(zip(self.names, values, strict=True))
        row.observation, row.columns, row.stakes = observation, self, stakes
        return row

    def observe(self, cells: Floats, before: Floats) -> Floats:
        """The observations (N, size) of rows (N, C). A missing number repeats that of `before`."""
        if not self._texts:
            return np.where(cells < WORD, cells, before)
        observations, numbers = np.zeros_like(before), cells.take(self._numbers, axis=1)
        earlier = before.take(self._number_places, axis=1)
        observations[:, self._number_places] = np.where(numbers < WORD, numbers, earlier)
        for column, start, places in self._texts:
            for copy, cell in enumerate(cells[:, column].tolist()):
                if places is None:
                    for word in re.findall(r"\w+", self.schema.text(cell).casefold()):
                        observations[copy, start + zlib.crc32(word.encode()) % WORD_PLACES] = 1.0
                elif cell == cell:
                    observations[copy, start + places.get(cell, WORD_PLACES - 1)] = 1.0
        return observations


def _first_words(cells: Floats) -> dict[float, int]:
    distinct, firsts = np.unique(cells[cells == cells], return_index=True)
    in_order = distinct[firsts.argsort()][:WORD_PLACES].tolist()
    return {word: place for place, word in enumerate(in_order)}
