"""Agents in a user's environment. They hear a signal only if, and when, its wrappers pass it on."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from pobe_agents.engine.traits import Traits, traits_of
from pobe_agents.evaluation.episodes import Episodes, Played
from pobe_agents.players.decisions import Decision
from pobe_agents.rl.layers import action_masks, each_copy
from pobe_gym import InputError
from pobe_gym.contexts.columns import Row
from pobe_gym.envs.contexts import observation_space
from pobe_gym.opponents import as_source

_CHECKED_ROUNDS = 1000


class Heard(NamedTuple):
    """A signal as it reached the player, with the round that it tells of."""

    signal: int
    decision: Decision | None
    played: Played


class Listener:
    """Finds in one copy's observations the signals that reach the player.

    An observation that still is a signal, or has one under the key "signal", is taken at its word.
    Any other is a set of features, such as `Belief` makes. An agent cannot read those, so it gets
    the signal that they were made from, and it is refused if they turn out to hide that signal.
    """

    def __init__(self, episodes: Episodes, copy: int) -> None:
        self._episodes, self._copy, self._game = episodes, copy, episodes.games[copy]
        env = episodes.env
        space: Any = getattr(env, "single_observation_space", env.observation_space)
        keys = space.keys() if isinstance(space, gym.spaces.Dict) else ()
        self._is_keyed, self._shows_context = "signal" in keys, "context" in keys
        space = space["signal"] if self._is_keyed else space
        self._is_signal = space == gym.spaces.Discrete(self._game.n_signals + 1)
        self._waiting: deque[tuple[Decision | None, Played]] = deque()
        self._signal_behind: dict[tuple[int, int, int], int] = {}
        self._features, self._rounds = 0 if self._is_signal else _hashed(self._shown()), 0

    def hear(self, decision: Decision | None, played: Played, last_heard: Any) -> Heard | None:
        """What the step that just played this round let through, given the copy's `last_heard`."""
        self._waiting.append((decision, played))
        action, signal = last_heard
        if self._is_signal:
            signal = int(self._shown())
        elif self._rounds < _CHECKED_ROUNDS:
            self._check_features(action, signal)
        if action < 0:
            return None
        decision, played = self._waiting.popleft()
        while played.action != action and self._waiting:
            decision, played = self._waiting.popleft()
        if not 0 <= signal < self._game.n_signals:
            return None
        if signal != played.signal and not self._game.signals[played.action, :, signal].any():
            raise InputError(
                f"a wrapper showed signal {signal} after action {played.action}, which never gives "
                f"it: show {self._game.n_signals} for no signal, and delay with DelayedSignals"
            )
        return Heard(signal, decision, played)

    def context(self, row: Any) -> Any:
        """The coming row by column, or the observation's array if a wrapper has changed that."""
        if row is None or not self._shows_context:
            return row
        shown = self._episodes.of_copy(self._episodes.observations["context"], self._copy)
        return row if np.array_equal(shown, row, equal_nan=True) else shown

    def _shown(self) -> Any:
        observations = self._episodes.observations
        shown = observations["signal"] if self._is_keyed else observations
        return self._episodes.of_copy(shown, self._copy)

    def _check_features(self, action: int, signal: int) -> None:
        """Two signals that tell different things may not lead from like features to like."""
        before, self._features = self._features, _hashed(self._shown())
        self._rounds += 1
        other = self._signal_behind.setdefault((before, action, self._features), signal)
        if other != signal:
            first, second = self._game.signals[action][:, [other, signal]].T
            if not np.allclose(first * second.sum(), second * first.sum(), atol=1e-4):
                raise InputError(
                    "the observations hide some of the signals, in a form that an agent cannot "
                    "read: evaluate it under the wrappers that leave the observation a signal"
                )


def _hashed(observation: Any) -> int:
    if isinstance(observation, dict | tuple):
        parts = observation.values() if isinstance(observation, dict) else observation
        return hash(tuple(map(_hashed, parts)))
    return hash(np.asarray(observation).tobytes())


def play_together(agents: Sequence[Any], episodes: Episodes) -> None:
    """Play each copy to its end with its own agent, which has `act` and `observe`."""
    traits, env = traits_of(agents[0]), episodes.env
    listeners = [Listener(episodes, copy) for copy in range(len(agents))]
    actions, decisions = [0] * len(agents), list[Decision | None]([None] * len(agents))
    has_rows = any(row is not None for row in each_copy(env, "context"))
    reads_rows = has_rows and (traits.takes_context or traits.takes_stakes)
    has_budget = traits.keeps_ids and any(game.has_budget for game in episodes.games)
    while not episodes.is_over:
        playing = [copy for copy, is_playing in enumerate(episodes.playing) if is_playing]
        rows = each_copy(env, "context") if reads_rows else None
        masks = action_masks(env) if has_budget else [None] * len(agents)
        for copy in playing:
            context = [listeners[copy].context(rows[copy])] if rows else []
            if traits.keeps_ids:
                decisions[copy] = decision = agents[copy].decide(*context, allowed=masks[copy])
                actions[copy] = decision.action
            else:
                actions[copy] = agents[copy].act(*context)
        rounds, last_heard = episodes.step_each(actions), each_copy(env, "last_heard")
        for copy in playing:
            if episodes.playing[copy] and (
                heard := listeners[copy].hear(decisions[copy], rounds[copy], last_heard[copy])
            ):
                _tell(agents[copy], traits, heard)


def _tell(agent: Any, traits: Traits, heard: Heard) -> None:
    signal, decision, played = heard
    hidden = {"reward": played.true_reward} if traits.privileged else {}
    if traits.privileged and traits.needs_outcome:
        hidden["outcome"] = played.outcome
    if decision is None:
        agent.observe(played.action, signal, **hidden)
    else:
        taken = None if played.action == decision.action else played.action
        agent.learn(decision.id, signal, **hidden, action=taken)


def play_alone(agent: Any, episodes: Episodes, copy: int) -> None:
    """Play one copy to its end with an agent that has `play_episode`. The others take action 0."""
    with suppress(_EpisodeEndedError):
        env = _OneCopy(episodes, copy, privileged=traits_of(agent).privileged)
        agent.play_episode(env, int(episodes.lengths[copy]))
    if episodes.playing[copy]:
        raise InputError("the agent stopped before the end of its episode")


class _EpisodeEndedError(Exception):
    pass


class _OneCopy(gym.Env[Any, Any]):
    """One copy as `run` shows a game: signals, contexts and rewards, without the hidden `info`."""

    def __init__(self, episodes: Episodes, copy: int, *, privileged: bool) -> None:
        self._episodes, self._copy, self._privileged = episodes, copy, privileged
        self._listener, self.game = Listener(episodes, copy), episodes.games[copy]
        self._columns = as_source(each_copy(episodes.env, "opponent")[copy]).columns
        self.observation_space = observation_space(self.game, self._columns)
        self.action_space = gym.spaces.Discrete(self.game.n_actions)
        self.last_heard = -1, -1

    @property
    def context(self) -> Any:
        """The coming row, or `None` if there is none or a wrapper has changed it."""
        row = self._listener.context(each_copy(self._episodes.env, "context")[self._copy])
        return row if isinstance(row, Row) else None

    def action_masks(self) -> Any:
        """Which actions the budget allows in the coming round, (A,)."""
        return action_masks(self._episodes.env)[self._copy]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return self._observation(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        episodes, copy = self._episodes, self._copy
        played = episodes.step_each([0] * copy + [action])[copy]
        if not episodes.playing[copy]:
            raise _EpisodeEndedError
        heard = self._listener.hear(None, played, each_copy(episodes.env, "last_heard")[copy])
        self.last_heard = (heard.played.action, heard.signal) if heard else (-1, -1)
        reward = episodes.of_copy(episodes.rewards, copy)
        if self._privileged:
            reward = heard.played.true_reward if heard else 0
        return self._observation(), float(reward), False, False, {}

    def _observation(self) -> Any:
        signal = self.last_heard[1] if self.last_heard[0] >= 0 else self.game.n_signals
        if self._columns is None:
            return signal
        row = self._listener.context(each_copy(self._episodes.env, "context")[self._copy])
        return {"context": np.asarray(row), "signal": signal}
