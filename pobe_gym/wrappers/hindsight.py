"""The scores of episodes whose rewards depend on each row's stakes."""

from typing import Any

import numpy as np

from pobe_gym.games import Game


class Hindsight:
    """What N episodes have earned, and what each constant action would have earned in them.

    Each method takes one copy's number and values, or arrays for several copies.
    """

    def __init__(self, game: Game, count: int) -> None:
        self._terms = game.reward_terms.transpose(2, 0, 1).copy()  # (B, 1 + K, A)
        self._by_action = np.zeros((count, game.n_actions))
        self._earned, self._rounds = np.zeros((2, count))

    def reset(self, copies: Any) -> None:
        """Forget these copies' episodes."""
        self._by_action[copies] = self._earned[copies] = self._rounds[copies] = 0

    def note(self, copies: Any, actions: Any, outcomes: Any, stakes: Any) -> None:
        """Note a round in each of `copies`."""
        terms = self._terms[outcomes]
        rewards = terms[..., 0, :] + np.einsum("...k,...ka->...a", stakes, terms[..., 1:, :])
        self._by_action[copies] += rewards
        self._earned[copies] += rewards[copies, actions] if rewards.ndim > 1 else rewards[actions]
        self._rounds[copies] += 1

    def scores(self, copies: Any) -> dict[str, Any]:
        """`avg_reward`, and `bayes_regret` against the best constant action."""
        earned = self._earned[copies]
        return {
            "avg_reward": earned / self._rounds[copies],
            "bayes_regret": self._by_action[copies].max(axis=-1) - earned,
        }
