"""The repeated game as a Gymnasium environment."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from pobe_gym import tracking
from pobe_gym.arrays import Ints
from pobe_gym.contexts.columns import Row
from pobe_gym.envs import settings
from pobe_gym.envs.contexts import ComingRows, observation_space
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_index
from pobe_gym.opponents import Opponent, OpponentLike, as_source, make_opponent
from pobe_gym.opponents.source import checked_outcome
from pobe_gym.rounds import rules_of, settle
from pobe_gym.seeding import EpisodeStreams, as_seed, episode_streams

_BLOCK = 512
_FEW_CELLS = 1000  # A game with no more, and with no chance in it, is settled beforehand.


class PartialMonitoringEnv(settings.PlainSpec, gym.Env[Any, int]):
    """A player repeats `game` against `opponent`, and sees only a signal each round.

    The action is `Discrete(A)`. The observation is `Discrete(S + 1)`: the last signal, or S
    after a reset. The game never terminates; the end of a replay truncates it.
    With an opponent that has contexts, such as `dataset`, the observation is a dict of that
    `signal` and the coming round's `context`.

    A step's `info` holds what the player may not see: `true_reward` and `outcome`, and the
    episode's `rounds`, `total_true_reward` and `average_true_reward`. It repeats the `signal`,
    which a wrapper may have replaced in the observation.

    Args:
        game: A `Game`, a spec, the path of a game file, or a dict with such a file's keys.
        opponent: A spec, or an object with `reset(game, rng)` and `play(last_action)`.
        reward: What `step` returns: "estimate" is `game.reward_estimates[action, signal]`;
            "inferred" is the action's mean reward under the posterior over q; "auto" is the
            first where it ranks the actions rightly at every q, and otherwise the second. None
            of these tells the player anything new. "none" is 0; "true" is the hidden reward.
        render_mode: "ansi" or "rgb_array".
        **parameters: Arguments of a built-in game, such as `prices=10`.

    Attributes:
        reward_mode: `reward`, with "auto" replaced by what it stands for in this game.
        recent: The last rounds, as (action, outcome, signal, true reward).
        source: The opponent, behind the interface of `Source`.
    """

    metadata = settings.METADATA
    _streams: EpisodeStreams

    def __init__(
        self,
        game: GameLike,
        opponent: OpponentLike = "stationary",
        reward: str = "auto",
        render_mode: str | None = None,
        **parameters: Any,
    ) -> None:
        self.game = game = settings.game_with(game, parameters)
        self.reward_mode = settings.reward_mode(game, reward)
        self.render_mode = settings.as_render_mode(render_mode)
        self.action_space = settings.action_space(game)
        self._playing = False
        self.opponent = opponent
        self._rules = rules_of(game).for_python()
        self._n_actions, self._n_outcomes = game.rewards.shape
        self._random_signals, self._noisy = game.has_random_signals, bool(game.reward_noise)
        is_sure = not (self._random_signals or self._noisy) and game.rewards.size <= _FEW_CELLS
        self._settled = is_sure and [
            [settle(self._rules, action, outcome, 0, 0) for outcome in range(self._n_outcomes)]
            for action in range(self._n_actions)
        ]
        table = settings.reward_table(game, self.reward_mode)
        self._table = None if table is None else table.tolist()
        self._posterior: tracking.Posterior | None = None
        self._last = (-1, -1, -1, 0.0)
        self._clear()

    def _clear(self) -> None:
        self.rounds = 0
        self.total_true_reward = 0.0
        self.recent: deque[tuple[int, int, int, float]] = deque(maxlen=settings.RECENT_ROUNDS)
        self._uniforms: list[float] = []
        self._pair_counts = [[0] * self.game.n_outcomes for _ in range(self._n_actions)]
        self._signal_counts = [0] * self.game.n_signals

    @property
    def opponent(self) -> Opponent:
        """The opponent. A spec or an object that is assigned takes over from the next round."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: OpponentLike) -> None:
        self._opponent = make_opponent(opponent, self.game)
        self.source = as_source(self._opponent)
        columns, infers = self.source.columns, self.reward_mode == "inferred"
        self.observation_space = observation_space(self.game, columns)
        self._rows = columns and ComingRows(self.game, columns, 1, infers)
        if self._playing:
            self._start_opponent()

    def _start_opponent(self) -> None:
        self.source.reset(self.game, self._streams.opponent)
        length = self.source.length
        self._last_round = None if length is None else self.rounds + int(length)
        self._last_action: int | None = None
        if self._rows:
            self._rows.restart(np.zeros(1, dtype=np.int64))
            self._rows.show(self.source.contexts(1))

    @property
    def context(self) -> Row | None:
        """The coming round's context by column, with its words and gaps; `None` if it has none."""
        rows = self._rows
        return rows.columns.row(rows.cells[0], rows.observations[0]) if rows else None

    def _observation(self, signal: int) -> Any:
        if not self._rows:
            return signal
        return {"context": self._rows.show(self.source.contexts(1))[0], "signal": signal}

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
        super().reset(seed=as_seed(seed))
        self._streams = episode_streams(self.np_random)
        self._clear()
        self._start_opponent()
        if self.reward_mode == "inferred":
            # Made here, and not before, so that `gym.make` alone loads no compiled code.
            self._posterior = self._posterior or tracking.Posterior(self.game, 1)
            self._posterior.reset(0)
        self._playing = True
        return self._observation(self.game.n_signals), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Play one round."""
        if not self._playing:
            raise ResetNeeded("call reset() first: no episode is running")
        if type(action) is not int or not 0 <= action < self._n_actions:
            action = as_index(action, "action", self._n_actions)
        outcome = self.source.play(self._last_action)
        if type(outcome) is not int or not 0 <= outcome < self._n_outcomes:
            outcome = checked_outcome(outcome, self.game)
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
        elif self._posterior is not None:
            rows, note = self._rows, self._posterior.note
            reward = rows.inferred_reward(0, action, signal) if rows else note(action, signal)
        return self._observation(signal) if self._rows else signal, reward, False, ended, info

    def render(self) -> Any:
        """The last rounds, the signal frequencies, and the average reward by the envelopes."""
        if self.render_mode is None:
            return None
        from pobe_gym.envs.rendering import render

        return render(
            self.render_mode, self.game, self.pair_counts, self.signal_counts, self.recent
        )
