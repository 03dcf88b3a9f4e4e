"""Many copies of the repeated game, stepped together in NumPy."""

from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from pobe_gym import tracking
from pobe_gym.arrays import Bools, Ints
from pobe_gym.envs import settings
from pobe_gym.envs.contexts import ComingRows, observation_space
from pobe_gym.envs.random_numbers import CopyStreams
from pobe_gym.errors import InputError
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_choice, as_count, as_list, shown
from pobe_gym.limits import MAX_COPIES
from pobe_gym.opponents import Opponent, OpponentLike, as_source, make_opponent
from pobe_gym.opponents.source import ENDLESS, NO_ACTION
from pobe_gym.rounds import rules_of, settle
from pobe_gym.seeding import as_seed

_ONE = np.array(1)


class PartialMonitoringVectorEnv(settings.PlainSpec, VectorEnv[Any, Any, Any]):
    """`num_envs` independent copies of `PartialMonitoringEnv`, behind `gym.make_vec`.

    Each copy has its own opponent draw and its own random streams, which depend on its seed
    alone. They have the same law as the single environment's, but not the same numbers.

    Args:
        max_episode_steps: Rounds after which a copy is truncated; `None` or −1 for no limit.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or its value such as "SameStep".
        disable_env_checker: Accepted because `gym.make_vec` passes it on; it has no effect.
    """

    def __init__(
        self,
        num_envs: int,
        game: GameLike,
        opponent: OpponentLike = "stationary",
        reward: str = "auto",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        disable_env_checker: bool | None = None,
        **parameters: Any,
    ) -> None:
        self.num_envs = count = as_count(num_envs, "num_envs", high=MAX_COPIES)
        self.game = game = settings.game_with(game, parameters)
        self.reward_mode = settings.reward_mode(game, reward)
        self.render_mode = settings.as_render_mode(render_mode)
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        self.autoreset_mode = AutoresetMode(
            as_choice(mode, "autoreset_mode", [known.value for known in AutoresetMode])
        )
        self.metadata = {**settings.METADATA, "autoreset_mode": self.autoreset_mode}
        unlimited = max_episode_steps in (None, -1)
        self.max_episode_steps = (
            None if unlimited else as_count(max_episode_steps, "max_episode_steps")
        )
        self.single_action_space = settings.action_space(game)
        self.action_space = batch_space(self.single_action_space, count)

        self._table = settings.reward_table(game, self.reward_mode)
        self._posterior: tracking.Posterior | None = None
        self.last_played, self.last_heard = (tuple(np.full((n, count), -1)) for n in (3, 2))
        # NumPy would turn a Python number into an array at every step.
        self._rules = rules_of(game)._replace(n_outcomes=np.array(game.n_outcomes))
        self._n_signals = np.array(game.n_signals)
        self._streams = CopyStreams(count, 1 + game.has_random_signals + bool(game.reward_noise))
        self._signals = np.full(count, game.n_signals)
        self._rounds, self._last_rounds = np.zeros((2, count), dtype=np.int64)
        self._last_actions = np.full(count, NO_ACTION)
        self._totals = np.zeros(count)
        self._ended: Bools | None = None
        self._logs: dict[int, _RenderLog] = {}
        self.opponent = opponent

    @property
    def opponent(self) -> Opponent:
        """The opponent of every copy. One that is assigned takes over from the next round."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: OpponentLike) -> None:
        made = make_opponent(opponent, self.game)
        self._opponent, self._opponents = made, as_source(made).copies(self.game, self.num_envs)
        columns, infers = as_source(made).columns, self.reward_mode == "inferred"
        self.single_observation_space = observation_space(self.game, columns)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._rows = columns and ComingRows(self.game, columns, self.num_envs, infers)
        if self._streams.episodes:
            self._start_opponents(np.array(list(self._streams.episodes)))
            self._observations()

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Reset all copies, or those of `options["reset_mask"]`. Copy i gets seed + i."""
        count = self.num_envs
        mask = np.asarray((options or {}).get("reset_mask", np.ones(count, dtype=bool)))
        if mask.dtype != bool or mask.shape != (count,) or not mask.any():
            raise InputError(f"reset_mask must be {count} booleans, at least one of them True")
        if np.ndim(seed) == 0:  # type: ignore[arg-type]
            first = as_seed(seed)  # type: ignore[arg-type]
            super().reset(seed=first)
            seeds = [None if first is None else first + copy for copy in range(count)]
        elif len(seeds := [as_seed(one) for one in as_list(seed, "seed")]) != count:
            raise InputError(f"seed must be an integer or {count} seeds, not {len(seeds)}")
        for copy in mask.nonzero()[0].tolist():
            self._streams.seed(copy, seeds[copy])
        self._restart(mask)
        if self._ended is not None:
            still_ended = self._ended & ~mask
            self._ended = still_ended if still_ended.any() else None
        return self._observations(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Play one round in every copy."""
        resting, count = self._ended, self.num_envs
        if len(self._streams.episodes) < count:
            raise ResetNeeded("call reset() on every copy first")
        if resting is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(f"copies {shown(resting.nonzero()[0].tolist())} have ended")
        rewards, info = self._play(self._checked(actions, resting), resting)
        truncated = self._rounds >= self._last_rounds
        if resting is not None:
            truncated &= ~resting
            rewards[resting] = 0.0
            self._restart(resting)
        self._ended = truncated.copy() if np.count_nonzero(truncated) else None
        if self._ended is not None and self.autoreset_mode is AutoresetMode.SAME_STEP:
            info = self._reset_within_step(info, truncated)
        else:
            info = _masked(info, None if resting is None else ~resting)
        return self._observations(), rewards, np.zeros(count, dtype=bool), truncated, info

    def render(self) -> Any:
        """One frame or text for each copy."""
        if self.render_mode is None:
            return None
        from pobe_gym.envs.rendering import render

        logs = (self._logs[copy] for copy in range(self.num_envs))
        return tuple(render(self.render_mode, self.game, *log.state) for log in logs)

    def _observations(self) -> Any:
        if not self._rows:
            return self._signals.copy()
        contexts = self._rows.show(self._opponents.contexts())
        return {"context": contexts, "signal": self._signals.copy()}

    def _checked(self, actions: Any, resting: Bools | None) -> Ints:
        given, size = np.asarray(actions), self.game.n_actions
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iub":
            raise InputError(f"actions must be {self.num_envs} integers, not {shown(actions)}")
        checked = given.astype(np.int64, copy=False)
        if resting is not None:
            checked = checked * ~resting
        unsigned = checked.view(np.uint64)
        if unsigned[copy := unsigned.argmax()] >= size:
            raise InputError(f"copy {copy}: action must be from 0 to {size - 1}, not {given[copy]}")
        return checked

    def _play(self, actions: Ints, resting: Bools | None) -> tuple[Any, dict[str, Any]]:
        game, uniforms = self.game, self._streams.next_uniforms()
        outcomes = self._opponents.play(self._last_actions, uniforms[:, 0], resting)
        signal_uniforms = uniforms[:, 1] if game.has_random_signals else 0.0
        signals, true = settle(self._rules, actions, outcomes, signal_uniforms, uniforms[:, -1])
        self._last_actions[:] = actions
        self.last_played, self.last_heard = (actions, outcomes, signals), (actions, signals)
        self._signals[:] = signals
        self._rounds += _ONE
        self._totals += true
        for copy, log in self._logs.items():
            log.add(actions[copy], outcomes[copy], signals[copy], true[copy])
        info = {
            "true_reward": true,
            "outcome": outcomes,
            "signal": signals,
            "rounds": self._rounds.copy(),
            "total_true_reward": self._totals.copy(),
            "average_true_reward": self._totals / self._rounds,
        }
        if self._table is not None:
            return self._table.take(actions * self._n_signals + signals), info
        if self._posterior is not None and self._rows:
            played = (range(self.num_envs), actions.tolist(), signals.tolist())
            return np.array(list(map(self._rows.inferred_reward, *played))), info
        if self._posterior is not None:
            return self._posterior.note_all(actions, signals), info
        return true.copy(), info

    def _reset_within_step(self, info: dict[str, Any], ended: Bools) -> dict[str, Any]:
        last = np.full(self.num_envs, None, dtype=object)
        last[ended] = self._signals[ended]
        if self._rows:
            contexts = self._observations()["context"]
            for copy in ended.nonzero()[0]:
                last[copy] = {"context": contexts[copy], "signal": last[copy]}
        self._restart(ended)
        self._ended = None
        final = {"final_obs": last, "final_info": _masked(info, ended)}
        return _masked(info, ~ended) | final | {f"_{key}": ended.copy() for key in final}

    def _restart(self, mask: Bools) -> None:
        if self.reward_mode == "inferred":
            self._posterior = self._posterior or tracking.Posterior(self.game, self.num_envs)
            self._posterior.reset(mask)
        copies = mask.nonzero()[0]
        self._signals[copies] = self.game.n_signals
        self._rounds[copies] = self._totals[copies] = 0
        self._start_opponents(copies)
        if self.render_mode is not None:
            self._logs |= {copy: _RenderLog(self.game.signals.shape) for copy in copies.tolist()}

    def _start_opponents(self, copies: Ints) -> None:
        self._opponents.reset(copies, [self._streams.episodes[copy] for copy in copies.tolist()])
        self._last_actions[copies] = NO_ACTION
        if self._rows:
            self._rows.restart(copies)
        last_rounds = self._rounds[copies] + self._opponents.lengths[copies]
        self._last_rounds[copies] = np.minimum(last_rounds, self.max_episode_steps or ENDLESS)


def _masked(info: dict[str, Any], mask: Bools | None) -> dict[str, Any]:
    """Gymnasium's form: a mask `_key` beside each key, with zeros where it is False."""
    if mask is not None:
        if not mask.any():
            return {}
        info = {key: np.where(mask, value, 0) for key, value in info.items()}
    masks = np.empty((len(info), len(info["signal"])), dtype=bool)
    masks[:] = True if mask is None else mask
    return info | dict(zip(_mask_keys(*info), masks, strict=False))


@cache
def _mask_keys(*keys: str) -> list[str]:
    return ["_" + key for key in keys]


class _RenderLog:
    """What `render` needs to know of one copy's episode."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        recent: deque[tuple[int, int, int, float]] = deque(maxlen=settings.RECENT_ROUNDS)
        self.state = np.zeros(shape[:2], np.int64), np.zeros(shape[2], np.int64), recent

    def add(self, action: int, outcome: int, signal: int, reward: float) -> None:
        pair_counts, signal_counts, recent = self.state
        pair_counts[action, outcome] += 1
        signal_counts[signal] += 1
        recent.append((action, outcome, signal, reward))
