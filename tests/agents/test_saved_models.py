"""Models as agents: from a file, or as objects, and only as they were trained."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from pobe_agents import Policy, compare, evaluate, make_agent, run, worst_case
from pobe_agents.rl.global_state import seeded_globals
from pobe_gym import InputError, UnfitGameError, load_game, wrappers

STORED = Path(__file__).parent / "stored" / "models"
OUTCOMES = f"replay(outcomes={[1] * 10 + [0] * 40 + [1] * 20})"


@pytest.fixture(autouse=True)
def one_thread():
    with seeded_globals(0):
        yield


def spec(path, more=""):
    return f"sb3(path={str(path)!r}, {more})"


def decisive(env):
    """A model that plays action 1 just when the seventh last entry that it sees is above 0.9.

    Under `SignalStatistics`, that entry is the recent share of action 0.
    """
    model = PPO("MlpPolicy", env, n_steps=64, seed=1, policy_kwargs={"net_arch": []})
    layer = model.policy.action_net
    layer.weight.data[1, -7 % layer.in_features], layer.bias.data[1] = 1e6, -0.9e6
    return model


def reward(agent):
    return run("treatment", agent, OUTCOMES).scores()["avg_reward"][-1]


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_models_of_the_first_release_play_as_they_did(name):
    then = json.loads((STORED / "played.json").read_text())[name]
    agent = spec(STORED / f"{name}.zip")
    now = run(then["game"], agent, "switching(period=20)", 200, 3, trajectory=True)
    assert "".join(map(str, now.trajectory[:, 0])) == then["actions"]


def test_the_command_trains_a_model_that_plays_its_own_game_only(tmp_path):
    command = [sys.executable, "-m", "pobe_agents", "train", "--agent", "a2c", "--steps", "30000"]
    command += ["--opponent", "stationary(q=[0.2, 0.8])", "--out", str(tmp_path / "model")]
    subprocess.run(command, check=True)
    assert "exists already" in subprocess.run(command, capture_output=True, text=True).stderr
    log = pd.read_csv(tmp_path / "model.log.csv")["true_reward"]
    assert log.tail(20).mean() > 0.7
    games, agent = ["treatment", "apple_tasting", "routing"], spec(tmp_path / "model.zip")
    results = compare(games, [agent], ["stationary"], horizon=20, seeds=1, jobs=1)
    assert (results.ranking["group"].tolist(), len(results.skipped)) == (["pretrained"], 2)
    assert run("treatment", agent, "stationary(q=[0.2, 0.8])", 500).scores()["avg_reward"][-1] > 0.7


def test_a_plain_file_knows_its_game(tmp_path):
    DQN("MlpPolicy", gym.make("pobe/Treatment-v0")).save(path := tmp_path / "plain.zip")
    assert run("treatment", spec(path, "algorithm='dqn'"), horizon=10).action_counts[-1].sum() == 10
    with pytest.raises(UnfitGameError, match="other actions"):
        make_agent(spec(path, "algorithm='dqn'"), "routing")
    with pytest.raises(UnfitGameError, match="other rewards or signals"):
        make_agent(spec(path, "algorithm='dqn'"), "apple_tasting")
    assert make_agent(spec(path, "algorithm='dqn', transfer=True"), "apple_tasting").pretrained
    with pytest.raises(InputError, match="is algorithm= right"):
        make_agent(spec(path), "treatment")


def test_a_plain_file_plays_under_the_wrapper_settings_of_its_training(tmp_path):
    def remembering(memory):
        return wrappers.SignalStatistics(gym.make("pobe/Treatment-v0", opponent=OUTCOMES), memory)

    model = decisive(remembering(2))
    model.save(path := tmp_path / "plain.zip")
    expected = evaluate(model, remembering(2), 1).avg_reward
    assert expected != evaluate(model, remembering(30), 1).avg_reward
    assert reward(spec(path)) == reward(model) == expected
    with pytest.raises(InputError, match="was trained on statistics"):
        reward(spec(path, "observation='statistics'"))
    del model.observation_space.made_by
    model.save(path)
    with pytest.raises(InputError, match="does not say which wrapper"):
        reward(spec(path))
    assert reward(spec(path, "observation='statistics(memory=2)'")) == expected


def test_a_model_object_keeps_its_normaliser_and_frames(tmp_path):
    settings = {"env_kwargs": {"opponent": OUTCOMES}, "wrapper_class": wrappers.SignalStatistics}
    env = VecFrameStack(VecNormalize(make_vec_env("pobe/Treatment-v0", **settings)), 3)
    model = decisive(env).learn(64)
    assert reward(model) == evaluate(model, env, 1).avg_reward
    model.save(path := tmp_path / "plain.zip")
    with pytest.raises(InputError, match="VecNormalize"):
        reward(spec(path))


def test_scaled_rewards_alone_are_no_obstacle(tmp_path):
    env = make_vec_env("pobe/Treatment-v0", wrapper_class=wrappers.PreviousAction)
    decisive(VecNormalize(env, norm_obs=False)).learn(64).save(tmp_path / "plain.zip")
    assert make_agent(spec(tmp_path / "plain.zip"), "treatment").observation == "action_signal"


def test_a_wrapper_that_a_run_cannot_rebuild_is_named():
    env = gym.wrappers.TransformObservation(gym.make("pobe/Treatment-v0"), lambda s: 3 - s, None)
    with pytest.raises(InputError, match="TransformObservation"):
        reward(PPO("MlpPolicy", env))


def test_objects_and_functions_enter_a_comparison():
    def second(signal):
        return 1

    model = decisive(gym.make("pobe/Treatment-v0", reward="true"))
    baseline = make_agent("a2c(pretrain=200)", "treatment", seed=0)
    baseline.train()
    twin = pickle.loads(pickle.dumps(baseline))
    assert reward(twin) == reward(baseline)
    results = compare("treatment", [second, model, twin], OUTCOMES, seeds=2, jobs=1)
    ranking = results.ranking.set_index("agent")
    assert ranking["group"].to_dict() == {
        "second": "online",
        "a2c": "pretrained",
        "PPO": "pretrained, privileged",
    }
    last = results.table.query("t == 70").groupby("agent")["avg_reward"].mean()
    np.testing.assert_allclose(last[["second", "PPO"]], [3 / 7, reward(model)])


def test_a_model_is_shown_another_table_in_the_order_of_its_own(tmp_path):
    rng = np.random.default_rng(0)
    regions = ["north", "south", *rng.choice(["north", "south"], 58)]
    trained_on = pd.DataFrame({"region": regions, "age": rng.normal(size=60)})
    trained_on["outcome"] = rng.choice(["repaid", "default"], 60)
    env = gym.make("pobe/Loan-v0", opponent=trained_on)
    model = PPO("MultiInputPolicy", env, n_steps=64, policy_kwargs={"net_arch": []})
    model.policy.action_net.weight.data[1, :2] = torch.tensor([1e3, -1e3])  # Lends in the north.
    model.save(path := tmp_path / "model.zip")
    other = trained_on.sort_values("region", ascending=False)[["age", "outcome", "region"]]
    other = other.assign(extra=rng.normal(size=60))
    gains = load_game("loan").rewards[1, (trained_on.outcome == "default").astype(int)]
    right = np.mean(gains * (trained_on.region == "north"))
    for agent in (model, f"sb3(path={str(path)!r})"):
        assert run("loan", agent, other).scores()["avg_reward"][-1] == pytest.approx(right)
        with pytest.raises(UnfitGameError, match="column 'age'"):
            run("loan", agent, other.drop(columns="age"))
    settings = {"opponent": other}
    for env in (gym.make("pobe/Loan-v0", **settings), gym.make_vec("pobe/Loan-v0", 2, **settings)):
        assert evaluate(PPO.load(path), env, 2).avg_reward == pytest.approx(right)
    del model.observation_space["context"].layout  # As in the files of 0.5.0.
    model.save(path)
    with pytest.warns(UserWarning, match="same order"):
        old = run("loan", f"sb3(path={str(path)!r})", trained_on)
    assert old.scores()["avg_reward"][-1] == pytest.approx(right)


def likelier(belief):
    return int(belief[1] >= belief[0] - 0.5)


def test_a_function_plays_under_the_wrappers_that_it_names():
    policy, opponent = Policy(likelier, [wrappers.Belief]), "stationary(q=[0.1, 0.9])"
    results = compare("treatment", [policy], opponent, horizon=300, seeds=2, jobs=2)
    assert results.ranking.agent.tolist() == ["likelier"]
    assert results.ranking.avg_reward[0] > 0.8
    assert worst_case("treatment", policy, 50, runs=30, seeds=2).regret > 10
    with pytest.raises(InputError, match=r"Policy\(function, \[Belief\]\)"):
        run("treatment", likelier)
