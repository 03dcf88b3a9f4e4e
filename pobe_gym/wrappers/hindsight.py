"""The scores of episodes whose rewards depend on each row's stakes."""

from typing import Any

import numpy as np

from pobe_gym.games import Game


class Hindsight:
    """What N episodes have earned, and what each constant action would have earned in them.

    Each method takes one copy's number and values, or arrays for several copies.
    """

    def __init__(self, game: Game, count: int) -> None:
        self._game = game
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
        """`avg_reward`, and `bayes_regret` against the best constant play within the budget."""
        from pobe_gym.envelopes.regrets import best_constant_total  # Keeps SciPy unimported.

        earned, rounds = self._earned[copies], self._rounds[copies]
        best = best_constant_total(self._game, self._by_action[copies], rounds)
        return {"avg_reward": earned / rounds, "bayes_regret": best - earned}
