"""What a signal matrix can tell apart, decided by one tolerance."""

import numpy as np

from pobe_gym.arrays import Floats

RANK_TOLERANCE = 1e-9
"""A direction of outcomes whose singular value in H is below this cannot be seen."""

_NEAR = 1000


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
    """A warning if a singular value or a probability is within a factor of 1,000 of the tolerance.

    The envelopes are then so steep that double precision may not pin them down.
    """
    strengths = contrasts(laws)[0]
    for what, sizes in (("singular value", strengths), ("probability", laws)):
        near = sizes[(sizes > RANK_TOLERANCE / _NEAR) & (sizes < RANK_TOLERANCE * _NEAR)]
        if len(near):
            return (
                f"the signal matrix has a {what} of {near.min():.2g}, near the rank tolerance "
                f"{RANK_TOLERANCE:g}, so a change that small can move the envelopes and the class"
            )
    return None
