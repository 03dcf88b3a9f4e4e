"""From the rows' scores to a lower bound on the sum of their targets."""

import math

import numpy as np
from scipy.special import gammaincinv, ndtri

from pobe_gym.arrays import Floats
from pobe_gym.bounds.scores import Scores

TAIL = 0.018
"""The nominal chance that one bound fails. It is below 2.5% to allow for the approximations."""

QUANTILE = float(-ndtri(TAIL))

_UNDRAWN = 0.35  # The weight of one more jump, of the worst kind, that the log did not draw.


class LowerBound:
    """A bound on Σu that fails with a chance of about `TAIL`.

    Each row counts as sure + λ·(weighted − sure). A row with a tiny chance has λ < 1, so that it
    cannot drown the others. The λ are chosen by the belief, and not by the signals.

    The margin is a quantile of the Bayesian bootstrap of the jumps, with a worst jump added
    (Gaffke 2005; Fay and Feuer 1997), from a gamma law that has its first three cumulants. With
    many jumps it is the normal margin, and with none it is the bound for a Poisson count of 0.

    Args:
        bias: By how much the sum of the weighted scores may be too high because of each row, (N,).
        extra: The same, for rows that are missing from those that were drawn.

    Attributes:
        trust: The λ, (N,).
        centre: The sum of the rows' counts.
        sure: The bound that holds with certainty.
    """

    def __init__(self, scores: Scores, bias: Floats | None = None, extra: float = 0.0) -> None:
        self.trust = trust = _trust(scores)
        self.sure = float(scores.sure.sum())
        self.centre = self.sure + float(trust @ (scores.weighted - scores.sure))
        drop = float((trust * scores.drop).max())
        self._shift = _UNDRAWN * drop
        self._variance = float(trust**2 @ scores.variance) + _UNDRAWN * drop**2
        self._third = 2 * (_UNDRAWN * drop**3 - float(trust**3 @ (scores.variance * scores.jump)))
        self._shift += (0.0 if bias is None else float(trust @ bias)) + extra * float(trust.max())

    def total(self, rise: float = 0.0, variance: float = 0.0) -> float:
        """The bound, after an assumption that adds `rise` to the sum, with this variance."""
        margin = self._shift + _quantile(self._variance + variance, self._third)
        return max(self.centre + rise - margin, self.sure)

    @staticmethod
    def expected_loss(scores: Scores, copies: float = 1.0) -> float:
        """How far the belief expects the bound to lie below the certificates' sum, if each row
        stood for so many."""
        return _loss(scores, _trust(scores, copies), copies)


def _trust(scores: Scores, copies: float = 1.0) -> Floats:
    """min(1, cap / size) for each row, with the cap that the belief expects to lose least."""
    sizes = np.where(scores.promise > 0, scores.drop + np.sqrt(scores.risk), np.inf)
    finite = sizes[np.isfinite(sizes) & (sizes > 0)]
    if not finite.size:
        return np.isfinite(sizes).astype(float)
    sizes = np.maximum(sizes, finite.min())
    caps = np.append(np.geomspace(finite.max(), np.quantile(finite, 0.01) / 2, 30), 0.0)
    cap = min(caps, key=lambda cap: _loss(scores, np.minimum(cap / sizes, 1), copies))
    return np.asarray(np.minimum(cap / sizes, 1))


def _loss(scores: Scores, trust: Floats, copies: float) -> float:
    drop = (trust * scores.drop).max()
    forgone = copies * (1 - trust) @ np.maximum(scores.promise, 0)
    variance = copies * trust**2 @ scores.risk + _UNDRAWN * drop**2
    return float(forgone + _UNDRAWN * drop + QUANTILE * math.sqrt(variance))


def _quantile(variance: float, third: float) -> float:
    """The upper `TAIL` quantile of Pearson's type III law with mean 0 and these cumulants."""
    spread = math.sqrt(variance)
    skew = third / spread**3 if spread > 1e-100 else 0.0
    if abs(skew) < 1e-4:
        return QUANTILE * spread
    shape = max(4 / skew**2, _UNDRAWN)
    quantile = gammaincinv(shape, 1 - TAIL if skew > 0 else TAIL)
    return float(spread * abs(quantile - shape) / math.sqrt(shape))
