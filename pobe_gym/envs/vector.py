"""Many copies of the repeated game, stepped together in NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from pobe_gym import tracking
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.contexts.columns import Row
from pobe_gym.envs import base
from pobe_gym.envs.contexts import ComingRows, observation_space
from pobe_gym.envs.copy_reports import RenderLog, masked
from pobe_gym.envs.random_numbers import CopyStreams
from pobe_gym.envs.rewards import game_tables, reward_tables
from pobe_gym.errors import InputError, ReadOnlyError
from pobe_gym.games import Game
from pobe_gym.games.families import FamilyLike, GameStack
from pobe_gym.inputs.checks import as_choice, as_count, as_list, shown
from pobe_gym.inputs.settings import set_once
from pobe_gym.limits import MAX_COPIES
from pobe_gym.opponents import Opponent, OpponentLike, as_source, make_opponent
from pobe_gym.opponents.redrawn import redrawn_copies
from pobe_gym.opponents.source import ENDLESS, NO_ACTION
from pobe_gym.rounds import allowed_actions, room, rules_of, settle, stacked_rules, staked_rewards
from pobe_gym.seeding import as_seed

_ONE = np.array(1)


@set_once("num_envs", "render_mode", "max_episode_steps", "autoreset_mode")
class PartialMonitoringVectorEnv(base.BaseEnv, VectorEnv[Any, Any, Any]):
    """`num_envs` independent copies of `PartialMonitoringEnv`, behind `gym.make_vec`.

    Each copy has its own opponent draw and its own random streams, which depend on its seed
    alone. They have the same law as the single environment's, but not the same numbers.
    With `redraw`, each copy also draws its own game for each episode.

    Args:
        max_episode_steps: Rounds after which a copy is truncated; `None` or −1 for no limit.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or its value such as "SameStep".
        disable_env_checker: Accepted because `gym.make_vec` passes it on; it has no effect.
    """

    def __init__(
        self,
        num_envs: int,
        game: FamilyLike,
        opponent: OpponentLike = "stationary",
        reward: str = "auto",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        disable_env_checker: bool | None = None,
        redraw: bool = False,
        **parameters: Any,
    ) -> None:
        self.num_envs = count = as_count(num_envs, "num_envs", high=MAX_COPIES)
        super().__init__(game, parameters, reward, redraw)
        game = self._game
        self.render_mode = base.as_render_mode(render_mode)
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        self.autoreset_mode = AutoresetMode(
            as_choice(mode, "autoreset_mode", [known.value for known in AutoresetMode])
        )
        self.metadata["autoreset_mode"] = self.autoreset_mode
        unlimited = max_episode_steps in (None, -1)
        self.max_episode_steps = (
            None if unlimited else as_count(max_episode_steps, "max_episode_steps")
        )
        self.single_action_space = self._action_space()
        self.action_space = batch_space(self.single_action_space, count)

        self._posterior: tracking.Posterior | None = None
        self.last_played, self.last_heard = (tuple(np.full((n, count), -1)) for n in (3, 2))
        self.last_stakes = self._stakes = np.zeros((count, len(game.stakes)))
        self._stack = GameStack([game] * count) if redraw else None
        if self._stack:
            rules = stacked_rules(game, self._stack.rewards, self._stack.signals)
            self._tables = reward_tables(self.reward_mode, self._stack.rewards, self._stack.signals)
        else:
            rules = rules_of(game)
            self._tables = game_tables(self.reward_mode, game)
        # NumPy would turn a Python number into an array at every step.
        self._rules = rules._replace(n_outcomes=np.array(game.n_outcomes))
        self._n_signals = np.array(game.n_signals)
        self._first_actions = game.n_actions * np.arange(count)
        self._random_signals = redraw or game.has_random_signals
        self._streams = CopyStreams(count, 1 + self._random_signals + bool(game.reward_noise))
        self._spent = np.zeros((count, game.n_actions * game.has_budget))
        self._allowed = np.ones((count, game.n_actions), dtype=bool)
        self._signals = np.full(count, game.n_signals)
        self._rounds, self._last_rounds = np.zeros((2, count), dtype=np.int64)
        self._last_actions = np.full(count, NO_ACTION)
        self._totals = np.zeros(count)
        self._ended: Bools | None = None
        self._logs: dict[int, RenderLog] = {}
        self.opponent = opponent

    @property
    def opponent(self) -> Opponent:
        """The opponent of every copy. One that is assigned takes over from the next round."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: OpponentLike) -> None:
        made = make_opponent(opponent, self._game)
        source, infers = as_source(made), self.reward_mode == "inferred"
        space = observation_space(self._game, source.columns, self.redraw)
        if self._stack:
            self._opponents = redrawn_copies(opponent, made, self._current_stack)
        else:
            self._opponents = source.copies(self._game, self.num_envs)
        self._opponent, self.single_observation_space = made, space
        self.observation_space = batch_space(space, self.num_envs)
        self._rows = source.columns and ComingRows(
            self._game, source.columns, self.num_envs, infers
        )
        if self._streams.episodes:
            self._start_opponents(np.array(list(self._streams.episodes)))
            self._observations()

    @property
    def games(self) -> Sequence[Game]:
        """The game that each copy is playing."""
        return self._stack or [self._game] * self.num_envs

    def _current_stack(self) -> GameStack:
        assert self._stack
        return self._stack

    def _current_game(self) -> Game:
        if self.redraw:
            raise ReadOnlyError("with redraw=True each copy has its own game: see games")
        return self._game

    @property
    def context(self) -> list[Row] | None:
        """Each copy's coming context by column; `None` if rounds have none."""
        return list(map(self._rows.row, range(self.num_envs), self.stakes)) if self._rows else None

    @property
    def stakes(self) -> Floats:
        """The stakes of each copy's coming round. Shape (N, K)."""
        return self._stakes.copy()

    @property
    def room(self) -> Floats:
        """How many more times each action may be taken now; `inf` with no budget. Shape (N, A)."""
        spent = self._spent if self._game.has_budget else 0
        return np.asarray(room(self._game.budget, spent, self._rounds[:, None]))

    def action_masks(self) -> Bools:
        """Which actions the budgets allow in each copy's coming round. Shape (N, A)."""
        return self._allowed.copy()

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Reset all copies, or those of `options["reset_mask"]`. Copy i gets seed + i."""
        base.check_options(options, ["reset_mask"])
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
        return self._observations(), self._with_masks({})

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
            info = masked(info, None if resting is None else ~resting)
        terminated = np.zeros(count, dtype=bool)
        return self._observations(), rewards, terminated, truncated, self._with_masks(info)

    def render(self) -> Any:
        """One frame or text for each copy."""
        if self.render_mode is None:
            return None
        from pobe_gym.envs.rendering import render

        return tuple(
            render(self.render_mode, game, *self._logs[copy].state, self._totals[copy])
            for copy, game in enumerate(self.games)
        )

    def _observations(self) -> Any:
        signals = self._signals.copy()
        if rows := self._rows:
            if self._game.stakes:
                self._stakes = self._opponents.stakes()
            return {"context": rows.show(self._opponents.contexts()), "signal": signals}
        if games := self._stack:
            rewards, laws = games.rewards.copy(), games.signals.copy()
            return {"rewards": rewards, "signal": signals, "signals": laws}
        return signals

    def _with_masks(self, info: dict[str, Any]) -> dict[str, Any]:
        if self._game.has_budget:
            info["action_mask"] = self._allowed.astype(np.int8)
            info["_action_mask"] = np.ones(self.num_envs, dtype=bool)
        return info

    def _checked(self, actions: Any, resting: Bools | None) -> Ints:
        given, size = np.asarray(actions), self._game.n_actions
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
        game, uniforms = self._game, self._streams.next_uniforms()
        outcomes = self._opponents.play(self._last_actions, uniforms[:, 0], resting)
        if game.has_budget:
            actions = self._spend(actions)
        stacked = actions if self._stack is None else self._first_actions + actions
        signal_uniforms = uniforms[:, 1] if self._random_signals else 0.0
        signals, true = settle(self._rules, stacked, outcomes, signal_uniforms, uniforms[:, -1])
        if game.stakes:
            self.last_stakes = self._stakes
            true += staked_rewards(game.reward_terms, actions, outcomes, self.last_stakes)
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
        if game.has_budget:
            info["action"] = actions.copy()
        if game.stakes:
            info["stakes"] = self.last_stakes.copy()
        if self._tables is not None:
            paid = self._tables.take(stacked * self._n_signals + signals)
            if game.stakes:
                paid += staked_rewards(self._tables, actions, signals, self.last_stakes)
            return paid, info
        if self.reward_mode == "inferred" and self._rows:
            played = (range(self.num_envs), actions.tolist(), signals.tolist(), self._stakes)
            return np.array(list(map(self._rows.inferred_reward, *played))), info
        if self._posterior is not None:
            return self._posterior.note_all(actions, signals), info
        return true.copy(), info

    def _spend(self, actions: Ints) -> Ints:
        """The actions that the budgets let be played, after which the next masks are set."""
        actions = allowed_actions(actions, self._allowed)
        self._spent.ravel()[self._first_actions + actions] += 1
        for limited in np.flatnonzero(self._game.budget < 1).tolist():
            share, spent = self._game.budget[limited], self._spent[:, limited]
            self._allowed[:, limited] = room(share, spent, self._rounds + 1) >= 1
        return actions

    def _reset_within_step(self, info: dict[str, Any], ended: Bools) -> dict[str, Any]:
        last, observations = np.full(self.num_envs, None, dtype=object), self._observations()
        last[ended] = self._signals[ended]
        if isinstance(observations, dict):
            beside = {key: part[ended] for key, part in observations.items() if key != "signal"}
            for place, copy in enumerate(ended.nonzero()[0]):
                last[copy] = {key: part[place] for key, part in beside.items()} | {
                    "signal": last[copy]
                }
        self._restart(ended)
        self._ended = None
        final = {"final_obs": last, "final_info": masked(info, ended)}
        return masked(info, ~ended) | final | {f"_{key}": ended.copy() for key in final}

    def _restart(self, mask: Bools) -> None:
        copies = mask.nonzero()[0]
        if self._family:
            episodes = (self._streams.episodes[copy] for copy in copies.tolist())
            self._take_games(copies, list(map(self._family.draw, episodes)))
        if self._posterior is not None:
            self._posterior.reset(copies, self._stack)
        self._signals[copies] = self._game.n_signals
        self._rounds[copies] = self._totals[copies] = self._spent[copies] = 0
        self._allowed[copies] = True
        self._start_opponents(copies)
        if self.render_mode is not None:
            self._logs |= {copy: RenderLog(self._game.signals.shape) for copy in copies.tolist()}

    def _take_games(self, copies: Ints, games: list[Game]) -> None:
        self._stack = self._current_stack().replaced(copies, games)
        rewards, laws = self._stack.rewards[copies], self._stack.signals[copies]
        new = stacked_rules(self._game, rewards, laws)
        for ours, theirs in (
            (self._rules.thresholds, new.thresholds),
            (self._rules.rewards, new.rewards),
            (self._tables, reward_tables(self.reward_mode, rewards, laws)),
        ):
            if ours is not None and theirs is not None:
                ours.reshape(self.num_envs, -1)[copies] = theirs.reshape(len(copies), -1)

    def _start_opponents(self, copies: Ints) -> None:
        self._opponents.reset(copies, [self._streams.episodes[copy] for copy in copies.tolist()])
        self._last_actions[copies] = NO_ACTION
        if self._rows:
            self._rows.restart(copies)
        elif self.reward_mode == "inferred" and self._posterior is None:
            self._posterior = tracking.Posterior(self._game, self.num_envs, varies=self.redraw)
            self._posterior.reset(copies, self._stack)
        last_rounds = self._rounds[copies] + self._opponents.lengths[copies]
        self._last_rounds[copies] = np.minimum(last_rounds, self.max_episode_steps or ENDLESS)
