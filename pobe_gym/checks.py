"""Turn what users pass into checked numbers, or say what is wrong with it."""

import math
import numbers
import operator
import reprlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.errors import InputError

SUM_TOLERANCE = 1e-6
"""How far computed probabilities may miss 1: enough for single precision."""


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put `where` in front of the message of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{where}: {error}") from None


def shown(value: object) -> str:
    """A user's value as it appears in a message: quoted, escaped and cut short."""
    if isinstance(value, Decimal | np.number):
        return str(value)
    short = reprlib.Repr()
    short.maxstring = 80
    return short.repr(value)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """`value`, which must be one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {shown(value)}; valid: {', '.join(choices) or 'none'}")
    return value


def as_number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number in [low, high]. Text such as "1/3" counts as a number."""
    try:
        if isinstance(value, str):
            top, slash, bottom = value.partition("/")
            number = float(top) / float(bottom) if slash else float(top)
        elif isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
            number = float(value)
        else:
            number = math.nan
    except (ValueError, ArithmeticError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, not {shown(value)}")
    if not low <= number <= high:
        bound = f"at least {low:g}" if number < low else f"at most {high:g}"
        raise InputError(f"{name} must be {bound}, not {shown(value)}")
    return number


def as_count(value: Any, name: str, low: int = 1, high: int = 2**63 - 1) -> int:
    """A whole number in [low, high]; 1e6 counts as one."""
    number = as_number(value, name)
    if not number.is_integer():
        raise InputError(f"{name} must be a whole number, not {shown(value)}")
    count = int(value) if isinstance(value, numbers.Integral) else int(number)
    if not low <= count <= high:
        bound = f"at least {low:,}" if count < low else f"at most {high:,}"
        raise InputError(f"{name} must be {bound}, not {shown(value)}")
    return count


def as_index(value: Any, name: str, size: int) -> int:
    """An integer from 0 to size − 1."""
    try:
        index = operator.index(value)
    except TypeError:
        index = -1
    if not 0 <= index < size:
        raise InputError(f"{name} must be an integer from 0 to {size - 1}, not {shown(value)}")
    return index


def as_list(value: Any, name: str) -> list[Any]:
    """The items of a list, tuple or array."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, str | bytes | Mapping | set) or not isinstance(value, Iterable):
        raise InputError(f"{name} must be a list, not {shown(value)}")
    return list(value)


def as_rows(value: Any, name: str) -> list[list[Any]]:
    """The rows of a table, which must all be equally long."""
    rows = [as_list(row, f"{name}, row {i}") for i, row in enumerate(as_list(value, name), 1)]
    if not rows or not rows[0]:
        raise InputError(f"{name} must have at least one row and one column")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(
                f"{name}, row {number} has {len(row)} columns, but row 1 has {len(rows[0])}"
            )
    return rows


def rounding_error(typed: Iterable[Any]) -> float:
    """Half a unit in the last decimal place of the longest of these typed probabilities.

    Fractions, whole numbers and numbers with one decimal are taken as exact.
    """
    decimals = [Decimal(str(value)) for value in typed if "/" not in str(value)]
    places = max((-int(value.as_tuple().exponent) for value in decimals), default=0)
    return 0.5 * 10.0 ** -min(places, 300) if places >= 2 else 0.0


def as_mix(value: Any, name: str, size: int) -> Floats:
    """`size` typed probabilities, normalised if they miss 1 only by their rounding."""
    typed = as_list(value, name)
    if len(typed) != size:
        raise InputError(f"{name} must have {size} entries, not {len(typed)}")
    mix = np.array([as_number(p, f"{name}, entry {i}", low=0) for i, p in enumerate(typed, 1)])
    miss = abs(mix.sum() - 1)
    if miss > SUM_TOLERANCE and miss >= 0.999 * np.count_nonzero(mix) * rounding_error(typed):
        raise InputError(f"{name} must sum to 1, not {mix.sum():.10g}")
    return mix / mix.sum() if miss > 1e-12 else mix


def as_mixes(value: Any, name: str, size: int) -> Floats:
    """Computed probability vectors of shape (..., size), normalised."""
    try:
        mixes = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers, not {shown(value)}") from None
    if mixes.shape[-1:] != (size,):
        raise InputError(f"{name} must have {size} entries, but its shape is {mixes.shape}")
    clipped = np.maximum(mixes, 0.0)
    sums = clipped.sum(axis=-1)
    if mixes.size and not (mixes.min() >= -1e-9 and np.abs(sums - 1).max() <= SUM_TOLERANCE):
        valid = (np.abs(sums - 1) <= SUM_TOLERANCE) & (mixes >= -1e-9).all(axis=-1)
        index = np.argwhere(~valid)[0].tolist()
        raise InputError(
            f"{name}{index or ''} must be probabilities that sum to 1, "
            f"not {shown(mixes[tuple(index)].tolist())}"
        )
    return np.asarray(clipped / sums[..., None])


def printable(text: str, width: int | None = None) -> str:
    """A user's text on one line, without control characters, and cut in the middle to `width`."""
    clean = "".join(letter if letter.isprintable() else " " for letter in text)
    if width is None or len(clean) <= width:
        return clean
    return f"{clean[: width - width // 3 - 1]}…{clean[-(width // 3) :]}"
