"""`evaluate`, on every kind of policy and environment."""

import itertools
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

from pobe_agents import evaluate, make_agent, run
from pobe_agents.evaluation import _is_same_as_run
from pobe_agents.rl import Sb3VecEnv
from pobe_agents.rl.global_state import seeded_globals
from pobe_gym import Game, InputError, PartialMonitoringEnv, wrappers
from pobe_gym.seeding import Stream, generator

TREATMENT = "pobe_gym:pobe/Treatment-v0"
REPLAY = {"opponent": "replay(outcomes=[0, 0, 0, 1])", "reward": "none"}
KINDS = {
    "single": lambda **settings: gym.make(TREATMENT, **settings),
    "native": lambda **settings: gym.make_vec(TREATMENT, 2, **settings),
    "sync": lambda **settings: gym.make_vec(TREATMENT, 2, "sync", **settings),
    "async": lambda **settings: gym.make_vec(TREATMENT, 2, "async", **settings),
    "adapter": lambda **settings: VecNormalize(Sb3VecEnv(TREATMENT, 2, **settings), norm_obs=False),
    "dummy": lambda **settings: make_vec_env(TREATMENT, 2, env_kwargs=settings),
    "workers": lambda **settings: SubprocVecEnv([lambda: gym.make(TREATMENT, **settings)], "fork"),
}


@pytest.fixture(autouse=True)
def one_thread():
    with seeded_globals(0):
        yield


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("settings", "rounds", "reward"),
    [
        (REPLAY, 4, 0.25),
        ({"opponent": "stationary(q=[0, 1])", "max_episode_steps": -1}, 1000, 1),
        ({"opponent": "switching(period=1000)", "max_episode_steps": 1250}, 1250, 0.2),
    ],
)
def test_every_kind_of_environment_gives_the_true_reward_and_ends(kind, settings, rounds, reward):
    env = KINDS[kind](**settings)
    for policy in (np.ones_like, "fixed(p=[0, 1])"):
        score = evaluate(policy, env, episodes=2)
        assert score.avg_reward == pytest.approx(reward)
        assert score.pobe_regret == pytest.approx(rounds * (max(reward, 1 - reward) - reward))
        assert score.episodes["rounds"].tolist() == [rounds] * 2
    env.close()


def test_the_action_that_a_wrapper_really_played_is_scored():
    def flipped(env):
        return gym.wrappers.TransformAction(env, lambda action: 1 - action, env.action_space)

    env = make_vec_env(TREATMENT, 2, env_kwargs=REPLAY, wrapper_class=flipped)
    assert evaluate(np.ones_like, env, episodes=3).avg_reward == 0.75
    with pytest.raises(InputError, match="TransformAction"):
        evaluate("uniform", env)


@pytest.mark.parametrize("kind", [PPO, DQN])
def test_actions_are_sampled_independently_for_each_copy(kind):
    env = gym.make_vec(TREATMENT, 50, opponent="stationary(q=[1, 0])", max_episode_steps=200)
    model = kind("MlpPolicy", gym.make(TREATMENT), seed=0)
    model.exploration_rate = 1.0 if kind is DQN else None
    rewards = evaluate(model, env, episodes=50).episodes["avg_reward"]
    assert rewards.mean() == pytest.approx(0.5, abs=0.03)
    assert rewards.std() == pytest.approx(0.5 / 200**0.5, rel=0.4)


def test_the_policy_sees_normalised_and_stacked_observations_and_moves_no_statistic():
    native = gym.make_vec(TREATMENT, 2, autoreset_mode="SameStep", **REPLAY)
    normalised = VecNormalize(Sb3VecEnv(wrappers.vector.PreviousAction(native)), epsilon=0)
    normalised.obs_rms.mean[:], normalised.obs_rms.var[:] = 1, 0.25
    seen = []

    def policy(observations):
        seen.append(observations[0].tolist())
        return np.ones(2, int)

    assert evaluate(policy, VecFrameStack(normalised, 2), episodes=2).avg_reward == 0.25
    blank, first = [-2, -2, -2, 0, -2, -2, 0], [-2, 0, -2, -2, -2, 0, -2]
    assert seen[1] == blank + first
    assert normalised.training
    assert (normalised.obs_rms.mean == 1).all()


def test_a_model_brings_its_own_normaliser(tmp_path):
    def bare():
        return make_vec_env(TREATMENT, 4, env_kwargs=short, wrapper_class=wrappers.PreviousAction)

    short = {"max_episode_steps": 50}
    model = PPO("MlpPolicy", VecNormalize(bare()), n_steps=64, learning_rate=0.01, seed=0).learn(
        256
    )
    expected = evaluate(model, model.get_env(), episodes=4).episodes
    for env in (bare(), VecNormalize(bare())):
        assert evaluate(model, env, episodes=4).episodes.equals(expected)
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match=r"VecNormalize\.load"):
        evaluate(PPO.load(tmp_path / "model"), bare())
    with pytest.raises(InputError, match="wrappers that it was trained under"):
        evaluate(model, gym.make(TREATMENT))


def test_dict_observations():
    def as_dict(env):
        space = gym.spaces.Dict(signal=env.observation_space)
        return gym.wrappers.TransformObservation(env, lambda signal: {"signal": signal}, space)

    settings = {"opponent": "stationary(q=[1, 0])", "max_episode_steps": 100}
    single = as_dict(gym.make(TREATMENT, **settings))
    model = PPO("MultiInputPolicy", single, seed=0)
    model.policy.action_net.bias.data[0] = 50
    for env in (single, gym.make_vec(TREATMENT, 3, "sync", wrappers=[as_dict], **settings)):
        assert evaluate(model, env, episodes=2).avg_reward == 1


def test_an_agent_object_is_left_as_it_was_and_each_episode_draws_anew():
    env = gym.make(TREATMENT, opponent="stationary(q=[1, 0])", max_episode_steps=200)
    agent = make_agent("uniform", "treatment", seed=0)
    assert evaluate(agent, env, episodes=10).episodes["avg_reward"].std() > 0.01
    assert (
        run("treatment", agent, horizon=50, trajectory=True).trajectory
        == run("treatment", "uniform", horizon=50, trajectory=True).trajectory
    ).all()


def test_an_agent_and_a_function_meet_the_same_outcomes():
    env = gym.make(TREATMENT, max_episode_steps=50)
    ours, theirs = (evaluate(p, env, 3).episodes for p in ("fixed(p=[1, 0])", lambda _: 0))
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


LOPSIDED = {"opponent": "stationary(q=[0.9, 0.1])", "max_episode_steps": 200}
RANDOM_GAMES = [f"random(actions=3, outcomes={size}, seed={size})" for size in (2, 3, 4)]


def by_hand(spec, env, episodes):
    """The mean reward of a plain loop, on the seeds that `evaluate` draws."""
    rng, rewards = generator(0, Stream.TRAINING), []
    rng.integers(2**32)
    for seed in (int(rng.integers(2**62)) for _ in range(episodes)):
        env.reset(seed=seed)
        game, ended = env.unwrapped.game, False
        agent = make_agent(spec, game, seed)
        while not ended:
            action = agent.act()
            signal, _, _, ended, info = env.step(action)
            if signal < game.n_signals:
                agent.observe(action, signal)
        rewards.append(info["average_true_reward"])
    return np.mean(rewards)


def blanked(env):
    blank = env.observation_space.n - 1 if hasattr(env.observation_space, "n") else None
    return gym.wrappers.TransformObservation(env, lambda seen: blank or 0 * seen, None)


class InTurn(gym.Wrapper):
    """Another game at each reset."""

    def __init__(self, games):
        self.worlds = itertools.cycle([PartialMonitoringEnv(game) for game in games])
        super().__init__(next(self.worlds))

    def reset(self, *, seed=None, options=None):
        self.env = next(self.worlds)
        return self.env.reset(seed=seed)


@pytest.mark.parametrize("name", [name for name in wrappers.__all__ if name != "vector"])
def test_the_short_cut_gives_what_stepping_does_under_each_wrapper(name):
    arguments = {"DelayedSignals": {"delay": 7}, "ReplayAdversary": {"outcomes": [0, 1, 1] * 9}}
    env = gym.make("pobe/AppleTasting-v0", max_episode_steps=60)
    env = gym.wrappers.TimeLimit(getattr(wrappers, name)(env, **arguments.get(name, {})), 80)
    assert _is_same_as_run(env) == (name != "BestResponseAdversary")
    with warnings.catch_warnings(action="ignore"):
        for agent in ("exp3", "feedexp3", "hedge"):
            quick, stepped = (evaluate(agent, e, 2).episodes for e in (env, gym.Wrapper(env)))
            np.testing.assert_allclose(quick, stepped, atol=1e-9)


@pytest.mark.parametrize("kind", ["single", "native", "sync", "async", "adapter", "dummy"])
@pytest.mark.parametrize("features", [False, True])
def test_a_signal_that_never_arrives_teaches_nothing(kind, features):
    def made(delay):
        def wrapped(env, family=wrappers):
            env = family.DelayedSignals(env, delay)
            return family.PreviousAction(env) if features else env

        if kind == "single":
            return wrapped(gym.make(TREATMENT, **LOPSIDED))
        if kind == "dummy":
            return make_vec_env(TREATMENT, 2, env_kwargs=LOPSIDED, wrapper_class=wrapped)
        if kind in ("sync", "async"):
            return gym.make_vec(TREATMENT, 2, kind, wrappers=[wrapped], **LOPSIDED)
        native = gym.make_vec(TREATMENT, 2, autoreset_mode="SameStep", **LOPSIDED)
        env = wrapped(native, wrappers.vector)
        return Sb3VecEnv(env) if kind == "adapter" else env

    for delay, low, high in ((200, 0.4, 0.6), (5, 0.75, 0.95)):
        env = made(delay)
        assert low < evaluate("hedge", env, 2).avg_reward < high
        env.close()


def test_a_wrapper_or_a_subclass_that_blanks_the_signal_is_obeyed():
    class Deaf(PartialMonitoringEnv):
        def step(self, action):
            return self.game.n_signals, *super().step(action)[1:]

    deaf = gym.wrappers.TimeLimit(Deaf("treatment", LOPSIDED["opponent"]), 200)
    for env in (blanked(gym.make(TREATMENT, **LOPSIDED)), deaf):
        found = evaluate("feedexp3", env, 3).avg_reward
        assert found == pytest.approx(by_hand("feedexp3", env, 3))
        assert found < 0.6
    copies = gym.make_vec(TREATMENT, 3, "sync", wrappers=[blanked], **LOPSIDED)
    assert evaluate("feedexp3", copies, 3).avg_reward < 0.6


def test_a_signal_that_the_action_cannot_give_is_blamed_on_the_wrapper():
    with pytest.raises(InputError, match="delay with DelayedSignals"):
        evaluate("uniform", gym.wrappers.DelayObservation(gym.make(TREATMENT), 20))


@pytest.mark.parametrize("kind", ["single", "native", "sync", "adapter"])
def test_each_redrawn_game_is_scored_by_its_own(kind):
    games = [Game([[pay, pay], [0, 0]], np.tile(np.eye(2), (2, 1, 1))) for pay in (1, -3)]
    env = KINDS[kind](game=games, redraw=True, max_episode_steps=5)
    scores = evaluate("fixed(p=[1, 0])", env, 12).episodes[["avg_reward", "pobe_regret"]]
    assert {*map(tuple, scores.round(9).to_numpy())} == {(1, 0), (-3, 15)}


def test_features_that_hide_the_signal_are_refused_and_others_are_not():
    def made():
        return gym.make(TREATMENT, **LOPSIDED)

    flat = gym.wrappers.FlattenObservation
    for env in (blanked(wrappers.PreviousAction(made())), flat(blanked(made()))):
        with pytest.raises(InputError, match="hide some of the signals"):
            evaluate("feedexp3", env)
    assert evaluate("feedexp3", flat(made()), 2).avg_reward == pytest.approx(
        evaluate("feedexp3", made(), 2).avg_reward
    )


def test_each_of_several_games_is_scored_by_its_own():
    games = [Game([[pay, pay], [0, 0]], np.tile(np.eye(2), (2, 1, 1))) for pay in (1, 2, -3)]

    def in_turn():
        return gym.wrappers.TimeLimit(InTurn(games), 5)

    makers = [partial(gym.make, TREATMENT, game=game, max_episode_steps=5) for game in games]
    same_step = gym.vector.AutoresetMode.SAME_STEP
    for env in (
        in_turn(),
        gym.vector.SyncVectorEnv(makers),
        gym.vector.AsyncVectorEnv(makers),
        DummyVecEnv(makers),
        gym.wrappers.vector.DictInfoToList(
            gym.vector.SyncVectorEnv(makers, autoreset_mode=same_step)
        ),
        gym.vector.SyncVectorEnv([lambda: gym.wrappers.TimeLimit(InTurn(games * 2), 5)]),
        DummyVecEnv([in_turn]),
    ):
        for policy in ("fixed(p=[1, 0])", lambda seen: 0 * np.asarray(seen)):
            scores = evaluate(policy, env, 3).episodes.sort_values("avg_reward")
            assert scores["avg_reward"].tolist() == [-3, 1, 2]
            assert scores["pobe_regret"].tolist() == pytest.approx([15, 0, 0])
        env.close()
    with pytest.raises(InputError, match="pass its spec"):
        evaluate(make_agent("uniform", games[0]), in_turn())


def test_an_agent_on_games_in_turn_earns_what_a_plain_loop_does():
    ours, theirs = (gym.wrappers.TimeLimit(InTurn(RANDOM_GAMES), 100) for _ in range(2))
    assert evaluate("lms", ours, 3).avg_reward == pytest.approx(by_hand("lms", theirs, 3))


def test_copies_keep_their_own_lengths():
    makers = [partial(gym.make, TREATMENT, max_episode_steps=steps) for steps in (3, 8)]
    found = evaluate("uniform", gym.vector.SyncVectorEnv(makers), 3)
    assert found.episodes["rounds"].tolist() == [3, 8, 3]


@pytest.mark.parametrize("kind", ["single", "native"])
def test_an_agent_with_its_own_loop_hears_through_the_wrappers_too(kind):
    class Echo:
        def __init__(self, game, seed=None):
            pass

        def play_episode(self, env, horizon):
            signal = env.reset()[0]
            for _ in range(horizon):
                signal = env.step(int(signal < env.game.n_signals))[0]

    env = KINDS[kind](opponent="stationary(q=[0, 1])", max_episode_steps=10)
    late = (wrappers if kind == "single" else wrappers.vector).DelayedSignals(env, 3)
    assert evaluate(Echo, late, 3).episodes["avg_reward"].tolist() == [0.6] * 3


@pytest.mark.parametrize("kind", ["single", "sync", "native"])
def test_a_stepped_agent_reads_the_rows(kind):
    class Reader:
        def __init__(self, game, seed=None):
            pass

        def act(self, context):
            return int(context["hint"])

        def observe(self, action, signal):
            pass

    rows = pd.DataFrame({"hint": [0, 1, 1, 0, 1], "outcome": [0, 1, 1, 0, 0]})
    env = KINDS[kind](opponent=rows, reward="none")
    assert evaluate(Reader, gym.Wrapper(env) if kind == "single" else env, 2).avg_reward == 0.8


def test_sb3_refuses_a_next_step_environment_whatever_the_shared_metadata_says():
    env = gym.make_vec(TREATMENT, 2, "sync")
    env.metadata = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
    with pytest.raises(InputError, match="resets in the same step"):
        Sb3VecEnv(env)
