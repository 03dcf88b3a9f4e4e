"""Amounts, durations and dates as people type them.

Some text has two meanings: 1.125 and 01/02/2024 each have one in the United States and another in
Germany. `parse` gives both, and leaves the choice to the column that holds the text.
"""

import math
import numbers
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.inputs.parsing import fold, marked_number, signed

POINT, COMMA = MONTH_FIRST, DAY_FIRST = 0, 1
"""The two styles of a number, and of a date."""

DAYS = {"second": 1 / 86400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1.0, "week": 7.0}
DAYS |= {"month": 365.25 / 12, "year": 365.25}
"""The length of each unit of time."""

_TIME_UNITS = {
    spelling: unit
    for unit, short in zip(
        DAYS, ("s sec", "min", "h hr", "d", "w wk", "mo mon mth", "y yr"), strict=True
    )
    for stem in (unit, *short.split())
    for spelling in (stem, stem + "s" * (len(stem) > 1))
}
_SYMBOLS = {"$": "usd", "us$": "usd", "€": "eur", "£": "gbp", "¥": "jpy", "₹": "inr", "r$": "brl"}
_SYMBOLS |= {"rs": "inr", "zł": "pln", "euro": "eur", "euros": "eur", "dollars": "usd"}
_CURRENCIES = frozenset(
    re.findall(
        r"\w+",
        "aed ars aud bdt brl cad chf clp cny cop czk dkk egp eur ft gbp ghs hkd huf idr ils inr "
        "jpy kes kr krw ksh kč lei mxn myr ngn nok nzd pen php pkr pln rm rmb ron rp rub sar sek "
        "sgd thb try twd tzs uah ugx usd vnd xaf xof zar",
    )
)
_MULTIPLES = {"k": 1e3, "K": 1e3, "thousand": 1e3, "lakh": 1e5, "M": 1e6, "mn": 1e6}
_MULTIPLES |= {"million": 1e6, "crore": 1e7, "bn": 1e9, "billion": 1e9}
_AMOUNT = re.compile(
    r"([-+]?) ?([^-+\d.,\s]{1,4}\.?)?? ?([-+]?[.,]?\d(?:[\d.,' ]*\d)?[.,]?(?:[eE][-+]?\d+)?)"
    rf"(?: ?({'|'.join(_MULTIPLES)})\b)? ?([^-+\d\s.,]\D{{0,15}}(?:(?<=[mt])[23])?)?"
)
_PRICE = re.compile(r"\D \d.*[.,]\d\d$")  # R 12.50 is one, and Room 12 is not.
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+),? ?(?:and )?")
_ISO_SPAN = re.compile(r"p(?=t?\d)((?:\d+[ymwd])*)(?:t((?:[\d.]+[hms])+))?")
_CLOCK = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?(?: ?([ap])m)?")
_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september"]
_MONTHS += ["october", "november", "december"]
_MONTH = "(?:sept|" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + r")\.?"
_DATE = re.compile(
    r"(?P<iso>\d{4}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?|(?:19|20)\d\d-\d\d$|\d{4}年\d+月\d+日)"
    r"|(?P<dotted>\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d)"
    r"|(?P<either>\d\d?(?P<line>[-/])\d\d?(?P=line)(?:\d{4}|\d\d))"
    rf"|(?P<named>(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},? )?"
    rf"(?:\d\d?(?:st|nd|rd|th|\.)?[ -]?{_MONTH},?[ -]?(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}(?: \d\d?(?:st|nd|rd|th)?,?)?[ -]\d{{4}})|\d\d?/\d{{4}}$|{_MONTH}-\d\d$)"
)
_FIRST_SHORT_YEAR = 1940  # A year of two digits lies in the century that begins here.


class Quantity(NamedTuple):
    """What a text says.

    Attributes:
        values: In each of the two styles, or NaN if it is not written in that style. A date is
            its seconds since 1970, in UTC unless it gives an offset.
        unit: "date", a key of `DAYS`, a currency's code, any other label, or "" for none.
    """

    values: tuple[float, float]
    unit: str = ""

    @property
    def style(self) -> int | None:
        """The style that it proves, if it is written in only one."""
        first, second = self.values
        return COMMA if first != first else POINT if second != second else None

    @property
    def is_ambiguous(self) -> bool:
        """Whether it has two meanings."""
        return abs(self.values[0] - self.values[1]) > 0


@lru_cache(maxsize=256)
def is_currency(unit: str) -> bool:
    """Whether a unit is the code or the sign of a currency."""
    return unit in _CURRENCIES or any(unicodedata.category(sign) == "Sc" for sign in unit)


@lru_cache(maxsize=4096)
def parse(text: str) -> Quantity | None:
    """The date, amount or duration in a text, if it is one."""
    if len(text) > 60:
        return None
    word = fold(text)
    if found := _DATE.match(word):
        with suppress(ValueError, OverflowError):
            return _date(str(found.lastgroup), found[0], word[found.end() :])
    return _amount(text) or _duration(word)


def number_in(value: Any) -> float:
    """The amount in a value that has no column to go by, or NaN. 1,200 is over a thousand."""
    if isinstance(value, numbers.Real | Decimal | np.bool_):
        return float(value)
    found = parse(value) if isinstance(value, str) else None
    return math.nan if found is None or found.unit == "date" else found.values[found.style or POINT]


def _amount(text: str) -> Quantity | None:
    parts = _AMOUNT.fullmatch(signed(" ".join(unicodedata.normalize("NFKC", text).split())))
    if parts is None:
        return None
    sign, before, digits, multiple, after = parts.groups("")
    before, after = _unit(before), _unit(after)
    if before and not (is_currency(before) or _PRICE.search(text)):
        return None
    scale = _MULTIPLES.get(multiple, 1.0)
    if before and after == "m":
        scale, after = 1e6, ""
    digits, whole = sign + digits.lower(), 100 if after == "%" else 1
    point = marked_number(digits, ".") * scale / whole
    comma = marked_number(digits, ",") * scale / whole
    if math.isnan(point) and math.isnan(comma):
        return None
    unit = after if is_currency(after) or not before else before
    return Quantity((point, comma), "" if unit == "%" else unit)


def _unit(label: str) -> str:
    label = label.casefold().rstrip(".")
    return _SYMBOLS.get(label) or _TIME_UNITS.get(label, label)


def _duration(word: str) -> Quantity | None:
    """A clock's time, as pandas and spreadsheets write durations, or spans such as 2y 3mo."""
    if iso := _ISO_SPAN.fullmatch(word):
        word = iso[1].replace("m", "mo") + (iso[2] or "").replace("m", "min")
    if clock := _CLOCK.fullmatch(word):
        days, hours, minutes, seconds = (float(part or 0) for part in clock.groups()[:4])
        hours = hours % 12 + 12 * (clock[5] == "p") if clock[5] else hours
        length = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) / 86400
    elif not _SPAN.sub("", word) and (spans := _SPAN.findall(word)):
        short = "month" if spans[0][1].startswith("y") else "minute"
        units = [short if label == "m" else _TIME_UNITS.get(label, "") for _, label in spans]
        if not all(units):
            return None
        length = sum(float(n) * DAYS[unit] for (n, _), unit in zip(spans, units, strict=True))
    else:
        return None
    return Quantity((length, length), "day")


def _date(form: str, day: str, rest: str) -> Quantity:
    if rest[:1] not in ("", " ", "t", ","):
        raise ValueError(rest)
    first, second = _midnights(form, day)
    since = _since_midnight(rest.lstrip(" t,").upper()) if rest else 0.0
    return Quantity((first + since, second + since), "date")


@lru_cache(maxsize=2**16)
def _midnights(form: str, day: str) -> tuple[float, float]:
    parts = [int(part) for part in re.findall(r"\d+", day)]
    if form == "iso":
        orders = [(*parts, 1)[:3]] * 2
    elif form == "named":
        named = [n for n, name in enumerate(_MONTHS, 1) if name[:3] in day]
        orders = [(parts[-1], *(*named, *parts[:-1], 1)[:2])] * 2
    else:
        first, second, year = parts
        orders = [(year, first, second) if form == "either" else (year, second, first)]
        orders.append((year, second, first))
    seconds = [math.nan, math.nan]
    for style, (year, month, date) in enumerate(orders):
        if year < 100:
            year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
        with suppress(ValueError):
            seconds[style] = datetime(year, month, date, tzinfo=UTC).timestamp()
    if all(map(math.isnan, seconds)):
        raise ValueError(day)
    return seconds[0], seconds[1]


def _since_midnight(text: str) -> float:
    if (clock := _CLOCK.fullmatch(text.lower())) and (length := _duration(clock[0])):
        return round(length.values[0] * 86400, 6)
    moment = time.fromisoformat(re.sub(r" [A-Z]{3,4}$| ", "", text))
    return datetime.combine(datetime(1970, 1, 1), moment, moment.tzinfo or UTC).timestamp()
