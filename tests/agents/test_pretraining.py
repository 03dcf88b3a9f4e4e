"""Training before the run: the shaped reward, the defaults, and robust training."""

import gymnasium as gym
import numpy as np
import pytest

from pobe_agents import evaluate, make_agent, run
from pobe_agents.cli.train_command import train
from pobe_agents.rl import ShapedReward, shaping
from pobe_agents.rl.global_state import seeded_globals
from pobe_agents.rl.observations import observing
from pobe_gym import InputError, load_game
from pobe_gym.wrappers.vector import Belief


@pytest.fixture(autouse=True)
def one_thread():
    with seeded_globals(0):
        yield


def copies_of(game, count, **settings):
    return gym.make_vec("pobe/PartialMonitoring-v0", count, game=game, **settings)


def trained(spec, game, opponent=None):
    agent = make_agent(spec, game, seed=0)
    agent.train(opponent)
    return agent


def score(agent, opponent="stationary", episodes=200):
    env = observing(copies_of(agent.game, episodes, opponent=opponent), agent.recipe.observation)
    return evaluate(agent.model, env, episodes)


@pytest.mark.parametrize(("asks", "right"), [(0, 1 / 2), (1, 2 / 3), (3, 7 / 10)])
def test_shaped_rewards_add_up_to_the_gain_over_the_constant_action(asks, right, monkeypatch):
    # After so many labels, under a uniform prior, the majority is right with this chance.
    monkeypatch.setattr(shaping, "_GAP_KNEE", 1e9)
    game, rounds = load_game("label_efficient"), 20
    world = copies_of(game, 4000, max_episode_steps=rounds, autoreset_mode="SameStep")
    env = ShapedReward(Belief(world), knee=1e9)
    beliefs, _ = env.reset(seed=0)
    per_reward = shaping.in_stakes(game)[2, 1] / shaping._PAY_UNIT
    for _episode in range(2):
        total = 0
        for t in range(rounds):
            actions = np.where(t < asks, 0, 1 + beliefs[:, :2].argmax(axis=1))
            beliefs, paid = env.step(actions)[:2]
            total += paid.mean() / per_reward
        assert total == pytest.approx((rounds - asks) * right - rounds / 2, abs=0.2)


def test_the_shaped_reward_says_what_it_needs():
    with pytest.raises(InputError, match="SameStep"):
        ShapedReward(Belief(copies_of("treatment", 2)))
    with pytest.raises(InputError, match="for pretraining"):
        make_agent("ppo(reward='shaped')", "treatment")


@pytest.mark.parametrize(("algorithm", "most"), [("ppo", 52), ("a2c", 52), ("dqn", 100)])
def test_every_baseline_learns_to_pay_for_labels(algorithm, most):
    # The regret is 250 with no label, 84 with one, and 52 with the majority of three.
    assert score(trained(f"{algorithm}(pretrain=150000)", "label_efficient")).pobe_regret < most


def test_neither_an_offset_nor_a_ruinous_action_hides_the_cents():
    rewards = 1e5 + np.array([[0.01, 0], [0, 0.01], [-1e6, -1e6]])
    game = {"rewards": rewards.tolist(), "signals": [["a", "a"], ["b", "c"], ["a", "a"]]}
    regrets = score(trained("ppo(pretrain=100000)", game)).episodes["pobe_regret"]
    assert regrets.mean() < 0.5  # A constant action's is 2.5.


def test_a_short_training_already_learns():
    agent = trained("ppo(pretrain=2048)", "treatment", "stationary(q=[0, 1])")
    assert score(agent, "stationary(q=[0, 1])", 5).avg_reward > 0.9


def test_pretraining_against_switching_sees_the_switches():
    # These rounds hold 500 of each outcome, so a policy that never switches earns 0.5.
    history = run("treatment", "ppo(pretrain=150000)", "switching", 1000)
    assert history.scores()["avg_reward"][-1] > 0.6


def test_every_opponent_of_a_mix_is_met():
    agent = trained("a2c(pretrain=8)", "routing", ["reactive", "switching", "coin_flip"])
    met = [type(opponent).__name__ for opponent in agent.model.get_env().get_attr("opponent")]
    assert met == ["Reactive"] * 2 + ["Switching"] * 2 + ["CoinFlip"] * 2


def test_robust_training_is_one_command_and_follows_a_switch(tmp_path, capsys):
    options = ["--game=routing", "--steps=150,000", "--robust", "--runs=10"]
    train([*options, f"--out={tmp_path / 'model'}"], standalone_mode=False)
    assert capsys.readouterr().out.count("POBE regret on 20 fresh seeds") == 2
    agent = make_agent(f"sb3(path={str(tmp_path / 'model.zip')!r})", "routing")
    assert agent.privileged
    # Whoever trusts all the past alike earns 0.5 here.
    switch = "switching(strategies=[[1, 0, 0], [0, 0, 1]], period=500)"
    assert run("routing", agent, switch, 1000).scores()["avg_reward"][-1] > 0.8
