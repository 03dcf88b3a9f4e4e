"""The second-order cone program of exploration by optimisation."""

import numpy as np

from pobe_gym.arrays import Floats, normalised
from pobe_gym.solvers.conic import ConicProgram

_LEAST_WEIGHT = 1e-9
_SLACK = 2.0


def optimal_exploration(
    losses: Floats, laws: Floats, pareto: list[int], weights: Floats, rate: float
) -> tuple[Floats, Floats]:
    """The mix p (A,) and the estimators G (A, S, P) for weights w on the P Pareto-optimal actions.

    They minimise max_b [(p − w)·L_b + bias_b + η·Σ_c Σ_s H_c[s, b]·Σ_a w_a G_c[a, s]²/p_c], with
    p_c ≥ η² and G_c ≥ −p_c/(2η). That bound on G is twice as tight as the analysis needs, which
    lets the answer serve while p drifts.
    """
    (actions, outcomes), size = losses.shape, len(pareto)
    action_of, signal_of = np.nonzero(laws.any(axis=2))
    rows = laws[action_of, signal_of].T
    program = ConicProgram()
    p, top, excess = (program.variables(count) for count in (actions, 1, outcomes))
    estimators, spread = program.variables(len(action_of), size), program.variables(len(action_of))
    program.add(program.zero(1, constant=-1), p)
    program.add(program.non_negative(actions, constant=-(rate**2)), p)
    bounded = program.non_negative(len(action_of), size)
    program.add(bounded, estimators, _SLACK * rate)
    program.add(bounded, p[action_of, None])
    # excess_b ≥ g_b[a] − L[a, b] for each a, where g_b is the mean estimate.
    biases = program.non_negative(outcomes, size, constant=losses[pareto].T)
    program.add(biases, excess[:, None])
    program.add(biases[:, None, :], estimators, -rows[:, :, None])
    # spread·p ≥ η·Σ_a w_a G², as a rotated cone.
    cones = program.second_order(len(action_of), 2 + size)
    program.add(cones[:, :2], spread[:, None])
    program.add(cones[:, :2], p[action_of, None], [1, -1])
    program.add(cones[:, 2:], estimators, 2 * np.sqrt(rate * np.maximum(weights, _LEAST_WEIGHT)))
    # The two terms w·L_b, of the bias and of the cost of exploring, cancel.
    worst = program.non_negative(outcomes, 1)
    program.add(worst, top)
    program.add(worst, p, -losses.T)
    program.add(worst, excess[:, None], -1)
    program.add(worst, spread, -rows)
    program.add(worst[:, :, None], estimators, rows[:, :, None] * weights)
    solution = program.minimise(top, 1)
    full = np.zeros((*laws.shape[:2], size))
    full[action_of, signal_of] = solution[estimators]
    return normalised(np.maximum(solution[p], rate**2)), full
