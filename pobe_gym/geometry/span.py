"""All that some channels tell about q: the span of their signal laws."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pobe_gym.arrays import Floats, read_only
from pobe_gym.inputs.exact_numbers import PROBABILITY_NOISE, all_typed
from pobe_gym.solvers.rank import RANK_TOLERANCE, contrasts, row_basis

if TYPE_CHECKING:
    from pobe_gym.solvers.rational import Rationals

_MAX_EXACT_ENTRIES = 4_000_000
_CLEARLY_SEEN = 1e-4
_MANY_OUTCOMES = 64


class Span:
    """The row space of H, the stacked `channels` (C, S, B).

    Typed probabilities have an exact rank. For computed ones, a direction with a singular value
    below `RANK_TOLERANCE` counts as invisible. FLINT is imported only when it is needed.
    """

    def __init__(self, channels: Floats) -> None:
        self.channels = channels
        self.size: int = channels.shape[2]
        laws = channels.reshape(-1, self.size)
        self._used = laws.any(axis=1)
        self.laws = laws if self._used.all() else laws[self._used]

    @cached_property
    def is_typed(self) -> bool:
        """Whether every probability is a short decimal or a simple fraction."""
        return self.laws.size <= _MAX_EXACT_ENTRIES and all_typed(self.laws, PROBABILITY_NOISE)

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal rows (rank, B), of which the first is constant."""
        if self._clearly_sees_all():
            # The reflection that swaps the first axis with the constant direction.
            normal = np.eye(1, self.size)[0] - self.size**-0.5
            mirror: Floats = np.eye(self.size) - 2 * np.outer(normal, normal) / (normal @ normal)
            return read_only(mirror)
        basis = row_basis(self.channels.reshape(-1, self.size))
        most = min(self.size, len(self.laws) - len(self.channels) + 1)
        clear = 1 + int((self.strengths > _CLEARLY_SEEN).sum())
        if clear < most and self.is_typed and not clear == len(basis) == len(self.echelon):
            from pobe_gym.solvers.rational import orthonormal

            basis = orthonormal(self.exact_rows)
        return read_only(basis)

    @cached_property
    def strengths(self) -> Floats:
        """The singular values of H on the directions along which q can move."""
        return contrasts(self.laws)[0]

    @cached_property
    def exact_channels(self) -> Rationals:
        """`channels` as fractions."""
        from pobe_gym.solvers.rational import rational_mixes

        return rational_mixes(self.channels.transpose(0, 2, 1)).transpose(0, 2, 1)

    @cached_property
    def echelon(self) -> Rationals:
        """The reduced row echelon form of H, if it is typed."""
        from pobe_gym.solvers.rational import echelon

        return echelon(self._exact_laws)

    @cached_property
    def exact_rows(self) -> Rationals:
        """A row of ones, and enough rows of H to span the rest, as fractions. Shape (rank, B)."""
        from pobe_gym.solvers.rational import echelon, pivots

        rows = np.vstack([np.ones(self.size, dtype=object), self._exact_laws])
        if self.is_typed:
            return np.asarray(rows[pivots(echelon(rows.T))])
        from scipy.linalg import qr

        centred = self.laws - self.laws.mean(axis=1, keepdims=True)
        strongest = qr(centred.T, mode="r", pivoting=True)[1]
        return np.asarray(rows[np.r_[0, 1 + strongest[: (self.strengths > RANK_TOLERANCE).sum()]]])

    @cached_property
    def least_contrast(self) -> float:
        """The least nonzero probability, difference of two in a row, or visible singular value."""
        steps = np.diff(np.sort(self.laws, axis=1), axis=1, prepend=0.0)
        noise = 4 * PROBABILITY_NOISE
        sizes = steps[steps > noise], self.laws[self.laws > 0] if self.is_typed else 1.0
        weakest = self.strengths[: len(self.basis) - 1].min(initial=1.0)
        return float(min(weakest, *map(np.min, sizes)))

    @property
    def _exact_laws(self) -> Rationals:
        return self.exact_channels.reshape(-1, self.size)[self._used]

    def _clearly_sees_all(self) -> bool:
        """With many outcomes, one Cholesky factor shows full rank far sooner than an SVD."""
        if not _MANY_OUTCOMES < self.size <= len(self.laws):
            return False
        gram = self.laws.T @ self.laws
        margin = max(_CLEARLY_SEEN**2, 1e-11 * np.trace(gram))
        try:
            np.linalg.cholesky(gram - margin * np.eye(self.size))
        except np.linalg.LinAlgError:
            return False
        return True
