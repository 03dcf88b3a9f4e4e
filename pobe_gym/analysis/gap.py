"""How far the POBE can fall below the Bayes envelope."""

from typing import Any, NamedTuple

import numpy as np

from pobe_gym import envelopes
from pobe_gym.arrays import Floats, normalised
from pobe_gym.envelopes.precision import needs_fractions, tolerated_residual
from pobe_gym.errors import SolverError
from pobe_gym.games import Game
from pobe_gym.solvers.linear import LinearProgram

_NO_GAP = 1e-9


class Gap(NamedTuple):
    """At `q` the Bayes envelope is `bayes` and the POBE `pobe`; no q has a wider gap."""

    q: Floats
    bayes: float
    pobe: float


def widest_gap(game: Game) -> Gap | None:
    """The q that maximises Bayes(q) − POBE(q), or `None` if the two agree everywhere.

    For each action a, one LP minimises max_k r(k, q') − r(a, q) over the mixes q and q' that
    give the same signals.
    """
    if len(game.visible_basis) == game.n_outcomes:
        return None
    if not needs_fractions(game, game.span):
        try:
            return _in_floats(game)
        except SolverError:
            pass
    return _in_fractions(game)


def _in_floats(game: Game) -> Gap | None:
    rewards, basis, size = game.unit_rewards, game.visible_basis, game.n_outcomes
    matrix = np.block(
        [
            [np.zeros_like(rewards), rewards, -np.ones((len(rewards), 1))],
            [basis, -basis, np.zeros((len(basis), 1))],
            [np.ones((1, size)), np.zeros((1, size + 1))],
        ]
    )
    upper = np.append(np.zeros(len(matrix) - 1), 1.0)
    lower = np.where(np.arange(len(matrix)) < len(rewards), -np.inf, upper)
    program = LinearProgram(np.zeros(2 * size + 1), matrix, (lower, upper))
    tolerance = tolerated_residual(game, game.span)
    widest, q = _NO_GAP, None
    for row in rewards:
        program.set_cost(np.r_[-row, np.zeros(size), 1.0])
        x, value, _ = program.solve()
        if program.residual > tolerance:
            raise SolverError("floating point cannot vouch for the gap")
        if -value > widest:
            widest, q = -value + 1e-14, normalised(x[:size])
    return None if q is None else Gap(q, envelopes.bayes(game, q), envelopes.pobe(game, q))


def _in_fractions(game: Game) -> Gap | None:
    from pobe_gym.solvers.rational import floats
    from pobe_gym.solvers.simplex import ExactWorstCase

    table, rows, size = game.reward_table, game.span.exact_rows, game.n_outcomes
    # The program's one mix is (q, q')/2.
    rows = np.vstack([np.ones(2 * size, dtype=object), np.hstack([rows, -rows])])
    sides = np.eye(1, len(rows), dtype=np.int64)[0].astype(object)
    widest: Any = 0
    found = None
    for action, row in enumerate(table.exact):
        program = ExactWorstCase(
            np.hstack([np.tile(-row, (len(table.exact), 1)), table.exact]), rows
        )
        if (width := -2 * program.solve(sides)) > widest:
            widest, found = width, (action, 2 * program.opponent())
    if found is None:
        return None
    action, mixes = found
    noise = (table.errors[action] + 1e-13 * np.abs(table.table[action])) @ floats(
        mixes[:size] + mixes[size:]
    )
    if not (table.is_typed and game.span.is_typed) and float(widest) <= noise:
        return None
    bayes = table.exact[action] @ mixes[:size]
    return Gap(floats(mixes[:size]), float(bayes), float(bayes - widest))
