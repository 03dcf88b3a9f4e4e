import numpy as np
import pytest

import reference
from playing import curves, final
from pobe_agents import Algorithm1, make_agent, run
from pobe_agents.players.approachability.target import Target
from pobe_gym import Game, envelopes, load_game


@pytest.mark.parametrize(
    ("game", "agent", "column", "opponent", "bound"),
    [
        ("routing", "algorithm1", "pobe_regret", "stationary", 0.005),
        ("routing", "algorithm1", "pobe_regret", "coin_flip", 0.005),
        ("routing", "algorithm1", "pobe_regret", "switching", 0.02),
        ("routing", "algorithm1", "pobe_regret", "reactive", 0.05),
        *[
            ("treatment", "convex", "convex_regret", opponent, 0.02)
            for opponent in ("stationary", "coin_flip", "switching", "reactive")
        ],
    ],
)
def test_theorems_2_and_3(game, agent, column, opponent, bound):
    t, regrets = curves(game, agent, opponent, 10**6, 20, column)
    assert regrets[:, -1].mean() / t[-1] <= bound
    # Regret can stay negative, so what must fall is each run's shortfall.
    shortfall = np.maximum(regrets, 0).mean(axis=0) / t
    assert shortfall[-1] < shortfall[(t >= 10**3) & (t <= 10**4)].max() / 2


def test_the_convex_player_meets_its_envelope_and_misses_the_pobe():
    case = ("treatment", "convex", "stationary(q=[0.8, 0.2])", 10**5, 5)
    assert abs(final(*case, "convex_regret")) / 10**5 < 0.01
    assert final(*case, "pobe_regret") / 10**5 > 0.15


@pytest.mark.parametrize(
    ("exponent", "ends"), [(2, [1, 5, 14, 30]), (1, [1, 3, 6, 10, 15, 21, 28])]
)
def test_stages_end_where_the_paper_says(exponent, ends):
    agent, stages = Algorithm1("routing", seed=0, exponent=exponent), [0]
    for _ in range(30):
        agent.observe(agent.act(), 0)
        stages.append(agent.stages)
    assert (np.diff(stages).nonzero()[0] + 1).tolist() == ends


def test_the_fictitious_reward_averages_the_stages_worst_cases():
    agent = Algorithm1("routing", seed=0)
    assert np.isnan(agent.fictitious_reward)
    # Signal a alone means link 1: the uniform first stage earns 1/3, where r* is 1.
    agent.observe(0, 0)
    assert agent.fictitious_reward == pytest.approx(1 / 3)
    # The nearest point of B lies on the line r = 2α − 1, at α = 7/9.
    assert agent.distance == pytest.approx(np.linalg.norm([2 / 9] * 3))
    mix = agent.policy()
    for _ in range(4):
        agent.observe(0, 0)
    assert agent.fictitious_reward == pytest.approx((1 / 3 + 4 * mix[0]) / 5)


def test_the_fictitious_reward_tracks_a_floor_in_the_games_units():
    routing = load_game("routing")
    game = Game(10 * routing.rewards - 50, routing.signals)
    agent = Algorithm1(game, seed=0)
    earned = run(game, agent, "stationary(q=[0.1, 0.5, 0.4])", 10**5).scores()["avg_reward"][-1]
    assert agent.fictitious_reward == pytest.approx(envelopes.pobe(game, [0.1, 0.5, 0.4]), abs=0.1)
    assert agent.fictitious_reward < earned + 0.05
    assert agent.distance < 0.005


@pytest.mark.parametrize(("seed", "size"), [(0, (3, 4, 3)), (1, (4, 3, 2)), (2, (3, 90, 3))])
def test_the_next_mix_meets_blackwells_condition(seed, size):
    game = reference.random_game(seed, size=size)
    unit, target = Game(game.unit_rewards, game.signals), Target(game)
    point = np.r_[-0.1, np.random.default_rng(seed).dirichlet(np.ones(game.n_signals))]
    closest = target.closest(point)
    assert closest[0] == pytest.approx(envelopes.convex(unit, closest[1:]), abs=1e-6)
    vectors = np.concatenate([unit.rewards[:, :, None], unit.signals], axis=2)
    means = np.einsum("a,abk->bk", target.next_mix(point), vectors)
    assert ((means - closest) @ (closest - point)).min() >= -1e-7


def test_blackwells_player_needs_the_reward_and_beats_the_stages():
    agent = make_agent("blackwell", "routing", seed=0)
    with pytest.raises(ValueError, match="privileged"):
        agent.observe(0, 0)
    case = ("reactive", 2000, 2)
    assert final("routing", "blackwell", *case) < final("routing", "algorithm1", *case) / 4
