"""A matrix game solved in compiled code: Blackwell's player needs several in every round.

A call to HiGHS costs a hundred times what a small game does. The caller checks the two mixes
against each other, through the gap that `solve_game` returns.
"""

from typing import NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import jitable, routine

_TINY = 1e-11
_LEAST_PIVOT = 1e-9


class MatrixGame(NamedTuple):
    """The payoffs to fill in, both sides' optimal mixes, and the simplex method's workspace."""

    payoffs: Floats  # (A, B), to the player
    player: Floats  # (A,)
    opponent: Floats  # (B,)
    tableau: Floats  # (A + 1, B + 1)
    variables: Ints  # (B + A,): that of each column, then that of each row


def matrix_game(actions: int, outcomes: int) -> MatrixGame:
    """An empty game of this size."""
    return MatrixGame(
        np.zeros((actions, outcomes)),
        np.zeros(actions),
        np.zeros(outcomes),
        np.zeros((actions + 1, outcomes + 1)),
        np.zeros(actions + outcomes, dtype=np.int64),
    )


@routine
def solve_game(game: MatrixGame) -> float:
    """Set both mixes, and return the gap between their guarantees as a share of the range.

    With payoffs M rescaled to [1, 2], it maximises Σy subject to My ≤ 1 and y ≥ 0.
    """
    payoffs, tableau, variables = game.payoffs, game.tableau, game.variables
    actions, outcomes = payoffs.shape
    low = high = payoffs[0, 0]
    for a in range(actions):
        for b in range(outcomes):
            low, high = min(low, payoffs[a, b]), max(high, payoffs[a, b])
    scale = 1 / (high - low) if high > low else 0.0
    for a in range(actions):
        for b in range(outcomes):
            tableau[a, b] = 1 + (payoffs[a, b] - low) * scale
        tableau[a, outcomes] = 1.0
    for b in range(outcomes + 1):
        tableau[actions, b] = -1.0 * (b < outcomes)
    for index in range(len(variables)):
        variables[index] = index
    for step in range(100 * len(variables)):
        row, column = _choose_pivot(tableau, variables, step > 10 * len(variables))
        if row < 0:
            break
        _pivot(tableau, row, column)
        variables[column], variables[outcomes + row] = variables[outcomes + row], variables[column]
    # A basic column's level is the opponent's weight, and a nonbasic row's price the player's.
    total = tableau[actions, outcomes]
    for place, variable in enumerate(variables):
        is_basic = place >= outcomes
        size = max(tableau[place - outcomes, outcomes] if is_basic else tableau[actions, place], 0)
        if variable < outcomes:
            game.opponent[variable] = is_basic * size / total
        else:
            game.player[variable - outcomes] = (not is_basic) * size / total
    most, least = 1.0, 2.0
    for a in range(actions):
        mean = 0.0
        for b in range(outcomes):
            mean += (1 + (payoffs[a, b] - low) * scale) * game.opponent[b]
        most = max(most, mean)
    for b in range(outcomes):
        mean = 0.0
        for a in range(actions):
            mean += (1 + (payoffs[a, b] - low) * scale) * game.player[a]
        least = min(least, mean)
    return abs(most - least)


@jitable
def _choose_pivot(tableau: Floats, variables: Ints, cautious: bool) -> tuple[int, int]:
    """The steepest column, or if `cautious` Bland's; its row is −1 at the optimum."""
    height, width = tableau.shape[0] - 1, tableau.shape[1] - 1
    column, best = -1, np.inf
    for b in range(width):
        rank = variables[b] if cautious else tableau[height, b]
        if tableau[height, b] < -_TINY and rank < best:
            column, best = b, rank
    if column < 0:
        return -1, -1
    # Harris's two passes: of the rows that nearly tie, the largest pivot is the most stable.
    limit = np.inf
    for a in range(height):
        if tableau[a, column] > _LEAST_PIVOT:
            limit = min(limit, (max(tableau[a, width], 0.0) + _TINY / 100) / tableau[a, column])
    row, best = -1, np.inf
    for a in range(height):
        entry = tableau[a, column]
        rank = variables[width + a] if cautious else -entry
        if entry > _LEAST_PIVOT and tableau[a, width] <= limit * entry and rank < best:
            row, best = a, rank
    return row, column


@jitable
def _pivot(tableau: Floats, row: int, column: int) -> None:
    pivot_row, reciprocal = tableau[row], 1 / tableau[row, column]
    pivot_row[column] = 1.0
    for b in range(len(pivot_row)):
        pivot_row[b] *= reciprocal
    for a in range(len(tableau)):
        other, factor = tableau[a], tableau[a, column]
        if a != row and factor != 0:
            other[column] = 0.0
            for b in range(len(other)):
                other[b] -= factor * pivot_row[b]
