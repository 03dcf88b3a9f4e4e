"""What a model of the outcome believes, and which columns it goes by."""

from collections.abc import Callable

import numpy as np

from pobe_agents.players.contextual.scorer import row_hashes
from pobe_gym.arrays import Floats, normalised
from pobe_gym.compiler import BoundKernel
from pobe_gym.compiler.algebra import assign
from pobe_gym.contexts.model import Forecast, Model, foresee, new_forecast

_MOST_ROWS = 512


def _foresee_rows(
    model: Model, forecast: Forecast, cells: Floats, extras: Floats, out: Floats
) -> None:
    for row in range(len(cells)):
        foresee(model, cells[row], extras[row], model.status[0].time, forecast)
        assign(out[row], forecast.link.chances)


def forecasts(model: Model, cells: Floats, extras: Floats) -> Floats:
    """The outcomes' probabilities (N, B) for rows, if each were the next."""
    chances = np.zeros((len(cells), len(model.cuts)))
    call = BoundKernel(_foresee_rows, model, new_forecast(model)).call
    call(np.array(cells, order="C"), extras, chances)
    return normalised(chances)


def column_shares(predict: Callable[[Floats], Floats], cells: Floats) -> Floats:
    """Each column's share (C,) of the squared changes in probability that exchanging it causes."""
    cells = cells[np.argsort(row_hashes(cells))[:: 1 + len(cells) // _MOST_ROWS]]
    usual, changes = predict(cells), np.zeros(cells.shape[1])
    for place in range(len(changes)):
        exchanged = cells.copy()
        exchanged[:, place] = np.roll(cells[:, place], len(cells) // 2)
        changes[place] = np.square(predict(exchanged) - usual).sum()
    return np.asarray(changes / (changes.sum() or 1.0))
