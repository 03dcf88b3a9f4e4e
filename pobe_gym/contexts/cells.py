"""A cell is one float: a number, NaN for a gap, or a word's code, which is at least `WORD`."""

import hashlib
import math
import numbers
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import numpy as np

from pobe_gym.inputs.parsing import GAPS, fold, typed_number

WORD = 1e300
LARGEST = 1e30
"""A number beyond this, such as infinity, is a gap."""

Value = bool | int | float | str

_NO_VALUES = GAPS | {"inf", "-inf", "infinity", "-infinity"}


def word_code(word: str) -> float:
    """A word's cell. Saved agents hold these codes, so the hash must never change."""
    digest = hashlib.blake2b(word.encode(errors="replace"), digest_size=6).digest()
    return WORD * (1 + int.from_bytes(digest) / 2**48)


def plain_value(value: Any) -> Value | None:
    """A user's value as a number or text that JSON can hold, or `None` for a gap."""
    if type(value) is float:
        return value if abs(value) <= LARGEST else None
    if isinstance(value, str):
        return None if value.strip().casefold() in _NO_VALUES else str(value).strip()
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]").item()
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real | Decimal):
        return float(value) if abs(float(value)) <= LARGEST else None
    if value is None or (isinstance(value, date) and value != value):
        return None
    return plain_value(str(value))


_IDENTIFIER = re.compile(r"(?i:(.*[ _.-])?(id|uuid))|.*[a-z]I[dD]")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{4}}[-/]\d\d?[-/]\d\d?|(?:\d\d?\.\d\d?\.|\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )\d{{4}}"
)
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?([-/])\d\d?\1(?:19|20)?\d\d(?: |$)")


def format_4_entry(entry: Any, decimal: str) -> Any:
    """A file's entry as agents of formats 1 to 4 were given it, with one decimal mark a file."""
    number = {"true": 1.0, "false": 0.0}.get(fold(entry), typed_number(str(entry), decimal))
    return number if isinstance(entry, str) and number is not None else entry


def format_4_cell(value: Value, title: str) -> float:
    """A cell as agents saved in formats 1 to 4 have learnt it: from its value and title alone."""
    word = fold(value)
    number = typed_number(word) if isinstance(value, str) else value
    if number is not None:
        if not abs(number) <= LARGEST:
            return math.nan
        return word_code(repr(float(number))) if _IDENTIFIER.fullmatch(title) else float(number)
    if _DAY_OR_MONTH_FIRST.match(word):
        return math.nan
    if _DATE.match(word):
        from dateutil.parser import parse

        with suppress(ValueError, OverflowError):
            if word[:4].isdigit() and word[4] == "-":
                moment = datetime.fromisoformat(word.upper())
            else:
                moment = parse(word.upper(), dayfirst=word[4] != "/", ignoretz=True)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return word_code(word)
