"""A new game in each episode. The reference is an environment that plays only that game."""

import pickle
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from pobe_gym import Game, InputError, PartialMonitoringEnv, load_game, make_opponent, wrappers
from pobe_gym.games.generated import random

ANY_GAME = "pobe/PartialMonitoring-v0"
FAMILY = "random(actions=3, outcomes=3, kind='deterministic')"
MIXED = [  # The first has a Dirichlet posterior, and the others do not.
    "full_information",
    "random(actions=3, outcomes=3, kind='deterministic', seed=2)",
    Game(5 * np.eye(3)[::-1], load_game("full_information").signals[:, [0, 0, 2]]),
]
STACKS = {
    "bare": lambda family, env: env,
    "belief": lambda family, env: family.RecordRegret(family.Belief(env)),
    "late": lambda family, env: family.InferredReward(family.DelayedSignals(env, 2)),
    "stages": lambda family, env: family.FictitiousReward(family.PreviousAction(env), 3),
}
LENGTH = 7


def make_vector(mode, **arguments):
    if mode == "sync":
        return gym.make_vec(ANY_GAME, 3, "sync", max_episode_steps=LENGTH, **arguments)
    return gym.make_vec(ANY_GAME, 3, max_episode_steps=LENGTH, autoreset_mode=mode, **arguments)


class Fixed:
    """Replays one episode in the game that was observed, and checks each step against it."""

    def __init__(self, observation, stack, **arguments):
        self.game = Game(observation["rewards"], observation["signals"])
        env = gym.make(ANY_GAME, game=self.game, max_episode_steps=LENGTH, **arguments)
        self.env = STACKS[stack](wrappers, env)
        np.testing.assert_allclose(observation["signal"], self.env.reset()[0], atol=1e-6)

    def check(self, action, observation, reward, info):
        signal, paid, _, _, expected = self.env.step(action)
        np.testing.assert_allclose(observation["signal"], signal, atol=1e-6)
        np.testing.assert_array_equal(observation["rewards"], self.game.rewards)
        assert reward == pytest.approx(paid)
        assert {key: info[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("game", [FAMILY, MIXED], ids=["function", "list"])
def test_each_episode_is_that_of_its_own_game(game, stack):
    arguments = {"opponent": "reactive(window=2)", "reward": "inferred"}
    env = gym.make(ANY_GAME, game=game, redraw=True, max_episode_steps=LENGTH, **arguments)
    env, rng, seen = STACKS[stack](wrappers, env), np.random.default_rng(0), set()
    for seed in (0, None, None, None, None):
        fixed = Fixed(env.reset(seed=seed)[0], stack, **arguments)
        assert fixed.game.digest == env.unwrapped.game.digest
        seen.add(fixed.game)
        for action in rng.integers(3, size=LENGTH):
            observation, reward, _, _, info = env.step(action)
            fixed.check(action, observation, reward, info)
    assert len(seen) > 1


class Spiteful:
    """A user's opponent, made for one game."""

    def __init__(self, game):
        self.worst = game.rewards.argmin(axis=1)

    def reset(self, game, rng):
        pass

    def play(self, last_action):
        return self.worst[last_action or 0]


@pytest.mark.parametrize(
    ("mode", "stack", "game", "opponent", "reward"),
    [
        ("SameStep", "belief", FAMILY, "reactive(window=2)", "inferred"),
        ("NextStep", "belief", MIXED, Spiteful, "estimate"),
        ("sync", "belief", MIXED, "reactive", "inferred"),
        ("SameStep", "late", MIXED, "switching(period=2)", "none"),
        ("NextStep", "stages", FAMILY, "reactive", "true"),
        ("SameStep", "bare", MIXED, "reactive", "estimate"),
        ("NextStep", "bare", MIXED, "reactive", "inferred"),
    ],
)
def test_each_copy_plays_its_own_game(mode, stack, game, opponent, reward):
    def of(batch, copy):
        return {key: part[copy] for key, part in batch.items() if key != "final_info"}

    arguments = {"opponent": opponent, "reward": reward}
    envs = STACKS[stack](wrappers.vector, make_vector(mode, game=game, redraw=True, **arguments))
    observations, rng = envs.reset(seed=0)[0], np.random.default_rng(0)
    fixed, seen = [Fixed(of(observations, i), stack, **arguments) for i in range(3)], set()
    for step in range(3 * LENGTH):
        if step == 2 and mode != "sync":  # From here on the copies' episodes end at other times.
            observations = envs.reset(options={"reset_mask": np.array([False, True, False])})[0]
            fixed[1] = Fixed(of(observations, 1), stack, **arguments)
        actions = rng.integers(3, size=3)
        observations, rewards, _, ended, info = envs.step(actions)
        assert observations in envs.observation_space
        for i in range(3):
            if fixed[i] and ended[i] and mode == "SameStep":
                fixed[i].check(
                    actions[i], info["final_obs"][i], rewards[i], of(info["final_info"], i)
                )
                fixed[i] = None
            if fixed[i] is None:
                fixed[i] = Fixed(of(observations, i), stack, **arguments)
                continue
            seen.add(fixed[i].game)
            fixed[i].check(actions[i], of(observations, i), rewards[i], of(info, i))
            fixed[i] = None if ended[i] else fixed[i]
    assert len(seen) > 2


def test_each_copy_draws_its_signals_and_its_learner_from_its_own_game():
    envs = gym.make_vec(ANY_GAME, 4, game="random", redraw=True, opponent="learner", reward="none")
    observations, _ = envs.reset(seed=1)
    infos = [envs.step(np.full(4, 2))[4] for _ in range(999)]
    outcomes, signals = (np.array([info[key] for info in infos]) for key in ("outcome", "signal"))
    for copy, game in enumerate(envs.games):
        assert np.bincount(outcomes[:, copy]).argmax() == game.rewards[2].argmin()
        expected = observations["signals"][copy, 2, outcomes[:, copy]].mean(axis=0)
        assert np.bincount(signals[:, copy], minlength=3) / 999 == pytest.approx(expected, abs=0.06)


def test_a_sync_vector_of_different_games_is_scored_game_by_game():
    def make(game):
        return lambda: gym.make(ANY_GAME, game=game, opponent="reactive", max_episode_steps=4)

    envs = wrappers.vector.RecordRegret(gym.vector.SyncVectorEnv(map(make, MIXED)).unwrapped)
    envs.reset(seed=0)
    info = [envs.step(np.ones(3, dtype=int))[4] for _ in range(4)][-1]
    assert info["avg_reward"] == pytest.approx(info["average_true_reward"])


def test_a_reset_may_follow_the_last_round():
    envs = wrappers.vector.Belief(make_vector("NextStep", game=FAMILY, redraw=True))
    runs = []
    for _ in range(2):
        envs.reset(seed=0)
        runs.append([envs.step(np.ones(3, dtype=int))[0] for _ in range(LENGTH)])
    np.testing.assert_equal(*runs)


def test_the_statistics_have_a_place_for_every_signal():
    envs = wrappers.vector.SignalStatistics(make_vector("NextStep", game=MIXED, redraw=True))
    observations, _ = envs.reset(seed=0)
    priors = observations["signals"].mean(axis=2).reshape(3, 9)
    np.testing.assert_allclose(observations["signal"][:, 6:15], priors, atol=1e-6)


@pytest.mark.parametrize("game", ["random", random, MIXED, "awkward(kind='hopeless')"])
def test_a_family_passes_gymnasiums_checks(game):
    check_env(gym.make(ANY_GAME, game=game, redraw=True).unwrapped, skip_render_check=True)


def test_the_games_depend_on_the_seed_alone_and_survive_copying():
    envs = gym.make_vec("pobe/Random-v0", 3, actions=2, redraw=True, opponent="reactive")
    first = envs.reset(seed=5)[0]["rewards"]
    for twin in (deepcopy(envs), pickle.loads(pickle.dumps(envs))):
        twin.reset(seed=6)
        assert list(twin.games[:2]) == list(envs.games[1:])
    assert first.shape == (3, 2, 5)
    with pytest.raises(AttributeError, match="its own game"):
        _ = envs.game
    spec = gym.make(ANY_GAME, game=MIXED, redraw=True).spec
    assert gym.make(type(spec).from_json(spec.to_json())).unwrapped.redraw


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"game": "treatment"}, "with a seed argument"),
        ({"game": []}, "with a seed argument"),
        ({"game": "random(seed=3)"}, "leave out seed"),
        ({"game": "random(size=3)"}, "unknown argument 'size'"),
        ({"game": ["treatment", "routing"]}, "game 2 has 3 actions"),
        ({"game": ["loan(gain='interest')"]}, "one fixed table"),
        ({"game": "random", "opponent": "synthetic"}, "without contexts"),
        ({"game": "random", "opponent": make_opponent("reactive", random())}, "made for one game"),
        ({"game": ["treatment"], "redraw": False}, "need redraw=True"),
    ],
)
def test_what_cannot_be_redrawn_says_why(arguments, cause):
    with pytest.raises(InputError, match=cause):
        PartialMonitoringEnv(**{"redraw": True} | arguments)
