"""The Gaussian belief about the weights, by Laplace's method."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import fmin_l_bfgs_b

from pobe_gym.arrays import Floats
from pobe_gym.contexts.design import Derivatives, Design, Likelihood
from pobe_gym.contexts.link import cuts_of
from pobe_gym.contexts.priors import Priors, covariance_roots

_TOLERANCE, _ITERATIONS = 0.2, 20  # The first is in standard errors.
_RENEWALS = 4


class Point(NamedTuple):
    """Weights and cuts, and what the lessons make of them."""

    weights: Floats  # (K, F)
    cuts: Floats  # (B,)
    scores: Floats  # (N, K)
    derivatives: Derivatives
    gradient: Floats  # (K, F): of minus the log posterior


def find_mode(
    design: Design, likelihood: Likelihood, priors: Priors, cuts: Floats, curvature: float
) -> tuple[Point, Floats]:
    """The likeliest point, and the weights' covariances there, (K, F, F).

    L-BFGS runs in coordinates that make the Hessian about the identity, until it is within a
    fraction of a standard error of the mode. The gaps between the cuts are fitted too, with a
    standard normal prior on their logarithms. A likelihood that is not concave may have no clear
    mode: after a few renewals of the Hessian, the best point so far stands.

    Args:
        curvature: The lessons' total for the ordered score, which sets the scale of the gaps.
    """
    roots, size, usual = priors.roots, priors.means.size, np.log(4 / len(cuts))
    start = priors.means + (priors.pulls[:, None] @ roots)[:, 0]
    logs, log_step = np.log(np.diff(cuts[1:])), 1 / np.sqrt(1 + 2 * curvature)
    best: list[tuple[float, Point]] = []

    def objective(step: Floats) -> tuple[float, Floats]:
        weights = start + (step[:size].reshape(len(start), 1, -1) @ roots)[:, 0]
        widths = np.exp(log_widths := logs + log_step * step[size:])
        scores, at = design.scores(weights), cuts_of(widths)[: len(cuts)]
        found, away, excess = likelihood(at, scores), weights - priors.means, log_widths - usual
        value = ((away**2 / priors.variances).sum() + excess @ excess) / 2 - found.totals.sum()
        gradient = away / priors.variances - design.gather(found.gradients)
        if not best or value < best[0][0]:
            best[:] = [(value, Point(weights, at, scores, found, gradient))]
        by_width = widths * (np.cumsum(found.by_cut[:1:-1])[::-1] - found.by_cut.sum() / 2)
        return value, np.append(roots @ gradient[:, :, None], log_step * (excess - by_width))

    for _ in range(_RENEWALS):
        origin = np.zeros(size + len(logs))
        fmin_l_bfgs_b(objective, origin, pgtol=_TOLERANCE, factr=0, maxiter=_ITERATIONS)
        point = best[0][1]
        start, logs = point.weights, np.log(np.diff(point.cuts[1:]))
        roots = covariance_roots(design.hessians(point.derivatives.curvatures), priors.variances)
        if np.abs(roots @ point.gradient[:, :, None]).max() < 3 * _TOLERANCE:
            break
    return point, np.swapaxes(roots, 1, 2) @ roots
