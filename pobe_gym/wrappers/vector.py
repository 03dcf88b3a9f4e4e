"""The wrappers of `pobe_gym.wrappers`, for native, sync and async vector environments."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from pobe_gym import tracking
from pobe_gym.arrays import Bools, Floats, Ints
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

_Env = VectorEnv[Any, Any, Any]
_Step = tuple[Any, Any, Any, Any, dict[str, Any]]
_Rounds = tuple[Ints, ...]


def _of_copies(env: _Env, single_name: str, native_name: str) -> Any:
    """Each copy's attribute in a sync or async vector, or the native vector's for all copies."""
    inner = env.unwrapped
    if hasattr(inner, "get_attr"):
        return inner.get_attr(single_name)
    return getattr(inner, native_name, ())


def games_of(env: _Env) -> Sequence[Game]:
    """The game that each copy of a vector environment is playing."""
    games: Sequence[Game] = _of_copies(env, "game", "games") if isinstance(env, VectorEnv) else ()
    if not (games and isinstance(games[0], Game)):
        raise InputError(f"this needs a vector of pobe-gym environments, not {env}")
    return games


def game_varies(env: _Env) -> bool:
    """Whether the copies play different games, or draw new ones."""
    games = games_of(env)
    return bool(np.any(_of_copies(env, "redraw", "redraw"))) or len({g.digest for g in games}) > 1


def game_of(env: _Env) -> Game:
    """The one game that all copies of a vector environment play."""
    if game_varies(env):
        raise InputError("this needs one game in all copies and episodes, and here it varies")
    return games_of(env)[0]


@leaves_settings_alone
class _Episodic(VectorWrapper):
    """A wrapper that remembers each copy's episode, in every autoreset mode."""

    _learns_from = "last_heard"

    def __init__(self, env: _Env) -> None:
        self._game, self._varies = games_of(env)[0], game_varies(env)
        super().__init__(env)
        self._witness = nearest_with(self._learns_from, env)
        self._same_step = vars(env.unwrapped)["autoreset_mode"] is AutoresetMode.SAME_STEP
        self._has_parts = has_parts(env.single_observation_space)
        self._resting: Bools | None = None

    def _note(self, step: _Step, rounds: _Rounds, ended: Bools) -> Floats:
        """Note the rounds that `_learns_from` names, and give the rewards. Action −1 is none."""
        raise NotImplementedError

    def _restart(self, copies: Bools, observations: Any) -> None:
        """Forget these copies' episodes; `observations` start their next."""
        raise NotImplementedError

    def _current_games(self) -> GameStack | None:
        """Each copy's game as it is now, if the game varies."""
        if not self._varies:
            return None
        games = games_of(self.env)
        return games if isinstance(games, GameStack) else GameStack(games)

    def _shown(self) -> Any:
        """A fresh array of what the copies observe in their signals' place, or `None`."""
        return None

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options and dict(options))
        copies = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, dtype=bool)))
        if self._resting is not None:
            still_resting = self._resting & ~copies
            self._resting = still_resting if still_resting.any() else None
        self._restart(copies, observations)
        return self._observed(observations, self._shown()), info

    def step(self, actions: Any) -> _Step:
        observations, _, terminated, truncated, info = step = self.env.step(actions)
        ended, restarted, self._resting = np.asarray(terminated | truncated), self._resting, None
        played, *rest = self._rounds()
        if restarted is not None:
            played = np.where(restarted, -1, played)
        rewards = self._note(step, (played, *rest), ended)
        if np.count_nonzero(ended):
            if not self._same_step:
                self._resting = ended
            else:
                restarted = ended
                self._show_last(info, ended)
        if restarted is not None:
            self._restart(restarted, observations)
        return self._observed(observations, self._shown()), rewards, terminated, truncated, info

    def _show_last(self, info: Any, ended: Bools) -> None:
        if (shown := self._shown()) is not None:
            last = shown.tolist() if shown.ndim == 1 else shown
            for copy in ended.nonzero()[0]:
                # Under `DictInfoToList`, each copy has an `info` of its own.
                is_list = isinstance(info, list)
                holder, key = (info[copy], "final_obs") if is_list else (info["final_obs"], copy)
                holder[key] = self._observed(holder[key], last[copy])

    def _rounds(self) -> Any:
        rounds = getattr(self._witness, self._learns_from, None)
        return np.transpose(self._witness.get_attr(self._learns_from)) if rounds is None else rounds

    def _observed(self, inner: Any, shown: Any) -> Any:
        if shown is None:
            return inner
        return inner | {"signal": shown} if self._has_parts else shown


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
        self._tracker.reset(copies, self._current_games())

    def _shown(self) -> Any:
        return None if self._tracker.observed is None else self._tracker.observed.copy()


class PreviousAction(_Tracked):
    """The vector form of `pobe_gym.wrappers.PreviousAction`."""

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self._track(tracking.LastRound(self._game, self.num_envs))


@set_once("memory")
class SignalStatistics(_Tracked):
    """The vector form of `pobe_gym.wrappers.SignalStatistics`."""

    def __init__(self, env: _Env, memory: float = 30) -> None:
        super().__init__(env)
        self.memory = memory
        tracker = tracking.Frequencies(self._game, self.num_envs, memory, varies=self._varies)
        self._track(tracker, memory=float(memory))


class Belief(_Tracked):
    """The vector form of `pobe_gym.wrappers.Belief`."""

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self._track(
            tracking.Posterior(self._game, self.num_envs, observe=True, varies=self._varies)
        )


@set_once("stage", "rescaled")
class FictitiousReward(_Tracked):
    """The vector form of `pobe_gym.wrappers.FictitiousReward`."""

    def __init__(self, env: _Env, stage: int = 50, rescaled: bool = False) -> None:
        super().__init__(env)
        self.stage, self.rescaled = stage, rescaled
        self._track(tracking.Stages(self._game, self.num_envs, stage, rescaled))


class InferredReward(_Tracked):
    """The vector form of `pobe_gym.wrappers.InferredReward`."""

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        check_one_table(self._game)
        self._track(tracking.Posterior(self._game, self.num_envs, varies=self._varies))


@set_once("delay")
class DelayedSignals(_Episodic):
    """The vector form of `pobe_gym.wrappers.DelayedSignals`, for observations that are arrays."""

    def __init__(self, env: _Env, delay: Any) -> None:
        super().__init__(env)
        self.delay = int(delay_ranges(as_delay(delay), self._game.signal_names).max())
        space: Any = env.observation_space
        space = space["signal"] if self._has_parts else space
        if space.shape is None:
            raise InputError(f"the observations {env.single_observation_space} are not arrays")
        self.last_heard = tuple(np.full((2, self.num_envs), -1))
        self._first = self._late = np.zeros(space.shape, space.dtype)
        self._ages = np.zeros(self.num_envs, dtype=np.int64)
        self._under_way: deque[tuple[Any, Any, Any]] = deque(maxlen=self.delay + 1)

    def _note(self, step: _Step, rounds: _Rounds, ended: Bools) -> Floats:
        self._under_way.append((self._signals_in(step[0]), np.array(step[1]), np.array(rounds)))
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
        return np.array(observations["signal"] if self._has_parts else observations)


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
        self._copies, self._games = np.arange(count), self._current_games()
        self._hindsight = Hindsight(game, count) if game.stakes else None

    def _note(self, step: _Step, rounds: _Rounds, ended: Bools) -> Floats:
        # A copy that played no round is restarted right after this, so its counts do no harm.
        (actions, outcomes, signals), game = rounds, self._game
        if self._hindsight:
            stakes = _of_copies(self.env, "last_stakes", "last_stakes")
            self._hindsight.note(self._copies, actions, outcomes, np.asarray(stakes))
        elif self._games:
            self._totals += self._games.rewards[self._copies, actions, outcomes]
        else:
            self._totals += game.rewards.take(actions * game.n_outcomes + outcomes, mode="clip")
        self._outcomes.ravel()[self._copies * game.n_outcomes + outcomes] += 1
        self._signals.ravel()[self._copies * game.n_signals + signals] += 1
        if np.count_nonzero(ended):
            self._report(step[4], ended)
        return step[1]  # type: ignore[no-any-return]

    def _scores(self, copies: Ints) -> dict[str, Floats]:
        if self._hindsight:
            return self._hindsight.scores(copies)
        from pobe_gym.envelopes.regrets import regrets  # Keeps SciPy unimported.

        by_game: dict[Game, list[int]] = {}
        for place, copy in enumerate(copies.tolist()):
            by_game.setdefault(self._games[copy] if self._games else self._game, []).append(place)
        scores: dict[str, Floats] = {}
        for game, places in by_game.items():
            own = copies[places]
            found = regrets(game, self._totals[own], self._outcomes[own], self._signals[own])
            for name, values in found.items():
                scores.setdefault(name, np.zeros(len(copies)))[places] = values
        return scores

    def _report(self, info: Any, ended: Bools) -> None:
        copies = ended.nonzero()[0]
        for name, scores in self._scores(copies).items():
            if not np.isfinite(scores).all():
                continue
            if isinstance(info, list):  # Under `DictInfoToList`.
                for copy, score in zip(copies.tolist(), scores.tolist(), strict=True):
                    info[copy].get("final_info", info[copy])[name] = score
            else:
                last = info.get("final_info", info)
                last[name], last[f"_{name}"] = np.zeros(self.num_envs), ended.copy()
                last[name][ended] = scores

    def _restart(self, copies: Bools, observations: Any) -> None:
        self._totals[copies] = self._outcomes[copies] = self._signals[copies] = 0
        self._games = self._current_games()
        if self._hindsight:
            self._hindsight.reset(copies)
