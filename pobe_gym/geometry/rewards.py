"""Differences of rewards, with how far each can be trusted."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.inputs.exact_numbers import RELATIVE_NOISE, all_typed

if TYPE_CHECKING:
    from pobe_gym.solvers.rational import Rationals

TIE_TOLERANCE = 1e-11
"""Computed rewards tie if they differ by less than this share of their size or their range."""

_FEW_LEVELS = 400
_WHOLE_STEP = 10.0  # Even between two far levels, the cents of the smaller must be kept.


class Rewards:
    """A table of rewards (A, B). Typed ones are exact, and computed ones carry noise."""

    def __init__(self, table: Floats) -> None:
        self.table = table

    @cached_property
    def is_typed(self) -> bool:
        """Whether every reward is a short decimal or a simple fraction."""
        return all_typed(self.table)

    @cached_property
    def exact(self) -> Rationals:
        """The table as fractions."""
        from pobe_gym.solvers.rational import rationals

        return rationals(self.table)

    @cached_property
    def errors(self) -> Floats:
        """How far each float may lie from the number that was meant."""
        sizes = np.abs(self.table)
        errors = 2 * RELATIVE_NOISE * sizes
        if self.is_typed:
            return errors
        # Such as 0.1 + 0.2 − 0.3, which is all noise.
        residue = sizes < 1e-14 * min(sizes.max(), 100.0)
        errors += TIE_TOLERANCE * np.minimum(sizes, np.ptp(self.table))
        return np.where(residue, 2 * sizes, errors)

    @cached_property
    def fineness(self) -> float:
        """How many of the smallest differences that matter make up the rewards' range."""
        levels = np.unique(self.table)
        steps = np.diff(levels)
        steps = steps[steps > 4 * RELATIVE_NOISE * np.abs(levels[1:])]
        if not len(steps):
            return 1.0
        if len(steps) <= _FEW_LEVELS and self.is_typed:
            step = steps.min()
        else:  # Among many levels some are close by chance, so the densest quarter decides.
            step = np.partition(steps, len(steps) // 4)[len(steps) // 4] * len(steps) / 10
        if self.table.size <= _FEW_LEVELS:
            step = min(step, _WHOLE_STEP)
        return float((levels[-1] - levels[0]) / step)

    def differences(self, action: int, others: Any) -> tuple[Floats, Floats]:
        """r(action) − r(others), and a bound on each entry's error. Equal floats tie exactly."""
        differences = self.table[action] - self.table[others]
        return differences, (self.errors[action] + self.errors[others]) * (differences != 0)

    def exact_differences(self, action: int, others: Any, benefit: int = 0) -> Rationals:
        """The same in fractions. Computed ones move by `benefit` times their errors."""
        from pobe_gym.solvers.rational import rationals

        differences = self.exact[action] - self.exact[others]
        if benefit and not self.is_typed:
            errors = self.differences(action, others)[1]
            # Powers of two keep the fractions short.
            powers = np.ldexp(np.sign(errors), np.frexp(errors)[1])
            differences = differences + benefit * rationals(powers)
        return np.asarray(differences)
