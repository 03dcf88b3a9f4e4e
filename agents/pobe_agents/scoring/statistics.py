"""Intervals and growth rates, as functions of arrays over seeds."""

import numpy as np
from scipy.special import ndtr, stdtrit

from pobe_gym.arrays import Floats

CONFIDENCE = 0.95
FIT_DECADES = 2
_RESAMPLES = 2000
_ROUNDING = 1e-13


def mean_and_margin(samples: Floats) -> tuple[Floats, Floats]:
    """The mean over axis 0 and the half-width of its Student interval; NaN for one sample."""
    count, mean = len(samples), samples.mean(axis=0)
    if count < 2:
        return mean, np.nan * mean
    error = samples.std(axis=0, ddof=1) / np.sqrt(count)
    return mean, stdtrit(count - 1, (1 + CONFIDENCE) / 2) * error


def paired_p_value(first: Floats, second: Floats) -> float:
    """Of the two-sided paired t-test; 1 if the samples are equal, and NaN for one pair."""
    from scipy.stats import ttest_rel  # A slow import, which rankings do not need.

    gaps = first - second
    if len(gaps) < 2 or not np.isfinite(gaps).all():
        return np.nan
    if np.ptp(gaps) <= noise_in(first, second):
        return float(abs(gaps[0]) <= noise_in(first, second))
    return float(ttest_rel(first, second).pvalue)


def noise_in(*samples: Floats) -> float:
    """The largest difference among these numbers that rounding errors alone may explain."""
    return _ROUNDING * max(float(np.abs(sample).max()) for sample in samples)


def growth_exponent(t: Floats, regret: Floats, decades: float = FIT_DECADES) -> Floats:
    """The least-squares slope of ln regret (..., K) on ln t over the last `decades` of rounds.

    It is NaN unless the regret is positive throughout them.
    """
    late = t >= max(10, t[-1] / 10**decades)
    if late.sum() < 3:
        return np.asarray(np.nan * regret[..., 0])[()]
    is_positive = regret[..., late] > 1e-9 * np.abs(regret).max(axis=-1, keepdims=True)
    x, y = np.log(t[late]), np.log(np.where(is_positive, regret[..., late], np.nan))
    return np.asarray(y @ (x - x.mean()) / (len(x) * x.var()))[()]


def exponent_interval(t: Floats, regrets: Floats) -> tuple[float, float, float]:
    """The `growth_exponent` of the mean of `regrets` (seeds, K), and its 95% bootstrap interval.

    The seeds are resampled. The percentiles are widened as Student's interval is, since plain ones
    are too narrow on few seeds. A resample that has no exponent counts as extreme on both sides.
    """
    count, exponent = len(regrets), float(growth_exponent(t, regrets.mean(axis=0)))
    if count < 2 or np.isnan(exponent):
        return exponent, np.nan, np.nan
    shares = np.random.default_rng(0).multinomial(count, [1 / count] * count, _RESAMPLES) / count
    resampled = growth_exponent(t, shares @ regrets)
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, (1 - CONFIDENCE) / 2))
    tail = max(0.0, tail - np.isnan(resampled).mean())
    low, high = np.nanquantile(np.append(resampled, exponent), [tail, 1 - tail])
    return exponent, float(low), float(high)
