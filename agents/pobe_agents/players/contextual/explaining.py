"""What a model of the outcome believes, and which columns it goes by."""

import numpy as np

from pobe_gym.arrays import Floats, normalised
from pobe_gym.compiler import BoundKernel
from pobe_gym.contexts.features import take_row
from pobe_gym.contexts.model import Forecast, Model, foresee, new_forecast

_MOST_ROWS = 256


def chances_for(model: Model, cells: Floats) -> Floats:
    """The outcomes' probabilities (B,) for a context."""
    forecast, row = new_forecast(model), np.zeros(2 * len(cells))
    BoundKernel(take_row, model.features).call(cells, row)
    BoundKernel(_foresee, model, forecast).call(row)
    return normalised(forecast.chances)


def _foresee(model: Model, forecast: Forecast, row: Floats) -> None:
    foresee(model, row, forecast)


def column_shares(model: Model) -> Floats:
    """Each column's share (C,) of the squared changes in probability that exchanging it causes."""
    kept = model.memory.rows[: model.status["lessons"].item()]
    rows, forecast = kept[:: 1 + len(kept) // _MOST_ROWS], new_forecast(model)
    predict, columns = BoundKernel(_foresee, model, forecast).call, len(model.features.columns)

    def chances(table: Floats) -> Floats:
        return np.array([predict(row) or forecast.chances.copy() for row in table])

    usual, changes = chances(rows), np.zeros(columns)
    for place in range(columns):
        exchanged = rows.copy()
        exchanged[:, place::columns] = np.roll(rows[:, place::columns], len(rows) // 2, axis=0)
        changes[place] = np.square(chances(exchanged) - usual).sum()
    return np.asarray(changes / (changes.sum() or 1.0))
