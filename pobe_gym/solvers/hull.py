"""The nearest point of a convex hull, by SciPy's non-negative least squares."""

import numpy as np

from pobe_gym.arrays import Floats, normalised
from pobe_gym.errors import SolverError
from pobe_gym.solvers.linear import LinearProgram
from pobe_gym.solvers.rank import RANK_TOLERANCE
from pobe_gym.solvers.sweep import Sweep, solve_by_sweeping

RESIDUAL_TOLERANCE = 1e-9
_EXACT = 2e-15
_NEARLY_INSIDE = 1e-6
_MAGNIFICATION = 1e5


def nearest_mix(columns: Floats, point: Floats) -> Floats:
    """A mix x (N,) that minimises ‖columns @ x − point‖, for columns (S, N).

    With D = columns − point, the non-negative least-squares solution of
    ‖Dx‖² + (Σx − 1)² is a multiple of it. That avoids squaring D's condition number.
    """
    offsets = columns - point[:, None]
    offsets /= np.abs(offsets).max() or 1.0
    system = np.vstack([offsets, np.ones(columns.shape[1])])
    target = np.zeros(len(system))
    target[-1] = 1.0
    for method in (_active_set, _bounded_least_squares):
        weights = np.maximum(method(system, target), 0.0)
        if weights.any():
            mix: Floats = weights / weights.sum()
            miss = offsets @ mix
            if miss @ miss - (miss @ offsets).min() <= RESIDUAL_TOLERANCE:
                return _polished(columns, point, mix)
    raise SolverError("the projection onto a convex hull did not converge")


def nearest_mixes(columns: Floats, points: Floats) -> Floats:
    """`nearest_mix` of each row of points (M, S), as an array (M, N)."""

    def sweep_with(mix: Floats) -> Sweep:
        support = mix.nonzero()[0]
        corner = columns[:, support[0]]
        coordinates = np.linalg.pinv(columns[:, support[1:]] - corner[:, None])

        def sweep(rest: Floats) -> tuple[Floats, Floats]:
            mixes = np.zeros((columns.shape[1], len(rest)))
            mixes[support[1:]] = coordinates @ (rest - corner).T
            mixes[support[0]] = 1 - mixes.sum(axis=0)
            misses = columns @ mixes - rest.T
            slopes, sizes = columns.T @ misses, np.abs(misses).max(axis=0)
            gaps = (slopes * mixes).sum(axis=0) - slopes.min(axis=0)
            optimal = (sizes <= _EXACT) | ((sizes > _NEARLY_INSIDE) & (gaps <= 1e-13 * sizes))
            return mixes.T, np.where(optimal, mixes.min(axis=0) + _EXACT, -1.0)

        return sweep

    return solve_by_sweeping(
        points, columns.shape[1], lambda point: nearest_mix(columns, point), sweep_with
    )


def _polished(columns: Floats, point: Floats, mix: Floats) -> Floats:
    """`mix`, or a closer one if the point lies almost in the hull.

    Least squares cannot see a column that helps by 1e-9 along a miss of 1e-9, yet the envelopes
    can be that steep. A linear program on orthonormal rows sees it.
    """
    miss = point - columns @ mix
    if not _EXACT < np.abs(miss).max() / max(1.0, np.abs(columns).max()) <= _NEARLY_INSIDE:
        return mix
    left, strengths, right = np.linalg.svd(np.vstack([columns, np.ones(len(mix))]), False)
    kept = strengths > RANK_TOLERANCE
    sides = _MAGNIFICATION * (np.append(miss, 0.0) @ left[:, kept]) / strengths[kept]
    spare = np.eye(len(sides))
    cost = np.append(np.zeros(len(mix)), np.ones(2 * len(sides)))
    least = np.append(-_MAGNIFICATION * mix, np.zeros(2 * len(sides)))
    program = LinearProgram(
        cost, np.hstack([right[kept], spare, -spare]), (sides, sides), (least, np.inf)
    )
    try:
        moved = normalised(mix + program.solve().x[: len(mix)] / _MAGNIFICATION)
    except SolverError:
        return mix  # It has passed its own optimality check.
    return moved if np.linalg.norm(point - columns @ moved) < np.linalg.norm(miss) else mix


def _active_set(system: Floats, target: Floats) -> Floats:
    from scipy.optimize import nnls

    try:
        return np.asarray(nnls(system, target, maxiter=30 * system.shape[1])[0])
    except RuntimeError:
        return np.zeros(system.shape[1])


def _bounded_least_squares(system: Floats, target: Floats) -> Floats:
    from scipy.optimize import lsq_linear

    return np.asarray(lsq_linear(system, target, (0, np.inf), method="bvls", tol=1e-14).x)
