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
from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import BoundKernel
from pobe_gym.contexts import leaks
from pobe_gym.contexts.columns import WORD, Columns, Row
from pobe_gym.contexts.kinds import IGNORED, NUMBER, Column
from pobe_gym.contexts.schema import Schema, as_mapping, checked_kinds
from pobe_gym.contexts.stakes import table_stakes
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import located, shown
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
        raise InputError("this agent cannot take new columns; contextual and greedy can")

    def _cells_in_use(self) -> Floats:
        """The rows (N, C) whose words and texts it may still ask `schema` for."""
        return np.zeros((0, len(self.columns)))

    def _learn_log(
        self,
        actions: Ints,
        signals: Ints,
        outcomes: Ints,
        probabilities: Floats,
        cells: Floats,
        times: Floats | None,
    ) -> None:
        """Learn from a checked `Log`. By default its rows are replayed, in the order of `times`."""
        order = np.arange(len(cells)) if times is None else times.argsort(kind="stable")
        for row in order[signals[order] >= 0].tolist():
            checked = int(actions[row]), int(signals[row]), np.nan, int(outcomes[row])
            self._learn_logged(checked, cells[row])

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
        return super().arguments | {"columns": list(self.columns) if self._has_columns else None}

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
        row, schema = as_mapping(context, self.columns or None), self.schema
        typed = {key: row[key] for key in self.game.stakes if isinstance(row.get(key), str)}
        for title, text in typed.items():
            if title in schema and schema[title].keeps_numbers:
                cell = schema.cells({title: text}, settle=False)[schema.place(title)]
                row = {**row, title: cell} if cell < WORD else row
        return self.game.stakes_of(row)

    def read_rows(self, rows: Any) -> tuple[Floats, Floats]:
        """The cells (N, C) and stakes (N, K) of a DataFrame, a CSV file or a list of mappings."""
        table = read_table(rows)
        self._count_rows(len(table))
        with self._reading(list(table.columns)) as schema:
            return schema.read(table), table_stakes(table, self.game.stakes, schema)

    def arranged(self, source: Any, cells: Floats) -> Floats:
        """A source's rows with the agent's columns, which they give it if it has none yet."""
        if not isinstance(source, Columns):
            source = Columns(source or ())
        if source is not self._source:
            self._meet(source)
        self._count_rows(len(cells))
        return self.schema.translate(source.schema, cells)

    def _meet(self, source: Columns) -> None:
        if not source.names:
            as_mapping(None, self.columns)
        with self._reading(source.names) as schema:
            for title in source.counters:
                if title in schema and _is_open(schema[title]):
                    schema.replace(Column.new(schema[title].title, IGNORED))
            schema.adopt(source.schema)
        self._source = source

    def warm_start(self, log: Any, time: str | None = None) -> None:
        """Learn from a log: a DataFrame or a CSV file with action, signal and the rows' columns.

        A blank signal has not come yet. The columns id, reward, outcome, probability and
        probability_ACTION are no part of the row. A log that is refused changes nothing.

        Args:
            time: The column of dates or numbers that gives the order of the decisions.
        """
        with self._lock:
            self._catch_up()
            self._warm_start(log, time)

    def _warm_start(self, log: Any, time: str | None) -> None:
        read = read_log(self.game, log, time, with_outcomes=self.needs_outcome)
        is_file = isinstance(log, str | os.PathLike)
        with located(log) if is_file else nullcontext():
            titles = list(read.rows.columns)
            needed = {*map(fold, self.game.stakes), *map(fold, self.columns)} - {"id"}
            if time is not None and fold(time) in needed:
                titles += [title for title in read.table.columns if fold(title) == fold(time)]
            if self.columns and not titles:
                raise InputError(f"the log has none of the columns {listed(self.columns)}")
            with self._reading(titles) as schema:
                schema.skip(["id"] if time is None else ["id", time])
                cells = self._log_cells(schema, read, titles)
        self._learn_log(
            read.actions, read.signals, read.outcomes, read.probabilities, cells, read.times
        )
        self._count_rows(len(cells))

    def _log_cells(self, schema: Schema, log: Log, titles: list[str]) -> Floats:
        """The log's cells, without a column that counts its rows. One that leaks is an error."""
        fresh = [title for title in schema.titles if _is_open(schema[title])]
        cells = schema.read(log.table[titles])
        stakes = [t for t in self.game.stakes if t not in schema or schema[t].kind != IGNORED]
        table_stakes(log.table, [t for t in stakes if self._given(t) != IGNORED], schema)
        answered = [(log.actions == a) & (log.signals >= 0) for a in np.unique(log.actions)]
        for title, column in zip(schema.titles, cells.T, strict=True):
            if schema[title].given is None:
                if any(leaks.is_copy(column[rows], log.signals[rows]) for rows in answered):
                    raise InputError(
                        f"the column {shown(title)} copies the signal, so it cannot have been "
                        f"known before the decision; leave it out, or if it was known, give its "
                        f"kind, as in kinds={{{title!r}: {schema[title].kind!r}}}"
                    )
                if title in fresh and leaks.is_counter(column):
                    rows = max(answered, key=lambda rows: np.ptp(log.signals[rows].tolist() or 0))
                    if leaks.is_grouped(log.signals[rows][column[rows].argsort()]):
                        schema[title].warn(leaks.COUNTER + f"kinds={{{title!r}: 'number'}}")
                    schema.replace(Column.new(title, IGNORED))
                    column[:] = np.nan
        return cells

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
        if self._bound().commit(checked[0]):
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

    @property
    def _reader(self) -> Schema | None:
        return self.schema if self._has_columns else None

    def _given(self, title: str) -> str | None:
        return next((k for t, k in self._given_kinds.items() if fold(t) == fold(title)), None)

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


def _is_open(column: Column) -> bool:
    """Whether a column has held nothing yet, and the user has not given its kind."""
    return column.sample == () and column.given is None and not column.is_format_4
