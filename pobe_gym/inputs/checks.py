"""Turn what users pass into checked numbers, or say what is wrong with it."""

import math
import numbers
import operator
import reprlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.errors import InputError
from pobe_gym.inputs.parsing import Names
from pobe_gym.inputs.rounding import typed_places, with_fractions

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
    if type(value) is int and low <= value <= high:
        return value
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
    is_keyed = isinstance(value, Mapping | set) or is_frame(value)
    if is_keyed or isinstance(value, str | bytes) or not isinstance(value, Iterable):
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


def is_frame(value: Any) -> bool:
    """Whether `value` is a DataFrame. Asking does not import pandas."""
    return hasattr(value, "columns") and hasattr(value, "iloc")


def is_labelled(value: Any) -> bool:
    """Whether `value` is a mapping or a Series."""
    return hasattr(value, "keys") and hasattr(value, "items") and not is_frame(value)


def is_default_index(labels: Any) -> bool:
    """Whether these are the numbers from 0 that pandas gives to what has no labels."""
    return type(labels).__name__ == "RangeIndex" and (labels.start, labels.step) == (0, 1)


def positions(labels: Any, name: str, names: Sequence[str]) -> list[int]:
    """Where each label stands in `names`. A label is a name or, if that is clear, an index."""
    known = Names(names)
    found = [known.find(label) for label in labels]
    if None in found and is_default_index(labels) and len(labels) == len(names):
        return list(range(len(names)))
    seen: dict[int, Any] = {}
    for label, position in zip(labels, found, strict=True):
        if position is None:
            valid = ", ".join(map(shown, names[:30])) + (", …" if len(names) > 30 else "")
            raise InputError(f"{name} has the unknown label {shown(label)}; valid: {valid}")
        if position in seen:
            raise InputError(f"{name} names {shown(names[position])} twice")
        seen[position] = label
    return list(seen)


def in_order(value: Any, name: str, names: int | Sequence[str]) -> list[Any]:
    """One entry for each name: a list's as they come, and a mapping's or a Series' by label.

    A name with no label gets 0, as `value_counts` leaves out what never happened.
    """
    names = _as_names(names)
    is_plain = not is_labelled(value) or (
        is_default_index(value.keys()) and len(value) != len(names)
    )
    if is_plain:
        entries = as_list(value, name)
        if len(entries) != len(names):
            raise InputError(f"{name} must have {len(names)} entries, not {len(entries)}")
        return entries
    entries = [0] * len(names)
    for position, (_, entry) in zip(
        positions(value.keys(), name, names), value.items(), strict=True
    ):
        entries[position] = entry
    return entries


def as_typed_mix(entries: list[Any], name: str) -> tuple[Floats, Ints]:
    """Probabilities as they were typed, and their decimal places. Only rounding may miss 1."""
    mix = np.array([as_number(p, f"{name}, entry {i}", low=0) for i, p in enumerate(entries, 1)])
    places = typed_places(entries, mix)
    # Numbers with one decimal are exact.
    rounding = 0.5 * 10.0 ** -places.max() if places.max(initial=0) >= 2 else 0.0
    miss = abs(mix.sum() - 1)
    too_far = miss > SUM_TOLERANCE and miss >= 0.999 * np.count_nonzero(mix) * rounding
    if too_far and abs(with_fractions(mix, places).sum() - 1) > SUM_TOLERANCE:
        raise InputError(f"{name} must sum to 1, not {mix.sum():.10g}")
    return mix, places


def as_mix(value: Any, name: str, names: int | Sequence[str]) -> Floats:
    """Typed probabilities, one for each of `names`, read by the rule of `rounding`."""
    return summing_to_one(with_fractions(*as_typed_mix(in_order(value, name, names), name)))


def as_strategies(value: Any, name: str, names: Sequence[str]) -> tuple[list[str], Floats]:
    """The labels and the typed mixes (M, N) in a list, a mapping, or the rows of a DataFrame."""
    if is_frame(value):
        rows = list(value.iterrows())
    else:
        rows = list(value.items() if is_labelled(value) else enumerate(as_list(value, name)))
    if not rows:
        raise InputError(f"{name} must hold at least one mix")
    mixes = [as_mix(row, f"{name}, row {i}", names) for i, (_, row) in enumerate(rows, 1)]
    return [str(label) for label, _ in rows], np.array(mixes)


def summing_to_one(mix: Floats) -> Floats:
    """`mix`, normalised unless it misses 1 only by noise."""
    return mix / mix.sum() if abs(mix.sum() - 1) > 1e-12 else mix


def as_mixes(value: Any, name: str, names: int | Sequence[str]) -> Floats:
    """Computed probability vectors of shape (..., N), normalised; by label if they have labels."""
    size = names if isinstance(names, int) else len(names)
    if is_frame(value) and not (is_default_index(value.columns) and value.shape[1] != size):
        order = positions(value.columns, name, _as_names(names))
        value = value.set_axis(order, axis=1).reindex(columns=range(size), fill_value=0.0)
    elif is_labelled(value):
        value = in_order(value, name, names)
    elif isinstance(value, list | tuple) and any(map(is_labelled, value)):
        value = [in_order(row, name, names) for row in value]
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
        for index in np.argwhere(~valid).tolist():
            mix = mixes[tuple(index)]
            try:
                clipped[tuple(index)] = as_mix(mix, name, size)
            except InputError:
                raise InputError(
                    f"{name}{index or ''} must be probabilities that sum to 1, "
                    f"not {shown(mix.tolist())}"
                ) from None
        sums = clipped.sum(axis=-1)
    return np.asarray(clipped / sums[..., None])


def _as_names(names: int | Sequence[str]) -> Sequence[str]:
    return [str(index) for index in range(names)] if isinstance(names, int) else names


def printable(text: str, width: int | None = None) -> str:
    """A user's text on one line, without control characters, and cut in the middle to `width`."""
    clean = "".join(letter if letter.isprintable() else " " for letter in text)
    if width is None or len(clean) <= width:
        return clean
    return f"{clean[: width - width // 3 - 1]}…{clean[-(width // 3) :]}"
