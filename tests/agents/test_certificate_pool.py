"""The learner finds an action that is the best only in a small region."""

import itertools

import numpy as np
import pytest

from pobe_agents import run
from pobe_agents.players.certificate.geometry import Geometry
from pobe_gym import Game


def sleeper(arms, states=2, prize=0.5, fine=1.0, hidden=0.0):
    """Arm i pays 1 if x = i, and a last arm pays `prize` if y = 0. The opponent keeps y at 0.

    Each arm shows its pay. With `hidden`, arm 0 also earns or loses that much on an unseen coin.
    """
    y, x, coin = np.array([*itertools.product(range(states), range(arms), (0, 1))]).T
    wins = np.vstack([x == np.arange(arms)[:, None], y == 0])
    rewards = 1.0 * wins
    rewards[-1] = np.where(y == 0, prize, -fine)
    rewards[0] += hidden * (2 * coin - 1)
    q = (y == 0) / (2 * arms)
    return Game(rewards, np.eye(2)[1 * wins]), f"stationary(q={q.tolist()})"


@pytest.mark.parametrize(
    "shape",
    [
        {"arms": 4},
        {"arms": 8, "states": 10, "prize": 0.25},
        {"arms": 4, "fine": 20},
        {"arms": 4, "hidden": 0.1},
    ],
)
def test_it_finds_an_arm_that_is_best_in_a_small_region(shape):
    """Missing it costs 12,500 or more."""
    game, opponent = sleeper(**shape)
    runs = [run(game, "certificate", opponent, 10**5, seed) for seed in range(3)]
    regret = np.mean([history.scores(False)["pseudo_regret"][-1] for history in runs])
    assert regret < (400 if shape == {"arms": 4} else 4000)


@pytest.mark.parametrize(("safe", "is_best"), [(1 / 6 + 1e-7, True), (1 / 6 - 1e-7, False)])
def test_the_pool_is_exact(safe, is_best):
    game = Game(np.vstack([np.eye(6), np.full(6, safe)]), np.tile(np.eye(6), (7, 1, 1)))
    assert Geometry(game).options.in_pool.tolist() == [True] * 6 + [is_best]
