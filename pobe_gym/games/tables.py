"""Check a game's tables and names, and say which cell is wrong."""

import numbers
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.checks import SUM_TOLERANCE, as_choice, as_list, as_mix, as_number, as_rows, shown
from pobe_gym.errors import InputError
from pobe_gym.files import tidy_name
from pobe_gym.limits import MAX_REWARD, check_game_size


def cell_name(key: str, row: int, column: int) -> str:
    """Where a cell stands, counted from 1 as in an editor."""
    return f"{key}, row {row + 1}, column {column + 1}"


def reward_matrix(table: Any, key: str) -> Floats:
    """A fresh A×B array of finite numbers."""
    if isinstance(table, np.ndarray) and table.ndim == 2:
        check_game_size(len(table), table.shape[1], 1)
        if table.dtype.kind in "biuf" and (np.abs(table.astype(float)) <= MAX_REWARD).all():
            return np.array(table, dtype=np.float64, order="C") + 0.0
    rows = as_rows(table, key)
    check_game_size(len(rows), len(rows[0]), 1)
    matrix = np.empty((len(rows), len(rows[0])))
    for a, b in np.ndindex(*matrix.shape):
        matrix[a, b] = as_number(rows[a][b], cell_name(key, a, b), -MAX_REWARD, MAX_REWARD)
    return matrix + 0.0


def signal_array(table: Any, shape: tuple[int, ...]) -> Floats:
    """A fresh A×B×S array of probabilities, for rewards of `shape`."""
    if not (isinstance(table, np.ndarray) and table.ndim == 3 and table.dtype.kind in "biuf"):
        rows = as_rows(table, "signals")
        size = len(as_list(rows[0][0], cell_name("signals", 0, 0)))
        check_game_size(len(rows), len(rows[0]), size)
        table = np.empty((len(rows), len(rows[0]), size))
        for a, b in np.ndindex(*table.shape[:2]):
            table[a, b] = as_mix(rows[a][b], cell_name("signals", a, b), size)
    check_game_size(*table.shape)
    if table.shape[:2] != shape:
        raise InputError(
            f"signals has {table.shape[0]} rows and {table.shape[1]} columns, "
            f"but the rewards have {shape[0]} and {shape[1]}"
        )
    laws = np.array(table, dtype=np.float64, order="C") + 0.0
    misses = np.abs(laws.sum(axis=2) - 1)
    for a, b in np.argwhere(~(misses <= SUM_TOLERANCE) | (laws < 0).any(axis=2)):
        laws[a, b] = as_mix(laws[a, b], cell_name("signals", a, b), laws.shape[2])
    inexact = misses > 1e-12
    laws[inexact] /= laws[inexact].sum(axis=1, keepdims=True)
    return laws


def symbol_name(symbol: Any, where: str) -> str:
    """The name of a signal symbol; 1 and 1.0 are the same symbol."""
    if isinstance(symbol, bool | np.bool_):
        return str(symbol).lower()
    if isinstance(symbol, numbers.Integral):
        return str(symbol)
    if isinstance(symbol, numbers.Real | Decimal):
        return repr(as_number(symbol, where) + 0.0).removesuffix(".0")
    if isinstance(symbol, str):
        return tidy_name(symbol)
    raise InputError(f"{where} must be a symbol or a table of probabilities, not {shown(symbol)}")


def feedback_array(feedback: Any, names: Sequence[str] | None) -> tuple[Floats, list[str]]:
    """Signal probabilities (A, B, S) and names, from cells of symbols or {symbol: probability}.

    Signals are numbered as in `names`, or else by first appearance, row by row.
    """
    rows = as_rows(feedback, "signals")
    check_game_size(len(rows), len(rows[0]), 1)
    listed = None if names is None else unique_names(names, "signal_names", None)
    number_of = {name: number for number, name in enumerate(listed or ())}
    cells = []
    for a, b in np.ndindex(len(rows), len(rows[0])):
        where, cell = cell_name("signals", a, b), rows[a][b]
        random = isinstance(cell, Mapping)
        symbols = [symbol_name(symbol, where) for symbol in (cell if random else [cell])]
        if len(set(symbols)) < len(symbols):
            raise InputError(f"{where} names a signal twice")
        for symbol in symbols:
            if listed is not None:
                as_choice(symbol, f"signal in {where}:", number_of)
            number_of.setdefault(symbol, len(number_of))
        law = as_mix(cell.values(), f"{where}: the probabilities", len(cell)) if random else 1.0
        check_game_size(len(rows), len(rows[0]), len(number_of))
        cells.append((a, b, [number_of[symbol] for symbol in symbols], law))
    laws = np.zeros((len(rows), len(rows[0]), len(number_of)))
    for a, b, signals, law in cells:
        laws[a, b, signals] = law
    return laws, list(number_of)


def unique_names(names: Any, key: str, size: int | None) -> tuple[str, ...]:
    """`size` distinct names; `None` gives "0", "1", …."""
    if names is None:
        return tuple(map(str, range(size or 0)))
    typed = as_list(names, key)
    if size is not None and len(typed) != size:
        raise InputError(f"{key} has {len(typed)} names, but the tables need {size}")
    if not all(isinstance(name, str | numbers.Real | Decimal) for name in typed):
        raise InputError(f"{key} must be a list of names, not {shown(typed)}")
    tidy = tuple(symbol_name(name, key) for name in typed)
    for name, count in Counter(tidy).items():
        if count > 1:
            raise InputError(f"{key} has the name {shown(name)} {count} times")
    return tidy
