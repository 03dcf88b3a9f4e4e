"""Linear programs on HiGHS."""

import threading
from typing import Any, NamedTuple

import highspy
import numpy as np
from numpy.typing import ArrayLike

from pobe_gym.arrays import Floats, Ints, normalised
from pobe_gym.errors import InfeasibleError, SolverError

RESIDUAL_TOLERANCE = 1e-6

# (feasibility tolerance, presolve, widening of every row), tried in turn from a cold start.
_ATTEMPTS = ((1e-9, "off", 0.0), (1e-9, "on", 0.0), (1e-7, "off", 0.0), (1e-7, "off", 1e-7))
_OPTIONS = {
    "output_flag": False,
    "small_matrix_value": 1e-12,
    "simplex_iteration_limit": 10**6,
    "threads": 1,
}

_spare = threading.local()

Bounds = tuple[ArrayLike, ArrayLike]


class LinearSolution(NamedTuple):
    """A minimiser, its cost, and the cost's derivative by each row's bound."""

    x: Floats
    value: float
    duals: Floats


class LinearProgram:
    """Minimise cost·x with `matrix @ x` within `rows` and x within `columns`.

    `matrix` is dense or a SciPy CSR array. The model is kept, so that solving again after
    `set_rows` starts from the last basis. `highs` is an empty solver to use in place of a new one.

    Attributes:
        residual: How much the last answer's violations of its bounds could be worth in cost.
    """

    def __init__(
        self,
        cost: ArrayLike,
        matrix: Any,
        rows: Bounds,
        columns: Bounds = (0.0, np.inf),
        highs: Any = None,
    ) -> None:
        self.cost = np.asarray(cost, dtype=np.float64)
        self.matrix, self.residual = matrix, 0.0
        height, self._width = matrix.shape
        width = self._width
        self._lower, self._upper = np.empty((2, width + height))
        self._lower[:width], self._upper[:width] = columns
        self._lower[width:], self._upper[width:] = rows
        self._row_numbers = np.arange(height, dtype=np.int32)
        self._highs = highs or _new_solver()
        self._configure(*_ATTEMPTS[0][:2])
        if isinstance(matrix, np.ndarray):
            row_of, indices = matrix.nonzero()
            starts, entries = row_of.searchsorted(self._row_numbers), matrix[row_of, indices]
        else:
            starts, indices, entries = matrix.indptr[:-1], matrix.indices, matrix.data
        lower, upper = self._lower, self._upper
        self._highs.addCols(width, self.cost, lower[:width], upper[:width], 0, [], [], [])
        self._highs.addRows(
            height, lower[width:], upper[width:], len(entries), starts, indices, entries
        )

    def set_rows(self, lower: ArrayLike, upper: ArrayLike) -> None:
        """Replace the bounds on `matrix @ x`."""
        self._lower[self._width :], self._upper[self._width :] = lower, upper
        self._send_rows(0.0)

    def set_cost(self, cost: Floats) -> None:
        """Replace the cost."""
        self.cost = cost
        self._highs.changeColsCost(self._width, np.arange(self._width, dtype=np.int32), cost)

    def solve(self, *, warm: bool = True) -> LinearSolution:
        """The checked optimum. With `warm=False` it does not depend on earlier solves."""
        if not warm:
            self._highs.clearSolver()
        if solution := self._run():
            return solution
        try:
            for tolerance, presolve, widening in _ATTEMPTS:
                self._configure(tolerance, presolve)
                self._send_rows(widening)
                self._highs.clearSolver()
                if solution := self._run():
                    return solution
            status = self._highs.getModelStatus()
        finally:
            self._configure(*_ATTEMPTS[0][:2])
            self._send_rows(0.0)
        if status == highspy.HighsModelStatus.kInfeasible:
            raise InfeasibleError("the linear program has no feasible point")
        raise SolverError(f"HiGHS gave no answer that passes the checks (status {status.name})")

    def basic_variables(self) -> Ints:
        """The last basis: column j as j, and the slack of row i as (number of columns) + i."""
        codes = np.asarray(self._highs.getBasicVariables()[1], dtype=np.int64)
        return np.where(codes >= 0, codes, self._width - 1 - codes)

    def _configure(self, tolerance: float, presolve: str) -> None:
        self._highs.setOptionValue("primal_feasibility_tolerance", tolerance)
        self._highs.setOptionValue("dual_feasibility_tolerance", tolerance)
        self._highs.setOptionValue("presolve", presolve)

    def _send_rows(self, widening: float) -> None:
        lower, upper = self._lower[self._width :], self._upper[self._width :]
        self._highs.changeRowsBounds(
            len(lower), self._row_numbers, lower - widening, upper + widening
        )

    def _run(self) -> LinearSolution | None:
        """Solve once, and keep the answer if it is feasible and complementary."""
        if self._highs.run() == highspy.HighsStatus.kError:
            # HiGHS refuses one thread if the user's own models have started a pool of more.
            self._highs.setOptionValue("threads", 0)
            self._highs.run()
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        answer = self._highs.getSolution()
        x, duals = np.array(answer.col_value), np.array(answer.row_dual)
        levels = np.concatenate([x, self.matrix @ x])
        prices = np.concatenate([self.cost - duals @ self.matrix, duals])
        above, below = levels - self._lower, self._upper - levels
        violation = -np.minimum(above, below).min() / max(1.0, np.abs(x).max())
        sizes = np.abs(prices)
        gap = (sizes * np.minimum(np.where(prices > 0, above, below), 1.0)).max()
        steepest = max(1.0, sizes.max())
        if violation <= RESIDUAL_TOLERANCE and gap <= RESIDUAL_TOLERANCE * steepest:
            self.residual = max(max(violation, 1e-16) * steepest, gap)
            return LinearSolution(x, float(self.cost @ x), duals)
        return None


def solve_once(cost: ArrayLike, matrix: Floats, rows: Bounds) -> LinearSolution:
    """The optimum over x ≥ 0, on the thread's spare solver: a new one costs more than a tiny LP."""
    if not hasattr(_spare, "highs"):
        _spare.highs = _new_solver()
    try:
        return LinearProgram(cost, matrix, rows, highs=_spare.highs).solve()
    finally:
        _spare.highs.clearModel()


def _new_solver() -> Any:
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, setting in _OPTIONS.items():
        highs.setOptionValue(option, setting)
    return highs


def solve_matrix_game(payoffs: Floats, tolerance: float = np.inf) -> tuple[Floats, float]:
    """A maximiser p (A,) and the value of max_p min_q pᵀ·payoffs·q, for payoffs (A, B).

    Raises:
        SolverError: if the two sides' mixes leave a gap above `tolerance`.
    """
    floors = payoffs.min(axis=1)
    low, floor = payoffs.min(), floors.max()
    if floor == payoffs.max(axis=0).min():
        return normalised((floors == floor).astype(np.float64)), float(floor)
    span = payoffs.max() - low
    positive = 1 + (payoffs - low) / span
    solution = solve_once(np.ones(len(payoffs)), positive.T, (1.0, np.inf))
    mix, reply = normalised(solution.x), normalised(solution.duals)
    secured = float((mix @ payoffs).min())
    if (payoffs @ reply).max() - secured > tolerance:
        raise SolverError("floating point cannot vouch for the game's value")
    return mix, secured
