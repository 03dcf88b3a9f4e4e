"""Convex quadratic programs: DAQP for small ones, Clarabel for the rest."""

from typing import Any

import clarabel
import daqp
import numpy as np
from scipy import sparse

from pobe_gym.arrays import Floats
from pobe_gym.errors import SolverError

RESIDUAL_TOLERANCE = 1e-7
_DENSE_VARIABLES = 150
_DAQP_EQUALITY = 5
_DAQP_INFINITY = 1e30


class QuadraticProgram:
    """Minimise xᵀ·hessian·x / 2 + cost·x with lower ≤ matrix @ x ≤ upper, for many costs.

    The matrices may be dense or sparse, and the Hessian singular. It holds only arrays, so it
    pickles, and no answer depends on an earlier one.
    """

    def __init__(self, hessian: Any, matrix: Any, lower: Floats, upper: Floats) -> None:
        self._dense = matrix.shape[1] <= _DENSE_VARIABLES
        self._hessian, self._matrix = (
            sparse.csr_array(part).toarray() if self._dense else sparse.csr_array(part)
            for part in (hessian, matrix)
        )
        self._lower = np.maximum(lower, -_DAQP_INFINITY)
        self._upper = np.minimum(upper, _DAQP_INFINITY)
        self._equal = lower == upper

    def solve(self, cost: Floats) -> Floats:
        """A minimiser that meets the optimality conditions."""
        for method in (self._daqp, self._clarabel) if self._dense else (self._clarabel,):
            solved, x, duals = method(cost)
            if solved and self._residual(cost, x, duals) <= RESIDUAL_TOLERANCE:
                return x
        raise SolverError("no solver's answer to the quadratic program passes the checks")

    def _residual(self, cost: Floats, x: Floats, duals: Floats) -> float:
        levels = self._matrix @ x
        above, below = levels - self._lower, self._upper - levels
        slope = np.abs(self._hessian @ x + cost + duals @ self._matrix).max()
        gap = (np.abs(duals) * np.minimum(np.where(duals > 0, below, above), 1.0)).max()
        scale = max(1.0, np.abs(cost).max())
        return float(np.max([-np.minimum(above, below).min(), slope / scale, gap / scale]))

    def _daqp(self, cost: Floats) -> tuple[bool, Floats, Floats]:
        sense = (self._equal * _DAQP_EQUALITY).astype(np.intc)
        problem = (self._hessian, cost, self._matrix, self._upper, self._lower, sense)
        x, _, flag, info = daqp.solve(*problem, primal_tol=1e-10, dual_tol=1e-13, eta_prox=1e-10)
        return flag == 1, np.asarray(x), np.asarray(info["lam"])

    def _clarabel(self, cost: Floats) -> tuple[bool, Floats, Floats]:
        identity = sparse.eye_array(len(self._equal), format="csr")
        capped = ~self._equal & (self._upper < _DAQP_INFINITY)
        floored = ~self._equal & (self._lower > -_DAQP_INFINITY)
        pick = sparse.vstack([identity[self._equal], identity[capped], -identity[floored]])
        limits = np.r_[self._upper[self._equal], self._upper[capped], -self._lower[floored]]
        equalities = int(self._equal.sum())
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
        answer = clarabel.DefaultSolver(
            sparse.csc_matrix(sparse.triu(self._hessian)),
            cost,
            sparse.csc_matrix(pick @ self._matrix),
            limits,
            [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(limits) - equalities)],
            settings,
        ).solve()
        # Progress can stall just short of these tight tolerances; the residuals then decide.
        solved = str(answer.status) in ("Solved", "AlmostSolved", "InsufficientProgress")
        return solved, np.array(answer.x), pick.T @ np.array(answer.z)
