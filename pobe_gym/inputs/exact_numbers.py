"""The exact number that a float stands for.

People type decimals and fractions, and 0.1, 1/3 and 1 − 0.99999 all reach us with a last digit
that nobody meant. A float that is neither short nor near a simple fraction was *computed*: it
carries rounding noise, so ties and ranks that depend on it need a tolerance.
"""

import math
import re
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

import numpy as np

from pobe_gym.arrays import Floats

RELATIVE_NOISE = 5e-16
"""How far a few operations can move a float, as a share of its size."""

PROBABILITY_NOISE = 5e-16
"""How far they can move a probability, however small: it may be 1 minus another."""

_SHORT_DIGITS = 8
_COINCIDENCE = 1e-3  # At most about this share of computed floats passes for typed.
_RATES = 10**7
_RUN = re.compile(r"0{3,}|9{3,}")


@lru_cache(maxsize=2**14)
def typed_fraction(number: float, noise: float = 0.0) -> Fraction | None:
    """The short decimal or simple fraction within rounding, or `noise`, of `number`, if any."""
    if _is_short(decimal := Decimal(repr(number))):
        return Fraction(decimal)
    exact = Fraction(number)
    for tolerance in filter(None, (max(RELATIVE_NOISE * abs(number), 1e-300), noise)):
        most = (_COINCIDENCE / tolerance) ** 0.5
        simple = exact.limit_denominator(max(1, int(most)))
        if abs(simple - exact) <= tolerance:
            return simple
        rounded = round(number, math.floor(math.log10(_COINCIDENCE / tolerance)))
        if abs(rounded - number) <= tolerance:
            if _is_short(decimal := Decimal(repr(rounded))):
                return Fraction(decimal)
        elif most**2 > _RATES:  # A fraction and a small rate together, such as 1/3 − 1e-7.
            mixed = (exact * _RATES).limit_denominator(int(most / _RATES**0.5)) / _RATES
            if abs(mixed - exact) <= tolerance:
                return mixed
    return None


def as_fraction(number: float, noise: float = 0.0) -> Fraction:
    """`typed_fraction`, or for a computed float the decimal that Python prints."""
    typed = typed_fraction(number, noise)
    return Fraction(repr(number)) if typed is None else typed


def all_typed(numbers: Floats, noise: float = 0.0) -> bool:
    """Whether every entry is a short decimal or a simple fraction."""
    plain = (numbers.round(_SHORT_DIGITS) == numbers) & (np.abs(numbers) < 1e6)
    others = numbers[~plain]
    return all(
        typed_fraction(number, noise) is not None
        for part in (others[:2], others)  # Computed tables give themselves away at once.
        for number in np.unique(part).tolist()
    )


def _is_short(decimal: Decimal) -> bool:
    """Whether it has few places, as money does, or few digits besides runs as in 0.7499999999."""
    _, digits, exponent = decimal.normalize().as_tuple()
    if len(digits) > 15:
        return False
    telling = _RUN.sub("", "".join(map(str, digits)))
    return min(-int(exponent), len(telling)) <= _SHORT_DIGITS
