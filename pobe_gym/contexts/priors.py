"""The weights' normal priors, learnt from the lessons by MacKay's (1992) evidence rule."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from pobe_gym.arrays import Floats
from pobe_gym.contexts import basis as kinds
from pobe_gym.contexts.link import count_scores
from pobe_gym.contexts.model import CONSTANT_PRIOR
from pobe_gym.errors import SolverError

BASE_PRIORS = np.array([CONSTANT_PRIOR, 12.0, 0.5, 4.0, 0.075, 0.02, 0.3, 0.1])
"""By kind of feature, a weight's prior variance before any evidence. The numbers share theirs."""

_STRENGTH = 2.0  # How many well-determined weights count as much as the prior above them.
_MOST_SCALE, _UNORDERED_CONSTANT = 30.0, 1.0
# Wrong guesses say little about the weights. If their priors shrank for that, the agent would
# stop exploring and never find out. So the unordered family's factors have a floor, by kind.
_LEAST_UNORDERED = np.array([0.0, 3.0, 0.5, 1.0, 1.0, 0.0, 2.0, 0.0])


class Priors(NamedTuple):
    """For K scores of F features, with the belief that a quadratic log likelihood then gives."""

    means: Floats  # (K, F)
    variances: Floats  # (K, F)
    roots: Floats  # (K, F, F), lower triangular: RᵀR is the posterior covariance
    pulls: Floats  # (K, F): the posterior mean is `means` + Rᵀ `pulls`

    def narrowed(self, size: int) -> "Priors":
        """The same with only the first `size` features."""
        means, variances, roots, pulls = (part[:, :size] for part in self)
        return Priors(means, variances, roots[:, :, :size].copy(), pulls)

    def evidences(self) -> Floats:
        """What each feature adds to the log evidence of those before it, (K, F)."""
        diagonals = np.einsum("kii->ki", self.roots)
        return np.asarray((self.pulls**2 + np.log(diagonals**2 / self.variances)) / 2)


def covariance_roots(hessians: Floats, variances: Floats) -> Floats:
    """R (K, F, F) such that RᵀR is the inverse of the Hessian plus the priors' precision."""
    roots = np.empty_like(hessians)
    for k, hessian in enumerate(hessians):
        factor, failure = dpotrf(hessian + np.diag(1 / variances[k]), lower=True)
        roots[k], singular = dtrtri(factor, lower=True)
        if failure or singular:
            raise SolverError("the model of the outcome has no finite fit on these rows")
    return roots


def prior_means(slots: Any, outcomes: int) -> Floats:
    """The weights' prior means (K, F): other models' scores are averaged, and all else is 0.

    Such a model gives one score if there are two outcomes, and otherwise one for each.
    """
    means = np.zeros((count_scores(outcomes), len(slots)))
    if len(places := np.flatnonzero(slots["kind"] == kinds.SCORE)):
        models, own = np.divmod(slots["index"][places] - kinds.MAX_CURVED, max(len(means) - 1, 1))
        means[own + (len(means) > 1), places] = 1 / len(np.unique(models))
    return means


def choose_priors(
    slots: Any, means: Floats, hessians: Floats, targets: Floats, scales: Floats
) -> Priors:
    """The priors for the log likelihood targets·w − wᵀHw / 2.

    A variance becomes the weights' sum of squares over how many of them the data determine. The
    rule is applied to each kind of feature, then to each column's flags, and then to each weight,
    each drawn toward the one before. The ordered family's constant may be as large as it needs,
    so that a rare outcome can be believed rare.

    Args:
        scales: Each family's factors on `BASE_PRIORS`, (2, KINDS). They are updated.
    """
    kind, base, strength = slots["kind"], BASE_PRIORS.copy(), _STRENGTH
    base[[kinds.NUMBER, kinds.STRAIGHT]] /= max(np.count_nonzero(kind == kinds.NUMBER), 4)
    group = np.where(kind == kinds.FLAG, kinds.KINDS + slots["column"], kind)
    families = [slice(0, 1), slice(1, None)][: len(hessians)]
    variances = (scales * base)[np.minimum(np.arange(len(hessians)), 1)][:, kind]
    targets = targets[:, :, None] - hessians @ means[:, :, None]
    for _ in range(2):
        roots = covariance_roots(hessians, variances)
        squares = (np.swapaxes(roots @ targets, 1, 2) @ roots)[:, 0] ** 2
        determined = np.maximum(1 - np.einsum("kij,kij->kj", roots, roots) / variances, 0.0)
        for scale, family in zip(scales, families, strict=False):
            sums, counts = squares[family].sum(axis=0), determined[family].sum(axis=0)
            by_kind = np.bincount(kind, sums, kinds.KINDS) / base + strength
            by_kind /= np.bincount(kind, counts, kinds.KINDS) + strength
            scale[:] = np.clip(by_kind, _LEAST_UNORDERED if family.start else 0.0, _MOST_SCALE)
            shared = (scale * base)[kind]
            by_group = np.bincount(group, sums)[group] + strength * shared
            by_group /= np.bincount(group, counts)[group] + strength
            shared = np.where(kind == kinds.FLAG, by_group, shared)
            variances[family] = squares[family] + strength * shared
            variances[family] /= determined[family] + strength
        variances[0, 0], variances[1:, 0] = CONSTANT_PRIOR + squares[0, 0], _UNORDERED_CONSTANT
    roots = covariance_roots(hessians, variances)
    return Priors(means, variances, roots, (roots @ targets)[:, :, 0])
