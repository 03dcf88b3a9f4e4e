"""Observation, reward and logging wrappers for one environment. They stack in any order."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from pobe_gym.arrays import plain
from pobe_gym.envs import PartialMonitoringEnv
from pobe_gym.errors import InputError
from pobe_gym.games import Game
from pobe_gym.wrappers.trackers import Belief, Frequencies, LastRound, Stages, Tracker

_Env = gym.Env[Any, Any]
_ONLY_COPY = np.zeros(1, dtype=np.int64)


class RecordedWrapper(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """A wrapper of a pobe-gym environment that its spec's JSON can rebuild."""

    def __init__(self, env: _Env, **arguments: Any) -> None:
        if not (isinstance(env, gym.Env) and isinstance(getattr(env.unwrapped, "game", 0), Game)):
            raise InputError(
                f"{type(self).__name__} wraps one pobe-gym environment, not {env}; "
                "vector environments have pobe_gym.wrappers.vector and the argument opponent="
            )
        RecordConstructorArgs.__init__(self, **plain(arguments))
        gym.Wrapper.__init__(self, env)

    @property
    def world(self) -> PartialMonitoringEnv:
        """The environment inside all wrappers."""
        return self.unwrapped  # type: ignore[return-value]


class _Tracked(RecordedWrapper):
    def _track(self, tracker: Tracker) -> None:
        self._tracker = tracker
        if tracker.space is not None:
            self.observation_space = tracker.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._tracker.reset(_ONLY_COPY)
        return self._observed(observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        played = np.array([[action], [info.get("signal", observation)]], dtype=np.int64)
        ended = np.array([terminated or truncated])
        paid = self._tracker.advance(_ONLY_COPY, played[0], played[1], ended)
        reward = reward if paid is None else float(paid[0])
        return self._observed(observation), reward, terminated, truncated, info

    def _observed(self, observation: Any) -> Any:
        return observation if self._tracker.space is None else self._tracker.observations()[0]


class PreviousAction(_Tracked):
    """Observe the last signal and the last action, one-hot, in S + 1 and A + 1 entries.

    The last entry of each part means "none yet". The space is a `Box`, because sb3-contrib's
    recurrent policy fails on `MultiDiscrete`.
    """

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self._track(LastRound(self.world.game, 1))


class SignalStatistics(_Tracked):
    """Observe counts and signal frequencies by action, over the episode and the recent past.

    The recent past is about `memory` rounds. All entries lie in [0, 1].
    """

    def __init__(self, env: _Env, memory: float = 30) -> None:
        super().__init__(env, memory=memory)
        self._track(Frequencies(self.world.game, 1, memory))


class FictitiousReward(_Tracked):
    """Pay, every `stage` rounds and at the episode's end, the least that the stage can have earned.

    It uses the stage's action and signal frequencies alone, so it is no floor against an
    opponent that reacts within a stage. `rescaled` pays in rewards rescaled to [0, 1].
    """

    def __init__(self, env: _Env, stage: int = 50, rescaled: bool = False) -> None:
        super().__init__(env, stage=stage, rescaled=rescaled)
        self._track(Stages(self.world.game, 1, stage, rescaled))


class InferredReward(_Tracked):
    """Pay the action's mean reward under an estimate of q from the episode's signals so far."""

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self._track(Belief(self.world.game, 1))


class RecordRegret(RecordedWrapper):
    """Add `avg_reward`, `bayes_regret`, `pobe_regret` and `convex_regret` to the last `info`.

    They mean what they do in the result table. Large games have no `convex_regret`.
    """

    def __init__(self, env: _Env) -> None:
        super().__init__(env)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            from pobe_gym.envelopes.regrets import episode_regrets  # Keeps SciPy unimported.

            world = self.world
            info = info | episode_regrets(world.game, world.pair_counts, world.signal_counts)
        return observation, reward, terminated, truncated, info
