"""Numbers with as many digits as a reader needs."""

import math

MOST_DIGITS = 15


def number(value: float, digits: int = 3, step: float = math.inf) -> str:
    """A figure with `digits` significant digits, or more to show a change of `step`; or a dash."""
    if not math.isfinite(value):
        return "–"
    if value and 0 < step < math.inf:
        needed = first_place(value) - first_place(step) + 1
        digits = min(max(digits, needed), MOST_DIGITS)
    if 10 ** (digits - 1) <= abs(value) < 10**MOST_DIGITS:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def first_place(value: float) -> int:
    """The power of ten of a number's first digit."""
    return math.floor(math.log10(abs(value)) + 1e-9)
