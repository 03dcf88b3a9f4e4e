"""The set that the paper's players approach, and the mix that moves towards it."""

import numpy as np
from scipy import sparse

from pobe_gym import Game
from pobe_gym.arrays import Floats
from pobe_gym.envelopes.programs import WorstCaseProgram, block_rewards, signal_columns
from pobe_gym.solvers.hull import nearest_mix
from pobe_gym.solvers.linear import solve_matrix_game
from pobe_gym.solvers.quadratic import QuadraticProgram

_ON_TARGET = 1e-8


class Target:
    """The points (Σ z_c, Σ H_c y_c) with R y_c ≤ z_c, y_c ≥ 0 and the y_c summing to 1 in all.

    With one channel this is the paper's B (equation 4), and otherwise its C. A point is
    (reward in [0, 1], π), of shape (1 + S,).
    """

    def __init__(self, game: Game) -> None:
        self._game = game
        self._columns = signal_columns(game)
        self._convex = WorstCaseProgram.convex(game)
        self._pobe = WorstCaseProgram.pobe(game)
        blocks, size = len(game.channels), self._columns.shape[1]
        ceilings = block_rewards(game.unit_rewards, blocks)
        # The variables are (y, z, point); rows tie the point to (y, z), so the Hessian is sparse.
        image = sparse.bmat([[None, np.ones((1, blocks))], [self._columns, None]])
        self._dimension = 1 + game.n_signals
        total = np.r_[np.ones(size), np.zeros(blocks)][None]
        matrix = sparse.bmat(
            [
                [ceilings, None],
                [-sparse.eye_array(size, size + blocks), None],
                [image, -sparse.eye_array(self._dimension)],
                [total, None],
            ]
        )
        upper = np.r_[np.zeros(matrix.shape[0] - 1), 1.0]
        lower = np.where(np.arange(len(upper)) < ceilings.shape[0] + size, -np.inf, upper)
        self._no_cost = np.zeros(size + blocks)
        hessian = sparse.diags_array(np.r_[self._no_cost, np.ones(self._dimension)])
        self._projection = QuadraticProgram(hessian, matrix, lower, upper)

    def closest(self, point: Floats) -> Floats:
        """The point of the set that is nearest to `point`."""
        return self._projection.solve(np.concatenate([self._no_cost, -point]))[-self._dimension :]

    def next_mix(self, point: Floats) -> Floats:
        """Steps 3 to 5 of Algorithm 1: the mix (A,) for the stage that follows `point`."""
        game, direction = self._game, self.closest(point) - point
        # The set is an epigraph, so the way to it rises exactly when the reward is too low.
        if direction[0] > _ON_TARGET:
            payoffs = direction[0] * game.unit_rewards + game.signals @ direction[1:]
            return solve_matrix_game(payoffs)[0]
        worst = self._convex.solve(nearest_mix(self._columns, point[1:]))
        if len(game.channels) == 1:
            return worst.player
        return self._pobe.solve(worst.opponent).player
