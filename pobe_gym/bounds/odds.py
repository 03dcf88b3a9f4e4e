"""What the unseen part of a log adds, if it is like the seen part within a factor in the odds."""

import math

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.bounds.certificates import certificates
from pobe_gym.bounds.model import OutcomeModel
from pobe_gym.bounds.totals import QUANTILE

_STEP = 1e-3


class Unseen:
    """The least sum of the rows' slack, if each outcome's odds are within a factor of a model's.

    This is the sensitivity model of Rosenbaum (2002) and of Kallus and Zhou (2018). The odds are
    those given the row's own signal. The assumption reaches only what the log has seen
    somewhere: outcomes that no logged action tells apart stay at their worst.

    Args:
        slack: What each outcome would add to a row's count, (N, B).
        fits: The likelihood of each row's signal, (N, B).
        basis: Orthonormal rows that span the laws of the actions whose signals were heard.
    """

    def __init__(self, slack: Floats, fits: Floats, basis: Floats, model: OutcomeModel) -> None:
        rows = np.flatnonzero(np.where(fits > 0, slack, 0).max(axis=1) > 0)
        joint = model.forecasts[rows] * fits[rows]
        beliefs = joint / joint.sum(axis=1, keepdims=True)
        gains = (
            certificates(basis, slack[rows], model.forecasts[rows]) if rows.size else slack[rows]
        )
        slopes = np.zeros_like(slack)
        slopes[rows] = beliefs * (gains - (beliefs * gains).sum(axis=1, keepdims=True))
        order = gains.argsort(axis=1)
        self._gains = np.take_along_axis(gains, order, axis=1)
        self._beliefs = np.take_along_axis(beliefs, order, axis=1)
        # The model's doubt, as the further factor in the odds that would cost as much at first.
        slope = (self._worst(1.0)[0] - self._worst(math.exp(_STEP))[0]) / _STEP
        doubt = QUANTILE * math.sqrt(model.variance(slopes)) / slope if slope > 0 else 0.0
        self._doubt = math.exp(min(doubt, 30))

    def least(self, odds: float) -> tuple[float, float]:
        """The sum's least mean, and a variance for the model's doubt and the outcomes' luck."""
        odds = min(odds, 1e30)
        (mean, luck), further = self._worst(odds), self._worst(odds * self._doubt)[0]
        return mean, ((mean - further) / QUANTILE) ** 2 + luck

    def _worst(self, odds: float) -> tuple[float, float]:
        q, gains = self._beliefs, self._gains
        low, high = q / (q + odds * (1 - q)), q / (q + (1 - q) / odds)
        room, spare = high - low, 1 - low.sum(axis=1, keepdims=True)
        worst = low + np.clip(spare - (room.cumsum(axis=1) - room), 0, room)
        means = (worst * gains).sum(axis=1, keepdims=True)
        return float(np.maximum(means, 0).sum()), float((worst * (gains - means) ** 2).sum())
