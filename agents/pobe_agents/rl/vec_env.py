"""A Stable-Baselines3 `VecEnv` over a Gymnasium vector environment."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from pobe_agents.rl.layers import action_masks, autoreset_mode, each_copy, layers
from pobe_gym import InputError


class Sb3VecEnv(VecEnv):
    """Lets Stable-Baselines3 train on a native, sync or async vector environment.

    Args:
        env: An id, or a vector environment that resets in the same step, with any wrappers.
        num_envs: With an id, the number of copies; by default 1.
        **arguments: With an id, the other arguments of `gym.make_vec`.

    `set_attr("opponent", spec)` changes every opponent. Only the copies of a sync environment
    can be changed one by one, with `indices`.
    """

    def __init__(
        self, env: str | VectorEnv[Any, Any, Any], num_envs: int | None = None, **arguments: Any
    ) -> None:
        if isinstance(env, str):
            env = _made(env, 1 if num_envs is None else num_envs, arguments)
        elif not isinstance(env, VectorEnv):
            raise InputError(f"Sb3VecEnv needs an id or a Gymnasium vector environment, not {env}")
        elif arguments or num_envs not in (None, env.num_envs):
            raise InputError(
                f"{next(iter(arguments), 'num_envs')}= goes with an id; "
                "for an environment that is already made, pass it to gym.make_vec"
            )
        if autoreset_mode(env) is not AutoresetMode.SAME_STEP:
            raise InputError(
                'Stable-Baselines3 resets in the same step: pass autoreset_mode="SameStep" to '
                "gym.make_vec, inside vector_kwargs for a sync or async environment"
            )
        self.vector_env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Any:
        options = self._options[0]
        if any(own != options for own in self._options):
            raise InputError("the copies share their reset options: give set_options one dict")
        seeds: Any = self._seeds
        observations, _ = self.vector_env.reset(seed=seeds, options=options or None)
        self._reset_seeds()
        self._reset_options()
        return deepcopy(observations)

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
        # Stable-Baselines3 keeps observations, and a vector made with copy=False overwrites them.
        return deepcopy(observations), rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Any:
        return self.vector_env.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        owner, chosen = self._owner(attr_name), self._get_indices(indices)
        if isinstance(owner, SyncVectorEnv):
            return [owner.envs[copy].get_wrapper_attr(attr_name) for copy in chosen]
        if isinstance(owner, AsyncVectorEnv):
            if not all(owner.call("has_wrapper_attr", attr_name)):
                raise AttributeError(f"the copies have no attribute {attr_name!r}")
            values = owner.call("get_wrapper_attr", attr_name)
            return [values[copy] for copy in chosen]
        if attr_name == "game":
            games = each_copy(self.vector_env, "game")
            return [games[copy] for copy in chosen]
        return [getattr(owner, attr_name) for _ in chosen]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        owner = self._owner(attr_name)
        if isinstance(owner, SyncVectorEnv):
            for copy in self._get_indices(indices):
                owner.envs[copy].set_wrapper_attr(attr_name, value)
            return
        self._require_all(indices)
        if isinstance(owner, AsyncVectorEnv):
            owner.set_attr(attr_name, [value] * self.num_envs)
        else:
            setattr(owner, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "get_wrapper_attr":
            return self.get_attr(args[0], indices)
        if method_name == "set_wrapper_attr":
            self.set_attr(args[0], args[1], indices)
            return [None for _ in self._get_indices(indices)]
        owner = self._owner(method_name)
        if isinstance(owner, SyncVectorEnv):
            return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]
        if method_name == "action_masks":
            masks = action_masks(self.vector_env)
            return [masks[copy] for copy in self._get_indices(indices)]
        self._require_all(indices)
        if isinstance(owner, AsyncVectorEnv):
            return list(owner.call(method_name, *args, **kwargs))
        return [getattr(owner, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        wrapped = any(isinstance(layer, wrapper_class) for layer in layers(self.vector_env))
        return [wrapped for _ in self._get_indices(indices)]

    def _owner(self, name: str) -> Any:
        """The outermost vector wrapper that has this attribute, or else the environment."""
        wrappers = (layer for layer in layers(self.vector_env) if isinstance(layer, VectorWrapper))
        return next((w for w in wrappers if hasattr(w, name)), self.vector_env.unwrapped)

    def _require_all(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError("the copies share their attributes and methods: leave out indices")


def _made(name: str, copies: int, arguments: dict[str, Any]) -> VectorEnv[Any, Any, Any]:
    same_step = {"autoreset_mode": AutoresetMode.SAME_STEP}
    mode = arguments.get("vectorization_mode")
    if getattr(mode, "value", mode) in ("sync", "async"):
        settings = arguments | {"vector_kwargs": same_step | arguments.get("vector_kwargs", {})}
    else:
        settings = same_step | arguments
    return gym.make_vec(name, copies, **settings)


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
