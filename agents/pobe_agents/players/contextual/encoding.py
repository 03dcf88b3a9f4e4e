"""The inputs that `greedy` gives its classifier, as an analyst would prepare them."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.contexts.cells import WORD
from pobe_gym.contexts.kinds import TEXT
from pobe_gym.contexts.schema import Schema

_LEVELS = 64
_LEAST_SIGHTINGS = 3
_MOST_TERMS = 1500
_HELD_BACK = 0.5  # Flags and scores are smaller than ranks, so that a penalty holds them back.
_CHUNK_CELLS = 2**16


class Encoder:
    """Turns cells into ranks, scores and flags, as fitted on some rows (N, C).

    A number becomes its rank among those rows, centred and scaled to a variance of 1 at most, and
    also its standard score, which goes on rising for cases beyond those that were labelled. Each
    category, gap and word of a text that recurs there gets a flag: the commonest 1,500, of which
    every column has an equal share before any has more.
    """

    def __init__(self, schema: Schema, rows: Floats) -> None:
        self._schema = schema
        self._is_text = [kind == TEXT for kind in schema.kinds.values()]
        numbers = np.where(rows < WORD, rows, np.nan)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Empty columns.
            levels = np.nanquantile(numbers, np.linspace(0, 1, _LEVELS), axis=0, method="nearest")
        levels = levels.reshape(_LEVELS, -1)
        self._ranked = np.flatnonzero(levels[0] < levels[-1])
        self._levels = np.ascontiguousarray(levels.T[self._ranked])
        self._means = np.nanmean(numbers[:, self._ranked], axis=0)
        self._deviations = np.nanstd(numbers[:, self._ranked], axis=0).clip(1e-150)
        counts = Counter(term for _, term in self._terms(rows))
        turns, taken = [], Counter[int]()
        for term, count in sorted(counts.items(), key=lambda item: (-item[1], str(item[0]))):
            if _LEAST_SIGHTINGS <= count < len(rows):
                taken[term[0]] += 1
                turns.append((taken[term[0]], term))
        turns.sort(key=lambda turn: turn[0])
        first = 1 + 2 * len(self._ranked)
        self._places = {term: first + at for at, (_, term) in enumerate(turns[:_MOST_TERMS])}

    def __call__(self, rows: Floats) -> Floats:
        """The inputs (N, F) of rows (N, C). The first is always 1, so that F is never 0."""
        ranked, step = len(self._ranked), 1 + _CHUNK_CELLS // (1 + len(self._ranked))
        inputs = np.zeros((len(rows), 1 + 2 * ranked + len(self._places)))
        inputs[:, 0] = 1.0
        for start in range(0, len(rows), step):
            cells = rows[start : start + step, self._ranked, None]
            lead = (cells > self._levels).sum(axis=2) - (cells < self._levels).sum(axis=2)
            ranks = lead * (cells[..., 0] < WORD) * (3**0.5 / _LEVELS)
            inputs[start : start + step, 1 : 1 + ranked] = ranks
        numbers = rows[:, self._ranked]
        scores = (np.where(numbers < WORD, numbers, self._means) - self._means) / self._deviations
        inputs[:, 1 + ranked : 1 + 2 * ranked] = _HELD_BACK * scores.clip(-4, 4)
        for row, term in self._terms(rows) if self._places else ():
            if (place := self._places.get(term)) is not None:
                inputs[row, place] = _HELD_BACK
        return inputs

    def _terms(self, rows: Floats) -> Iterator[tuple[int, tuple[int, float | str]]]:
        """Each row's index with each of its terms: a column, and a word's code or a text's word."""
        found = np.nonzero(~(rows < WORD))
        for row, at, cell in zip(*(a.tolist() for a in (*found, rows[found])), strict=True):
            if cell != cell:
                yield row, (at, "")
            elif self._is_text[at]:
                for word in set(re.findall(r"\w+", self._schema.text(cell).casefold())):
                    yield row, (at, word)
            else:
                yield row, (at, cell)
