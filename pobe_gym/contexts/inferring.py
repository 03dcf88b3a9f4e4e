"""The inferred reward where rounds have contexts."""

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import BoundKernel, subkernel
from pobe_gym.contexts.features import take_row
from pobe_gym.contexts.learning import advance, learn, review
from pobe_gym.contexts.model import Forecast, Model, foresee, new_forecast, new_model
from pobe_gym.games import Game
from pobe_gym.limits import check_copies_size
from pobe_gym.rounds import staked_reward

_staked_reward = subkernel(staked_reward)


def _note(
    model: Model,
    forecast: Forecast,
    row: Floats,
    terms: Floats,
    likelihoods: Floats,
    cells: Floats,
    action: int,
    signal: int,
    stakes: Floats,
) -> tuple[float, bool]:
    take_row(model.features, cells, row)
    foresee(model, row, forecast)
    likelihood, total, evidence, tells = likelihoods[action, signal], 0.0, 0.0, False
    for b in range(len(likelihood)):
        evidence += forecast.chances[b] * likelihood[b]
        reward = terms[0, action, b] + _staked_reward(terms, action, b, stakes)
        total += forecast.chances[b] * likelihood[b] * reward
        tells = tells or likelihood[b] != likelihood[0]
    advance(model, row, forecast)
    return total / evidence, tells and learn(model, row, likelihood, forecast)


class RowPosterior:
    """For each of N episodes, an action's mean reward given the row, its signal and the past."""

    def __init__(self, game: Game, columns: int, count: int) -> None:
        self._shape = columns, game.n_outcomes
        check_copies_size(count, new_model(*self._shape).covariances.nbytes, "the inferred reward")
        self._tables = game.reward_terms.copy(), game.signals.transpose(0, 2, 1).copy()
        self._notes: dict[int, BoundKernel] = {}

    def reset(self, copies: Ints) -> None:
        """Forget these copies' episodes."""
        for copy in copies.tolist():
            model = new_model(*self._shape)
            row = np.zeros(2 * self._shape[0])
            self._notes[copy] = BoundKernel(_note, model, new_forecast(model), row, *self._tables)

    def note(self, copy: int, cells: Floats, action: int, signal: int, stakes: Floats) -> float:
        """Learn from a round, and return its inferred reward."""
        note = self._notes[copy]
        reward, is_due = note.call(cells, action, signal, stakes)
        if is_due:
            BoundKernel(review, *note.held[:2]).call()
        return float(reward)
