"""Sources whose rounds are the rows of a table: a context, and a hidden outcome."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints, cumulative, read_only
from pobe_gym.contexts.columns import WORD, Columns, table_cells
from pobe_gym.errors import InputError
from pobe_gym.games import Game, GameLike, load_game
from pobe_gym.inputs import tables
from pobe_gym.inputs.checks import as_count, as_list, as_number, located, shown
from pobe_gym.inputs.files import FilePath
from pobe_gym.limits import MAX_TABLE_BYTES, check_copies_size
from pobe_gym.opponents.source import Copies, Source
from pobe_gym.seeding import Stream, generator

if TYPE_CHECKING:
    import pandas as pd

_LEAST_ROWS_APART = 10  # With fewer rows outside the commonest outcome, a match may be chance.


class _Table(Source):
    """Plays `cells` (T, C) and `sequence` (T,), in order or shuffled anew for each episode."""

    reads = "nothing"

    def __init__(
        self, game: Game, columns: Columns, cells: Floats, sequence: Ints, shuffle: bool
    ) -> None:
        self._outcome_names = game.outcome_names
        if not isinstance(shuffle, bool):
            raise InputError(f"shuffle must be True or False, not {shown(shuffle)}")
        self.columns, self.shuffle, self.length = columns, shuffle, len(sequence)
        self.cells, self.sequence = read_only(cells), read_only(sequence)

    def draw_order(self, rng: np.random.Generator) -> Ints:
        """The rows of an episode, (T,)."""
        rows = len(self.sequence)
        return rng.permutation(rows) if self.shuffle else np.arange(rows)

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        self._check(game)
        self.order, self._played = self.draw_order(rng), 0

    def contexts(self, count: int) -> Floats:
        first = min(self._played, len(self.order) - 1)
        return self.cells.take(self.order[first : first + count], axis=0)

    def outcomes(self, count: int) -> Ints:
        self._played += count
        return self.sequence[self.order[self._played - count : self._played]]

    def play(self, last_action: int | None) -> int:
        self._played += 1
        return self.sequence.item(self.order.item(self._played - 1))

    def copies(self, game: Game, count: int) -> Copies:
        self._check(game)
        return _TableCopies(self, count)

    def _check(self, game: Game) -> None:
        if game.outcome_names != self._outcome_names:
            raise InputError(
                f"the table was read for the outcomes {tables.listed(self._outcome_names)}, and "
                f"this game's are {tables.listed(game.outcome_names)}"
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy.copy(self)  # Its arrays are never written, so episodes may share them.


class _TableCopies(Copies):
    def __init__(self, table: _Table, count: int) -> None:
        super().__init__(table, count)
        self._table, self._played = table, np.zeros(count, dtype=np.int64)
        if table.shuffle:
            check_copies_size(count, table.sequence.nbytes, "the rows' orders")
        self._orders = np.zeros((count, len(table.sequence) * table.shuffle), dtype=np.int64)

    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        self._played[copies] = 0
        if self._table.shuffle:
            self._orders[copies] = [self._table.draw_order(rng) for rng in generators]

    def _rows(self) -> Ints:
        places = np.minimum(self._played, self.lengths - 1)
        rows: Ints = self._orders[np.arange(len(places)), places] if self._table.shuffle else places
        return rows

    def contexts(self) -> Floats:
        return self._table.cells.take(self._rows(), axis=0)

    def play(self, last_actions: Ints, uniforms: Floats, resting: Bools | None) -> Ints:
        outcomes = self._table.sequence[self._rows()]
        self._played += 1
        return outcomes


class Dataset(_Table):
    """A table's rows: one column is the hidden outcome, and the others are the context.

    Args:
        path: A CSV file with a header, or a DataFrame.
        outcome: The title of the column that holds the game's outcome names or indices.
        features: The titles of the context's columns; by default, all the others.
        shuffle: Whether each episode plays the rows in a random order.
        bins: For a column of numbers, the B − 1 rising values at which outcomes 1, 2, … begin.
            The number B cuts the whole column into B parts of equal size.
    """

    def __init__(
        self,
        game: GameLike,
        path: FilePath | pd.DataFrame,
        outcome: str = "outcome",
        features: Sequence[str] | None = None,
        shuffle: bool = False,
        bins: int | Sequence[float] | None = None,
    ) -> None:
        game = load_game(game)
        with located(path) if isinstance(path, str | os.PathLike) else nullcontext():
            table = tables.read_table(path)
            hidden = tables.column_of(table, outcome)
            if table.empty:
                raise InputError("the table has no rows")
            titles = _context_titles(table, str(hidden.name), features)
            cells, words = table_cells(table[titles])
            if bins is None:
                sequence = tables.as_indices(hidden, game.outcome_names, "outcome")
            else:
                sequence = _binned(hidden, bins, game.n_outcomes)
            if features is None:
                _refuse_copies(titles, cells, sequence, is_binned=bins is not None)
        super().__init__(game, Columns(titles, cells, words), cells, sequence, shuffle)


def _context_titles(table: pd.DataFrame, outcome: str, features: Any) -> list[str]:
    if features is None:
        return [title for title in table.columns if title != outcome]
    given = [features] if isinstance(features, str) else as_list(features, "features")
    titles = list(dict.fromkeys(str(tables.column_of(table, title).name) for title in given))
    if outcome in titles:
        raise InputError(f"features holds {shown(outcome)}, which is the hidden outcome")
    return titles


def _binned(column: pd.Series[Any], bins: Any, outcomes: int) -> Ints:
    numbers = table_cells(column.to_frame("outcome"))[0][:, 0]
    if (wrong := np.flatnonzero(~(numbers < WORD))).size:
        cause = "missing" if np.isnan(numbers[wrong[0]]) else shown(column.iloc[wrong[0]])
        raise InputError(
            f"{tables.place(column, wrong[0])}: the outcome is {cause}, and bins needs a number"
        )
    if np.ndim(bins) == 0:
        if as_count(bins, "bins") != outcomes:
            raise InputError(f"bins is {shown(bins)}, but the game has {outcomes} outcomes")
        cuts = np.quantile(numbers, np.arange(1, outcomes) / outcomes)
        sequence = cuts.searchsorted(numbers, side="left")
        if len(np.unique(sequence)) < outcomes:
            raise InputError(
                f"too many values are equal to cut them into {outcomes} parts; give bins as the "
                f"{outcomes - 1} values at which the outcomes after the first begin"
            )
        return sequence
    typed = as_list(bins, "bins")
    cuts = np.array([as_number(cut, f"bins, entry {i}") for i, cut in enumerate(typed, 1)])
    if len(cuts) != outcomes - 1 or (np.diff(cuts) <= 0).any():
        raise InputError(
            f"bins must be {outcomes - 1} rising values, at which the outcomes after the first "
            f"begin, not {shown(typed)}"
        )
    return cuts.searchsorted(numbers, side="right")


def _refuse_copies(titles: list[str], cells: Floats, sequence: Ints, is_binned: bool) -> None:
    """Refuse a column that is the outcome under other names, or the number that was binned."""
    present, counts = np.unique(sequence, return_counts=True)
    if len(sequence) - counts.max() < _LEAST_ROWS_APART:
        return
    groups = present.searchsorted(sequence)
    for title, column in zip(titles, cells.T, strict=True):
        if _is_copy(column[:1000], groups[:1000], is_binned) and _is_copy(
            column, groups, is_binned
        ):
            raise InputError(
                f"the column {shown(title)} copies the outcome, so a back-test with it would "
                "prove nothing; list the columns to use in features=, with this one only if it "
                "is really known before the decision"
            )


def _is_copy(column: Floats, groups: Ints, is_binned: bool) -> bool:
    """Whether no two outcomes share a value, and each has one value or, if binned, one range."""
    is_filled = ~np.isnan(column)
    if is_filled.mean() > 0.5 and len(np.unique(groups[is_filled])) == len(np.unique(groups)):
        column, groups = column[is_filled], groups[is_filled]
    column, size = np.nan_to_num(column, nan=-WORD), groups.max() + 1
    lows, highs = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(lows, groups, column)
    np.maximum.at(highs, groups, column)
    lows, highs = np.sort(lows[lows < np.inf]), np.sort(highs[highs > -np.inf])
    are_apart = (highs[:-1] < lows[1:]).all()
    return bool(are_apart and (is_binned or (lows == highs).all()))


class Synthetic(_Table):
    """Rows of normal numbers x, and outcomes drawn from the known law softmax(Wx).

    Args:
        strength: The standard deviation of each entry of Wx.
        seed: Draws W and the table. Each episode plays its rows in another order.
    """

    def __init__(
        self,
        game: GameLike,
        features: int = 5,
        rows: int = 10_000,
        strength: float = 2,
        seed: int = 0,
    ) -> None:
        game = load_game(game)
        features = as_count(features, "features", high=10_000)
        rows = as_count(rows, "rows", high=MAX_TABLE_BYTES // 8 // (features + game.n_outcomes))
        rng = generator(seed, Stream.OPPONENT)
        weights = rng.normal(size=(features, game.n_outcomes))
        weights *= as_number(strength, "strength", 0, 1000) / np.linalg.norm(weights, axis=0)
        cells = rng.normal(size=(rows, features))
        odds = cells @ weights
        odds = np.exp(odds - odds.max(axis=1, keepdims=True))
        self._laws = read_only(odds / odds.sum(axis=1, keepdims=True))
        sequence = (cumulative(self._laws) <= rng.random((rows, 1))).sum(axis=1)
        columns = Columns([f"x{i}" for i in range(features)])
        super().__init__(game, columns, cells, sequence, True)

    def laws(self) -> Floats:
        return np.asarray(self._laws[self.order])
