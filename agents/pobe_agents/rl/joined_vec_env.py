"""Several vector environments as one, so that a model trains on a mix of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn


class JoinedVecEnv(VecEnv):
    """The copies of all `parts`, in order. The parts have the same spaces."""

    def __init__(self, parts: Sequence[VecEnv]) -> None:
        self.parts = parts
        self._starts = np.cumsum([0, *(part.num_envs for part in parts)]).tolist()
        super().__init__(self._starts[-1], parts[0].observation_space, parts[0].action_space)

    def seed(self, seed: int | None = None) -> list[int | None]:
        seeds = [None if seed is None else seed + start for start in self._starts]
        return [
            own for part, first in zip(self.parts, seeds, strict=False) for own in part.seed(first)
        ]

    def reset(self) -> Any:
        return _joined([part.reset() for part in self.parts])

    def step_async(self, actions: Any) -> None:
        for part, own in zip(self.parts, np.split(actions, self._starts[1:-1]), strict=True):
            part.step_async(own)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, infos = zip(*(p.step_wait() for p in self.parts), strict=True)
        every_info = [info for own in infos for info in own]
        return _joined(observations), _joined(rewards), _joined(ended), every_info

    def close(self) -> None:
        for part in self.parts:
            part.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [v for part, own in self._chosen(indices) for v in part.get_attr(attr_name, own)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for part, own in self._chosen(indices):
            part.set_attr(attr_name, value, own)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return [
            result
            for part, own in self._chosen(indices)
            for result in part.env_method(method_name, *args, indices=own, **kwargs)
        ]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        chosen = self._chosen(indices)
        return [flag for part, own in chosen for flag in part.env_is_wrapped(wrapper_class, own)]

    def _chosen(self, indices: VecEnvIndices) -> list[tuple[VecEnv, list[int]]]:
        """The parts that hold some of these copies, with the copies' numbers there."""
        wanted = sorted(self._get_indices(indices))
        return [
            (part, own)
            for part, start in zip(self.parts, self._starts, strict=False)
            if (own := [copy - start for copy in wanted if 0 <= copy - start < part.num_envs])
        ]


def _joined(batches: Sequence[Any]) -> Any:
    if isinstance(batches[0], dict):
        return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
    return np.concatenate(batches)
