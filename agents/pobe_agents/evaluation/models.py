"""A Stable-Baselines3 model in a user's environment, shown the observations that it learnt on."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from pobe_agents.rl.layers import each_copy, is_sb3, layers, was_normalised
from pobe_agents.rl.policies import Sampler
from pobe_agents.rl.table_layout import Rearranger, context_space
from pobe_gym import InputError
from pobe_gym.opponents import as_source

_Change = Callable[[Any], Any]


def model_policy(model: Any, env: Any, rng: np.random.Generator) -> _Change:
    """The function from observations to actions, for the episodes that `env` has just started."""
    prefix = "single_" if isinstance(env, VectorEnv) else ""
    space, rearranged = _rearranged(model, env, getattr(env, f"{prefix}observation_space"))
    _check_spaces(
        model, observation_space=space, action_space=getattr(env, f"{prefix}action_space")
    )
    normalised, sample = _normaliser(model, env), Sampler(model, rng, env)
    act = sample.one if isinstance(env, gym.Env) else sample
    return lambda observation: act(normalised(rearranged(observation)))


def _rearranged(model: Any, env: Any, space: Any) -> tuple[Any, _Change]:
    """The space and the observations, with the contexts in the layout of the model's table."""
    trained = context_space(model)
    if trained is None:
        return space, lambda observation: observation
    tables: list[Any] = [as_source(opponent).columns for opponent in each_copy(env, "opponent")]
    if None in tables or all(columns.layout == trained.layout for columns in tables):
        return space, lambda observation: observation
    refusal = InputError(
        "the model was trained on a table with another order of columns or words, and a wrapper "
        "changes the contexts, so they cannot be rearranged: leave it out, or use compare()"
    )
    if not (isinstance(space, gym.spaces.Dict) and "context" in space.spaces):
        raise refusal
    contexts = Rearranger(trained, tables)

    def rearranged(observation: Any) -> Any:
        rows, shown = each_copy(env, "context"), observation["context"]
        if not np.array_equal(np.atleast_2d(shown), rows):
            raise refusal
        return observation | {"context": contexts(rows).reshape(*shown.shape[:-1], -1)}

    return gym.spaces.Dict(space.spaces | {"context": trained}), rearranged


def _check_spaces(model: Any, **spaces: Any) -> None:
    for name, given in spaces.items() if is_sb3(model, "base_class", "BaseAlgorithm") else ():
        if (trained := getattr(model, name)) != given:
            raise InputError(
                f"the model's {name} is {trained} and the environment's is {given}: "
                "use the game and the wrappers that it was trained under"
            )


def own_normaliser(model: Any) -> Any:
    """The `VecNormalize` that the model was trained under, if it still has it."""
    return getattr(model, "get_vec_normalize_env", lambda: None)()


def _normaliser(model: Any, env: Any) -> _Change:
    """What the model's own `VecNormalize` does to an observation, unless `env` has one."""
    own = own_normaliser(model)
    if any(is_sb3(layer, "vec_env", "VecNormalize") for layer in layers(env)):
        return lambda observation: observation
    if own is None and was_normalised(model):
        raise InputError(
            "the model was trained under VecNormalize: wrap the environment with VecNormalize.load"
        )
    if own is not None and own.norm_obs and own.observation_space != model.observation_space:
        raise InputError("the model was trained under VecNormalize: evaluate it on that stack")
    return own.normalize_obs if own is not None else lambda observation: observation
