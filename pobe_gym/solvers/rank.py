"""What a signal matrix can tell apart, decided by one tolerance."""

import numpy as np

from pobe_gym.arrays import Floats

RANK_TOLERANCE = 1e-9
"""A direction of outcomes whose singular value in H is below this cannot be seen."""


def contrasts(laws: Floats) -> tuple[Floats, Floats]:
    """Singular values (K,) and right vectors (K, B) of `laws` on the zero-sum vectors."""
    centred = laws - laws.mean(axis=1, keepdims=True)
    _, strengths, directions = np.linalg.svd(centred, full_matrices=False)
    return strengths, directions


def row_basis(laws: Floats) -> Floats:
    """An orthonormal basis (rank, B) of the rows of stacked signal laws (rows, B).

    Its first row is constant: each law sums to 1, so that row is always in their span.
    """
    strengths, directions = contrasts(laws)
    seen = directions[strengths > RANK_TOLERANCE]
    size = laws.shape[1]
    return np.vstack([np.full(size, size**-0.5), seen - seen.mean(axis=1, keepdims=True)])


def near_rank_tolerance(laws: Floats) -> str | None:
    """A warning if some singular value is within a factor of 1,000 of the tolerance."""
    for strength in contrasts(laws)[0]:
        if RANK_TOLERANCE / 1000 < strength < RANK_TOLERANCE * 1000:
            verdict = "visible" if strength > RANK_TOLERANCE else "hidden"
            return (
                f"the signal matrix has a singular value {strength:.2g}, near the rank tolerance "
                f"{RANK_TOLERANCE:g}. That direction counts as {verdict}; the POBE and the class "
                "can jump if a probability changes by that much"
            )
    return None
