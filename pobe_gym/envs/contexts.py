"""The contexts of an environment's episodes: what is observed, and the reward that they imply."""

from typing import Any

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts.columns import Columns, Row
from pobe_gym.games import Game


class ComingRows:
    """The coming row of each of N episodes.

    Attributes:
        cells: Shape (N, C).
        observations: Shape (N, columns.size).
        stakes: Shape (N, K).
    """

    def __init__(self, game: Game, columns: Columns, count: int, infers: bool) -> None:
        self.columns, self._game, self._infers = columns, game, infers
        self.cells = np.zeros((count, len(columns.names)))
        self.observations = np.zeros((count, columns.size))
        self.stakes = np.zeros((count, len(game.stakes)))
        self._posterior: Any = None

    def restart(self, copies: Ints) -> None:
        """Forget these copies' episodes."""
        self.observations[copies] = 0.0
        if self._infers:
            from pobe_gym.contexts.inferring import RowPosterior

            count, columns = self.cells.shape
            self._posterior = self._posterior or RowPosterior(self._game, columns, count)
            self._posterior.reset(copies)

    def show(self, cells: Floats) -> Floats:
        """Move on to these rows (N, C), and return a copy of their observations."""
        self.cells, self.observations = cells, self.columns.observe(cells, self.observations)
        return self.observations.copy()

    def row(self, copy: int) -> Row:
        """A copy's coming row by column, with its words and gaps."""
        return self.columns.row(self.cells[copy], self.observations[copy])

    def inferred_reward(self, copy: int, action: int, signal: int) -> float:
        """The reward of the round just played on the row that was last shown."""
        stakes = self.stakes[copy]
        return float(self._posterior.note(copy, self.cells[copy], action, signal, stakes))
