"""What an environment shows beside the signal: each round's context, or each episode's game."""

from typing import Any

import numpy as np
from gymnasium import spaces

from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts.columns import LARGEST, Columns, Row
from pobe_gym.errors import InputError, UnfitGameError
from pobe_gym.games import Game
from pobe_gym.inputs.checks import shown
from pobe_gym.limits import MAX_REWARD


def observation_space(game: Game, columns: Columns | None, redraw: bool = False) -> Any:
    """The last signal, or S for none, and beside it the coming context or the drawn game."""
    signal = spaces.Discrete(game.n_signals + 1)
    if game.stakes and columns is None:
        raise UnfitGameError(
            f"the rewards depend on each row's {', '.join(map(shown, game.stakes))}, so the "
            "opponent must be a table, such as dataset(path='loans.csv'); any other needs one "
            "fixed table of rewards, which game.at(row) gives"
        )
    if redraw:
        if columns is not None:
            raise InputError("redraw=True needs an opponent without contexts")
        rewards = spaces.Box(-MAX_REWARD, MAX_REWARD, game.rewards.shape, np.float64)
        laws = spaces.Box(0, 1, game.signals.shape, np.float64)
        return spaces.Dict(rewards=rewards, signal=signal, signals=laws)
    if columns is None:
        return signal
    context = spaces.Box(-LARGEST, LARGEST, (columns.size,), np.float64)
    vars(context)["layout"] = columns.layout  # A saved model keeps it, and is shown no other.
    return spaces.Dict(context=context, signal=signal)


class ComingRows:
    """The coming row of each of N episodes.

    Attributes:
        cells: Shape (N, C).
        observations: Shape (N, columns.size).
    """

    def __init__(self, game: Game, columns: Columns, count: int, infers: bool) -> None:
        self.columns, self._game, self._infers = columns, game, infers
        self.cells = np.zeros((count, len(columns.names)))
        self.observations = np.zeros((count, columns.size))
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

    def row(self, copy: int, stakes: Floats) -> Row:
        """A copy's coming row by column, with its words and gaps."""
        return self.columns.row(self.cells[copy], self.observations[copy], stakes)

    def inferred_reward(self, copy: int, action: int, signal: int, stakes: Floats) -> float:
        """The reward of the round just played on the row that was last shown."""
        return float(self._posterior.note(copy, self.cells[copy], action, signal, stakes))
