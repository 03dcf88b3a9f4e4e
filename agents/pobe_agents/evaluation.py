"""Score a policy by what it really earns."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium.vector import VectorEnv

from pobe_agents.copying import reseeded
from pobe_agents.rl.episodes import Scores, episode_length, play_batch, play_single
from pobe_agents.rl.isolation import borrowed_generators
from pobe_agents.rl.layers import attribute, frozen_statistics, is_sb3, layers, was_normalised
from pobe_agents.rl.policies import Sampler
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import Game, InputError
from pobe_gym.inputs.checks import as_count, shown
from pobe_gym.seeding import Stream, generator

_SCORES = ("rounds", "avg_reward", "bayes_regret", "pobe_regret", "convex_regret")


@dataclass(frozen=True)
class Evaluation:
    """Means over episodes, named as in the result table; regrets are totals over an episode.

    Attributes:
        margin: The half-width of the 95% interval around `avg_reward`.
        episodes: One row per episode.
    """

    avg_reward: float
    margin: float
    bayes_regret: float
    pobe_regret: float
    convex_regret: float
    episodes: pd.DataFrame

    def __repr__(self) -> str:
        count = len(self.episodes)
        margin, plural = (f" ± {self.margin:.4f}", "s") if count > 1 else ("", "")
        return (
            f"true reward {self.avg_reward:.4f}{margin} per round, POBE regret "
            f"{self.pobe_regret:.4g} per episode, over {count} episode{plural}"
        )


def evaluate(policy: Any, env: Any, episodes: int = 20, seed: int = 0) -> Evaluation:
    """The true reward and regrets of `policy`, whatever reward `env` returns.

    Args:
        policy: A Stable-Baselines3 model, whose actions are sampled; a function from an
            observation to an action, which gets batches from a vector environment; or an agent,
            as a spec, a class or an object. An agent starts each episode afresh, or from the
            object's present state, and sees the signals, whatever the wrappers show.
        env: An environment, with the wrappers that the policy was trained under. A vector
            environment, Gymnasium's or Stable-Baselines3's, plays its copies as one batch. One
            with no time limit and no replay plays episodes of 1,000 rounds. A normalising
            wrapper's statistics stay as they are.
        episodes: How many episodes to play.
        seed: Seeds the episodes and the policy's sampling.
    """
    episodes, rng = as_count(episodes, "episodes"), generator(seed, Stream.TRAINING)
    if is_sb3(env, "vec_env", "VecEnv") and "vector_env" in vars(env):
        env = env.vector_env
    known = isinstance(env, gym.Env | VectorEnv) or is_sb3(env, "vec_env", "VecEnv")
    if not (known and isinstance(attribute(env, "game"), Game)):
        raise InputError(f"evaluate needs a pobe-gym environment or a vector of them: {shown(env)}")
    play = _player(policy, env, rng)
    rows: list[Scores] = []
    torch_seed = int(rng.integers(2**32))
    with (
        borrowed_generators(torch_seed) if sys.modules.get("torch") else nullcontext(),
        frozen_statistics(env, _own_normaliser(policy)),
    ):
        while len(rows) < episodes:
            rows += play(int(rng.integers(2**62)))
    table = pd.DataFrame(rows[:episodes], columns=list(_SCORES))
    reward, margin = mean_and_margin(table["avg_reward"].to_numpy())
    means = (float(table[name].mean()) for name in _SCORES[2:])
    return Evaluation(float(reward), float(margin), *means, episodes=table)  # type: ignore[misc,arg-type]


def _player(policy: Any, env: Any, rng: np.random.Generator) -> Callable[[int], list[Scores]]:
    """A function that plays the episodes of one seed."""
    single = isinstance(env, gym.Env)
    play = play_single if single else play_batch
    if isinstance(policy, str | type) or any(
        hasattr(policy, m) for m in ("observe", "play_episode")
    ):
        return _agent_player(policy, env, rng)
    if hasattr(policy, "predict"):
        _check_spaces(policy, env)
        seen = _normaliser(policy, env)

        def sampled(seed: int) -> list[Scores]:
            sample = Sampler(policy, rng)
            act = sample.one if single else sample
            return play(lambda observation: act(seen(observation)), env, seed)

        return sampled
    if not callable(policy):
        raise InputError(f"a policy is a model, a function or an agent, not {shown(policy)}")
    return partial(play, policy, env)


def _check_spaces(model: Any, env: Any) -> None:
    if not is_sb3(model, "base_class", "BaseAlgorithm"):
        return
    for name in ("observation_space", "action_space"):
        given = getattr(env, f"single_{name}" if isinstance(env, VectorEnv) else name)
        if (trained := getattr(model, name)) != given:
            raise InputError(
                f"the model's {name} is {trained} and the environment's is {given}: "
                "use the game and the wrappers that it was trained under"
            )


def _own_normaliser(model: Any) -> Any:
    return getattr(model, "get_vec_normalize_env", lambda: None)()


def _normaliser(model: Any, env: Any) -> Callable[[Any], Any]:
    """What the model's own `VecNormalize` does to an observation, unless `env` has one."""
    own = _own_normaliser(model)
    if any(is_sb3(layer, "vec_env", "VecNormalize") for layer in layers(env)):
        return lambda observation: observation
    if own is None and was_normalised(model):
        raise InputError(
            "the model was trained under VecNormalize: wrap the environment with VecNormalize.load"
        )
    if own is not None and own.norm_obs and own.observation_space != model.observation_space:
        raise InputError("the model was trained under VecNormalize: evaluate it on that stack")
    return own.normalize_obs if own is not None else lambda observation: observation


def _agent_player(agent: Any, env: Any, rng: np.random.Generator) -> Callable[[int], list[Scores]]:
    from pobe_agents.engine.runner import run

    for layer in layers(env):
        if isinstance(layer, gym.ActionWrapper | gym.vector.VectorActionWrapper):
            raise InputError(
                f"an agent plays the game's own actions: remove {type(layer).__name__}"
            )
    game, opponent, length = attribute(env, "game"), attribute(env, "opponent"), episode_length(env)

    def play(seed: int) -> list[Scores]:
        player = agent if isinstance(agent, str | type) else reseeded(agent, rng)
        history = run(game, player, opponent, length, seed)
        last = {name: float(column[-1]) for name, column in history.scores().items()}
        return [{"rounds": int(history.t[-1]), **last}]

    return play
