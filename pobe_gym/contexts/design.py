"""The lessons of a log as matrices: their features, and their likelihood's derivatives."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.compiler import BoundKernel, subroutine
from pobe_gym.compiler.algebra import assign
from pobe_gym.contexts.basis import FLAG, LANDMARK, Basis, Features, fill, new_features
from pobe_gym.contexts.link import Link, differentiate, new_link, predict
from pobe_gym.contexts.log import Log

_BLOCK_CELLS, _KEPT_BLOCKS = 2**17, 512


@subroutine
def _fill_rows(basis: Basis, features: Features, log: Log, rows: Ints, out: Floats) -> None:
    for index, row in enumerate(rows):
        fill(basis, log.cells[row], log.extras[row], features)
        assign(out[index], features.values)


class Design:
    """The features Φ (N, F) of N rows of a log. Past 512 MiB, blocks are computed at each use."""

    def __init__(self, basis: Basis, log: Log, rows: Ints) -> None:
        self._fill = BoundKernel(_fill_rows, basis, new_features(basis), log).call
        self._rows, self._basis = rows, basis
        self.renew()

    def renew(self) -> None:
        """Take the features that the basis has now."""
        self.size: int = self._basis.status["size"].item()
        self._step, self._kept = max(_BLOCK_CELLS // self.size, 256), dict[int, Floats]()

    def narrow(self, size: int) -> None:
        """Keep only the first `size` features, here and in the basis."""
        self._basis.status["size"] = self.size = size
        self._kept = {start: block[:, :size].copy() for start, block in self._kept.items()}

    def __iter__(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(self._rows), self._step):
            part = slice(start, start + self._step)
            if (block := self._kept.get(start)) is None:
                block = self.features(part)
                if len(self._kept) < _KEPT_BLOCKS:
                    self._kept[start] = block
            yield part, block

    def features(self, part: slice | Ints) -> Floats:
        """The features of some of the rows."""
        rows = self._rows[part]
        self._fill(rows, block := np.empty((len(rows), self.size)))
        return block

    def centre(self, weights: Floats) -> Floats:
        """Give flags and landmarks a weighted mean of 0. Returns each feature's mean square."""
        slots, shares = np.asarray(self._basis.slots)[: self.size], weights / weights.sum()
        is_centred: Bools = (slots["kind"] == FLAG) | (slots["kind"] == LANDMARK)
        sums = sum(
            np.array([shares[part] @ block, shares[part] @ block**2]) for part, block in self
        )
        means, squares = np.asarray(sums)
        slots["mean"] = means = means * is_centred
        for block in self._kept.values():
            block -= means
        return np.asarray(np.maximum(squares - means**2, 0.0))

    def scores(self, weights: Floats) -> Floats:
        """Φ wᵀ, (N, K)."""
        return np.concatenate([block @ weights.T for _, block in self])

    def gather(self, values: Floats) -> Floats:
        """valuesᵀ Φ, (K, F)."""
        return np.asarray(sum(values[part].T @ block for part, block in self))

    def hessians(self, curvatures: Floats) -> Floats:
        """Φᵀ diag(h) Φ for each score, (K, F, F). Rows of next to no curvature are left out."""
        hessians = np.zeros((curvatures.shape[1], self.size, self.size))
        roots = np.sqrt(np.where(curvatures > 0.02 * curvatures.mean(axis=0), curvatures, 0.0)).T
        for part, block in self:
            for hessian, values in zip(hessians, roots[:, part], strict=True):
                scaled = block[rows := values.nonzero()[0]]
                scaled *= values[rows, None]
                hessian += scaled.T @ scaled
        return hessians


class Derivatives(NamedTuple):
    """Of the lessons' weighted log likelihood, at some scores."""

    totals: Floats  # (2,): its value in each family
    gradients: Floats  # (N, K)
    curvatures: Floats  # (N, K), at least 0
    by_cut: Floats  # (B,)


Likelihood = Callable[[Floats, Floats], Derivatives]


@subroutine
def _differentiate_rows(
    link: Link,
    likelihoods: Floats,
    lessons: Ints,
    weights: Floats,
    cuts: Floats,
    scores: Floats,
    totals: Floats,
    gradients: Floats,
    curvatures: Floats,
    by_cut: Floats,
) -> None:
    for index, weight in enumerate(weights):
        assign(link.scores, scores[index])
        predict(link, cuts, 0.5 if scores.shape[1] > 1 else 1.0)
        differentiate(link, likelihoods[lessons[index]])
        for family in range(min(scores.shape[1], 2)):
            totals[family] += weight * np.log(link.families[family].evidence)
        for k in range(scores.shape[1]):
            gradients[index, k] = weight * link.gradients[k]
            curvatures[index, k] = weight * max(link.curvatures[k], 0.0)
        for b in range(1, len(cuts)):
            by_cut[b] += weight * link.by_cut[b]


def likelihood_of(likelihoods: Floats, lessons: Ints, weights: Floats) -> Likelihood:
    """A function of the cuts (B,) and the scores (N, K), for lessons (N,) of these weights."""
    link = new_link(likelihoods.shape[1])
    call = BoundKernel(_differentiate_rows, link, likelihoods, lessons, weights).call

    def at(cuts: Floats, scores: Floats) -> Derivatives:
        gradients, curvatures = np.empty((2, *scores.shape))
        found = Derivatives(np.zeros(2), gradients, curvatures, np.zeros(len(cuts)))
        call(cuts, scores, *found)
        return found

    return at
