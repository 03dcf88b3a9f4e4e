"""The linear programs behind the envelopes, in rewards rescaled to [0, 1]."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, normalised
from pobe_gym.errors import InputError, SolverError
from pobe_gym.games import Game
from pobe_gym.solvers.linear import LinearProgram, LinearSolution, solve_once
from pobe_gym.solvers.sweep import Sweep, solve_by_sweeping

MAX_PROGRAM_ENTRIES = 20_000_000
_DENSE_ROWS = 300
_SWEEP_TOLERANCE = 1e-13


def block_rewards(rewards: Floats, blocks: int) -> Any:
    """The sparse rows R y_c − z_c for c = 1 … blocks, on the variables (y_1, …, z_1, …)."""
    if blocks * rewards.size > MAX_PROGRAM_ENTRIES:
        raise InputError(
            f"the convex envelope of this game needs {blocks * rewards.size:,} coefficients "
            f"(channels × actions × outcomes); the limit is {MAX_PROGRAM_ENTRIES:,}"
        )
    from scipy import sparse

    identity = sparse.eye_array(blocks)
    ceilings = sparse.kron(identity, -np.ones((len(rewards), 1)))
    return sparse.hstack([sparse.kron(identity, rewards), ceilings], format="csr")


class WorstCase(NamedTuple):
    """The optimum of a `WorstCaseProgram`; `player` is a maximin mix if it has one block."""

    value: float
    opponent: Floats
    player: Floats


class WorstCaseProgram:
    """Minimise Σ z_c over y_c ≥ 0 with R y_c ≤ z_c and basis·y = basis·y⁰, for many y⁰.

    `rewards` is R (A, B), and `basis` (rank, C·B) has orthonormal rows. Naming the right-hand
    side by a feasible y⁰ keeps the program feasible whatever the rounding. An answer with a
    residual above `tolerance` is a `SolverError`, or NaN in a batch.
    """

    def __init__(self, rewards: Floats, basis: Floats, tolerance: float = np.inf) -> None:
        self._rewards, self._basis, self._tolerance = rewards, basis, tolerance
        self._blocks = basis.shape[1] // rewards.shape[1]
        self._ceilings = self._blocks * len(rewards)
        self._dense = self._ceilings + len(basis) <= _DENSE_ROWS

    def solve(self, start: Floats) -> WorstCase:
        """The optimum for y⁰ = `start`, whatever was solved before."""
        self._aim_at(self._basis @ start)
        x, value, duals = self._checked(warm=False)
        opponent = x[: -self._blocks].reshape(self._blocks, -1).sum(axis=0)
        return WorstCase(value, normalised(opponent), normalised(-duals[: len(self._rewards)]))

    def certificate(self, start: Floats) -> tuple[Floats, Floats]:
        """With one block: a mix (A,), and the floor (B,) under it that is highest at `start`."""
        self._aim_at(self._basis @ start)
        duals = self._checked(warm=False).duals
        return normalised(-duals[: self._ceilings]), duals[self._ceilings :] @ self._basis

    def values(self, starts: Floats) -> Floats:
        """The optimal values (M,) for the rows of `starts`."""

        def solve(sides: Floats) -> Floats:
            self._aim_at(sides)
            try:
                return np.array([self._checked(warm=True).value])
            except SolverError:
                if self._tolerance == np.inf:
                    raise
                return np.array([np.nan])

        def sweep_with(answer: Floats) -> Sweep | None:
            return None if np.isnan(answer[0]) else self._sweep()

        return solve_by_sweeping(starts @ self._basis.T, 1, solve, sweep_with)[:, 0]

    def _checked(self, *, warm: bool) -> LinearSolution:
        solution = self._program.solve(warm=warm)
        if self._program.residual > self._tolerance:
            if warm:  # Rounding builds up along a chain of warm starts.
                return self._checked(warm=False)
            raise SolverError("floating point cannot vouch for this optimum")
        return solution

    @cached_property
    def _program(self) -> LinearProgram:
        blocks, size = self._blocks, self._basis.shape[1]
        equalities = np.hstack([self._basis, np.zeros((len(self._basis), blocks))])
        if self._dense:
            identity, ones = np.eye(blocks), np.ones((len(self._rewards), 1))
            ceilings = np.hstack([np.kron(identity, self._rewards), np.kron(identity, -ones)])
            matrix = np.vstack([ceilings, equalities])
        else:
            from scipy import sparse

            matrix = sparse.vstack([block_rewards(self._rewards, blocks), equalities], format="csr")
        cost = np.r_[np.zeros(size), np.ones(blocks)]
        return LinearProgram(cost, matrix, (0.0, 0.0), (np.where(cost, -np.inf, 0.0), np.inf))

    def _aim_at(self, sides: Floats) -> None:
        upper = np.concatenate([np.zeros(self._ceilings), sides])
        lower = upper.copy()
        lower[: self._ceilings] = -np.inf
        self._program.set_rows(lower, upper)

    def _sweep(self) -> Sweep | None:
        """The last basis is optimal for every right-hand side at which it is feasible."""
        if not self._dense:
            return None
        program = self._program
        height, width = program.matrix.shape
        basic = program.basic_variables()
        if len(basic) != height:
            return None
        square = np.hstack([program.matrix, np.eye(height)])[:, basic]
        if np.linalg.cond(square) > 1e6:
            return None
        levels_of = np.linalg.inv(square)[:, self._ceilings :]
        slope = np.r_[program.cost, np.zeros(height)][basic] @ levels_of
        bounded = (basic < width - self._blocks) | (basic >= width)
        pinned = basic >= width + self._ceilings
        conditions = np.vstack([levels_of[bounded], -levels_of[pinned]])
        return lambda sides: (
            (sides @ slope)[:, None],
            (conditions @ sides.T).min(axis=0, initial=0.0) + _SWEEP_TOLERANCE,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_program"}


def signal_columns(game: Game) -> Floats:
    """The channels side by side, (S, C·B): every signal law that the game can produce."""
    return np.asarray(game.joint_span.channels[0])


def least_reward(rewards: Floats, basis: Floats, q: Floats) -> Floats:
    """The mix q' (B,) that minimises rewards·q' among those with basis·q' = basis·q."""
    sides = basis @ q
    return normalised(solve_once(rewards, basis, (sides, sides)).x)
