"""Look through the wrappers of Gymnasium's and Stable-Baselines3's environments alike."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from pobe_gym.arrays import Bools
from pobe_gym.envs.registration import EPISODE_STEPS
from pobe_gym.opponents import length_of

_OF_EVERY_ROUND = ("last_played", "last_heard", "context")  # Every copy has these.


def is_sb3(thing: object, module: str, name: str) -> bool:
    """Whether `thing` is of a class in `stable_baselines3.common`, without importing PyTorch."""
    return isinstance(
        thing, getattr(sys.modules.get(f"stable_baselines3.common.{module}"), name, ())
    )


def layers(env: Any) -> Iterator[Any]:
    """`env` and all that it wraps in this process, outermost first, down to its first copy."""
    while env is not None:
        yield env
        own = vars(env)
        if isinstance(env, gym.Wrapper | VectorWrapper):
            env = env.env
        else:
            env = own.get("venv") or own.get("vector_env") or own.get("envs", [None])[0]


def attribute(env: Any, name: str) -> Any:
    """The attribute of the first copy, from whichever layer or process has it; else `None`."""
    return each_copy(env, name)[0]


def each_copy(env: Any, name: str) -> Sequence[Any]:
    """The attribute of every copy, from the outermost layer that has it; else `None`."""
    for layer in layers(env):
        own = vars(layer)
        if not isinstance(layer, gym.Env) and (parts := own.get("envs") or own.get("parts")):
            return [value for part in parts for value in each_copy(part, name)]
        if name in own or hasattr(type(layer), name):
            return _by_copy(layer, name)
    if isinstance(layer, gym.Env):
        return [None]
    # Asking a worker for an attribute that it lacks would kill it.
    if hasattr(layer, "call") and (
        name in _OF_EVERY_ROUND or all(layer.call("has_wrapper_attr", name))
    ):
        return list(layer.call("get_wrapper_attr", name))
    if is_sb3(layer, "vec_env", "VecEnv") and (name in _OF_EVERY_ROUND or layer.has_attr(name)):
        return list(layer.get_attr(name))
    return [None] * layer.num_envs


def _by_copy(layer: Any, name: str) -> Sequence[Any]:
    """A native vector environment or its wrapper holds most attributes once, for all copies."""
    if isinstance(layer, gym.Env):
        return [getattr(layer, name)]
    if name == "game" and hasattr(layer, "games"):
        return cast(Sequence[Any], layer.games)
    value = getattr(layer, name)
    if name in ("last_heard", "last_played"):
        return list(zip(*(column.tolist() for column in value), strict=True))
    return list(value) if name == "context" and value else [value] * layer.num_envs


def episode_lengths(env: Any) -> list[int]:
    """Each copy's rounds: its time limit or its replay's length, or else `EPISODE_STEPS`."""
    limits = [each_copy(env, name) for name in ("_max_episode_steps", "max_episode_steps")]
    limits.append([opponent and length_of(opponent) for opponent in each_copy(env, "opponent")])
    return [min(filter(None, own), default=EPISODE_STEPS) for own in zip(*limits, strict=True)]


def autoreset_mode(env: VectorEnv[Any, Any, Any]) -> AutoresetMode:
    """When a vector environment resets. Its `metadata` may be shared, and tell of another's."""
    inner = env.unwrapped
    stated = vars(inner).get("autoreset_mode") or inner.metadata.get("autoreset_mode", "NextStep")
    return AutoresetMode(stated)


def action_masks(env: Any) -> Bools:
    """Which actions each copy's budget allows in the coming round, (N, A)."""
    if isinstance(env, gym.Env):
        return np.array([env.get_wrapper_attr("action_masks")()])
    if not isinstance(env, VectorEnv):
        return np.array(env.env_method("action_masks"))
    inner: Any = env.unwrapped
    return np.array(inner.call("action_masks") if hasattr(inner, "call") else inner.action_masks())


@contextmanager
def frozen_statistics(env: Any, trained_under: Any = None) -> Iterator[None]:
    """Keep the running statistics of the normalising wrappers in `env` from moving.

    A `VecNormalize` among them borrows those of `trained_under`, a model's own, if it is given.
    """
    wanted = {"training": False, "_update_running_mean": False}
    if trained_under is not None and trained_under.norm_obs:
        wanted["obs_rms"] = trained_under.obs_rms
    before = [
        (layer, {name: value for name, value in vars(layer).items() if name in wanted})
        for layer in layers(env)
    ]
    try:
        for layer, values in before:
            vars(layer).update({name: wanted[name] for name in values})
        yield
    finally:
        for layer, values in before:
            vars(layer).update(values)


def was_normalised(model: Any) -> bool:
    """Whether a `VecNormalize` changed the model's observations. Its file remembers that too.

    One that scaled only the rewards has left the last observations inside their bounds.
    """
    if getattr(model, "_last_original_obs", None) is None:
        return False
    space, last = model.observation_space, model._last_obs
    if isinstance(space, gym.spaces.Box) and space.is_bounded() and last is not None:
        return not all(map(space.contains, last))
    return isinstance(space, gym.spaces.Box | gym.spaces.Dict)
