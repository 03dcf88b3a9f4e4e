import random
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

from playing import final
from pobe_agents import compare, evaluate, make_agent, run
from pobe_agents.rl import RegretCallback, Sb3VecEnv
from pobe_agents.rl.isolation import borrowed_generators
from pobe_agents.rl.recipes import observing
from pobe_gym import InputError, UnfitGameError, wrappers

BASELINES = ["ppo", "a2c", "dqn", "recurrent_ppo"]
LOPSIDED = ["stationary(q=[0.8, 0.2])", "stationary(q=[0.2, 0.8])"]


@pytest.fixture(autouse=True)
def one_thread():
    with borrowed_generators(0):
        yield


@pytest.mark.parametrize("opponent", LOPSIDED)
def test_stock_ppo_learns_treatment_with_no_wrapper(opponent):
    env = gym.make("pobe/Treatment-v0", opponent=opponent)
    assert evaluate(PPO("MlpPolicy", env, seed=0).learn(30_000), env, episodes=5).avg_reward >= 0.75


@pytest.mark.parametrize("agent", BASELINES)
@pytest.mark.parametrize(
    ("game", "opponent", "margin"),
    [
        *[("treatment", opponent, 0.15) for opponent in LOPSIDED],
        ("label_efficient", LOPSIDED[1], 0.2),
        ("dynamic_pricing", "stationary(q=[0.1, 0.1, 0.1, 0.6, 0.1])", 0.3),
    ],
)
def test_baselines_beat_uniform_without_privilege(agent, game, opponent, margin):
    assert not make_agent(agent, game).privileged
    ours, uniform = (
        final(game, name, opponent, 3000, 1, "avg_reward") for name in (agent, "uniform")
    )
    assert ours > uniform + margin


def test_pretrained_ppo_learns_to_learn():
    agent = make_agent("ppo(pretrain=300000)", "treatment", seed=0)
    agent.train()
    env = observing(gym.make_vec("pobe/Treatment-v0", 1000), "statistics")
    assert evaluate(agent.model, env, episodes=1000).avg_reward >= 0.71


def test_pretraining_against_switching_sees_the_switches():
    # These rounds hold 500 of each outcome, so a policy that never switches earns 0.5.
    assert final("treatment", "ppo(pretrain=300000)", "switching", 1000, 1, "avg_reward") > 0.6


def test_a_baseline_is_repeatable_and_leaves_global_generators_alone():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    before = states()
    first = run("routing", "ppo", horizon=300, seed=3, trajectory=True).trajectory
    assert states() == before
    torch.manual_seed(5)
    assert (run("routing", "ppo", horizon=300, seed=3, trajectory=True).trajectory == first).all()
    uniform = run("routing", "uniform", horizon=300, seed=3, trajectory=True).trajectory
    assert (uniform[:, 1] == first[:, 1]).all()


@pytest.mark.parametrize("reward", ["estimate", "inferred", "fictitious", "none", "true"])
def test_only_the_true_reward_leaks(reward):
    game = {"rewards": [[1, 0, 1], [0, 1, 0]], "signals": [["a", "a", "a"], ["b", "c", "c"]]}
    agent = f"a2c(reward={reward!r}, observation='statistics')"
    runs = [
        run(game, agent, f"replay(outcomes={[0, b, b] * 150})", trajectory=True) for b in (1, 2)
    ]
    same = (runs[0].trajectory[:, 0] == runs[1].trajectory[:, 0]).all()
    assert same == (reward != "true") != make_agent(agent, game).privileged


def test_reports_keep_the_protocols_apart():
    agents = ["uniform", "a2c", "a2c(reward='true')", "a2c(pretrain=1000)"]
    results = compare(
        ["treatment"], agents, ["stationary"], horizon=50, seeds=3, rl_seeds=2, jobs=1
    )
    ranking = results.ranking.set_index("agent").loc[agents]
    assert ranking["group"].tolist() == ["online", "online", "online, privileged", "pretrained"]
    assert ranking["seeds"].tolist() == [3, 2, 2, 2]


def test_pretraining_uses_streams_of_its_own_and_never_the_replay():
    sequences = set()
    for seed in (0, 1):
        agent = make_agent("a2c(pretrain=64)", "treatment", seed)
        run("treatment", agent, "replay(outcomes=[1, 1, 1])")
        env = agent.model.get_env()
        assert type(env.get_attr("opponent")[0]).__name__ == "Stationary"
        sequences |= set(env.get_attr("_streams")[0].next_uniforms()[:, 0])
    assert len(sequences) == 2 * agent.recipe.copies


@pytest.mark.parametrize("observation", ["signal", "statistics"])
def test_the_adapter_equals_dummy_vec_env(observation):
    settings = {"opponent": "replay(outcomes=[0, 1, 1, 0, 1])", "max_episode_steps": 4}
    native = gym.make_vec("pobe/Treatment-v0", 2, autoreset_mode="SameStep", **settings)
    ours = Sb3VecEnv(observing(native, observation))
    theirs = DummyVecEnv(
        [lambda: observing(gym.make("pobe/Treatment-v0", **settings), observation)] * 2
    )
    np.testing.assert_equal(ours.reset(), theirs.reset())
    for actions in np.random.default_rng(0).integers(2, size=(10, 2)):
        mine, expected = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(mine, expected)
        assert [part.dtype for part in mine[:3]] == [part.dtype for part in expected[:3]]


def test_setting_the_opponent_reaches_the_environment():
    env = Sb3VecEnv("pobe/Routing-v0", 3, opponent="stationary(q=[1, 0, 0])")
    env.reset()
    env.set_attr("opponent", "stationary(q=[0, 0, 1])")
    assert [info["outcome"] for info in env.step(np.zeros(3, int))[3]] == [2, 2, 2]
    with pytest.raises(InputError, match="share"):
        env.set_attr("opponent", "reactive", indices=0)
    with pytest.raises(InputError, match="SameStep"):
        Sb3VecEnv(gym.make_vec("pobe/Routing-v0", 2))


@pytest.mark.parametrize("subprocesses", [False, True])
def test_the_callback_logs_the_true_reward(subprocesses):
    settings = {"opponent": "stationary(q=[1, 0])", "max_episode_steps": 20, "reward": "none"}
    if subprocesses:
        env = make_vec_env(
            "pobe_gym:pobe/Treatment-v0", 2, env_kwargs=settings, vec_env_cls=SubprocVecEnv
        )
    else:
        env = VecMonitor(Sb3VecEnv("pobe/Treatment-v0", 2, **settings))
    callback = RegretCallback()
    A2C("MlpPolicy", env, seed=0).learn(120, callback=callback)
    env.close()
    assert len(callback.episodes) == 6
    assert all(0 < episode["true_reward"] < 1 for episode in callback.episodes)
    assert [e["true_reward"] + e["pobe_regret"] for e in callback.episodes] == pytest.approx(
        [1] * 6
    )


@pytest.mark.parametrize("many", [False, True])
def test_evaluate_reports_the_true_reward_through_any_wrappers(many):
    settings = {"opponent": "replay(outcomes=[0, 0, 0, 1])", "reward": "none"}
    if many:
        env = wrappers.vector.FictitiousReward(gym.make_vec("pobe/Treatment-v0", 2, **settings))
    else:
        env = gym.wrappers.RecordEpisodeStatistics(gym.make("pobe/Treatment-v0", **settings))
        env = wrappers.FictitiousReward(env)
    score = evaluate(np.ones_like, env, episodes=3)
    assert (score.avg_reward, score.pobe_regret, len(score.episodes)) == (0.25, 2, 3)


@pytest.mark.parametrize("kind", [PPO, DQN])
def test_evaluate_samples_actions_independently_for_each_copy(kind):
    env = gym.make_vec(
        "pobe/Treatment-v0", 50, opponent="stationary(q=[1, 0])", max_episode_steps=200
    )
    model = kind("MlpPolicy", gym.make("pobe/Treatment-v0"), seed=0)
    model.exploration_rate = 1.0 if kind is DQN else None
    rewards = evaluate(model, env, episodes=50).episodes["avg_reward"]
    assert rewards.mean() == pytest.approx(0.5, abs=0.03)
    assert rewards.std() == pytest.approx(0.5 / 200**0.5, rel=0.4)


def test_a_trained_model_enters_a_comparison(tmp_path):
    command = [sys.executable, "-m", "pobe_agents", "train", "--agent", "a2c", "--steps", "30000"]
    command += ["--opponent", LOPSIDED[1], "--out", str(tmp_path / "model")]
    assert "true reward 0.7" in subprocess.check_output(command, text=True)
    assert "exists already" in subprocess.run(command, capture_output=True, text=True).stderr
    agent = f"sb3(path={str(tmp_path / 'model.zip')!r})"
    results = compare(
        ["treatment", "routing"], [agent], ["stationary"], horizon=20, seeds=1, jobs=1
    )
    assert (results.ranking["group"].tolist(), len(results.skipped)) == (["pretrained"], 1)
    assert final("treatment", agent, LOPSIDED[1], 1000, 1, "avg_reward") > 0.7


def test_a_model_saved_by_stable_baselines_itself(tmp_path):
    DQN("MlpPolicy", gym.make("pobe/Routing-v0")).save(tmp_path / "plain")
    agent = f"sb3(path={str(tmp_path / 'plain.zip')!r}, algorithm='dqn')"
    assert run("routing", agent, horizon=10).action_counts[-1].sum() == 10
    with pytest.raises(UnfitGameError, match="other actions"):
        make_agent(agent, "treatment")
    with pytest.raises(InputError, match="is algorithm= right"):
        make_agent(agent.replace("'dqn'", "'ppo'"), "routing")


def test_without_the_extra_the_rest_runs_and_says_how_to_add_it():
    code = """
import sys
sys.modules.update(dict.fromkeys(["torch", "stable_baselines3", "sb3_contrib"]))
import gymnasium as gym, pobe_agents
results = pobe_agents.compare(["treatment"], ["uniform", "ppo"], horizon=10, seeds=1, jobs=1)
print(set(results.table.agent), results.skipped.reason[0])
print(pobe_agents.evaluate(lambda signal: 0, gym.make("pobe/Routing-v0"), 2))
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.startswith(
        """{'uniform'} ppo needs the rl extra: in the checkout, pip install ".[rl]\""""
    )
    assert "over 2 episodes" in printed
