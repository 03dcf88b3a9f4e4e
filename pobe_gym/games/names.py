"""The names of a game's actions, outcomes and signals, and of its cells in messages."""

import math
import numbers
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from pobe_gym.arrays import Ints
from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import as_list, as_number, shown
from pobe_gym.inputs.files import tidy_name


def cell_name(key: str, row: int, column: int) -> str:
    """Where a cell stands, counted from 1 as in an editor."""
    return f"{key}, row {row + 1}, column {column + 1}"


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


def outcome_parts(names: Sequence[str]) -> Ints | None:
    """Each outcome's level (B, P) in each of P ≥ 2 parts, if the names list every combination.

    Such names are patterns of bits, as in "010", or parts between commas, as in "dry, warm".
    A part's levels are numbered as they first appear, except that a bit is its own level.
    """
    are_bits = all(set(name) <= {"0", "1"} for name in names)
    split = [tuple(name if are_bits else map(str.strip, name.split(","))) for name in names]
    if len(split[0]) < 2 or any(len(parts) != len(split[0]) for parts in split):
        return None
    columns = list(zip(*split, strict=True))
    levels = [["0", "1"] if are_bits else list(dict.fromkeys(column)) for column in columns]
    if min(map(len, levels)) < 2 or not math.prod(map(len, levels)) == len(set(split)) == len(
        names
    ):
        return None
    return np.array(
        [list(map(own.index, column)) for own, column in zip(levels, columns, strict=True)]
    ).T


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
