"""The one rule for rounded probabilities: 0.333 means 1/3, and 0.33 might.

Three or more decimals that round a fraction with a denominator up to 12 mean that fraction.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints

MAX_DENOMINATOR = 12
SURE_PLACES = 3
_SCALES = 10.0 ** np.arange(1, 15)
_NOISE = 1e-15
_FRACTIONS = np.unique([n / d for d in range(1, MAX_DENOMINATOR + 1) for n in range(d + 1)])
_BORDERS = (_FRACTIONS[1:] + _FRACTIONS[:-1]) / 2


def nearest_fractions(probabilities: Floats) -> Floats:
    """For each entry, the nearest fraction with a denominator up to 12."""
    return np.asarray(_FRACTIONS[_BORDERS.searchsorted(probabilities)])


def decimal_places(probabilities: Floats) -> Ints:
    """How many decimals each float of a vector shows; 0 if it has no end, and so is not rounded."""
    ends = np.abs(np.rint(probabilities[:, None] * _SCALES) / _SCALES - probabilities[:, None])
    fits = ends <= _NOISE
    return np.where(fits.any(axis=1), fits.argmax(axis=1) + 1, 0)


def typed_places(typed: Sequence[Any], probabilities: Floats) -> Ints:
    """`decimal_places`, but text keeps its trailing zeros, and a fraction counts as 0."""
    places = decimal_places(probabilities)
    for index, entry in enumerate(typed):
        if isinstance(entry, Fraction) or (isinstance(entry, str) and "/" in entry):
            places[index] = 0
        elif isinstance(entry, str | Decimal):
            places[index] = min(max(-int(Decimal(entry).as_tuple().exponent), 0), 300)
    return places


def rounds_a_fraction(probabilities: Floats, places: Ints, fewest: int = SURE_PLACES) -> Bools:
    """Which entries, of at least `fewest` places, round a simple fraction other than themselves."""
    misses = np.abs(probabilities - nearest_fractions(probabilities))
    return (places >= fewest) & (misses > _NOISE) & (misses <= 0.5 * 10.0**-places + _NOISE)


def may_be_rounded(probabilities: Floats) -> Bools:
    """`rounds_a_fraction` from two places up, at the cost of a few passes over a large array."""
    near = (probabilities > 0) & (probabilities < 1)
    entries = probabilities[near]
    misses = np.abs(entries - nearest_fractions(entries))
    # The most places at which each entry could still be a rounding of its fraction.
    scales = 10 ** np.floor(1e-9 - np.log10(2 * np.maximum(misses, _NOISE)))
    ends = np.abs(np.rint(entries * scales) / scales - entries) <= _NOISE
    near[near] = ends & (scales >= 100) & (misses > _NOISE)
    return np.asarray(near)


def with_fractions(law: Floats, places: Ints, fewest: int = SURE_PLACES) -> Floats:
    """`law` (S,) with its rounded fractions restored, if it can then sum to 1.

    The other rounded entries take up the difference, as the last of (0.333, 0.333, 0.334) does.
    Where several would have to, a law that already sums to 1 was not rounded, and stays.
    """
    restored = rounds_a_fraction(law, places, fewest)
    if not restored.any():
        return law
    meant = np.where(restored, nearest_fractions(law), law)
    miss = 1 - math.fsum(meant)
    if abs(miss) <= 4 * _NOISE:
        return meant
    free = (places >= fewest) & (np.abs(meant - nearest_fractions(meant)) > _NOISE)
    if not free.any() or (free.sum() > 1 and abs(law.sum() - 1) <= 4 * _NOISE):
        return law
    share = meant[free].sum()
    if abs(miss) >= min(share, 0.5 * (10.0 ** -places[free | restored]).sum()):
        return law
    meant[free] *= 1 + miss / share
    return meant
