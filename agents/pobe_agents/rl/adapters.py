"""A model object or a plain function as an agent, so that nobody saves a file to compare it."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from pobe_agents.rl.baselines import Baseline
from pobe_agents.rl.layers import attribute, is_sb3, layers
from pobe_agents.rl.observations import observation_of
from pobe_agents.rl.saved import SavedModel, model_file
from pobe_agents.rl.table_layout import context_space
from pobe_gym import InputError
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_list, shown
from pobe_gym.inputs.specs import Spec

_CHANGES_PLAY = (
    gym.ObservationWrapper,
    gym.ActionWrapper,
    gym.vector.VectorObservationWrapper,
    gym.vector.VectorActionWrapper,
)


@dataclass(frozen=True)
class Policy:
    """A function from an observation to an action, with the wrappers that make its observations.

    `run`, `compare` and `worst_case` put these wrappers around each run's environment, as in
    `Policy(choose, wrappers=[Belief])`. `evaluate` plays the environment as it is given.

    Args:
        wrappers: Innermost first. Each is a function of one environment, such as a wrapper's class.
        name: Its label in results; by default the function's name.
    """

    function: Callable[[Any], Any]
    wrappers: Sequence[Callable[[Any], Any]] = ()
    name: str | None = None

    def __post_init__(self) -> None:
        listed = [self.wrappers] if callable(self.wrappers) else as_list(self.wrappers, "wrappers")
        for part in (self.function, *listed):
            if not callable(part) or isinstance(part, gym.Env):
                raise InputError(
                    f"a Policy takes a function and wrapper classes, not {shown(part)}"
                )
        object.__setattr__(self, "wrappers", tuple(listed))

    def __call__(self, observation: Any) -> Any:
        return self.function(observation)


def as_entrant(player: Any) -> tuple[type, Spec] | None:
    """The agent class, label and arguments that play a model, a trained baseline or a function.

    The arguments pickle, and hold a snapshot of a model. Anything else gives `None`.
    """
    if isinstance(player, Baseline) and player.pretrained and player.model is not None:
        return SavedModel, Spec(player.algorithm, {"path": player.file()})
    if is_sb3(player, "base_class", "BaseAlgorithm"):
        return ModelObject, Spec(type(player).__name__, _snapshot(player))
    is_agent = hasattr(player, "act") or hasattr(player, "play_episode")
    if callable(player) and not (is_agent or isinstance(player, type)):
        policy = player if isinstance(player, Policy) else Policy(player)
        function = policy.function
        name = policy.name or getattr(function, "__name__", type(function).__name__).strip("<>")
        return FunctionAgent, Spec(name, {"function": function, "wrappers": policy.wrappers})
    return None


def as_player(player: Any, game: GameLike, seed: int) -> Any:
    """The agent that plays a model or a function in one run; an agent stays itself."""
    entrant = None if isinstance(player, Baseline) else as_entrant(player)
    return player if entrant is None else entrant[1].build(entrant[0], game, seed=seed)


class FunctionAgent:
    """Plays a function from the environment's observation to an action, under its wrappers."""

    source = "a user's function"
    guarantee = "none"
    fits = "any game"

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        *,
        function: Callable[[Any], Any],
        wrappers: Sequence[Any] = (),
    ) -> None:
        self.function, self.wrappers = copy.deepcopy(function), wrappers

    def play_episode(self, env: gym.Env[Any, Any], horizon: int) -> None:
        """Play `horizon` rounds."""
        for wrapper in self.wrappers:
            env = wrapper(env)
        observation, _ = env.reset()
        try:
            action = self.function(observation)
        except Exception as error:
            raise InputError(
                f"the function failed on its first observation, {shown(observation)} ({error!r}); "
                "if it was trained under wrappers, name them, as in Policy(function, [Belief])"
            ) from error
        for _ in range(horizon - 1):
            action = self.function(env.step(action)[0])
        env.step(action)


class ModelObject(SavedModel):
    """A snapshot of a model, with the `VecNormalize` and `VecFrameStack` that it learnt under.

    Args:
        stages: Those wrappers, innermost first, each as a function of the environment inside it.
        contexts: The space of its contexts beneath those wrappers, if it has any.
    """

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        *,
        stages: Sequence[Any],
        contexts: Any,
        **saved: Any,
    ) -> None:
        self._stages, self._context_space = stages, contexts
        super().__init__(game, seed, **saved)

    def _check_normaliser(self) -> None:
        if not self._stages:
            super()._check_normaliser()

    def _contexts(self) -> Any:
        return self._context_space

    def _as_trained(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        return _UnderStages(env, self._stages) if self._stages else env


def _snapshot(model: Any) -> dict[str, Any]:
    """The arguments of `ModelObject`."""
    from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecNormalize

    env, stages, observation = model.get_env(), list[Any](), None
    for layer in layers(env):
        if isinstance(layer, VecNormalize):
            stages.insert(0, partial(frozen_normaliser, copy.deepcopy(layer)))
        elif isinstance(layer, VecFrameStack):
            stages.insert(0, partial(VecFrameStack, n_stack=layer.stacked_obs.n_stack))
        elif isinstance(layer, _CHANGES_PLAY):
            raise InputError(
                f"the model was trained under {type(layer).__name__}, which a run cannot "
                "rebuild; score it with evaluate(model, env)"
            )
        elif is_sb3(layer, "vec_env", "VecEnv") and not isinstance(layer, VecEnvWrapper):
            bare = not isinstance(layer.observation_space, gym.spaces.Box)
            observation = "signal" if bare else observation_of(layer.observation_space)
    return {
        "path": model_file(model),
        "algorithm": type(model),
        "privileged": env is not None and attribute(env, "reward_mode") == "true",
        "observation": observation,
        "stages": stages,
        "contexts": context_space(model),
    }


def frozen_normaliser(normaliser: Any, env: Any) -> Any:
    """`env` under a copy of a `VecNormalize`, whose statistics no longer move."""
    twin = object.__new__(type(normaliser))
    vars(twin).update(vars(normaliser), venv=None, training=False)
    twin.set_venv(env)
    return twin


class _UnderStages(gym.Env[Any, Any]):
    """One environment seen through Stable-Baselines3's vector wrappers."""

    def __init__(self, env: gym.Env[Any, Any], stages: Sequence[Any]) -> None:
        from stable_baselines3.common.vec_env import DummyVecEnv

        self._batch: Any = DummyVecEnv([lambda: env])
        for stage in stages:
            self._batch = stage(self._batch)
        self.observation_space, self.action_space = self._batch.observation_space, env.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return _first(self._batch.reset()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return _first(self._batch.step(np.array([action]))[0]), 0.0, False, False, {}


def _first(batch: Any) -> Any:
    return {key: part[0] for key, part in batch.items()} if isinstance(batch, dict) else batch[0]
