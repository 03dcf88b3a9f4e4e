"""The cells of a game: where on the simplex each action is a best reply.

Source: Bartók, Foster, Pál, Rakhlin and Szepesvári (2014); Lattimore and Szepesvári (2019).
"""

from typing import NamedTuple

import numpy as np

from pobe_gym.arrays import Bools, Floats
from pobe_gym.errors import InfeasibleError
from pobe_gym.solvers.linear import LinearProgram

CELL_TOLERANCE = 1e-7
"""A lead below this, in rewards rescaled to [0, 1], counts as a tie."""


class Margin(NamedTuple):
    """ε, a q that reaches it, and which strict rows are enough to keep it from being larger."""

    size: float
    q: Floats
    binding: Bools


def widest_margin(
    strict: Floats, weak: Floats | None = None, level: Floats | None = None
) -> Margin:
    """The largest ε ≤ 1 such that some mix q has strict·q ≥ ε, weak·q ≥ 0 and level·q = 0.

    Each argument is a matrix of rows of length B. With no such q, ε is −∞.
    """
    size = strict.shape[1]
    weak, level = (np.zeros((0, size)) if rows is None else rows for rows in (weak, level))
    matrix = np.zeros((len(strict) + len(weak) + len(level) + 1, size + 1))
    matrix[:, :size] = np.vstack([strict, weak, level, np.ones(size)])
    matrix[: len(strict), size] = -1
    lower = np.append(np.zeros(len(matrix) - 1), 1.0)
    upper = np.where(np.arange(len(matrix)) < len(strict) + len(weak), np.inf, lower)
    columns = np.append(np.zeros(size), -np.inf), np.append(np.full(size, np.inf), 1.0)
    try:
        cost = np.append(np.zeros(size), -1.0)
        x, _, duals = LinearProgram(cost, matrix, (lower, upper), columns).solve()
    except InfeasibleError:
        return Margin(-np.inf, np.full(size, np.nan), np.ones(len(strict), dtype=bool))
    return Margin(float(x[-1]), x[:-1], duals[: len(strict)] != 0)


def representatives(rewards: Floats) -> list[int]:
    """For each action, the first one with the same rewards."""
    first: list[int] = []
    for action, row in enumerate(rewards):
        twin = int((np.abs(rewards[: action + 1] - row).max(axis=1) <= CELL_TOLERANCE).argmax())
        first.append(action if twin == action else first[twin])
    return first


def lead(rewards: Floats, action: int) -> float:
    """Positive if the action's cell is solid, 0 if it is flat, and negative if it is empty.

    The rows of `rewards` must be distinct. Each difference is scaled to a largest entry of 1, so
    that this measures the cell's width, however close two actions' rewards are.
    """
    return widest_margin(_directions(np.delete(rewards[action] - rewards, action, axis=0))).size


def on_segment(rewards: Floats, first: int, second: int) -> Bools:
    """Which actions' rewards lie on the line through those of two actions."""
    direction = rewards[second] - rewards[first]
    offsets = rewards - rewards[first]
    residuals = offsets - np.outer(offsets @ direction, direction) / (direction @ direction)
    return np.asarray(np.abs(residuals).max(axis=1) <= CELL_TOLERANCE)


def shared_face(rewards: Floats, first: int, second: int) -> float:
    """Positive if two solid cells share a face of full dimension, which makes them neighbours."""
    others = _directions(rewards[first] - rewards[~on_segment(rewards, first, second)])
    border = _directions(rewards[[first]] - rewards[[second]])
    return widest_margin(np.vstack([others, np.eye(rewards.shape[1])]), level=border).size


def _directions(rows: Floats) -> Floats:
    return np.asarray(rows / np.abs(rows).max(axis=1, keepdims=True))
