"""Independent solutions in plain SciPy, and random games to try them on."""

import numpy as np
from scipy.optimize import linprog, minimize

from pobe_gym import Game

TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def random_game(seed, kind="noisy", size=None):
    """Kinds: "one_channel", "deterministic", "noisy", and "separate" (no shared signal)."""
    rng = np.random.default_rng(seed)
    actions, outcomes, signals = size or (
        rng.integers(2, 5),
        rng.integers(3, 8),
        rng.integers(2, 4),
    )
    laws = rng.dirichlet(np.ones(signals), (2, outcomes))
    if kind == "deterministic":
        laws = np.eye(signals)[rng.integers(signals, size=(2, outcomes))]
    if kind == "separate":
        laws = np.stack(
            [np.pad(laws[c], ((0, 0), (c * signals, (1 - c) * signals))) for c in (0, 1)]
        )
    channel = np.arange(actions) % (1 if kind == "one_channel" else 2)
    return Game(rng.normal(size=(actions, outcomes)), laws[channel])


def stacked(game):
    return game.signals.transpose(0, 2, 1).reshape(-1, game.n_outcomes)


def maximin_over(rewards, laws, frequencies):
    """max_p min {pRq : laws q = frequencies}, by the dual of the inner minimum."""
    actions, outcomes = rewards.shape
    answer = linprog(
        np.r_[np.zeros(actions), -frequencies],
        A_ub=np.hstack([-rewards.T, laws.T]),
        b_ub=np.zeros(outcomes),
        A_eq=[np.r_[np.ones(actions), np.zeros(len(laws))]],
        b_eq=[1],
        bounds=[(0, None)] * actions + [(None, None)] * len(laws),
        options=TIGHT,
    )
    assert answer.status == 0
    return -answer.fun


def value(game):
    return maximin_over(game.rewards, np.ones((1, game.n_outcomes)), np.ones(1))


def pobe(game, q):
    return maximin_over(game.rewards, stacked(game), stacked(game) @ q)


def convex(game, pi):
    """The highest λ·π with a mix p_a for each action a such that λ·H_a ≤ p_a R."""
    actions, outcomes, signals = game.signals.shape
    answer = linprog(
        np.r_[-pi, np.zeros(actions**2)],
        A_ub=np.hstack(
            [game.signals.reshape(-1, signals), np.kron(np.eye(actions), -game.rewards.T)]
        ),
        b_ub=np.zeros(actions * outcomes),
        A_eq=np.hstack([np.zeros((actions, signals)), np.kron(np.eye(actions), np.ones(actions))]),
        b_eq=np.ones(actions),
        bounds=[(None, None)] * signals + [(0, None)] * actions**2,
        options=TIGHT,
    )
    assert answer.status == 0
    return -answer.fun


def nearest(columns, point):
    """The weights of the point of the columns' hull that is nearest to `point`."""
    size = columns.shape[1]
    answer = minimize(
        lambda x: ((columns @ x - point) ** 2).sum(),
        np.full(size, 1 / size),
        jac=lambda x: 2 * columns.T @ (columns @ x - point),
        bounds=[(0, 1)] * size,
        constraints={"type": "eq", "fun": lambda x: x.sum() - 1, "jac": lambda x: np.ones(size)},
        method="SLSQP",
        options={"ftol": 1e-16, "maxiter": 1000},
    )
    return answer.x


def routing_envelope(alpha):
    least = np.minimum(alpha, 1 - alpha)
    return np.maximum(1 - 2 * least, 2 * (1 - least) / 3)
