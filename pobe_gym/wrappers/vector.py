"""The wrappers of `pobe_gym.wrappers`, for native, sync and async vector environments."""

from collections import deque
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from pobe_gym import tracking
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.errors import InputError
from pobe_gym.games import Game
from pobe_gym.inputs.checks import as_count
from pobe_gym.wrappers.stack import has_context, nearest_with, observation_space

_Env = VectorEnv[Any, Any, Any]
_Step = tuple[Any, Any, Any, Any, dict[str, Any]]
_Rounds = tuple[Ints, ...]


def game_of(env: _Env) -> Game:
    """The game that a vector environment plays."""
    inner = env.unwrapped
    game = inner.get_attr("game")[0] if hasattr(inner, "get_attr") else getattr(inner, "game", 0)
    if not (isinstance(env, VectorEnv) and isinstance(game, Game)):
        raise InputError(f"this needs a vector of pobe-gym environments, not {env}")
    return game


class _Episodic(VectorWrapper):
    """A wrapper that remembers each copy's episode, in every autoreset mode."""

    _learns_from = "last_heard"

    def __init__(self, env: _Env) -> None:
        self._game = game_of(env)
        super().__init__(env)
        self._witness = nearest_with(self._learns_from, env)
        self._same_step = vars(env.unwrapped)["autoreset_mode"] is AutoresetMode.SAME_STEP
        self._has_context = has_context(env.single_observation_space)
        self._resting: Bools | None = None

    def _note(self, step: _Step, rounds: _Rounds, ended: Bools) -> Floats:
        """Note the rounds that `_learns_from` names, and give the rewards. Action −1 is none."""
        raise NotImplementedError

    def _restart(self, copies: Bools, observations: Any) -> None:
        """Forget these copies' episodes; `observations` start their next."""
        raise NotImplementedError

    def _shown(self) -> Any:
        """A fresh array of what the copies observe in their signals' place, or `None`."""
        return None

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options and dict(options))
        copies = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, dtype=bool)))
        if self._resting is not None:
            self._resting = self._resting & ~copies
        self._restart(copies, observations)
        return self._observed(observations, self._shown()), info

    def step(self, actions: Any) -> _Step:
        observations, _, terminated, truncated, info = step = self.env.step(actions)
        ended, restarted, self._resting = terminated | truncated, self._resting, None
        played, *rest = self._rounds()
        if restarted is not None:
            played = np.where(restarted, -1, played)
        rewards = self._note(step, (played, *rest), ended)
        if np.count_nonzero(ended):
            if not self._same_step:
                self._resting = ended
            else:
                restarted = ended
                self._show_last(info["final_obs"], ended)
        if restarted is not None:
            self._restart(restarted, observations)
        return self._observed(observations, self._shown()), rewards, terminated, truncated, info

    def _show_last(self, final_observations: Any, ended: Bools) -> None:
        if (shown := self._shown()) is not None:
            last = shown.tolist() if shown.ndim == 1 else shown
            for copy in ended.nonzero()[0]:
                final_observations[copy] = self._observed(final_observations[copy], last[copy])

    def _rounds(self) -> Any:
        rounds = getattr(self._witness, self._learns_from, None)
        return np.transpose(self._witness.get_attr(self._learns_from)) if rounds is None else rounds

    def _observed(self, inner: Any, shown: Any) -> Any:
        if shown is None:
            return inner
        return inner | {"signal": shown} if self._has_context else shown


class _Tracked(_Episodic):
    def _track(self, tracker: "tracking.Tracker", **arguments: Any) -> None:
        self._tracker = tracker
        if tracker.observed is not None:
            size, made_by = tracker.observed.shape[1], (type(self).__name__, arguments)
            space = observation_space(self.env.single_observation_space, size, made_by)
            self.single_observation_space = space
            self.observation_space = batch_space(space, self.num_envs)

    def _note(self, step: _Step, rounds: _Rounds, ended: Bools) -> Floats:
        paid = self._tracker.note_all(rounds[0], rounds[1], ended)
        return paid if self._tracker.observed is None else step[1]

    def _restart(self, copies: Bools, observations: Any) -> None:
        self._tracker.reset(copies)

    def _shown(self) -> Any:
        return None if self._tracker.observed is None else self._tracker.observed.copy()


class PreviousAction(_Tracked):
    """The vector form of `pobe_gym.wrappers.PreviousAction`."""

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self._track(tracking.LastRound(self._game, self.num_envs))


class SignalStatistics(_Tracked):
    """The vector form of `pobe_gym.wrappers.SignalStatistics`."""

    def __init__(self, env: _Env, memory: float = 30) -> None:
        super().__init__(env)
        self._track(tracking.Frequencies(self._game, self.num_envs, memory), memory=float(memory))


class Belief(_Tracked):
    """The vector form of `pobe_gym.wrappers.Belief`."""

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self._track(tracking.Posterior(self._game, self.num_envs, observe=True))


class FictitiousReward(_Tracked):
    """The vector form of `pobe_gym.wrappers.FictitiousReward`."""

    def __init__(self, env: _Env, stage: int = 50, rescaled: bool = False) -> None:
        super().__init__(env)
        self._track(tracking.Stages(self._game, self.num_envs, stage, rescaled))


class InferredReward(_Tracked):
    """The vector form of `pobe_gym.wrappers.InferredReward`."""

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self._track(tracking.Posterior(self._game, self.num_envs))


class DelayedSignals(_Episodic):
    """The vector form of `pobe_gym.wrappers.DelayedSignals`, for observations that are arrays."""

    def __init__(self, env: _Env, delay: int) -> None:
        super().__init__(env)
        self.delay = as_count(delay, "delay", low=0, high=2**62)
        space: Any = env.observation_space
        space = space["signal"] if self._has_context else space
        if space.shape is None:
            raise InputError(f"the observations {env.single_observation_space} are not arrays")
        self.last_heard = tuple(np.full((2, self.num_envs), -1))
        self._first = self._late = np.zeros(space.shape, space.dtype)
        self._ages = np.zeros(self.num_envs, dtype=np.int64)
        self._under_way: deque[tuple[Any, Any, Any]] = deque(maxlen=self.delay + 1)

    def _note(self, step: _Step, rounds: _Rounds, ended: Bools) -> Floats:
        self._under_way.append((self._signals_in(step[0]), step[1].copy(), np.array(rounds)))
        self._late, rewards, heard = self._under_way[0]
        self._ages += 1
        if np.count_nonzero(waiting := (self._ages <= self.delay) | (rounds[0] < 0)):
            self._late = np.where(waiting, self._first.T, self._late.T).T
            rewards, heard = np.where(waiting, 0.0, rewards), np.where(waiting, -1, heard)
        self.last_heard = tuple(heard)
        return np.asarray(rewards)

    def _restart(self, copies: Bools, observations: Any) -> None:
        self._first, self._late = self._first.copy(), self._late.copy()
        self._first[copies] = self._late[copies] = self._signals_in(observations)[copies]
        self._ages[copies] = 0
        while len(self._under_way) > self._ages.max():
            self._under_way.popleft()

    def _shown(self) -> Any:
        return self._late.copy() if self.delay else None

    def _signals_in(self, observations: Any) -> Any:
        return np.array(observations["signal"] if self._has_context else observations)


class RecordRegret(_Episodic):
    """The vector form of `pobe_gym.wrappers.RecordRegret`.

    The keys come with masks, and stand in `final_info` where the reset is in the same step.
    """

    _learns_from = "last_played"

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        game, count = self._game, self.num_envs
        self._totals = np.zeros(count)
        self._outcomes = np.zeros((count, game.n_outcomes), dtype=np.int64)
        self._signals = np.zeros((count, game.n_signals), dtype=np.int64)
        self._copies = np.arange(count)

    def _note(self, step: _Step, rounds: _Rounds, ended: Bools) -> Floats:
        # A copy that played no round is restarted right after this, so its counts do no harm.
        (actions, outcomes, signals), game = rounds, self._game
        self._totals += game.rewards.take(actions * game.n_outcomes + outcomes, mode="clip")
        self._outcomes.ravel()[self._copies * game.n_outcomes + outcomes] += 1
        self._signals.ravel()[self._copies * game.n_signals + signals] += 1
        if np.count_nonzero(ended):
            self._report(step[4].get("final_info", step[4]), ended)
        return np.asarray(step[1])

    def _report(self, info: dict[str, Any], ended: Bools) -> None:
        from pobe_gym.envelopes.regrets import regrets  # Keeps SciPy unimported.

        counts = (self._totals[ended], self._outcomes[ended], self._signals[ended])
        for name, scores in regrets(self._game, *counts).items():
            if np.isfinite(scores).all():
                info[name], info[f"_{name}"] = np.zeros(self.num_envs), ended.copy()
                info[name][ended] = scores

    def _restart(self, copies: Bools, observations: Any) -> None:
        self._totals[copies] = self._outcomes[copies] = self._signals[copies] = 0
