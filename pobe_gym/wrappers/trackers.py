"""What wrappers remember of the actions and signals, for N copies at once.

Each rule is written once here; `single` and `vector` turn it into the two kinds of wrapper.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces

from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.checks import as_count, as_number
from pobe_gym.games import Game


class Tracker(ABC):
    """Per-copy memory. It replaces the observation if it has a `space`, or else the reward."""

    space: spaces.Space[Any] | None = None

    @abstractmethod
    def reset(self, copies: Ints) -> None:
        """Forget these copies' episodes."""

    @abstractmethod
    def advance(self, copies: Ints, actions: Ints, signals: Ints, ended: Bools) -> Floats | None:
        """Note one round of each of these copies, and return their new rewards, if any."""

    def observations(self) -> Any:
        """A fresh array of every copy's observation."""
        return None


class LastRound(Tracker):
    """Observes the last signal and action, one-hot; S and A stand for "none yet"."""

    def __init__(self, game: Game, count: int) -> None:
        self._blank = np.array([game.n_signals, game.n_actions])
        self._last = np.tile(self._blank, (count, 1))
        self.space = spaces.Box(0, 1, (int(self._blank.sum()) + 2,), np.float32)

    def reset(self, copies: Ints) -> None:
        self._last[copies] = self._blank

    def advance(self, copies: Ints, actions: Ints, signals: Ints, ended: Bools) -> None:
        self._last[copies, 0], self._last[copies, 1] = signals, actions

    def observations(self) -> Any:
        hot = np.zeros((len(self._last), self._blank.sum() + 2), dtype=np.float32)
        np.put_along_axis(hot, self._last + np.array([0, self._blank[0] + 1]), 1, axis=1)
        return hot


class Frequencies(Tracker):
    """Observes counts and signal frequencies by action, over the episode and the recent past.

    Each of the two halves holds every action's share of the rounds, then 1/√(1 + its count),
    then the frequency of each signal that it can give, with one pseudo-round against a uniform
    opponent. The recent past discounts by 1 − 1/`memory` a round.
    """

    def __init__(self, game: Game, count: int, memory: float) -> None:
        self._discount = 1 - 1 / as_number(memory, "memory", low=1)
        prior = game.signals.mean(axis=1)
        self._action_of, signals = prior.nonzero()
        self._prior = prior[self._action_of, signals]
        self._place = np.zeros(prior.shape, dtype=np.int64)
        self._place[self._action_of, signals] = np.arange(len(signals))
        self._plays = np.zeros((count, 2, game.n_actions))
        self._heard = np.zeros((count, 2, len(signals)))
        self.space = spaces.Box(0, 1, (4 * game.n_actions + 2 * len(signals),), np.float32)

    def reset(self, copies: Ints) -> None:
        self._plays[copies] = self._heard[copies] = 0

    def advance(self, copies: Ints, actions: Ints, signals: Ints, ended: Bools) -> None:
        for counts, places in (
            (self._plays, actions),
            (self._heard, self._place[actions, signals]),
        ):
            counts[copies, 1] *= self._discount
            counts[copies, :, places] += 1

    def observations(self) -> Any:
        plays = self._plays
        shares = plays / np.maximum(plays.sum(axis=2, keepdims=True), 1)
        frequencies = (self._heard + self._prior) / (plays[:, :, self._action_of] + 1)
        features = np.concatenate([shares, (1 + plays) ** -0.5, frequencies], axis=2)
        return features.reshape(len(plays), -1).astype(np.float32)


class Stages(Tracker):
    """Pays a stage's length times its fictitious reward at its end, and 0 before."""

    def __init__(self, game: Game, count: int, stage: int, rescaled: bool) -> None:
        self._game, self._stage = game, as_count(stage, "stage")
        self._floor, self._span = (0.0, 1.0) if rescaled else (game.reward_floor, game.reward_span)
        self._plays = np.zeros((count, game.n_actions), dtype=np.int64)
        self._heard = np.zeros((count, game.n_signals), dtype=np.int64)

    def reset(self, copies: Ints) -> None:
        self._plays[copies] = self._heard[copies] = 0

    def advance(self, copies: Ints, actions: Ints, signals: Ints, ended: Bools) -> Floats:
        from pobe_gym.envelopes.fictitious import fictitious_reward  # Keeps SciPy unimported.

        self._plays[copies, actions] += 1
        self._heard[copies, signals] += 1
        lengths, rewards = self._plays[copies].sum(axis=1), np.zeros(len(copies))
        for row in ((lengths == self._stage) | ended).nonzero()[0]:
            copy, length = copies[row], lengths[row]
            least = fictitious_reward(self._game, self._plays[copy] / length, self._heard[copy])
            rewards[row] = length * (self._floor + self._span * least)
            self.reset(copy)
        return rewards


class Belief(Tracker):
    """Pays r(a, q̂), where q̂ is the linear estimate of q from the episode's signals so far.

    With m_a = H_a·uniform, q̂ minimises B²‖q − uniform‖² + Σ_t Σ_s ((H_a q)_s − [s = s_t])² / m_a[s]
    over the q that sum to 1. Where the signal is the outcome, that is the posterior mean under
    a uniform prior. The reward is clipped to the action's range.
    """

    def __init__(self, game: Game, count: int) -> None:
        basis, means = game.visible_basis[1:], game.signals.mean(axis=1)
        slopes = np.einsum("abs,kb->ask", game.signals, basis)
        self._evidence_of = slopes / np.where(means > 0, means, 1.0)[:, :, None]
        self._precision_of = np.einsum("ask,asl->akl", self._evidence_of, slopes)
        self._prior = game.n_outcomes**2 * np.eye(len(basis))
        self._precision = np.tile(self._prior, (count, 1, 1))
        self._evidence = np.zeros((count, len(basis)))
        self._centres = game.rewards.mean(axis=1)
        self._slopes = (game.rewards - self._centres[:, None]) @ basis.T
        self._lowest, self._highest = game.rewards.min(axis=1), game.rewards.max(axis=1)

    def reset(self, copies: Ints) -> None:
        self._precision[copies], self._evidence[copies] = self._prior, 0

    def advance(self, copies: Ints, actions: Ints, signals: Ints, ended: Bools) -> Floats:
        self._precision[copies] += self._precision_of[actions]
        self._evidence[copies] += self._evidence_of[actions, signals]
        shifts = np.linalg.solve(self._precision[copies], self._evidence[copies, :, None])[:, :, 0]
        rewards = self._centres[actions] + (self._slopes[actions] * shifts).sum(axis=1)
        return np.asarray(rewards.clip(self._lowest[actions], self._highest[actions]))
