"""A Stable-Baselines3 `VecEnv` over a Gymnasium vector environment."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from pobe_gym import InputError


class Sb3VecEnv(VecEnv):
    """Lets Stable-Baselines3 train on the native vector environment.

    Args:
        env: An id, or a vector environment that resets in the same step, with any wrappers.
        num_envs: With an id, the number of copies.
        **arguments: With an id, the other arguments of `gym.make_vec`.

    Attributes are shared by all copies: `set_attr("opponent", spec)` changes every opponent.
    """

    def __init__(
        self, env: str | VectorEnv[Any, Any, Any], num_envs: int = 1, **arguments: Any
    ) -> None:
        if isinstance(env, str):
            env = gym.make_vec(env, num_envs, autoreset_mode="SameStep", **arguments)
        if env.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
            raise InputError(
                "Stable-Baselines3 resets in the same step: "
                'pass autoreset_mode="SameStep" to gym.make_vec'
            )
        self.vector_env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Any:
        observations, _ = self.vector_env.reset(seed=self._seeds)  # type: ignore[arg-type]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.vector_env.step(self._actions)
        ended = terminated | truncated
        infos: list[dict[str, Any]] = [
            {"TimeLimit.truncated": flag} for flag in (truncated & ~terminated).tolist()
        ]
        _distribute(info, infos)
        if "final_info" in info:
            _distribute(info["final_info"], infos)
            for copy in ended.nonzero()[0]:
                infos[copy]["terminal_observation"] = info["final_obs"][copy]
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Any:
        return self.vector_env.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        value = getattr(self._owner(attr_name), attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(indices)
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        self._require_all(indices)
        ours = {"set_wrapper_attr": self.set_attr}.get(method_name)
        method = ours or getattr(self._owner(method_name), method_name)
        return [method(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        wrapped = any(isinstance(layer, wrapper_class) for layer in self._layers())
        return [wrapped for _ in self._get_indices(indices)]

    def _layers(self) -> Iterator[VectorEnv[Any, Any, Any]]:
        layer = self.vector_env
        while isinstance(layer, VectorWrapper):
            yield layer
            layer = layer.env
        yield layer

    def _owner(self, name: str) -> Any:
        owners = (layer for layer in self._layers() if hasattr(layer, name))
        return next(owners, self.vector_env.unwrapped)

    def _require_all(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError("the copies share their attributes and methods: leave out indices")


def _distribute(info: dict[str, Any], infos: list[dict[str, Any]]) -> None:
    """Hand each copy its entries of a masked vector `info`."""
    for key, values in info.items():
        if f"_{key}" not in info or key in ("final_obs", "final_info"):
            continue
        if isinstance(values, dict):
            entries = [
                {name: column[i] for name, column in values.items()} for i in range(len(infos))
            ]
        else:
            entries = values.tolist()
        for own, entry, present in zip(infos, entries, info[f"_{key}"].tolist(), strict=True):
            if present:
                own[key] = entry
