import copy
import pickle
import subprocess
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import reference
from playing import rollout
from pobe_gym import Game, InputError, PartialMonitoringEnv, wrappers

IDS = [name for name in gym.registry if name.startswith("pobe/")]


def adversary(name, env):
    """Each adversary wrapper, with arguments that are not its defaults."""
    size = env.unwrapped.game.n_outcomes
    mixes = np.random.default_rng(0).dirichlet(np.ones(size), 2)
    return {
        "bare": lambda env: env,
        "stationary": partial(wrappers.StationaryAdversary, q=mixes[0]),
        "switching": partial(wrappers.SwitchingAdversary, strategies=mixes, period=np.int64(3)),
        "coin_flip": partial(
            wrappers.CoinFlipAdversary, strategies=mixes, probabilities=(0.9, 0.1)
        ),
        "reactive": partial(wrappers.ReactiveAdversary, window=2),
        "replay": partial(wrappers.ReplayAdversary, outcomes=np.arange(25) % size),
    }[name](env)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@pytest.mark.parametrize(
    "name", ["bare", "stationary", "switching", "coin_flip", "reactive", "replay"]
)
@pytest.mark.parametrize("env_id", IDS)
def test_checkers_pass_and_json_rebuilds_the_trajectory(env_id, name):
    env = adversary(name, gym.make(env_id))
    check_env(env)
    sb3_check_env(env)
    assert rollout(gym.make(EnvSpec.from_json(env.spec.to_json()))) == rollout(env)


def test_a_game_object_survives_the_spec():
    env = gym.make("pobe/PartialMonitoring-v0", game=reference.random_game(0))
    assert rollout(gym.make(EnvSpec.from_json(env.spec.to_json()))) == rollout(env)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("estimate", [0.5, 0.5, 0, 1]), ("none", [0, 0, 0, 0]), ("true", [1, 0, 0, 1])],
)
def test_reward_modes(mode, expected):
    env = gym.make("pobe/Treatment-v0", opponent="replay(outcomes=[0, 1, 0, 1])", reward=mode)
    assert env.reset(seed=0) == (3, {})
    signals, rewards, terminated, truncated, infos = zip(*map(env.step, [0, 0, 1, 1]), strict=True)
    assert (signals, list(rewards)) == ((0, 0, 1, 2), expected)
    assert (any(terminated), truncated) == (False, (False, False, False, True))
    assert [info["true_reward"] for info in infos] == [1, 0, 0, 1]
    assert (infos[-1]["total_true_reward"], infos[-1]["average_true_reward"]) == (2, 0.5)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


def test_the_only_horizon_is_max_episode_steps():
    for arguments, length in (({}, 1000), ({"max_episode_steps": 1500}, 1500)):
        env = gym.make("pobe/Routing-v0", **arguments)
        env.reset(seed=np.int64(0))
        assert [env.step(0)[3] for _ in range(length)].index(True) == length - 1


def test_random_signals_follow_their_law():
    game = reference.random_game(1, size=(2, 3, 3))
    env = PartialMonitoringEnv(game, "stationary(q=[0, 0, 1])")
    env.reset(seed=0)
    signals = [env.step(1)[0] for _ in range(20_000)]
    assert np.bincount(signals) / 20_000 == pytest.approx(game.signals[1, 2], abs=0.015)


@pytest.mark.parametrize(("noise", "deviation"), [("bernoulli", 0.21**0.5), (0.6, 0.6 / 3**0.5)])
def test_random_rewards_have_the_given_mean(noise, deviation):
    env = PartialMonitoringEnv(Game([[0.3]], [[[1]]], reward_noise=noise))
    env.reset(seed=0)
    steps = [env.step(0) for _ in range(20_000)]
    rewards = [step[4]["true_reward"] for step in steps]
    assert (np.mean(rewards), np.std(rewards)) == pytest.approx((0.3, deviation), abs=0.015)
    assert {step[1] for step in steps} == {0.3}


@pytest.mark.parametrize("action", [-1, 2, 1.0, "0", None, np.array([0])])
def test_bad_actions_are_refused(action):
    env = PartialMonitoringEnv("treatment")
    env.reset(seed=0)
    with pytest.raises(InputError, match="action must be an integer from 0 to 1"):
        env.step(action)


def test_copies_carry_on_from_the_middle_of_an_episode():
    env = wrappers.SwitchingAdversary(gym.make("pobe/Routing-v0"), period=5)
    rollout(env)
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env]
    futures = [[twin.step(1) for _ in range(600)] for twin in twins]
    assert futures[0] == futures[1] == futures[2]


def test_an_opponent_object_is_copied_and_sees_only_past_actions():
    class Echo:
        def reset(self, game, rng):
            self.used = True

        def play(self, last_action):
            return 2 if last_action is None else last_action

    mine = Echo()
    env = PartialMonitoringEnv("routing", mine)
    env.reset(seed=0)
    assert [env.step(action)[4]["outcome"] for action in (0, 1, 1)] == [2, 0, 1]
    assert not hasattr(mine, "used")


def test_rendering_shows_the_episode():
    make = partial(gym.make, "pobe/Treatment-v0", opponent="stationary(q=[0, 1])")
    text, picture = make(render_mode="ansi"), make(render_mode="rgb_array")
    text.reset(seed=0)
    picture.reset(seed=0)
    first = picture.render()
    for action in (0, 1, 1, 1):
        text.step(action)
        picture.step(action)
    lines = {line.split()[0]: line.split() for line in text.render().splitlines() if line}
    assert lines["4"] == ["4", "treatment", "2", "c", "disease", "B", "1"]
    shown = [lines[name][-1] for name in ("c", "average", "POBE", "convex", "value")]
    assert shown == ["0.750", "0.750", "1.000", "0.875", "0.500"]
    assert (first.dtype, first.shape) == (np.uint8, (400, 800, 3))
    assert (picture.render() != first).any()


def test_importing_stays_light():
    heavy = "{'numba', 'torch', 'matplotlib', 'pandas', 'scipy'}"
    code = f"import sys, pobe_gym, pobe_agents.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
