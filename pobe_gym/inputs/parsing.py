"""What one cell of a user's table means: a gap, a number, a word, or one of a game's names."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pobe_gym.inputs.files import tidy_name

GAPS = frozenset(
    {"", "na", "n/a", "nan", "nat", "<na>", "null", "#n/a", "?", "-", "--", "–", "—", ".", "\\n"}
    | {"#div/0!", "#value!", "#ref!", "#num!"}
)
"""How people and their tools write a missing value, in lower case."""
ANSWERS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}

_DECORATED = re.compile(r"([-+]?)[$€£¥]? ?([-+]?[\d.,][\d.,' ]*(?:e[-+]?\d+)?) ?([$€£¥%]?)")
_GROUPED = {
    ".": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:(?:,\d\d)*[,' ]\d{3})+|\d*)(?:\.\d*)?(?:e[-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[.' ]\d{3})+|\d*)(?:,\d*)?(?:e[-+]?\d+)?"),
}
_BARE = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


def fold(text: object) -> str:
    """Text without differences of case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


def typed_number(text: str, decimal: str = ".") -> float | None:
    """The number in text such as 1.5e3, 1,5, $1,200, (3.50) or 12%, or `None`.

    `decimal` is the mark that settles what could be read both ways, such as 1,234.
    """
    parts = _DECORATED.fullmatch(signed(fold(text)))
    if parts is None:
        return None
    for mark in (decimal, "." if decimal == "," else ","):
        if not math.isnan(number := marked_number(parts[1] + parts[2].strip(), mark)):
            return number / (100 if parts[3] == "%" else 1)
    return None


def signed(text: str) -> str:
    """Text with the minus of −3, (3) or 3- in front, and with plain apostrophes."""
    text = text.replace("−", "-").replace("’", "'")
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1]
    if text.endswith((",-", ".-", ",–", ".–")):  # A whole amount, as German and Swiss prices have.
        return text[:-1] + "00"
    return "-" + text[:-1] if text.endswith("-") else text


def marked_number(digits: str, decimal: str) -> float:
    """The number in digits that have this decimal mark and may be grouped, or else NaN."""
    try:
        if _GROUPED[decimal].fullmatch(digits):
            return float(digits.translate(_BARE[decimal]))
    except ValueError:
        pass
    return math.nan


class Names:
    """Finds which of a game's outcomes, actions or signals a cell means.

    A cell means the name that it spells, whatever its case and spacing. A number means the name
    that is that number. It is an index from 0 only if no name is a number other than its own
    index: among outcomes named 1, 2 and 3, a stray 0 is a mistake.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._exact = {name: index for index, name in enumerate(names)}
        keys = [_key(name) for name in names]
        if all(name == f"{i:0{len(names[-1])}b}" for i, name in enumerate(names)):
            keys = list(names)  # A bandit's outcomes, such as 010, are patterns and not numbers.
        counts = Counter(keys)
        self._loose = {key: index for index, key in enumerate(keys) if counts[key] == 1}
        self.takes_indices = all(isinstance(key, str) or key == i for i, key in enumerate(keys))

    def named(self, cell: Any) -> int | None:
        """The index of the name that `cell` spells, if any."""
        if isinstance(cell, str) and (exact := self._exact.get(tidy_name(cell))) is not None:
            return exact
        is_gap = not isinstance(cell, str) and (cell is None or cell != cell)
        return None if is_gap else self._loose.get(_key(cell))

    def find(self, cell: Any) -> int | None:
        """The index that `cell` means, as a name or as an index, if any."""
        if (index := self.named(cell)) is not None or not self.takes_indices:
            return index
        key = _key(cell)
        if len(self.names) == 2 and key in ("false", "true"):
            return int(key == "true")
        is_index = isinstance(key, float) and key.is_integer() and 0 <= key < len(self.names)
        return int(key) if is_index else None


def _key(cell: Any) -> float | str:
    """What all the spellings of one name share."""
    word = fold(cell)
    number = typed_number(word)
    return word if number is None else float(f"{number:.15g}")
