"""Many small programs over the simplex, each with a matrix of its own.

Building and checking such a program costs ten times its solution, so both are done for all at
once. SciPy and DAQP solve each one, and an answer that fails its check is found again by the
careful solvers.
"""

from contextlib import suppress

import daqp
import numpy as np
from scipy.optimize import nnls

from pobe_gym.arrays import Floats
from pobe_gym.solvers.hull import nearest_mix
from pobe_gym.solvers.linear import solve_once

_TOLERANCE = 1e-10
_DENSE_VARIABLES = 50
# A point this near a hull needs the care of `nearest_mix`. Both are squared distances.
_INSIDE, _NEARLY_INSIDE = 1e-29, 1e-11


def nearest_mixes_in(columns: Floats, points: Floats) -> Floats:
    """`nearest_mix` for each of M pairs of columns (M, S, N) and a point (M, S). Shape (M, N)."""
    count, height, width = columns.shape
    systems, target = np.ones((count, height + 1, width)), np.zeros(height + 1)
    offsets = np.subtract(columns, points[..., None], out=systems[:, :-1])
    target[-1] = 1.0
    mixes = np.ones((count, width))
    for row in range(count):
        with suppress(RuntimeError):  # It did not converge, which the check will show.
            mixes[row] = nnls(systems[row], target)[0]
    mixes /= mixes.sum(axis=1)[:, None]
    misses = (offsets @ mixes[..., None]).mT
    squares, least = (misses @ misses.mT).ravel(), (misses @ offsets).min(axis=2).ravel()
    for row, (square, slope) in enumerate(zip(squares.tolist(), least.tolist(), strict=True)):
        if _INSIDE < square < _NEARLY_INSIDE or not square - slope <= _TOLERANCE:
            mixes[row] = nearest_mix(columns[row], points[row])
    return mixes


def least_costs(costs: Floats, matrices: Floats, centres: Floats, slacks: Floats) -> Floats:
    """The least cost·x over the mixes x with |matrix @ x − centre| ≤ slack, for M programs.

    The shapes are (M, N), (M, S, N), (M, S) and (M, S), and the result's is (M,).
    """
    count, height, width = matrices.shape
    rows = np.ones((count, height + 1, width))
    shifted = np.subtract(matrices, centres[..., None], out=rows[:, :-1])
    # DAQP takes the variables' own bounds first, and then the rows'.
    lower, upper = np.zeros((count, width + height + 1)), np.ones((count, width + height + 1))
    lower[:, width:-1], upper[:, width:-1], lower[:, -1] = -slacks, slacks, 1.0
    mixes, prices = np.zeros((count, width, 1)), np.zeros((count, 1, height))
    for row in range(count if width <= _DENSE_VARIABLES else 0):
        x, _, _, details = daqp.solve(None, costs[row], rows[row], upper[row], lower[row])
        mixes[row, :, 0], prices[row, 0] = x, details["lam"][width:-1]
    # Any prices give a floor under the optimum, and any feasible mix a ceiling.
    floors = (costs + (prices @ shifted)[:, 0]).min(axis=1)
    floors -= (np.abs(prices) @ slacks[..., None]).ravel()
    levels = np.concatenate([mixes, rows @ mixes], axis=1)[..., 0]
    violations = np.maximum(lower - levels, levels - upper).max(axis=1)
    values = (costs[:, None] @ mixes).ravel()
    for row in np.flatnonzero(~(np.maximum(violations, values - floors) <= _TOLERANCE)).tolist():
        bounds = lower[row, width:], upper[row, width:]
        values[row] = solve_once(costs[row], rows[row], bounds).value
    return values
