"""Intervals and growth rates, as functions of arrays over seeds."""

import numpy as np
from scipy.special import stdtrit

from pobe_gym.arrays import Floats

CONFIDENCE = 0.95
FIT_DECADES = 2


def mean_and_margin(samples: Floats) -> tuple[Floats, Floats]:
    """The mean over axis 0 and the half-width of its Student interval; NaN for one sample."""
    count, mean = len(samples), samples.mean(axis=0)
    if count < 2:
        return mean, np.nan * mean
    error = samples.std(axis=0, ddof=1) / np.sqrt(count)
    return mean, stdtrit(count - 1, (1 + CONFIDENCE) / 2) * error


def paired_interval(differences: Floats) -> tuple[float, float]:
    """A bootstrap interval for the mean of per-seed differences; NaN under three.

    The percentile interval gives the shape. Alone it is too narrow for few seeds (with three it
    covers three times in four), so it is stretched about the mean to the Student interval's width.
    """
    from scipy.stats import bootstrap  # A slow import, which running experiments does not need.

    if len(differences) < 3:
        return np.nan, np.nan
    if not np.ptp(differences):
        return float(differences[0]), float(differences[0])
    low, high = bootstrap(
        (differences,),
        np.mean,
        n_resamples=4000,
        batch=500,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    mean, margin = mean_and_margin(differences)
    stretch = 2 * margin / (high - low) if high > low else 1.0
    return float(mean + stretch * (low - mean)), float(mean + stretch * (high - mean))


def growth_exponent(t: Floats, regret: Floats, decades: float = FIT_DECADES) -> float:
    """The least-squares slope of ln regret on ln t over the last `decades` of rounds.

    It is NaN unless the regret is positive throughout them.
    """
    late = t >= max(10, t[-1] / 10**decades)
    if late.sum() < 3 or regret[late].min() <= 1e-9 * np.abs(regret).max():
        return np.nan
    return float(np.polyfit(np.log(t[late]), np.log(regret[late]), 1)[0])
