"""Sources whose rounds are the rows of a table: a context, and a hidden outcome."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints, cumulative, read_only
from pobe_gym.contexts import leaks
from pobe_gym.contexts.columns import Columns, Schema
from pobe_gym.contexts.kinds import IGNORED, NUMBER, Column
from pobe_gym.contexts.stakes import column_numbers, table_stakes
from pobe_gym.errors import InputError
from pobe_gym.games import Game, GameLike, load_game
from pobe_gym.inputs import tables
from pobe_gym.inputs.checks import as_count, as_list, as_number, located, shown
from pobe_gym.inputs.files import FilePath
from pobe_gym.inputs.settings import set_once
from pobe_gym.limits import MAX_TABLE_BYTES, check_copies_size
from pobe_gym.opponents.source import Copies, Source
from pobe_gym.seeding import Stream, generator

if TYPE_CHECKING:
    import pandas as pd


@set_once("shuffle")
class _Table(Source):
    """Plays `cells` (T, C), `sequence` (T,) and `row_stakes` (T, K), in order or shuffled anew."""

    reads = "nothing"

    def __init__(
        self,
        game: Game,
        columns: Columns,
        cells: Floats,
        sequence: Ints,
        shuffle: bool,
        stakes: Floats,
    ) -> None:
        self._outcome_names, self._stake_titles = game.outcome_names, game.stakes
        self.row_stakes = read_only(stakes)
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
        return self.cells.take(self._coming(count), axis=0)

    def stakes(self, count: int) -> Floats:
        return self.row_stakes.take(self._coming(count), axis=0)

    def _coming(self, count: int) -> Ints:
        first = min(self._played, len(self.order) - 1)
        return self.order[first : first + count]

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
        if game.stakes != self._stake_titles:
            raise InputError(
                f"the table was read for a game whose stakes are "
                f"{tables.listed(self._stake_titles) or 'none'}, and this game's are "
                f"{tables.listed(game.stakes) or 'none'}"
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

    def stakes(self) -> Floats:
        return self._table.row_stakes.take(self._rows(), axis=0)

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
        true: The outcome that True, 1 or yes stands for, where the column's title does not say.
        kinds: By title, "number", "category", "text" or "ignored", where the guess would be wrong.

    Attributes:
        summary: A line that gives the count of each outcome, and the columns that agents ignore.
    """

    def __init__(
        self,
        game: GameLike,
        path: FilePath | pd.DataFrame,
        outcome: str = "outcome",
        features: Sequence[str] | None = None,
        shuffle: bool = False,
        bins: int | Sequence[float] | None = None,
        true: str | None = None,
        kinds: Mapping[str, str] | None = None,
    ) -> None:
        game = load_game(game)
        with located(path) if isinstance(path, str | os.PathLike) else nullcontext():
            table = tables.read_table(path)
            hidden = tables.column_of(table, outcome)
            if table.empty:
                raise InputError("the table has no rows")
            if bins is None:
                sequence = tables.as_indices(hidden, game.outcome_names, "outcome", true=true)
            else:
                sequence = _binned(table, str(hidden.name), bins, game.n_outcomes)
            schema = Schema(_context_titles(table, str(hidden.name), features), kinds)
            for title in game.stakes:
                if title in schema and schema[title].given is None:
                    schema.replace(Column.new(schema[title].title, NUMBER))
            cells = schema.read(table[list(schema.titles)])
            stakes = table_stakes(table, game.stakes, schema)
            counters = []
            if features is None:
                _refuse_copies(schema, cells, sequence, is_binned=bins is not None)
                counters = _counters(schema, cells, sequence, shuffle)
                suspects = [
                    title
                    for title, column in zip(schema.titles, cells.T, strict=True)
                    if schema[title].given is None and title not in counters
                    if leaks.is_too_good(column, sequence)
                ]
                leaks.warn_of(schema, suspects, "outcome")
        super().__init__(game, Columns(schema, cells, counters), cells, sequence, shuffle, stakes)
        self.summary = tables.counted(sequence, game.outcome_names)
        ignored = [t for t, kind in schema.kinds.items() if kind == IGNORED or t in counters]
        if not shuffle and leaks.is_sorted(sequence) and leaks.is_grouped(sequence):
            self.summary += " The rows are sorted by outcome, so you may want shuffle=True."
        if ignored:
            self.summary += f" Ignored columns: {tables.listed(ignored)}."


def _context_titles(table: pd.DataFrame, outcome: str, features: Any) -> list[str]:
    if features is None:
        return [title for title in table.columns if title != outcome]
    given = [features] if isinstance(features, str) else as_list(features, "features")
    titles = list(dict.fromkeys(str(tables.column_of(table, title).name) for title in given))
    if outcome in titles:
        raise InputError(f"features holds {shown(outcome)}, which is the hidden outcome")
    return titles


def _binned(table: pd.DataFrame, title: str, bins: Any, outcomes: int) -> Ints:
    numbers = column_numbers(table, title, needed_as="the outcome")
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


def _refuse_copies(schema: Schema, cells: Floats, sequence: Ints, is_binned: bool) -> None:
    for title, column in zip(schema.titles, cells.T, strict=True):
        if leaks.is_copy(column, sequence, is_binned):
            raise InputError(
                f"the column {shown(title)} copies the outcome, so a back-test with it would "
                "prove nothing; list the columns to use in features=, with this one only if it "
                "is really known before the decision"
            )


def _counters(schema: Schema, cells: Floats, sequence: Ints, shuffle: bool) -> list[str]:
    """The columns that only number the rows. Those that would give outcomes away are emptied."""
    counters = []
    for title, column in zip(schema.titles, cells.T, strict=True):
        if schema[title].given is not None or schema[title].kind != NUMBER:
            continue
        rises = leaks.only_rises(column)
        is_clock = rises and schema[title].unit == "date" and not shuffle
        if shuffle and leaks.follows_blocks(column, sequence):
            leaks.ignore_counter(schema, title, column, warn=True)
        elif is_clock or leaks.is_counter(column):
            counters.append(title)
            if (shuffle or not rises) and leaks.is_grouped(sequence[column.argsort(kind="stable")]):
                leaks.ignore_counter(schema, title, column, warn=True)
    return counters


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
        stakes = np.zeros((rows, 0))
        if game.stakes:
            stakes = table_stakes(columns.schema.frame(cells), game.stakes)
        super().__init__(game, columns, cells, sequence, True, stakes)

    def laws(self) -> Floats:
        return np.asarray(self._laws[self.order])
