"""Cone programs on Clarabel, written as arrays of variables and of affine rows."""

import math
from functools import lru_cache
from typing import Any

import clarabel
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from pobe_gym.arrays import Floats, Ints
from pobe_gym.errors import SolverError

RESIDUAL_TOLERANCE = 1e-4
_NEARLY_SOLVED = ("Solved", "AlmostSolved", "InsufficientProgress")
_ATTEMPTS: tuple[dict[str, Any], ...] = (
    {},
    {"equilibrate_enable": False, "max_step_fraction": 0.9},
    {"static_regularization_constant": 1e-7, "max_step_fraction": 0.7, "max_iter": 500},
)


@lru_cache(maxsize=8)
def _no_hessian(size: int) -> Any:
    return sparse.csc_array((size, size))


class ConicProgram:
    """Minimise a linear cost with blocks of affine rows in cones.

    Variables and rows are arrays of indices, and `add` broadcasts them against coefficients.
    """

    def __init__(self) -> None:
        self._width = self._height = 0
        self._cones: list[Any] = []
        self._terms: list[Any] = []
        self._constants: list[tuple[Ints, ArrayLike]] = []

    def variables(self, *shape: int) -> Ints:
        """New free variables."""
        first, self._width = self._width, self._width + math.prod(shape)
        return np.arange(first, self._width).reshape(shape)

    def zero(self, *shape: int, constant: ArrayLike = 0.0) -> Ints:
        """New rows that must equal 0."""
        return self._rows(shape, [clarabel.ZeroConeT(math.prod(shape))], constant)

    def non_negative(self, *shape: int, constant: ArrayLike = 0.0) -> Ints:
        """New rows that must be at least 0."""
        return self._rows(shape, [clarabel.NonnegativeConeT(math.prod(shape))], constant)

    def second_order(self, *shape: int) -> Ints:
        """New rows (t, x) along the last axis, with ‖x‖ ≤ t."""
        return self._rows(
            shape, [clarabel.SecondOrderConeT(shape[-1])] * math.prod(shape[:-1]), 0.0
        )

    def exponential(self, *shape: int, constant: ArrayLike = 0.0) -> Ints:
        """New rows (x, y, z) along a further last axis, with x ≤ y·ln(z/y)."""
        return self._rows((*shape, 3), [clarabel.ExponentialConeT()] * math.prod(shape), constant)

    def add(self, rows: ArrayLike, variables: ArrayLike, coefficients: ArrayLike = 1.0) -> None:
        """Add coefficient × variable to each row."""
        terms = np.empty((3, *np.broadcast(rows, variables, coefficients).shape))
        terms[0], terms[1], terms[2] = rows, variables, coefficients
        self._terms.append(terms.reshape(3, -1))

    def minimise(self, variables: ArrayLike, costs: ArrayLike) -> Floats:
        """The values of all variables at a checked minimum of Σ cost × variable."""
        cost, constants = np.zeros(self._width), np.zeros(self._height)
        cost[np.asarray(variables)] = costs
        for rows, constant in self._constants:
            constants[rows] = constant
        terms = np.hstack(self._terms)
        row_of, column_of, entries = terms[:, terms[2] != 0]
        places = row_of.astype(np.int32), column_of.astype(np.int32)
        matrix = sparse.coo_array((-entries, places), shape=(self._height, self._width)).tocsc()
        for attempt in _ATTEMPTS:
            settings = clarabel.DefaultSettings()
            quick = {"tol_gap_abs": 1e-7, "tol_gap_rel": 1e-6, "tol_feas": 1e-7}
            for name, setting in {"verbose": False, "max_threads": 1, **quick, **attempt}.items():
                setattr(settings, name, setting)
            answer = clarabel.DefaultSolver(
                _no_hessian(self._width), cost, matrix, constants, self._cones, settings
            ).solve()
            gap = abs(answer.obj_val - answer.obj_val_dual) / max(1.0, abs(answer.obj_val))
            worst = np.max([answer.r_prim, answer.r_dual, gap])
            if str(answer.status) in _NEARLY_SOLVED and worst <= RESIDUAL_TOLERANCE:
                return np.array(answer.x)
        raise SolverError(
            f"Clarabel gave no answer that passes the checks (status {answer.status})"
        )

    def _rows(self, shape: tuple[int, ...], cones: list[Any], constant: ArrayLike) -> Ints:
        first, self._height = self._height, self._height + math.prod(shape)
        rows = np.arange(first, self._height).reshape(shape)
        self._cones += cones
        self._constants.append((rows, constant))
        return rows
