import pickle
import random
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

from playing import final
from pobe_agents import compare, evaluate, make_agent, run
from pobe_agents.rl import RegretCallback, Sb3VecEnv
from pobe_agents.rl.global_state import seeded_globals
from pobe_agents.rl.observations import observing
from pobe_agents.rl.training import learn
from pobe_gym import InputError, load_game

BASELINES = ["ppo", "a2c", "dqn", "recurrent_ppo"]
LOPSIDED = ["stationary(q=[0.8, 0.2])", "stationary(q=[0.2, 0.8])"]


@pytest.fixture(autouse=True)
def one_thread():
    with seeded_globals(0):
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
    played = results.table.groupby("agent")["seed"].nunique()
    assert played[agents].tolist() == [3, 2, 2, 2]


def test_pretraining_uses_streams_of_its_own_and_never_the_replay():
    sequences = set()
    for seed in (0, 1):
        agent = make_agent("a2c(pretrain=64)", "treatment", seed)
        run("treatment", agent, "replay(outcomes=[1, 1, 1])")
        env = agent.model.get_env()
        assert type(env.get_attr("opponent")[0]).__name__ == "Stationary"
        sequences |= {u for s in env.get_attr("_streams") for u in s.next_uniforms()[:, 0]}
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


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_the_adapter_reaches_the_copies_of_gymnasiums_own_vectors(mode):
    env = Sb3VecEnv("pobe_gym:pobe/Routing-v0", 2, vectorization_mode=mode, max_episode_steps=9)

    def outcomes():
        return [info["outcome"] for info in env.step(np.zeros(2, int))[3]]

    env.reset()
    env.set_attr("opponent", "stationary(q=[0, 0, 1])")
    assert outcomes() == [2, 2]
    env.env_method("set_wrapper_attr", "opponent", "stationary(q=[0, 1, 0])")
    assert (outcomes(), env.get_attr("rounds")) == ([1, 1], [2, 2])
    assert env.env_method("has_wrapper_attr", "game") == [True, True]
    assert not env.has_attr("missing")
    if mode == "sync":
        env.set_attr("opponent", "stationary(q=[1, 0, 0])", indices=1)
        assert outcomes() == [1, 0]
    env.close()


def test_the_adapter_drops_no_argument():
    native = gym.make_vec("pobe/Routing-v0", 2, autoreset_mode="SameStep")
    for arguments in ({"num_envs": 8}, {"opponent": "reactive"}):
        with pytest.raises(InputError, match="goes with an id"):
            Sb3VecEnv(native, **arguments)


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach().clone()


@pytest.mark.parametrize("algorithm", BASELINES)
@pytest.mark.parametrize("steps", [7, 129])
def test_the_last_rollout_is_learnt_from(algorithm, steps):
    recipe = make_agent(algorithm, "treatment").recipe.within(steps)
    env = gym.make("pobe/Treatment-v0")
    model, seen = recipe.new_model(env, env.unwrapped.game, 0), []
    learn(model, steps, ConvertCallback(lambda *_: seen.append(weights(model)) or True))
    assert len(seen) == model.num_timesteps == steps
    assert weights(model).isfinite().all()
    assert not torch.equal(weights(model), seen[-1])


def test_an_online_baseline_is_paid_the_reward_that_it_asked_for():
    game, paid = load_game("bartok"), {}
    for reward in ("estimate", "inferred", "auto"):
        env = gym.make("pobe/Bartok-v0")
        env = make_agent(f"a2c(reward={reward!r})", game).recipe.prepared(env, game)
        env.reset(seed=0)
        signals, paid[reward] = zip(*(env.step(0)[:2] for _ in range(20)), strict=True)
    assert paid["auto"] == paid["inferred"] != paid["estimate"]
    np.testing.assert_allclose(paid["estimate"], game.reward_estimates[0, signals] + 0.5)


def test_an_online_baseline_plays_on_and_pickles():
    agent = make_agent("a2c", "treatment", seed=0)
    run("treatment", agent, "stationary(q=[0, 1])", 1500)
    twin = pickle.loads(pickle.dumps(agent))
    assert torch.equal(weights(twin.model), weights(agent.model))
    for player in (agent, twin):
        assert run("treatment", player, "stationary(q=[0, 1])", 50).action_counts[-1, 1] > 42
    with pytest.raises(InputError, match="made for"):
        run("apple_tasting", agent, horizon=5)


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
