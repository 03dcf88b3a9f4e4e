"""A change to an environment, a wrapper, an opponent or a game either works or fails."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers.vector import DictInfoToList

from pobe_gym import InputError, PartialMonitoringEnv, load_game, make_opponent, wrappers
from pobe_gym.errors import ReadOnlyError
from pobe_gym.pettingzoo import parallel_env

TREATMENT = "pobe/Treatment-v0"
SHARED = ("game", "reward", "reward_mode", "redraw", "max_episode_steps")


def single():
    return gym.make(TREATMENT)


def vector():
    return gym.make_vec(TREATMENT, 2)


def opponent(spec):
    return lambda: make_opponent(spec, load_game("treatment"))


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda: single().unwrapped, (*SHARED, "source", "stakes", "room")),
        (vector, (*SHARED, "games", "num_envs", "render_mode", "autoreset_mode")),
        (parallel_env, ("game", "reward", "render_mode", "opponent")),
        (lambda: wrappers.Belief(single()), ("game", "opponent", "reward")),
        (lambda: wrappers.SignalStatistics(single()), ("memory",)),
        (lambda: wrappers.FictitiousReward(single()), ("stage", "rescaled")),
        (lambda: wrappers.DelayedSignals(single(), 1), ("delay",)),
        (lambda: wrappers.StationaryAdversary(single()), ("q", "concentration", "opponent")),
        (lambda: wrappers.vector.SignalStatistics(vector()), ("memory", "game", "opponent")),
        (lambda: wrappers.vector.FictitiousReward(vector()), ("stage", "rescaled")),
        (lambda: wrappers.vector.DelayedSignals(vector(), 1), ("delay",)),
        (opponent("stationary"), ("q", "concentration")),
        (opponent("switching"), ("strategies", "period", "growth")),
        (opponent("drifting"), ("start", "end", "rounds")),
        (opponent("coin_flip"), ("strategies", "probabilities")),
        (opponent("reactive"), ("window",)),
        (opponent("best_response"), ("window",)),
        (opponent("learner"), ("rate",)),
        (lambda: load_game("treatment"), ("rewards", "budget", "stakes")),
    ],
)
def test_a_setting_that_would_go_unheeded_cannot_be_assigned(make, names):
    made = make()
    for name in names:
        with pytest.raises(AttributeError):
            setattr(made, name, 3)


def test_gymnasiums_setters_reach_the_environment():
    env = wrappers.Belief(single())
    for name in ("game", "reward"):
        with pytest.raises(ReadOnlyError, match=name):
            env.set_wrapper_attr(name, "routing")
    env.set_wrapper_attr("opponent", "stationary(q=[0, 1])")
    env.reset(seed=0)
    assert {env.step(0)[4]["outcome"] for _ in range(20)} == {1}


def test_the_render_mode_of_one_environment_can_be_changed():
    env = PartialMonitoringEnv("treatment")
    env.reset()
    env.render_mode = "ansi"
    assert "round 0" in env.render()
    with pytest.raises(InputError, match="render_mode"):
        env.render_mode = "human"


@pytest.mark.parametrize("make", [single, vector, parallel_env])
def test_an_unknown_option_of_reset_is_refused(make):
    with pytest.raises(InputError, match="unknown option of reset 'opponent'"):
        make().reset(options={"opponent": "reactive"})


@pytest.mark.parametrize("make", [single, vector, parallel_env])
def test_no_two_environments_share_their_metadata(make):
    metadata = make().metadata
    metadata["render_fps"] = 1
    metadata["render_modes"].append("human")
    assert make().metadata["render_fps"] == 8
    assert "human" not in make().metadata["render_modes"]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_wrappers_take_info_as_a_list(mode):
    def last_infos(inner, outer):
        env = inner(gym.make_vec(TREATMENT, 2, max_episode_steps=3, autoreset_mode=mode))
        env = wrappers.vector.DelayedSignals(wrappers.vector.Belief(env), 1)
        env = outer(wrappers.vector.RecordRegret(env))
        env.reset(seed=0)
        return [env.step(np.array([1, 0]))[4] for _ in range(3)][-1]

    listed_first = last_infos(DictInfoToList, lambda env: env)
    np.testing.assert_equal(listed_first, last_infos(lambda env: env, DictInfoToList))
    assert all("pobe_regret" in info.get("final_info", info) for info in listed_first)
