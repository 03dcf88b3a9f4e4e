"""The opponent that plays recorded outcomes, and the files that hold them."""

from __future__ import annotations

import os
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.errors import InputError
from pobe_gym.games import Game
from pobe_gym.inputs import tables
from pobe_gym.inputs.checks import as_list, located, shown
from pobe_gym.inputs.files import FilePath
from pobe_gym.inputs.parsing import ANSWERS, GAPS, Names, fold, typed_number
from pobe_gym.opponents.base import ObliviousOpponent

if TYPE_CHECKING:
    import pandas as pd


class Replay(ObliviousOpponent):
    """Recorded outcomes, from a list, a table or a file; the episode or run ends with them.

    Args:
        outcomes: Names or indices, as a list, an array, a Series or a DataFrame.
        path: A file of one outcome a line, or a CSV file.
        column: The title of the outcomes' column, or its position from 0, if there are several.
        header: Whether the file's first line holds titles. It is needed only where that line
            could as well be an outcome.
        true: The outcome that True, 1 or yes stands for, where the column's title does not say.
    """

    def __init__(
        self,
        game: Game,
        outcomes: Any = None,
        path: FilePath | None = None,
        column: str | int | None = None,
        header: bool | None = None,
        true: str | None = None,
    ) -> None:
        if (outcomes is None) == (path is None):
            raise InputError("give either outcomes or path")
        if path is not None and not isinstance(path, str | os.PathLike):
            raise InputError(f"path must be quoted text, not {shown(path)}")
        if header not in (None, True, False):
            raise InputError(f"header must be True or False, not {shown(header)}")
        with located(path or "outcomes"):
            if path is None:
                entries = _given_entries(outcomes, column)
            else:
                entries = _file_entries(Names(game.outcome_names), path, column, header)
            if len(entries) == 0:
                raise InputError("there are no outcomes")
            self.sequence = tables.as_indices(
                entries,
                game.outcome_names,
                "outcome",
                true=true,
                may_be_indices=column is None or not _has_answers(entries),
            )
        self.length = len(self.sequence)
        self.summary = tables.counted(self.sequence, game.outcome_names)

    def draw_mixes(self, uniforms: Floats) -> Floats:
        episodes, size = uniforms.shape
        return np.broadcast_to(np.eye(size), (episodes, size, size))

    def schedule(self, rounds: Ints) -> Ints:
        return self.sequence.take(rounds, mode="clip")


def _has_answers(entries: pd.Series[Any]) -> bool:
    return any(fold(entry) in ANSWERS for entry in entries.head(100))


def _chosen(table: pd.DataFrame, column: str | int | None) -> pd.Series[Any]:
    if column is None and table.shape[1] != 1:
        raise InputError(
            f"there are {table.shape[1]} columns; say which holds the outcomes, with column= "
            f"and one of {tables.listed(list(table.columns))}"
        )
    return table.iloc[:, 0] if column is None else tables.column_of(table, column)


def _given_entries(outcomes: Any, column: str | int | None) -> Any:
    import pandas as pd

    if isinstance(outcomes, pd.DataFrame) or getattr(outcomes, "ndim", 1) == 2:
        return _chosen(tables.read_table(pd.DataFrame(outcomes)), column)
    if column is not None:
        raise InputError("column= needs a DataFrame or a file")
    is_column = isinstance(outcomes, pd.Series | np.ndarray) and outcomes.ndim == 1
    return outcomes if is_column else as_list(outcomes, "they")


def _file_entries(
    names: Names, path: FilePath, column: str | int | None, header: bool | None
) -> pd.Series[Any]:
    cells = tables.read_cells(path, names)
    is_wide = cells.shape[1] > 1
    if header is None and (isinstance(column, str) or (is_wide and column is None)):
        header = True
    if not is_wide:
        lines = cells.iloc[:, 0]
        start = int((lines != "").argmax())
        if header or (header is None and _is_title(names, lines.iloc[start])):
            # Above the outcomes may stand empty lines and a title, or np.savetxt's remarks.
            while all(line.startswith("# ") for line in lines.iloc[start : start + 2]):
                if (start := start + 1) == len(lines):
                    raise InputError("there are no outcomes")
            cells = cells.iloc[start:]
    if header is None:
        is_table = is_wide or Path(path).suffix.lower() in (".csv", ".tsv")
        header = _starts_with_title(names, _chosen(_numbered(cells), column), is_table)
    if not header and cells.index[0] > 1 and is_wide:
        raise InputError(f"the rows above line {cells.index[0]} are not complete")
    return _chosen(tables.with_header(cells) if header else _numbered(cells), column)


def _numbered(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.set_axis(range(cells.shape[1]), axis=1)


def _is_title(names: Names, cell: Any) -> bool:
    """Whether a cell can only be a title: it is no outcome, mistyped outcome, gap or number."""
    word = fold(cell)
    if names.find(cell) is not None or word in GAPS or word == "none":
        return False
    near = get_close_matches(word, [fold(name) for name in names.names], cutoff=0.75)
    return not near and typed_number(word) is None


def _starts_with_title(names: Names, entries: pd.Series[Any], is_table: bool) -> bool:
    """Whether the first entry is the column's title. Refuses a table that could be read both ways.

    pandas gives an unnamed column the title 0, and people name a column after an outcome.
    """
    first, rest = entries.iloc[0], entries.iloc[1:].unique()
    if len(rest) == 0 or _is_title(names, first):
        return len(rest) > 0
    is_word = typed_number(first) is None
    if first != "0" and not (is_word and names.named(first) is not None):
        return False
    if is_word:
        stands_out = all(names.named(cell) is None for cell in rest)
    else:
        stands_out = not any(cell.isdecimal() for cell in rest)
    if is_table and not stands_out:
        raise InputError(
            f"line {entries.index[0]}: {shown(first)} could be the column's title or the first "
            "outcome; add header=True if it is a title, or header=False if it is an outcome"
        )
    return stands_out
