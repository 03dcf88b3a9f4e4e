"""Which differences of rewards the signals of some actions can measure."""

from collections.abc import Sequence

import numpy as np

from pobe_gym.analysis.cells import CELL_TOLERANCE
from pobe_gym.arrays import Floats
from pobe_gym.games import Game
from pobe_gym.solvers.rank import row_basis


class Observer:
    """Estimators that use only the signals of `actions`."""

    def __init__(self, game: Game, actions: Sequence[int]) -> None:
        self._shape, self._actions = (game.n_actions, game.n_signals), list(actions)
        channels = game.channels[np.unique(game.channel_of[self._actions])]
        # The same rule as for the POBE decides what is visible, so the two never disagree.
        self._basis = row_basis(channels.reshape(-1, game.n_outcomes))
        laws = game.signals[self._actions].transpose(0, 2, 1).reshape(-1, game.n_outcomes)
        self._inverse = np.linalg.pinv(self._basis @ laws.T, rcond=0)

    def hidden_part(self, row: Floats) -> float:
        """The largest entry of the part of `row` (B,) that these signals cannot see."""
        return float(np.abs(row - row @ self._basis.T @ self._basis).max())

    def sees(self, row: Floats) -> bool:
        """Whether row·q can be estimated, for a `row` in rewards rescaled to [0, 1]."""
        return self.hidden_part(row) <= CELL_TOLERANCE

    def vectors(self, row: Floats) -> Floats:
        """The least-norm v (A, S) with Σ_a Σ_s v[a, s]·P(s|a, b) = row[b], zero off `actions`."""
        vectors = np.zeros(self._shape)
        vectors[self._actions] = (self._inverse @ (self._basis @ row)).reshape(-1, self._shape[1])
        return vectors
