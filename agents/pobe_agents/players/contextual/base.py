"""The base of the compiled agents that read a context."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar

import numpy as np

from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.feedback import Round
from pobe_agents.players.logs import Log, read_log
from pobe_gym import InputError
from pobe_gym.arrays import Floats
from pobe_gym.compiler import BoundKernel
from pobe_gym.contexts.columns import WORD, Columns, Row
from pobe_gym.contexts.entries import as_mapping
from pobe_gym.contexts.kinds import IGNORED, NUMBER, Column, checked_kinds
from pobe_gym.contexts.schema import Schema
from pobe_gym.contexts.stakes import table_stakes
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import located
from pobe_gym.inputs.parsing import fold
from pobe_gym.inputs.tables import listed, read_table

_SPARE_WORDS = 10_000  # Unused words are forgotten once there may be so many, or as many as in use.
_ROWS_BETWEEN_COUNTS = 1000


class ContextAgent(CompiledAgent):
    """An agent whose `look(state, cells)` kernel sets `state.mix` for the round's context.

    What `update` needs of the context travels in the ticket. `play` is `play_contexts`. A subclass
    may take more arguments: it sets what `new_state` needs of them, and then hands the four below
    to this constructor. They are saved with the agent by their names.

    Args:
        columns: The titles of the context's columns. By default the first context gives them.
        kinds: By title, "number", "category", "text" or "ignored", where the guess would be wrong.

    Attributes:
        schema: How it reads rows. The object is replaced when the agent first gets its columns.
    """

    takes_context = True
    shares_mix = False
    look: ClassVar[Callable[..., None]]

    _look: BoundKernel | None = None
    _source: Columns | None = None  # The last one whose kinds it has taken.

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        columns: Sequence[str] | None = None,
        kinds: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(game, seed)
        self._given_kinds, self._has_columns = checked_kinds(kinds), columns is not None
        self.schema = Schema() if columns is None else self._new_schema(columns)
        self._rows_to_count, self._most_words = _ROWS_BETWEEN_COUNTS, _SPARE_WORDS
        self.state = self.new_state(len(self.columns))

    def new_state(self, columns: int) -> Any:
        """The state of an agent that has seen nothing, for contexts of so many columns."""
        raise NotImplementedError

    def _widen(self, n_new: int) -> None:
        """Make room in `state`, and in open tickets, for the last `n_new` columns of `schema`."""
        raise InputError("this kind of agent cannot take new columns")

    def _cells_in_use(self) -> Floats:
        """The rows (N, C) whose words and texts it may still ask `schema` for."""
        return np.zeros((0, len(self.columns)))

    def _learn_log(self, read: Log, cells: Floats) -> None:
        """Learn from a checked log with these cells (N, C). By default its rows are replayed."""
        for row in read.rows_to_replay(cells).tolist():
            action, signal = int(read.actions[row]), int(read.signals[row])
            self._learn_logged((action, signal, np.nan, int(read.outcomes[row])), cells[row])

    @property
    def columns(self) -> tuple[str, ...]:
        """The titles of the context's columns, in the order in which an array gives them."""
        return self.schema.titles

    @property
    def kinds(self) -> dict[str, str]:
        """How it reads each column: as "number", "category" or "text", or as "ignored"."""
        return self.schema.kinds

    @property
    def arguments(self) -> dict[str, Any]:
        arguments = super().arguments
        now = {"columns": list(self.columns) if self._has_columns else None}
        return arguments | now | ({"kinds": self._given_kinds} if self._given_kinds else {})

    def look_at(self, context: Any) -> None:
        self._count_rows(1)
        if type(context) is Row and context.columns is not self._source:
            self._meet(context.columns)
        if self.takes_stakes:
            super().look_at(context)
        if self._has_columns:
            cells = self.schema.cells(context)
        else:
            with self._reading(list(as_mapping(context))) as schema:
                cells = schema.cells(context)
        self._look_at_cells(cells)

    def _look_at_cells(self, cells: Floats) -> None:
        self._store_latest()
        if self._look is None or self._look.held[0] is not self.state:
            self._look = BoundKernel(type(self).look, self.state)
        self._look.call(cells)

    def peek(self, context: Any) -> Floats:
        """The cells (C,) of a row that it is only asked about, which decides no column's kind."""
        self._count_rows(1)
        return self.schema.cells(context, settle=False) if self._has_columns else np.zeros(0)

    def stakes_of(self, context: Any) -> Floats:
        """The stakes (K,) of a row, where text means what it does in that column."""
        if type(context) is Row and context.stakes is not None:
            return context.stakes
        row = context if type(context) is dict else as_mapping(context, self.columns or None)
        titles = self.game.stakes
        if all(isinstance(row.get(title), float | int) for title in titles):
            return self.game.stakes_of(row)
        schema = self.schema if self._has_columns else self._new_schema(list(row))
        cells, read = schema.cells(row, settle=False), dict(row)
        for title in titles:
            at = schema.place(title) if title in schema else -1
            if at >= 0 and cells[at] < WORD and schema[title].keeps_numbers:
                read[title] = cells[at]
        return self.game.stakes_of(read)

    def read_rows(self, rows: Any) -> tuple[Floats, Floats]:
        """The cells (N, C) and stakes (N, K) of a DataFrame, a CSV file or a list of mappings."""
        table = read_table(rows)
        self._count_rows(len(table))
        with self._reading(list(table.columns)) as schema:
            return schema.read(table), table_stakes(table, self.game.stakes, schema)

    def arranged(self, source: Columns | None, cells: Floats) -> Floats:
        """A source's rows with the agent's columns, which they give it if it has none yet."""
        source = source or Columns(())
        if source is not self._source:
            self._meet(source)
        self._count_rows(len(cells))
        return self.schema.translate(source.schema, cells)

    def _meet(self, source: Columns) -> None:
        if not source.names:
            as_mapping(None, self.columns)
        with self._reading(source.names) as schema:
            for title in source.counters:
                if title in schema and schema[title].is_open:
                    schema.replace(Column.new(schema[title].title, IGNORED))
            schema.adopt(source.schema)
        self._source = source

    def warm_start(self, log: Any, time: str | None = None) -> None:
        """Learn from a log: a DataFrame or a CSV file with action, signal and the rows' columns.

        A blank signal has not come yet. The columns id, reward, outcome, probability and
        probability_ACTION are no part of the row. A stake may be blank in the first rows, from
        before the game had it. A log that is refused changes nothing.

        Args:
            time: The column of dates or numbers that gives the order of the decisions.
        """
        with self._lock:
            read = read_log(self.game, log, time, with_outcomes=self.needs_outcome)
            read = read.with_implied_time()
            read.check_silence(self.game)
            self._catch_up()
            with located(log) if isinstance(log, str | os.PathLike) else nullcontext():
                rows = read.rows_with([*self.game.stakes, *self.columns, *self._given_kinds])
                if self.columns and rows.columns.empty:
                    raise InputError(f"the log has none of the columns {listed(self.columns)}")
                with self._reading(list(rows.columns)) as schema:
                    schema.skip(["id"] if read.time is None else ["id", read.time])
                    cells = read.cells(schema, rows, self._given_kinds)
                    ignored = [fold(t) for t, kind in self._given_kinds.items() if kind == IGNORED]
                    stakes = [title for title in self.game.stakes if fold(title) not in ignored]
                    table_stakes(read.table, stakes, schema, may_start_late=True)
                    read = read._replace(probabilities=read.all_probabilities(self.game))
            self._learn_log(read, cells)
            self._count_rows(len(cells))

    def add_columns(self, titles: Sequence[str], kinds: Mapping[str, str] | None = None) -> None:
        """Let rows have more columns, and keep all that was learnt. Old rows have gaps there."""
        titles = [titles] if isinstance(titles, str) else titles
        if not self._has_columns:
            raise InputError("this agent has no columns yet; its first row or log will give them")
        with self._lock, self.schema.whole_or_not_at_all():
            self._catch_up()
            before = len(self.columns)
            self.schema.add(titles, kinds)
            self._widen(len(self.columns) - before)
            self._given_kinds, self._source = self._given_kinds | checked_kinds(kinds), None

    def _learn_logged(self, checked: Round, cells: Floats | None = None) -> None:
        """A logged round is a decision that was made elsewhere, for the row with these cells."""
        if cells is None and self.columns:
            raise InputError(
                f"no open decision took action {checked[0]}, so its row is not known; give "
                "rounds that were decided elsewhere to warm_start, with their rows"
            )
        self._catch_up()
        self._has_columns, self._budget.case.id[0] = True, -1
        self._look_at_cells(np.zeros(0) if cells is None else cells)
        if self._bound().commits and self._bound().commit(checked[0]):
            self.solve()
        if self._bound().update(*checked):
            self.solve()

    def extras(self) -> dict[str, Any]:
        self._forget_words()
        return super().extras() | {"schema": self.schema.to_json() if self._has_columns else None}

    def restore(self, stored: dict[str, Any], version: int) -> dict[str, Any]:
        if stored.get("schema") is not None:
            schema = Schema.from_json(stored["schema"])
            if schema.titles != self.columns:
                raise ValueError("the schema has other columns than the agent")
            self.schema = schema
        else:
            for title in self.columns:
                self.schema.replace(Column(title, is_format_4=True))
        return super().restore(stored, version)

    def _new_schema(self, titles: Sequence[Any]) -> Schema:
        """A stake is a number unless the user says otherwise."""
        schema = Schema(titles, self._given_kinds)
        for title in self.game.stakes:
            if title in schema and schema[title].given is None:
                schema.replace(Column.new(schema[title].title, NUMBER))
        schema.skip(self.game.stakes)
        return schema

    @contextmanager
    def _reading(self, titles: Sequence[Any]) -> Iterator[Schema]:
        """The schema for rows with these titles. After an error inside, the agent is as it was."""
        schema = self.schema if self._has_columns else self._new_schema(titles)
        with schema.whole_or_not_at_all():
            yield schema
            if not self._has_columns:
                before, self.schema = self.schema, schema
                try:
                    self.state = self.new_state(len(schema.titles))
                except InputError:
                    self.schema = before
                    raise
                self._has_columns = True

    def _count_rows(self, count: int) -> None:
        """Keep the schema's memory bounded. Call it only while no row is half dealt with."""
        self._rows_to_count -= count
        if self._rows_to_count <= 0:
            self._rows_to_count = _ROWS_BETWEEN_COUNTS
            if self.schema.n_words > self._most_words:
                self._forget_words()

    def _forget_words(self) -> None:
        self.schema.keep(self._cells_in_use())
        self._most_words = 2 * self.schema.n_words + _SPARE_WORDS

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_look": None, "_source": None}


def with_gaps(rows: Floats, n_new: int) -> Floats:
    """Rows (N, C) as (N, C + n_new)."""
    return np.pad(rows, [(0, 0), (0, n_new)], constant_values=np.nan)
