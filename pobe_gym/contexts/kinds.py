"""One column: how its kind is decided from its values, and how each value then becomes a cell."""

from __future__ import annotations

import math
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.contexts.cells import LARGEST, Value, format_4_cell, word_code
from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import as_choice, shown
from pobe_gym.inputs.files import tidy_name
from pobe_gym.inputs.parsing import ANSWERS, fold
from pobe_gym.inputs.quantities import COMMA, DAYS, POINT, Quantity, is_currency, parse

KINDS = NUMBER, CATEGORY, TEXT, IGNORED = "number", "category", "text", "ignored"
ENOUGH_VALUES = 30
"""A column's kind is settled for good once it has held so many values, not all alike."""

_CODE_TITLE = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|zip5?|plz|(zip|post|postal|pin)?(?<!of[ _])code))|.*[a-z](I[dD]|Code)"
)
_CODE = re.compile(r"0\d+|\d{16,}")
_FIGURES = re.compile(r"(?!\d{16})(\D{0,4} |\W)?\d[\d\W]*+([^\d\W]{1,12}+[\d\W]*+){0,2}")
_VECTOR = re.compile(r"\[\s*(np\.\w+\()?-?\d+\.\d+\S*\s+(np\.|-?\d).*\]$", re.DOTALL)
_NUMERAL = re.compile(r"-?\d{1,40}(\.\d*)?")
# A word of a text. Thai, Japanese and Chinese put no spaces between theirs.
_TOKEN = re.compile(r"[\u0e00-\u0eff]{1,4}|[\u3040-\u9fff]{1,2}|[^\W\d]\S*")
_LAST_SECOND = 6e10
_POINT_CURRENCIES = ("usd", "gbp", "inr", "jpy")


class ReadingWarning(UserWarning):
    """A column could have been meant otherwise than it was read. The message gives the remedy."""


class Column(NamedTuple):
    """How one column is read. It never changes in place, so a bad row can leave no trace.

    Attributes:
        given: The kind that the user gave, if any.
        unit: Of a number, as in `Quantity`. It is "answer" for a category of yes and no.
        style: Of a number or a date, once a value has called for one.
        is_style_shown: Whether a value has proved that style.
        is_doubtful: Whether it is a guess that the user was warned of.
        sample: Its values so far, or `None` once its kind is settled.
        is_format_4: Whether it is read by `format_4_cell`.
    """

    title: str
    given: str | None = None
    kind: str = NUMBER
    unit: str = ""
    style: int | None = None
    is_style_shown: bool = False
    is_doubtful: bool = False
    sample: tuple[Value, ...] | None = ()
    is_format_4: bool = False

    @classmethod
    def new(cls, title: str, kind: str | None = None) -> Column:
        """A column that has held no value."""
        return cls(title, kind, kind or NUMBER, sample=None if kind in (TEXT, IGNORED) else ())

    @property
    def is_open(self) -> bool:
        """Whether it has held nothing yet, and nobody has given its kind."""
        return self.sample == () and self.given is None and not self.is_format_4

    @property
    def is_settled(self) -> bool:
        """Whether no later value can change its kind or its style."""
        return self.sample is None and (self.kind != NUMBER or self.style is not None)

    @property
    def keeps_numbers(self) -> bool:
        """Whether a number is its own cell."""
        is_label = self.is_format_4 and format_4_cell(0, self.title) != 0
        return self.kind == NUMBER and self.unit != "date" and not is_label

    def decided(self, values: Sequence[Value], count: int) -> Column:
        """The column after `count` more values, of which these are all or a fair sample."""
        if self.sample is None or not values:
            return self
        if len(self.sample) >= ENOUGH_VALUES and set(values) == {self.sample[0]}:
            return self
        sample, count = (*self.sample, *values), len(self.sample) + count
        distinct = list(dict.fromkeys(sample))
        is_settled = count >= ENOUGH_VALUES and len(distinct) > 1
        if count >= ENOUGH_VALUES:
            sample = (*distinct[:1],) * ENOUGH_VALUES
        column = self._replace(sample=None if is_settled else sample)
        amounts = _alike([found for found in map(_quantity, distinct) if found])
        units = _units(amounts)
        kind = self.given or _kind(self.title, distinct, amounts, units)
        kind = TEXT if (self.kind, kind) == (TEXT, CATEGORY) else kind
        if self.is_format_4:
            return column._replace(kind=CATEGORY if kind == TEXT else kind)
        if not self.given and any(_VECTOR.match(str(value)) for value in distinct):
            raise InputError(
                f"the column {shown(self.title)} holds lists of numbers; give each entry a column "
                "of its own"
            )
        if kind != NUMBER:
            is_answer = kind == CATEGORY and all(fold(value) in ANSWERS for value in distinct)
            return column._replace(kind=kind, unit="answer" * is_answer, style=None)
        unit = self.unit if self.unit in units else "day" if "day" in units else min(units or [""])
        styles = Counter(amount.style for amount in amounts if amount.style is not None)
        if not styles or self.style is not None:
            return column._replace(kind=kind, unit=unit)
        style = COMMA if styles[COMMA] > styles[POINT] else POINT
        return column._replace(kind=kind, unit=unit, style=style, is_style_shown=True)

    def needs_style(self, values: Sequence[Value]) -> bool:
        """Whether it has no style yet, and one of these values has two meanings."""
        if self.style is not None or self.kind != NUMBER or self.is_format_4:
            return False
        return any(found and found.is_ambiguous for found in map(_quantity, values))

    def styled(self, values: Sequence[Value], usual: int | None, is_hint: bool = False) -> Column:
        """The column with a style for values that all have two meanings, such as 1,200.

        Args:
            usual: The style of the table's other columns, if they have one.
            is_hint: Whether only the file's semicolons suggest that style.
        """
        if self.unit == "date":
            return self._replace(style=usual)
        amounts = [found for found in map(_quantity, values) if found]
        unclear = [amount.values for amount in amounts if amount.is_ambiguous]
        grouped = POINT if abs(unclear[0][POINT]) > abs(unclear[0][COMMA]) else COMMA
        has_hundreds = any(a.values[0] == a.values[1] >= 100 for a in amounts)
        if self.unit in _POINT_CURRENCIES:
            return self._replace(style=POINT)
        if is_currency(self.unit) or (has_hundreds and len(unclear) >= 5):
            return self._replace(style=grouped)
        if usual != COMMA or (grouped == POINT and not is_hint):
            return self._replace(style=COMMA if usual == COMMA else POINT)
        wholes = [abs(pair[grouped]) for pair in unclear]
        are_round = all(whole % 100 == 0 for whole in wholes)
        style = grouped if are_round or (max(wholes) >= 10_000 and not is_hint) else 1 - grouped
        self.warn(
            f"its numbers have two meanings, so that one is read as {unclear[0][style]:.15g} and "
            f"not as {unclear[0][1 - style]:.15g}; to settle it, write them with no mark for "
            "thousands, and with more or fewer than three decimals"
        )
        return self._replace(style=style, is_doubtful=True)

    def read(self, value: Value) -> tuple[float, Column]:
        """A value's cell, and the column with any style or currency that the value has shown."""
        if self.kind == IGNORED:
            return math.nan, self
        if self.is_format_4:
            return format_4_cell(value, self.title), self
        if self.kind != NUMBER:
            if type(value) is float and value % 1 and not self.given:
                self.warn(
                    "it is read as words, but holds fractions too; if it is a column of amounts, "
                    f"give kinds={{{self.title!r}: 'number'}}"
                )
            return word_code(fold(value) if self.kind == TEXT else self._label(value)), self
        amount = _quantity(value)
        if amount is None or (scale := self.scale(amount.unit, value)) is None:
            if any(map(str.isdigit, str(value))):
                self.warn(
                    "some of its values cannot be read as the others are, and count as words; "
                    f"write them alike, or give kinds={{{self.title!r}: 'category'}}"
                )
            return word_code(self._label(value)), self
        if not self.given and isinstance(value, str) and _CODE.fullmatch(value):
            self.warn(
                "it is read as numbers, but some look like codes, as 02101 does; if they are, "
                f"give kinds={{{self.title!r}: 'category'}}"
            )
        column, style = self, self.style if amount.style is None else amount.style
        if not self.unit and is_currency(amount.unit):
            column = column._replace(unit=amount.unit)
        if self.style is None and style is not None:
            column = column._replace(style=style, is_style_shown=True)
        elif style != self.style and self.unit == "date":
            raise InputError(
                f"the column {shown(self.title)} has dates with the day first and with the month "
                f"first, such as {shown(value)}; write them as 2024-01-31"
            )
        if style is None and amount.is_ambiguous and self.unit == "date":
            return math.nan, column
        number = amount.values[style or 0] * scale
        number = round(number, 6) if self.unit == "date" else number
        return number if abs(number) <= LARGEST else math.nan, column

    def written(self, number: float) -> str:
        """A number with its unit. It never has three decimals, which would have two meanings."""
        whole, _, decimals = repr(float(number)).removesuffix(".0").partition(".")
        mark = "," if self.style == COMMA else "."
        fraction = mark + decimals + "0" * (len(decimals) == 3) if decimals else ""
        return f"{whole}{fraction} {self.unit}{'s' * (self.unit in DAYS)}"

    def unclear_date(self, values: Sequence[Value]) -> str | None:
        """What to tell the user if these values hold dates whose order nothing has shown."""
        if self.unit != "date" or not self.needs_style(values):
            return None
        return (
            "its dates could have the day or the month first; write them as 2024-01-31, or give "
            f"kinds={{{self.title!r}: 'ignored'}}"
        )

    def check_use(self, values: Sequence[Value], cells: Floats) -> None:
        """Warn if a table's column holds figures that were taken for words and teach nothing."""
        if self.kind != CATEGORY or self.given or _CODE_TITLE.fullmatch(self.title):
            return
        figures = [value for value in values if _FIGURES.fullmatch(str(value))]
        is_figures = len(figures) > max(len(values) / 2, ENOUGH_VALUES)
        if is_figures and 2 * len(np.unique(cells)) > np.count_nonzero(cells == cells):
            self.warn(
                f"values such as {shown(figures[0])} count as words, and they seldom recur. If "
                f"they are amounts, write them alike and give kinds={{{self.title!r}: 'number'}}; "
                "if they are labels, give the kind 'category' or 'ignored'"
            )

    def warn(self, doubt: str) -> None:
        """Tell the user of a doubt about this column."""
        warnings.warn(f"the column {shown(self.title)}: {doubt}", ReadingWarning, stacklevel=2)

    def _label(self, value: Value) -> str:
        """What all spellings of a category share, such as 02101 and 2101.0, or Y and yes."""
        word = fold(value)
        if self.unit == "answer" and (word in ANSWERS or word in ("0", "1", "0.0", "1.0")):
            return "yes" if ANSWERS.get(word, word.startswith("1")) else "no"
        word = {"true": "1", "false": "0"}.get(word, word)
        if isinstance(value, float) and value.is_integer():
            word = str(int(value))
        if not _NUMERAL.fullmatch(word):
            return word
        whole, _, fraction = word.partition(".")
        return repr(float(word)) if fraction.strip("0") else f"{int(whole)}.0"

    def scale(self, unit: str, value: Value) -> float | None:
        """What turns a number in `unit` into this column's unit, or `None` if nothing does."""
        if unit == self.unit or (not unit and self.unit != "date"):
            return 1.0
        if self.unit == "date":  # An environment's rows give dates as their seconds.
            size = _LAST_SECOND if isinstance(value, str) else abs(value)
            return 1.0 if size < _LAST_SECOND and (size > 1e8 or size % 86400 == 0) else None
        if unit in DAYS and self.unit in DAYS:
            return DAYS[unit] / DAYS[self.unit]
        if is_currency(unit) and is_currency(self.unit):
            raise InputError(
                f"the column {shown(self.title)} holds amounts in {self.unit.upper()}, and "
                f"{shown(value)} is in another currency; convert them to one"
            )
        if unit in DAYS and not self.unit:
            self.warn(f"its numbers had no unit, and are now taken for {unit}s; write them alike")
        return 1.0 if not self.unit and (unit in DAYS or is_currency(unit)) else None


def checked_kinds(kinds: Any) -> dict[str, str]:
    """A user's `kinds=`."""
    if not isinstance(kinds, Mapping | None):
        raise InputError(f"kinds must be like {{'zip': 'category'}}, not {shown(kinds)}")
    pairs = (kinds or {}).items()
    return {tidy_name(title): as_choice(kind, "kind", KINDS) for title, kind in pairs}


def _quantity(value: Value) -> Quantity | None:
    if not isinstance(value, str):
        return Quantity((float(value),) * 2 if abs(value) <= LARGEST else (math.inf,) * 2)
    if (answer := ANSWERS.get(value.casefold())) is not None:
        return Quantity((float(answer),) * 2)
    return parse(value)


def _alike(amounts: list[Quantity]) -> list[Quantity]:
    """Those that count as numbers: 12 kg does among kilograms, and 12 High Street does not."""
    labels = Counter(a.unit for a in amounts if a.unit not in ("", "date", *DAYS))
    words = {unit for unit, count in labels.items() if count < 0.8 * labels.total()}
    return [a for a in amounts if a.unit not in words or is_currency(a.unit)]


def _units(amounts: Sequence[Quantity]) -> list[str]:
    """The units in use, without those so rare that they may be slips."""
    counts = Counter(amount.unit for amount in amounts if amount.unit)
    return [unit for unit, count in counts.items() if count > len(amounts) / 20]


def _kind(title: str, values: list[Value], amounts: list[Quantity], units: list[str]) -> str:
    """The kind of a column that holds these distinct values."""
    texts = [value for value in values if isinstance(value, str)]
    answers = sum(fold(text) in ANSWERS and fold(text) not in ("true", "false") for text in texts)
    if not values:
        return NUMBER
    if 2 * (len(amounts) - answers) < len(values):
        words = sum(len(_TOKEN.findall(text)) for text in texts) / len(values)
        return TEXT if words >= (2.5 if len(values) >= 20 else 5) else CATEGORY
    if units:
        return CATEGORY if _CODE_TITLE.fullmatch(title) else NUMBER
    are_whole = all(a.values[a.style or 0] % 1 == 0 and not a.is_ambiguous for a in amounts)
    is_code = _CODE_TITLE.fullmatch(title) or any(
        _CODE.fullmatch(str(value)) for value in values if not isinstance(value, float)
    )
    return CATEGORY if is_code and are_whole else NUMBER
