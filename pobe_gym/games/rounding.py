"""Refuse a game file whose rank, and so whose POBE, hangs on the last digit typed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pobe_gym.checks import rounding_error
from pobe_gym.errors import InputError
from pobe_gym.games.game import Game
from pobe_gym.solvers.rank import RANK_TOLERANCE, row_basis

_CELLS_NAMED = 6


def check_rank_survives_rounding(game: Game, typed: list[list[Any]]) -> None:
    """Raise if moving the `typed` probabilities within their rounding could lower H's rank.

    With Δ the rounding errors, a direction v of outcomes can be made invisible exactly when
    |Hv| ≤ Δ|v| in every row (the Oettli–Prager condition). The candidates for v are the
    singular vectors of H, each row scaled by its error, among the directions that the exact
    rows do not see.
    """
    errors = np.array(
        [
            [rounding_error(c.values()) if isinstance(c, Mapping) else 0 for c in row]
            for row in typed
        ]
    )
    laws = game.signals.transpose(0, 2, 1)
    slack = errors[:, None, :] * ((laws > 0) & (laws < 1))
    row_slack = slack.max(axis=2)
    rounded = row_slack > RANK_TOLERANCE / 1000
    if not rounded.any():
        return
    exact = row_basis(np.vstack([np.ones(game.n_outcomes), laws[~rounded]]))
    visible = game.visible_basis
    _, shares, directions = np.linalg.svd(visible - visible @ exact.T @ exact, full_matrices=False)
    doubtful = directions[shares > 0.5]
    scaled = laws[rounded] / row_slack[rounded][:, None]
    for direction in np.linalg.svd(scaled @ doubtful.T, full_matrices=False)[2][::-1] @ doubtful:
        seen = np.abs(laws[rounded] @ direction)
        if (seen <= 0.999 * slack[rounded] @ np.abs(direction) + 1e-15).all():
            weight = np.abs(direction) / np.abs(direction).max()
            cells = np.argwhere(slack.any(axis=1) & (weight > 0.01)) + 1
            named = "; ".join(f"row {a}, column {b}" for a, b in cells[:_CELLS_NAMED])
            more = f" and {len(cells) - _CELLS_NAMED} more" if len(cells) > _CELLS_NAMED else ""
            raise InputError(
                f"signals, {named}{more}: whether the outcomes can be told apart, and so the "
                "POBE, depends on the last digit typed. Write these probabilities as fractions, "
                'such as "1/3", or with more digits'
            )
