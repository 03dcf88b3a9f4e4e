"""The one rule that turns files, frames, logs and live rows into cells, and back."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.contexts.cells import LARGEST, WORD, Value, format_4_entry, plain_value
from pobe_gym.contexts.entries import Entries, as_mapping
from pobe_gym.contexts.kinds import CATEGORY, IGNORED, NUMBER, TEXT, Column, checked_kinds
from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import as_list, located, shown
from pobe_gym.inputs.files import tidy_name
from pobe_gym.inputs.parsing import Names
from pobe_gym.inputs.quantities import COMMA, is_currency
from pobe_gym.inputs.tables import listed, place

if TYPE_CHECKING:
    import pandas as pd

_CACHED = 4096  # The texts in each column whose cells are remembered.
_FORGOTTEN = re.compile(r"<word (\d\.?\d*e\+300)>")
_PLAIN_NUMBER = [re.compile(rf"-?\d{{1,25}}(?:[{mark}]\d+)?") for mark in ".,"]


class Schema:
    """The titles of a context's C columns, the kind of each, and the words behind their cells.

    A cell is one float: a number, NaN for a gap or an ignored column, or a word's code, which is
    at least `WORD`. A column of numbers may hold a few words, such as "unknown". Kinds are decided
    from the first table. From live rows they are decided as the values come, and can still change
    within a column's first 30.

    Args:
        titles: In the order of the cells.
        kinds: By title, for the columns whose kind should not be guessed. One that is "ignored"
            need not be among `titles`, and a row may then hold it or not.

    Attributes:
        has_text: Whether any column is of the kind "text".
    """

    def __init__(self, titles: Sequence[str] = (), kinds: Mapping[str, str] | None = None) -> None:
        self._columns: list[Column] = []
        self._words: list[dict[float, Value]] = []
        self._skipped: list[str] = []
        self.add(titles, kinds)

    def add(self, titles: Sequence[str], kinds: Mapping[str, str] | None = None) -> None:
        """Put new columns after the others."""
        new = [tidy_name(title) for title in as_list(titles, "columns")]
        everything = [column.title for column in self._columns] + new
        if len(set(everything)) < len(everything):
            raise InputError(f"two columns have the same title among {listed(everything)}")
        names, given, skipped = Names(new), dict[int, str](), []
        for title, kind in checked_kinds(kinds).items():
            if (found := names.named(title)) is not None:
                given[found] = kind
            elif kind == IGNORED:
                skipped.append(title)
            else:
                raise InputError(f"kinds names {shown(title)}, but the columns are {listed(new)}")
        self._skipped = self._skipped + skipped
        self._words = self._words + [{} for _ in new]
        self._use(self._columns + [Column.new(title, given.get(i)) for i, title in enumerate(new)])

    def skip(self, titles: Sequence[str]) -> None:
        """Let rows hold these titles, which are no columns, and pay them no heed."""
        self._skipped = list(dict.fromkeys([*self._skipped, *titles]))
        self._use(self._columns)

    @property
    def kinds(self) -> dict[str, str]:
        """By title: "number", "category", "text" or "ignored"."""
        return {column.title: column.kind for column in self._columns}

    def __getitem__(self, title: str) -> Column:
        return self._columns[self.place(title)]

    def replace(self, column: Column) -> None:
        """Read the column of this title in this way from now on."""
        self._change({self.place(column.title): column})

    def __contains__(self, title: Any) -> bool:
        return title in self._places or self._names.named(title) is not None

    def place(self, title: Any) -> int:
        """Where a column stands, whatever its case and spacing; −1 if it is skipped."""
        found = self._places[title] if title in self._places else self._names.named(title)
        if found is None and Names(self._skipped).named(title) is None:
            raise InputError(
                f"there is the unknown column {shown(title)}; the agent's columns are "
                f"{listed(self.titles) or 'none'}. Rename it, leave it out, or first call "
                f"add_columns([{shown(title)}])"
            )
        return -1 if found is None else found

    @contextmanager
    def whole_or_not_at_all(self) -> Iterator[None]:
        """An error inside leaves every column as it was."""
        columns, words, skipped = self._columns, self._words, self._skipped
        try:
            yield
        except BaseException:
            self._words, self._skipped = words, skipped
            self._use(columns)
            raise

    def cells(self, row: Any, *, settle: bool = True) -> Floats:
        """The cells (C,) of a mapping, a Series, or an array in the order of `titles`.

        A column that a mapping leaves out is a gap. Without `settle`, no kind is decided by it.
        """
        if type(row) is not dict:
            if type(row) is np.ndarray and row.shape == self._array and row.dtype.kind in "biuf":
                return np.where(np.abs(row) <= LARGEST, row, np.nan).astype(float, copy=False)
            row = as_mapping(row, self.titles)
        cells, shortcuts, others = [math.nan] * len(self.titles), self._shortcuts, []
        for key, value in row.items():
            if (shortcut := shortcuts.get(key)) is None:
                as_mapping(row, self.titles)
                at = self.place(key)
                shortcut = shortcuts[self.titles[at]] if at >= 0 else (-1, False, {})
                if len(shortcuts) < _CACHED + len(cells):
                    shortcuts[key] = shortcut
            at, keeps_numbers, known = shortcut
            if keeps_numbers and isinstance(value, (float, int)):
                if -LARGEST <= value <= LARGEST:
                    cells[at] = value
            elif type(value) in (str, int, float) and (cell := known.get(value)) is not None:
                cells[at] = cell
            elif at >= 0 and (value := plain_value(value)) is not None:
                others.append((at, value))
        if others:
            self._read_values(others, cells, settle)
        return np.array(cells, dtype=float)

    def _read_values(self, given: list[tuple[int, Value]], cells: list[float], keep: bool) -> None:
        samples = {at: ([value], 1) for at, value in given if not self._columns[at].is_settled}
        columns = self._decided(samples) if samples else {}
        for at, value in given:
            cells[at], column = self._cell(
                columns.get(at, self._columns[at]), value, self._words[at]
            )
            if column is not self._columns[at]:
                columns[at] = column
            if cells[at] != cells[at] and (doubt := column.unclear_date([value])):
                column.warn(f"{doubt}. Such a date counts as a gap until another shows the order")
            elif column is self._columns[at] and type(value) is not bool:
                known = self._shortcuts[column.title][2]
                if len(known) >= _CACHED:
                    known.clear()
                known[value] = cells[at]
        if keep and columns:
            self._change(columns)

    def _decided(
        self, samples: dict[int, tuple[list[Value], int]], has_semicolons: bool = False
    ) -> dict[int, Column]:
        """The columns at these places after some more values, given with their number."""
        columns = {at: self._columns[at].decided(*sample) for at, sample in samples.items()}
        for at, column in columns.items():
            if column.needs_style(samples[at][0]):
                others = [columns.get(i, other) for i, other in enumerate(self._columns)]
                styles = {
                    other.style
                    for other in others
                    if (other.unit == "date") == (column.unit == "date") and other.is_style_shown
                }
                is_hint = has_semicolons and column.unit != "date" and COMMA not in styles
                usual = COMMA if is_hint else max(styles - {None}, key=bool, default=None)
                columns[at] = column.styled(samples[at][0], usual, is_hint)
        return columns

    @staticmethod
    def _cell(column: Column, value: Value, words: dict[float, Value]) -> tuple[float, Column]:
        if isinstance(value, str) and value[0] == "<" and (code := _FORGOTTEN.fullmatch(value)):
            return float(code[1]), column
        cell, column = column.read(value)
        if cell >= WORD:
            words.setdefault(cell, value)
        return cell, column

    def read(self, table: pd.DataFrame) -> Floats:
        """The cells (N, C) of a table, whose columns may come in any order or be left out."""
        given = {self.place(title): column for title, column in table.items()}
        entries = {
            at: Entries(column)
            for at, column in given.items()
            if at >= 0 and self._columns[at].kind != IGNORED
        }
        cells = np.full((len(table), len(self.titles)), np.nan)
        with self.whole_or_not_at_all():
            self._change(
                {
                    at: column._replace(given=CATEGORY)
                    for at, column in enumerate(self._columns)
                    if at in entries and given[at].dtype.name == "category"
                    if column.is_open
                }
            )
            samples = {at: found.sample() for at, found in entries.items() if found.count}
            columns = self._decided(samples, table.attrs.get("decimal") == ",")
            for at, column in columns.items():
                if doubt := column.unclear_date(samples[at][0]):
                    raise InputError(f"the column {shown(column.title)}: {doubt}")
                cells[:, at], columns[at] = self._column_cells(column, entries.pop(at), at)
                columns[at].check_use(samples[at][0], cells[:, at])
            self._change(columns)
        return cells

    def _column_cells(self, column: Column, entries: Entries, at: int) -> tuple[Floats, Column]:
        is_alike = column.unit == entries.unit if entries.unit else column.keeps_numbers
        if entries.numbers is not None and is_alike:
            return entries.numbers, column
        positions, values = entries.factorized()
        if column.is_format_4 and (decimal := entries.series.attrs.get("decimal")):
            values = [format_4_entry(value, decimal) for value in values]
        is_plain = column.keeps_numbers and column.style is not None
        plain = _PLAIN_NUMBER[column.style or 0].fullmatch
        cells, words = [math.nan] * (len(values) + 1), self._words[at]
        for index, value in enumerate(values):
            if is_plain and type(value) is str and plain(value):
                cells[index] = float(value.replace(",", "."))
            elif (value := plain_value(value)) is not None:
                try:
                    cells[index], column = self._cell(column, value, words)
                except InputError:
                    with located(place(entries.series, int((positions == index).argmax()))):
                        raise
        return np.array(cells)[positions], column  # A gap has the position −1.

    def frame(self, cells: Floats, *, with_units: bool = False) -> pd.DataFrame:
        """The table that has these cells (N, C), and that `read` turns back into them.

        Args:
            with_units: Whether to write 36 months or 12 kg as such, so that another schema can
                learn the unit. Money stays a number.
        """
        import pandas as pd

        columns: dict[str, Any] = {}
        for at, (column, numbers) in enumerate(zip(self._columns, cells.T, strict=True)):
            is_word = numbers >= WORD
            values: Any = np.where(is_word, np.nan, numbers)
            if column.unit == "date":
                ticks = np.nan_to_num(values * 1e6).round().astype("datetime64[us]")
                values = pd.Series(ticks).mask(np.isnan(values))
            elif (
                with_units
                and column.kind == NUMBER
                and column.unit
                and not is_currency(column.unit)
            ):
                positions, distinct = pd.factorize(values)
                values = np.array([*map(column.written, distinct), None], dtype=object)[positions]
            if is_word.any():
                positions, codes = pd.factorize(numbers[is_word])
                words = [self.value(at, code) for code in codes.tolist()]
                values = pd.Series(values).to_numpy(dtype=object, copy=True)
                values[is_word] = np.array(words, dtype=object)[positions]
            columns[column.title] = pd.Categorical(values) if column.kind == CATEGORY else values
        return pd.DataFrame(columns, index=pd.RangeIndex(len(cells)))

    def value(self, at: int, cell: float) -> Value:
        """What the user wrote for a cell of the column at this place; a number stays a number."""
        if not cell >= WORD:
            return cell
        found = self._words[at].get(cell)
        return f"<word {cell!r}>" if found is None else found

    def text(self, cell: float) -> str:
        """The text of a cell of a text column, or "" for a gap or a text that was forgotten."""
        for words in self._texts:
            if cell in words:
                return str(words[cell])
        return ""

    @property
    def n_words(self) -> int:
        """How many words and texts it holds."""
        return sum(map(len, self._words))

    def keep(self, cells: Floats) -> None:
        """Forget the words and texts that these cells (N, C) do not use."""
        for words, column in zip(self._words, cells.T, strict=True):
            for code in words.keys() - set(column[column >= WORD].tolist()) if words else ():
                del words[code]
        self._use(self._columns)

    def adopt(self, source: Schema) -> None:
        """Read each column that has held nothing yet as `source` reads the one of its title."""
        places = {self.place(theirs.title): theirs for theirs in source._columns}
        self._change(
            {
                at: theirs._replace(title=ours.title)
                for at, theirs in places.items()
                if at >= 0 and (ours := self._columns[at]).sample == () and not ours.is_format_4
                if ours.given in (None, theirs.kind)
            }
        )

    def translate(self, source: Schema, cells: Floats) -> Floats:
        """Rows (N, ·) that `source` has read, as cells (N, C) of this schema, with their words."""
        places = [self.place(title) for title in source.titles]
        rows, unlike = np.full((len(cells), len(self.titles)), np.nan), []
        for start, at in enumerate(places):
            if at < 0 or (ours := self._columns[at]).kind == IGNORED:
                continue
            theirs, column = source._columns[start], cells[:, start]
            if ours.kind != theirs.kind or ours.is_format_4:
                unlike.append((start, at))
                continue
            rows[:, at] = column
            if ours.unit != theirs.unit and ours.kind == NUMBER:
                scale = ours.scale(theirs.unit, theirs.unit) or 1.0
                rows[column < WORD, at] *= scale
            elif ours.unit != theirs.unit:
                unlike.append((start, at))
            if words := source._words[start]:
                codes = set(column[column >= WORD].tolist()).difference(self._words[at])
                self._words[at].update((code, words[code]) for code in codes)
        if unlike:
            starts, places = map(list, zip(*unlike, strict=True))
            rows[:, places] = self.read(source.frame(cells).iloc[:, starts])[:, places]
        return rows

    def to_json(self) -> dict[str, Any]:
        """All of it, as values that JSON can hold."""
        return {
            "columns": [column._asdict() for column in self._columns],
            "words": [[list(words), list(words.values())] for words in self._words],
            "skipped": self._skipped,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Schema:
        """The schema that `to_json` wrote."""
        columns = [Column(**fields) for fields in stored["columns"]]
        schema = cls([c.title for c in columns], {c.title: c.kind for c in columns})
        schema._words = [dict(zip(*words, strict=True)) for words in stored["words"]]
        schema._skipped = list(stored["skipped"])
        schema._use(
            [c._replace(sample=c.sample if c.sample is None else tuple(c.sample)) for c in columns]
        )
        return schema

    def _change(self, changed: dict[int, Column]) -> None:
        if any(column is not self._columns[at] for at, column in changed.items()):
            self._use([changed.get(at, column) for at, column in enumerate(self._columns)])

    def _use(self, columns: list[Column]) -> None:
        """Take these columns, and work out the shortcuts that `cells` takes for settled ones."""
        titles = tuple(column.title for column in columns)
        if titles != getattr(self, "titles", None):
            self.titles: tuple[str, ...] = titles
            self._names, self._places = Names(titles), {t: at for at, t in enumerate(titles)}
        self._columns = columns
        self._texts = [w for w, c in zip(self._words, columns, strict=True) if c.kind == TEXT]
        self.has_text = bool(self._texts)
        self._shortcuts: dict[Any, tuple[int, bool, dict[Any, float]]] = {
            c.title: (-1 if c.kind == IGNORED else at, c.sample is None and c.keeps_numbers, {})
            for at, c in enumerate(columns)
        }
        are_numbers = all(shortcut[1] for shortcut in self._shortcuts.values())
        self._array = (len(columns),) if are_numbers else None
