"""The wrappers of `pobe_gym.wrappers`, for native, sync and async vector environments."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from pobe_gym.arrays import Bools, Ints
from pobe_gym.errors import InputError
from pobe_gym.games import Game
from pobe_gym.wrappers.trackers import Belief, Frequencies, LastRound, Stages, Tracker

_Env = VectorEnv[Any, Any, Any]
_Step = tuple[Any, Any, Any, Any, dict[str, Any]]


def game_of(env: _Env) -> Game:
    """The game that a vector environment plays."""
    inner = env.unwrapped
    game = inner.get_attr("game")[0] if hasattr(inner, "get_attr") else getattr(inner, "game", 0)
    if not (isinstance(env, VectorEnv) and isinstance(game, Game)):
        raise InputError(f"this needs a vector of pobe-gym environments, not {env}")
    return game


def _round_values(info: dict[str, Any], key: str, count: int) -> tuple[Bools, Ints]:
    """Which copies played a round in this step, and their `key`, in any autoreset mode."""
    played, values = np.zeros(count, dtype=bool), np.zeros(count, dtype=np.int64)
    for source in (info, info.get("final_info", {})):
        if key in source:
            played = played | source[f"_{key}"]
            values = np.where(source[f"_{key}"], source[key], values)
    return played, values


def _reset_copies(options: dict[str, Any] | None, count: int) -> Ints:
    return np.flatnonzero((options or {}).get("reset_mask", np.ones(count, dtype=bool)))


class _Tracked(VectorWrapper):
    def __init__(self, env: _Env, tracker: Tracker) -> None:
        super().__init__(env)
        self._tracker = tracker
        if tracker.space is not None:
            self.single_observation_space = tracker.space
            self.observation_space = batch_space(tracker.space, self.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options and dict(options))
        self._tracker.reset(_reset_copies(options, self.num_envs))
        return self._observed(observations), info

    def step(self, actions: Any) -> _Step:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        played, signals = _round_values(info, "signal", self.num_envs)
        copies, ended = played.nonzero()[0], terminated | truncated
        chosen = np.asarray(actions, dtype=np.int64)[copies]
        paid = self._tracker.advance(copies, chosen, signals[copies], ended[copies])
        if paid is not None:
            rewards = np.zeros(self.num_envs)
            rewards[copies] = paid
        restarted = ~played
        if "final_obs" in info:
            restarted = ended
            if (last := self._tracker.observations()) is not None:
                for copy in ended.nonzero()[0]:
                    info["final_obs"][copy] = last[copy]
        self._tracker.reset(restarted.nonzero()[0])
        return self._observed(observations), rewards, terminated, truncated, info

    def _observed(self, observations: Any) -> Any:
        return observations if self._tracker.space is None else self._tracker.observations()


class PreviousAction(_Tracked):
    """The vector form of `pobe_gym.wrappers.PreviousAction`."""

    def __init__(self, env: _Env) -> None:
        super().__init__(env, LastRound(game_of(env), env.num_envs))


class SignalStatistics(_Tracked):
    """The vector form of `pobe_gym.wrappers.SignalStatistics`."""

    def __init__(self, env: _Env, memory: float = 30) -> None:
        super().__init__(env, Frequencies(game_of(env), env.num_envs, memory))


class FictitiousReward(_Tracked):
    """The vector form of `pobe_gym.wrappers.FictitiousReward`."""

    def __init__(self, env: _Env, stage: int = 50, rescaled: bool = False) -> None:
        super().__init__(env, Stages(game_of(env), env.num_envs, stage, rescaled))


class InferredReward(_Tracked):
    """The vector form of `pobe_gym.wrappers.InferredReward`."""

    def __init__(self, env: _Env) -> None:
        super().__init__(env, Belief(game_of(env), env.num_envs))


class RecordRegret(VectorWrapper):
    """The vector form of `pobe_gym.wrappers.RecordRegret`.

    The keys come with masks, and stand in `final_info` where the reset is in the same step.
    """

    def __init__(self, env: _Env) -> None:
        self._game = game = game_of(env)
        super().__init__(env)
        self._totals = np.zeros(self.num_envs)
        self._outcomes = np.zeros((self.num_envs, game.n_outcomes), dtype=np.int64)
        self._signals = np.zeros((self.num_envs, game.n_signals), dtype=np.int64)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        started = self.env.reset(seed=seed, options=options and dict(options))
        self._forget(_reset_copies(options, self.num_envs))
        return started

    def step(self, actions: Any) -> _Step:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        played, signals = _round_values(info, "signal", self.num_envs)
        copies = played.nonzero()[0]
        outcomes = _round_values(info, "outcome", self.num_envs)[1][copies]
        chosen = np.asarray(actions, dtype=np.int64)[copies]
        self._totals[copies] += self._game.unit_rewards[chosen, outcomes]
        self._outcomes[copies, outcomes] += 1
        self._signals[copies, signals[copies]] += 1
        if (ended := terminated | truncated).any():
            self._report(info.get("final_info", info), ended)
            self._forget(ended.nonzero()[0])
        return observations, rewards, terminated, truncated, info

    def _report(self, info: dict[str, Any], ended: Bools) -> None:
        from pobe_gym.envelopes.regrets import regrets  # Keeps SciPy unimported.

        counts = (self._totals[ended], self._outcomes[ended], self._signals[ended])
        for name, scores in regrets(self._game, *counts).items():
            if np.isfinite(scores).all():
                info[name], info[f"_{name}"] = np.zeros(self.num_envs), ended.copy()
                info[name][ended] = scores

    def _forget(self, copies: Ints) -> None:
        self._totals[copies] = self._outcomes[copies] = self._signals[copies] = 0
