"""The repeated game as a Gymnasium environment."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from pobe_gym import tracking
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.contexts.columns import Row
from pobe_gym.envs import base
from pobe_gym.envs.contexts import ComingRows, observation_space
from pobe_gym.envs.rewards import game_tables
from pobe_gym.games import Game
from pobe_gym.games.families import FamilyLike, GameStack
from pobe_gym.inputs.checks import as_index
from pobe_gym.inputs.settings import refuse_assignment, set_once
from pobe_gym.opponents import Opponent, OpponentLike, Source, as_source, make_opponent
from pobe_gym.opponents.redrawn import is_remade
from pobe_gym.opponents.source import checked_outcome
from pobe_gym.rounds import allowed_action, room, rules_of, settle, staked_reward
from pobe_gym.seeding import EpisodeStreams, as_seed, episode_streams

_BLOCK = 512
_FEW_CELLS = 1000  # A game with no more, and with no chance in it, is settled beforehand.


@set_once("max_episode_steps")
class PartialMonitoringEnv(base.BaseEnv, gym.Env[Any, int]):
    """A player repeats `game` against `opponent`, and sees only a signal each round.

    The action is `Discrete(A)`. The observation is `Discrete(S + 1)`: the last signal, or S
    after a reset. The game never terminates; the end of a replay truncates it.
    With an opponent that has contexts, such as `dataset`, the observation is a dict of that
    `signal` and the coming round's `context`.

    A step's `info` holds what the player may not see: `true_reward` and `outcome`, and the
    episode's `rounds`, `total_true_reward` and `average_true_reward`. It repeats the `signal`,
    which a wrapper may have replaced in the observation. In a game with stakes it holds the
    `stakes` of the row just played. With a budget it holds the coming round's `action_mask`, and
    the `action` that was played, which is the first allowed one if the given one was barred.

    Args:
        game: A `Game`, a spec, the path of a game file, or a dict with such a file's keys.
        opponent: A spec, or an object with `reset(game, rng)` and `play(last_action)`.
        reward: What `step` returns: "estimate" is `game.reward_estimates[action, signal]`;
            "inferred" is the action's mean reward under the posterior over q; "auto" is the
            first where it ranks the actions rightly at every q, and otherwise the second. None
            of these tells the player anything new. "none" is 0; "true" is the hidden reward.
        render_mode: "ansi" or "rgb_array".
        redraw: Whether each reset draws a new game. `game` is then a list of games of one shape,
            or a function with a `seed` argument, or its spec. The observation is a dict of the
            `signal` and of the game's `rewards` and `signals`.
        **parameters: Arguments of a built-in game, such as `prices=10`.

    Attributes:
        recent: The last rounds, as (action, outcome, signal, true reward).
        last_stakes: The stakes (K,) of the row last played, which a reset leaves in place.
    """

    metadata = base.METADATA
    _streams: EpisodeStreams

    def __init__(
        self,
        game: FamilyLike,
        opponent: OpponentLike = "stationary",
        reward: str = "auto",
        render_mode: str | None = None,
        redraw: bool = False,
        **parameters: Any,
    ) -> None:
        super().__init__(game, parameters, reward, redraw)
        self.render_mode = render_mode
        self.max_episode_steps = None  # The limit belongs to the `TimeLimit` of `gym.make`.
        self.action_space = self._action_space()
        self._playing, self._infers = False, self.reward_mode == "inferred"
        self._coming_stakes: list[list[float]] = []  # The next row's are last.
        self.opponent = opponent
        first = self._game
        self._n_actions, self._n_outcomes = first.n_actions, first.n_outcomes
        self._budgets = [(a, share) for a, share in enumerate(first.budget.tolist()) if share <= 1]
        self._has_stakes = bool(first.stakes)
        self._take_game(first)
        self._posterior: tracking.Posterior | None = None
        self._last, self.last_stakes = (-1, -1, -1, 0.0), [0.0] * len(first.stakes)
        self._clear()

    def _take_game(self, game: Game) -> None:
        self._game, self._rules = game, rules_of(game).for_python()
        self._random_signals, self._noisy = game.has_random_signals, bool(game.reward_noise)
        is_small = game.n_actions * game.n_outcomes <= _FEW_CELLS
        self._settled = (is_small and not (self._random_signals or self._noisy)) and [
            [settle(self._rules, action, outcome, 0, 0) for outcome in range(self._n_outcomes)]
            for action in range(self._n_actions)
        ]
        self._tables = game_tables(self.reward_mode, game)
        self._table = None if self._tables is None else self._tables[0].tolist()

    def _clear(self) -> None:
        self.rounds = 0
        self.total_true_reward = 0.0
        self.recent: deque[tuple[int, int, int, float]] = deque(maxlen=base.RECENT_ROUNDS)
        self._uniforms: list[float] = []
        self._pair_counts = [[0] * self._n_outcomes for _ in range(self._n_actions)]
        self._signal_counts = [0] * self._game.n_signals
        self._spent, self._allowed = [0] * self._n_actions, np.ones(self._n_actions, dtype=np.int8)

    @property
    def render_mode(self) -> str | None:
        """What `render` gives: "ansi", "rgb_array" or `None`."""
        return self._render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._render_mode = base.as_render_mode(mode)

    @property
    def opponent(self) -> Opponent:
        """The opponent. A spec or an object that is assigned takes over from the next round."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: OpponentLike) -> None:
        made = make_opponent(opponent, self._game)
        source, remade = as_source(made), self.redraw and is_remade(opponent, made)
        self.observation_space = observation_space(self._game, source.columns, self.redraw)
        self._opponent, self._source, self._to_remake = made, source, opponent if remade else None
        self._rows = source.columns and ComingRows(self._game, source.columns, 1, self._infers)
        self._is_plain = not (self._rows or self.redraw or self._game.has_budget)
        if self._playing:
            self._start_opponent()
            self._observation(0)

    @property
    def source(self) -> Source:
        """The opponent, behind the interface of `Source`."""
        return self._source

    @source.setter
    def source(self, _: Any) -> None:
        refuse_assignment(self, "source", "assign the opponent")

    def _start_opponent(self) -> None:
        self._source.reset(self._game, self._streams.opponent)
        length = self._source.length
        self._last_round = None if length is None else self.rounds + int(length)
        self._last_action: int | None = None
        self._coming_stakes.clear()
        if self._rows:
            self._rows.restart(np.zeros(1, dtype=np.int64))
        elif self._infers and (self.rounds == 0 or self._posterior is None):
            self._start_posterior()

    @property
    def context(self) -> Row | None:
        """The coming round's context by column, with its words and gaps; `None` if it has none."""
        return self._rows.row(0, self.stakes) if self._rows else None

    @property
    def stakes(self) -> Floats:
        """The coming round's stakes, in the order of `game.stakes`. Shape (K,)."""
        return np.array(self._coming_stakes[-1] if self._coming_stakes else self.last_stakes)

    @property
    def room(self) -> Floats:
        """How many more times each action may be taken now; `inf` with no budget. Shape (A,)."""
        return np.asarray(room(self._game.budget, self.pair_counts.sum(axis=1), self.rounds))

    def action_masks(self) -> Bools:
        """Which actions the budgets allow in the coming round, for `MaskablePPO`. Shape (A,)."""
        return self._allowed.astype(bool)

    def _observation(self, signal: int) -> Any:
        if rows := self._rows:
            if self._has_stakes and not self._coming_stakes:
                ahead = _BLOCK if self._source.reads == "nothing" else 1
                self._coming_stakes = self._source.stakes(ahead)[::-1].tolist()
            return {"context": rows.show(self._source.contexts(1))[0], "signal": signal}
        if self._family:
            game = self._game
            return {
                "rewards": game.rewards.copy(),
                "signal": signal,
                "signals": game.signals.copy(),
            }
        return signal

    @property
    def last_played(self) -> tuple[int, int, int]:
        """The last round's (action, outcome, signal), which a reset leaves in place."""
        return self._last[:3]

    @property
    def last_heard(self) -> tuple[int, int]:
        """Its (action, signal), for wrappers. `DelayedSignals` puts its own in front."""
        return self._last[0], self._last[2]

    @property
    def pair_counts(self) -> Ints:
        """How often each action met each outcome in this episode. Shape (A, B)."""
        return np.array(self._pair_counts)

    @property
    def signal_counts(self) -> Ints:
        """How often each signal came in this episode. Shape (S,)."""
        return np.array(self._signal_counts)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode; the observation is S, for "no signal yet"."""
        base.check_options(options)
        super().reset(seed=as_seed(seed))
        self._streams = episode_streams(self.np_random)
        if self._family:
            self._take_game(self._family.draw(self.np_random))
        if self._to_remake is not None:
            self._opponent = make_opponent(self._to_remake, self._game)
            self._source = as_source(self._opponent)
        self._clear()
        self._start_opponent()
        self._playing = True
        info = {"action_mask": self._allowed.copy()} if self._budgets else {}
        return self._observation(self._game.n_signals), info

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Play one round."""
        if not self._playing:
            raise ResetNeeded("call reset() first: no episode is running")
        if type(action) is not int or not 0 <= action < self._n_actions:
            action = as_index(action, "action", self._n_actions)
        outcome = self._source.play(self._last_action)
        if type(outcome) is not int or not 0 <= outcome < self._n_outcomes:
            outcome = checked_outcome(outcome, self._game)
        if self._budgets:
            action = self._spend(action)
        if self._settled:
            signal, reward = self._settled[action][outcome]
        else:
            uniform = 0.0
            if self._random_signals:
                if not self._uniforms:
                    self._uniforms = self._streams.signals.random(_BLOCK)[::-1].tolist()
                uniform = self._uniforms.pop()
            noise = self._streams.rewards.random() if self._noisy else 0.0
            signal, reward = settle(self._rules, action, outcome, uniform, noise)
        if self._has_stakes:
            self.last_stakes = stakes = self._coming_stakes.pop()
            reward += float(staked_reward(self._game.reward_terms, action, outcome, stakes))
        self._last_action = action
        self._last = played = (action, outcome, signal, reward)
        self._pair_counts[action][outcome] += 1
        self._signal_counts[signal] += 1
        self.recent.append(played)
        self.rounds = rounds = self.rounds + 1
        self.total_true_reward = total = self.total_true_reward + reward
        ended = rounds == self._last_round
        if ended:
            self._playing = False
        info = {
            "true_reward": reward,
            "outcome": outcome,
            "signal": signal,
            "rounds": rounds,
            "total_true_reward": total,
            "average_true_reward": total / rounds,
        }
        if self._table is not None:
            reward = self._table[action][signal]
            if self._is_plain:
                return signal, reward, False, ended, info
        elif self._infers:
            if self._rows:
                reward = self._rows.inferred_reward(0, action, signal, np.array(self.last_stakes))
            elif self._posterior:
                reward = self._posterior.note(action, signal)
        if self._budgets:
            info["action"], info["action_mask"] = action, self._allowed.copy()
        if self._has_stakes:
            info["stakes"] = np.array(stakes)
            if self._tables is not None:
                reward += float(staked_reward(self._tables, action, signal, stakes))
        observation = signal if self._is_plain else self._observation(signal)
        return observation, reward, False, ended, info

    def _start_posterior(self) -> None:
        # Made here, and not before, so that `gym.make` alone loads no compiled code.
        if self._posterior is None:
            self._posterior = tracking.Posterior(self._game, 1, varies=self.redraw)
        self._posterior.reset(0, GameStack([self._game]) if self.redraw else None)

    def _spend(self, action: int) -> int:
        """The action that the budgets let be played, after which the next round's mask is set."""
        action = allowed_action(action, self._allowed)
        self._spent[action] += 1
        for limited, share in self._budgets:
            self._allowed[limited] = room(share, self._spent[limited], self.rounds + 1) >= 1
        return action

    def render(self) -> Any:
        """The last rounds, the signal frequencies, and the average reward by the envelopes."""
        if self.render_mode is None:
            return None
        from pobe_gym.envs.rendering import render

        counts = self.pair_counts, self.signal_counts
        return render(self.render_mode, self._game, *counts, self.recent, self.total_true_reward)
