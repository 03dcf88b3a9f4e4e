"""Observation, reward and logging wrappers for one environment. They stack in any order."""

from collections import deque
from copy import deepcopy
from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from pobe_gym import tracking
from pobe_gym.arrays import plain
from pobe_gym.envs import PartialMonitoringEnv
from pobe_gym.errors import InputError
from pobe_gym.games import Game
from pobe_gym.games.families import GameStack
from pobe_gym.inputs.delays import as_delay, delay_ranges
from pobe_gym.inputs.settings import set_once
from pobe_gym.wrappers.hindsight import Hindsight
from pobe_gym.wrappers.stack import (
    check_one_table,
    has_parts,
    leaves_settings_alone,
    nearest_with,
    observation_space,
)

_Env = gym.Env[Any, Any]
_NOTHING_HEARD = (-1, -1)
_Step = tuple[Any, Any, bool, bool, dict[str, Any]]


@leaves_settings_alone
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
    """Replaces the observation if its tracker makes one, and otherwise the reward."""

    @property
    def _varies(self) -> bool:
        return bool(getattr(self.world, "redraw", False))

    def _track(self, tracker: "tracking.Tracker") -> None:
        self._tracker, self._witness = tracker, nearest_with("last_heard", self.env)
        self._has_parts = has_parts(self.env.observation_space)
        if tracker.observed is not None:
            made_by = type(self).__name__, self._saved_kwargs
            size = tracker.observed.shape[1]
            self.observation_space = observation_space(self.env.observation_space, size, made_by)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._tracker.reset(0, GameStack([self.world.game]) if self._varies else None)
        return self._observed(observation), info

    def step(self, action: Any) -> _Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        played, signal = self._witness.last_heard
        paid = self._tracker.note(played, signal, terminated or truncated)
        if self._tracker.observed is None:
            return observation, paid, terminated, truncated, info
        return self._observed(observation), reward, terminated, truncated, info

    def _observed(self, observation: Any) -> Any:
        if self._tracker.observed is None:
            return observation
        features = self._tracker.observed.flatten()
        return observation | {"signal": features} if self._has_parts else features


class PreviousAction(_Tracked):
    """Observe the last signal and the last action, one-hot, in S + 1 and A + 1 entries.

    The last entry of each part means "none yet". The space is a `Box`, because sb3-contrib's
    recurrent policy fails on `MultiDiscrete`.
    """

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self._track(tracking.LastRound(self.world.game, 1))


@set_once("memory")
class SignalStatistics(_Tracked):
    """Observe counts and signal frequencies by action, over the episode and the recent past.

    The recent past is about `memory` rounds. All entries lie in [0, 1].
    """

    def __init__(self, env: _Env, memory: float = 30) -> None:
        super().__init__(env, memory=memory)
        self.memory = memory
        self._track(tracking.Frequencies(self.world.game, 1, memory, varies=self._varies))


class Belief(_Tracked):
    """Observe the posterior over the opponent's mix q: B means, then B standard deviations.

    It takes q to be fixed within the episode, and uses the episode's actions and signals alone.
    """

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self._track(tracking.Posterior(self.world.game, 1, observe=True, varies=self._varies))


@set_once("stage", "rescaled")
class FictitiousReward(_Tracked):
    """Pay, every `stage` rounds and at the episode's end, the least that the stage can have earned.

    It uses the stage's action and signal frequencies alone, so it is no floor against an
    opponent that reacts within a stage. `rescaled` pays in rewards rescaled to [0, 1].
    """

    def __init__(self, env: _Env, stage: int = 50, rescaled: bool = False) -> None:
        super().__init__(env, stage=stage, rescaled=rescaled)
        self.stage, self.rescaled = stage, rescaled
        self._track(tracking.Stages(self.world.game, 1, stage, rescaled))


class InferredReward(_Tracked):
    """Pay the action's mean reward under the posterior that `Belief` observes, in any game.

    A game with stakes has no one table for it; make its environment with `reward="inferred"`.
    """

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        check_one_table(self.world.game)
        self._track(tracking.Posterior(self.world.game, 1, varies=self._varies))


@set_once("delay")
class DelayedSignals(RecordedWrapper):
    """Give the observation and the reward of the round `delay` steps ago.

    Until then they are the reset's observation and 0, and what is still under way when the
    episode ends never comes. A context and `info` are not delayed.

    `delay` may also be given by signal or as a range, as in `run`. Every signal then waits as long
    as the slowest can, because a step holds one signal, and quick ones that came first would
    mislead whatever learns from them.

    Attributes:
        last_heard: The (action, signal) of the round whose signal came in the last step,
            or −1 for each. The wrappers outside this one learn from that round.
    """

    def __init__(self, env: _Env, delay: Any) -> None:
        super().__init__(env, delay=delay)
        self.delay = int(delay_ranges(as_delay(delay), self.world.game.signal_names).max())
        self.last_heard = _NOTHING_HEARD
        self._witness = nearest_with("last_heard", env)
        self._has_parts = has_parts(env.observation_space)
        self._under_way: deque[tuple[Any, Any, tuple[int, int]]] = deque()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._first = deepcopy(observation)
        self._under_way.clear()
        return observation, info

    def step(self, action: Any) -> _Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._under_way.append((observation, reward, self._witness.last_heard))
        if len(self._under_way) > self.delay:
            late, reward, self.last_heard = self._under_way.popleft()
        else:
            late, reward, self.last_heard = deepcopy(self._first), 0.0, _NOTHING_HEARD
        if self._has_parts:
            late = observation | {"signal": late["signal"]}
        return late, reward, terminated, truncated, info


class RecordRegret(RecordedWrapper):
    """Add `avg_reward`, `bayes_regret`, `pobe_regret` and `convex_regret` to the last `info`.

    They mean what they do in the result table. Large games have no `convex_regret`. Games with
    stakes or a budget have only the first two, and `bayes_regret` is then against the best constant
    play that the budget allows, at each row's stakes.
    """

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        game = self.world.game
        self._hindsight = Hindsight(game, 1) if game.stakes else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._hindsight:
            self._hindsight.reset(0)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> _Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._hindsight:
            self._hindsight.note(0, *self.world.last_played[:2], self.world.last_stakes)
        if terminated or truncated:
            info = info | self._scores()
        return observation, reward, terminated, truncated, info

    def _scores(self) -> dict[str, float]:
        if self._hindsight:
            return {name: float(score) for name, score in self._hindsight.scores(0).items()}
        from pobe_gym.envelopes.regrets import episode_regrets  # Keeps SciPy unimported.

        return episode_regrets(self.world.game, self.world.pair_counts, self.world.signal_counts)
