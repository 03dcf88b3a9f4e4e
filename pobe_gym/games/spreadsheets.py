"""A game's tables with named rows and columns: DataFrames, and CSV files from a spreadsheet."""

import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.errors import InputError
from pobe_gym.games.formulas import parse_formula, write_formula
from pobe_gym.games.names import symbol_name, unique_names
from pobe_gym.inputs.checks import is_default_index, is_frame, located, positions, shown
from pobe_gym.inputs.files import FilePath
from pobe_gym.inputs.parsing import typed_number
from pobe_gym.inputs.tables import listed, read_cells
from pobe_gym.limits import check_game_size

_CHANCE = r"\d[\d.,]*(?:e-?\d+)?(?:\s*/\s*\d+|\s*%)?|\.\d+"
_PART = re.compile(
    rf"""(?:^|(?<=[,;|]))\s*["']?([^=:]+?)["']?\s*[=:]\s*["']?({_CHANCE})["']?\s*(?:[,;|]|$)""",
    re.IGNORECASE,
)
_HAS_CHANCES = re.compile(r"[=:]\s*(0?[.,]\d|\d+\s*[%/])|(0[.,]\d|%).*(0[.,]\d|%)")
_A_REWARD = "a number, or a sum like 0.04 * line - 100"
_A_SIGNAL = "a signal, or a law like pass: 0.9, fail: 0.1"
_LONGEST_LAW = 20_000
_FRACTION = re.compile(r"[-+]?\d+\s*/\s*\d+")


class Sheet(NamedTuple):
    """A table's cells, and the names of its rows and columns where it has them."""

    cells: Any
    actions: Any = None
    outcomes: Any = None


def matched(tables: dict[str, Any], actions: Any, outcomes: Any) -> tuple[list[Any], Any, Any]:
    """The cells of each table in one order of actions and outcomes, and those two lists of names.

    Names that are not given come from the first table that has them.
    """
    sheets = {key: _as_sheet(table) for key, table in tables.items()}
    names = [actions, outcomes]
    for axis, noun in enumerate(("actions", "outcomes")):
        for key, sheet in sheets.items():
            if (labels := sheet[1 + axis]) is None:
                continue
            with located(key):
                own = unique_names(labels, f"the list of {noun}", None)
            if names[axis] is None:
                names[axis] = own
                continue
            wanted = unique_names(names[axis], noun, None)
            found = positions(labels, f"{key}: the list of {noun}", wanted)
            if missing := [name for place, name in enumerate(wanted) if place not in set(found)]:
                raise InputError(f"{key} lacks the {noun} {listed(missing)}")
            sheets[key] = sheet._replace(cells=sheet.cells.take(np.argsort(found), axis=axis))
    return [sheet.cells for sheet in sheets.values()], names[0], names[1]


def _as_sheet(table: Any) -> Sheet:
    if not is_frame(table):
        return table if isinstance(table, Sheet) else Sheet(table)
    names = (None if is_default_index(axis) else list(axis) for axis in table.axes)
    return Sheet(table.to_numpy(), *names)


def read_sheet(path: FilePath, folder: Path, *, of_numbers: bool) -> Sheet:
    """A CSV file whose first row names the outcomes, and whose first column names the actions."""
    with located(path):
        table = read_cells(folder / Path(str(path).replace("\\", "/")).expanduser())
        table = table.loc[:, (table != "").any()]  # An empty column is only a margin.
        if min(table.shape) < 2:
            raise InputError(
                "the first row must name the outcomes, and the first column the actions"
            )
        check_game_size(len(table) - 1, table.shape[1] - 1, 1)
        text = table.to_numpy()
        if text[0, 0] and not text[0, -1]:  # R leaves out the corner.
            text = np.vstack([np.roll(text[0], 1), text[1:]])
        for row, column in np.argwhere(text == "")[:2].tolist():
            if row or column:
                raise InputError(f"line {table.index[row]}, column {column + 1} is empty")
        if of_numbers and typed_number(text[0, 0]) is not None:
            raise InputError(
                f"the table starts with the number {text[0, 0]}, but the first row must name the "
                "outcomes, and the first column the actions"
            )
        body = text[1:, 1:]
        distinct = dict.fromkeys(body.ravel().tolist())
        decimal = table.attrs["decimal"]
        read = {cell: (_reward if of_numbers else _signal)(cell, decimal) for cell in distinct}
        cells = np.frompyfunc(read.get, 1, 1)(body)
        for row, column in (
            np.argwhere(np.frompyfunc(lambda cell: cell is None, 1, 1)(cells))[:1] + 1
        ):
            where = f"line {table.index[row]}, under {shown(text[0, column])}"
            wanted = _A_REWARD if of_numbers else _A_SIGNAL
            raise InputError(f"{where}: {shown(text[row, column])} is not {wanted}")
        return Sheet(cells, text[1:, 0].tolist(), text[0, 1:].tolist())


def _reward(cell: str, decimal: str) -> float | str | None:
    """A number, or a formula with its numbers in Python's form; `None` if it is neither."""
    if _FRACTION.fullmatch(cell):
        return cell
    if (number := typed_number(cell, decimal)) is not None:
        return number
    try:
        return write_formula(parse_formula(cell, partial(typed_number, decimal=decimal)))
    except InputError:
        return None


def _signal(cell: str, decimal: str) -> str | dict[str, str] | None:
    """A symbol, or a law such as `pass: 0.9, fail: 10%`; `None` for a law that cannot be read."""
    inner = cell.removeprefix("{").removesuffix("}").strip()
    parts = list(_PART.finditer(inner)) if len(cell) <= _LONGEST_LAW else []
    law = {part[1]: _chance(part[2]) for part in parts}
    is_whole = sum(len(part[0]) for part in parts) == len(inner) and len(law) == len(parts)
    if is_whole and (len(law) > 1 or list(law.values()) in (["1"], ["1.0"], ["100e-2"])):
        return law
    if inner != cell or _HAS_CHANCES.search(cell):
        return None
    is_plain_number = re.fullmatch(r"[-+]?(0|[1-9]\d*)([.,]\d+)?", cell)
    return symbol_name(typed_number(cell, decimal), "a signal") if is_plain_number else cell


def _chance(text: str) -> str:
    """A probability as text that keeps its digits, since they say whether it was rounded."""
    number = text.rstrip(",% ").replace(",", ".")
    return f"{number}e-2" if text.endswith("%") else number
