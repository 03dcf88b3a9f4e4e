"""The nearest point of a convex hull in exact arithmetic, by the method of Wolfe (1976).

No library solves a quadratic program in fractions, which ill-conditioned signals need.
"""

import numpy as np
from flint import fmpq

from pobe_gym.solvers.rational import Rationals, product, to_array, to_matrix
from pobe_gym.solvers.simplex import Piece


class ExactHull:
    """Projects points (S,) that sum to 1 onto the hull of `columns` (S, N).

    Each projection starts from the last one's support, an affinely independent set of columns.
    """

    def __init__(self, columns: Rationals) -> None:
        self._columns = columns
        self._support = [0]
        self._weights = np.array([fmpq(1)])

    def nearest_mix(self, point: Rationals) -> Rationals:
        """A mix x (N,) that minimises ‖columns @ x − point‖."""
        while True:
            self._descend(point)
            miss = self._columns[:, self._support] @ self._weights - point
            slopes = miss @ self._columns
            steepest = int(slopes.argmin())
            if slopes[steepest] >= slopes[self._support[0]]:
                mix = np.zeros(self._columns.shape[1], dtype=object)
                mix[self._support] = self._weights
                return mix
            self._support.append(steepest)
            self._weights = np.append(self._weights, np.array([fmpq(0)]))

    def piece(self) -> Piece:
        """The mix as a function of the point, where the last support is optimal."""
        size, count = self._columns.shape
        identity = np.eye(size, dtype=np.int64).astype(object)
        mixes = np.zeros((count, size), dtype=object)
        mixes[self._support] = weights = self._affine_weights(identity)
        misses = product(self._columns[:, self._support], weights) - identity
        slopes = product(self._columns.T, misses)
        return Piece(np.vstack([weights, slopes - slopes[self._support[0]]]), mixes)

    def _descend(self, point: Rationals) -> None:
        """Move towards the nearest point of the support's plane, dropping columns in the way."""
        while True:
            aim = self._affine_weights(point[:, None])[:, 0]
            blocked = aim < 0
            steps = self._weights[blocked] / (self._weights - aim)[blocked]
            weights = self._weights + min(steps, default=1) * (aim - self._weights)
            self._support = [c for c, weight in zip(self._support, weights, strict=True) if weight]
            self._weights = weights[weights > 0]
            if not blocked.any():
                return

    def _affine_weights(self, points: Rationals) -> Rationals:
        """Weights of any sign for the nearest points of the support's plane, linear in `points`."""
        corners = self._columns[:, self._support]
        system = np.ones((len(self._support) + 1,) * 2, dtype=object)
        system[:-1, :-1], system[-1, -1] = product(corners.T, corners), 0
        sides = np.vstack([product(corners.T, points), points.sum(axis=0)])
        return to_array(to_matrix(system).solve(to_matrix(sides)))[:-1]
