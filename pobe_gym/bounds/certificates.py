"""The best function below a reward that some actions' signals can measure."""

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.solvers.linear import LinearProgram

TOLERANCE = 1e-9
"""Of a row's largest reward: a difference below it is rounding."""

_MOST_PROGRAMS = 64


def certificates(basis: Floats, targets: Floats, beliefs: Floats) -> Floats:
    """For each row, a v ≤ its target in the span of `basis`, with a high mean under its belief.

    It maximises q·v for the rows' mean belief q. The dual is min target·y over y ≥ 0 with
    basis·y = basis·q, whose constraints all rows share. So one solution's support is tried on
    every row, and only the rows for which it is not optimal need another program. Each row keeps
    the candidate that is best under its own belief.

    Args:
        basis: Orthonormal rows (R, B) that span the constants, among others.
        targets: (N, B).
        beliefs: Positive chances of the outcomes, (N, B).
    """
    if len(basis) == 1:
        return np.repeat(targets.min(axis=1, keepdims=True), targets.shape[1], axis=1)
    sizes = np.abs(targets).max(axis=1)
    best = targets @ basis.T @ basis
    excess = (best - targets).max(axis=1)
    best -= excess[:, None]
    unsolved = excess > TOLERANCE * sizes
    rows, sides = np.flatnonzero(unsolved), basis @ beliefs.mean(axis=0)
    for _ in range(_MOST_PROGRAMS):
        if not unsolved.any():
            break
        first = int(unsolved.argmax())
        solution = LinearProgram(targets[first] / sizes[first], basis, (sides, sides)).solve()
        support = solution.x > 0
        found = targets[rows][:, support] @ np.linalg.pinv(basis[:, support]) @ basis
        found[rows == first] = sizes[first] * solution.duals @ basis
        excess = (found - targets[rows]).max(axis=1)
        found -= excess[:, None]
        better = ((found - best[rows]) * beliefs[rows]).sum(axis=1) > 0
        best[rows[better]] = found[better]
        unsolved[rows[excess <= TOLERANCE * sizes[rows]]] = unsolved[first] = False
    return np.asarray(best)
