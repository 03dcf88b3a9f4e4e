"""How far the POBE can fall below the Bayes envelope."""

from typing import NamedTuple

import numpy as np

from pobe_gym import envelopes
from pobe_gym.analysis.cells import CELL_TOLERANCE
from pobe_gym.arrays import Floats, normalised
from pobe_gym.games import Game
from pobe_gym.solvers.linear import LinearProgram


class Gap(NamedTuple):
    """At `q` the Bayes envelope is `bayes` and the POBE `pobe`; no q has a wider gap."""

    q: Floats
    bayes: float
    pobe: float


def widest_gap(game: Game) -> Gap | None:
    """The q that maximises Bayes(q) − POBE(q), or `None` if the two agree everywhere.

    For each action a, one LP maximises r(a, q) − z over mixes q and q' with the same signals
    and R q' ≤ z.
    """
    rewards, basis, size = game.unit_rewards, game.visible_basis, game.n_outcomes
    if len(basis) == size:
        return None
    matrix = np.block(
        [
            [np.zeros_like(rewards), rewards, -np.ones((len(rewards), 1))],
            [basis, -basis, np.zeros((len(basis), 1))],
            [np.ones((1, size)), np.zeros((1, size + 1))],
        ]
    )
    upper = np.append(np.zeros(len(matrix) - 1), 1.0)
    lower = np.where(np.arange(len(matrix)) < len(rewards), -np.inf, upper)
    costs = (np.r_[-row, np.zeros(size), 1.0] for row in rewards)
    best = min(
        (LinearProgram(c, matrix, (lower, upper)).solve() for c in costs), key=lambda s: s.value
    )
    if -best.value <= CELL_TOLERANCE:
        return None
    q = normalised(best.x[:size])
    return Gap(q, envelopes.bayes(game, q), envelopes.pobe(game, q))
