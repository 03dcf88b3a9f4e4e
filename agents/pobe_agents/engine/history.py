"""What a run leaves behind: counts at checkpoints, and the regrets that follow from them."""

import numpy as np

from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints
from pobe_gym.envelopes.regrets import regrets

CHECKPOINTS_PER_DECADE = 8


def checkpoints(horizon: int) -> Ints:
    """Log-spaced rounds up to `horizon`, with every power of ten and the last round."""
    steps = np.arange(int(np.log10(horizon) * CHECKPOINTS_PER_DECADE) + 1)
    rounds = np.rint(10 ** (steps / CHECKPOINTS_PER_DECADE)).astype(np.int64)
    return np.unique(np.append(rounds[rounds < horizon], horizon))


class History:
    """One run's counts at its K checkpoints.

    Attributes:
        t: The checkpoints, (K,).
        totals: Σ r(a, b) so far, (K,).
        action_counts: Shape (K, A).
        outcome_counts: Shape (K, B).
        signal_counts: Shape (K, S).
        q: The opponent's mix, if it states its law.
        law_regrets: The pseudo-regret (K,), if the opponent states a law for each context.
        trajectory: If asked for, each round's action, outcome and signal, (T, 3).
        stakes: Each round's stakes, (T, K), in a game that has any.
    """

    def __init__(self, game: Game, horizon: int, *, trajectory: bool = False) -> None:
        self.game = game
        self.t = checkpoints(horizon)
        self.totals = np.zeros(len(self.t))
        self.action_counts, self.outcome_counts, self.signal_counts = (
            np.zeros((len(self.t), size), dtype=np.int64) for size in game.signals.shape
        )
        self.q: Floats | None = None
        self.law_regrets: Floats | None = None
        self.trajectory = np.zeros((horizon if trajectory else 0, 3), dtype=np.int64)
        self.stakes = np.zeros((len(self.trajectory), len(game.stakes)))
        self._recorded, self._staked = 0, 0.0

    @property
    def unit_totals(self) -> Floats:
        """`totals` in rewards rescaled to [0, 1]."""
        return (self.totals - self.t * self.game.reward_floor) / self.game.reward_span

    @property
    def next_checkpoint(self) -> int | None:
        """The round after which `record` is due, or `None` once the run is complete."""
        return int(self.t[self._recorded]) if self._recorded < len(self.t) else None

    def record(self, pair_counts: Ints, signal_counts: Ints) -> None:
        """Store the counts (A, B) and (S,) at the next checkpoint."""
        row, self._recorded = self._recorded, self._recorded + 1
        self.totals[row] = (pair_counts * self.game.reward_terms[0]).sum()
        if self.game.stakes:
            rounds = slice(self.t[row - 1] if row else 0, self.t[row])
            actions, outcomes, _ = self.trajectory[rounds].T
            factors = self.game.reward_terms[1:, actions, outcomes]
            self._staked += np.einsum("kt,tk->", factors, self.stakes[rounds])
            self.totals[row] += self._staked
        self.action_counts[row] = pair_counts.sum(axis=1)
        self.outcome_counts[row] = pair_counts.sum(axis=0)
        self.signal_counts[row] = signal_counts

    def score_by(self, laws: Floats) -> None:
        """Set `law_regrets` from the trajectory, and each round's mix of outcomes (T, B)."""
        actions = self.trajectory[:, :1]
        constant, *staked = (laws[: len(actions)] @ terms.T for terms in self.game.reward_terms)
        means = constant + sum(part * self.stakes[:, [k]] for k, part in enumerate(staked))
        gaps = means.max(axis=1) - np.take_along_axis(means, actions, axis=1)[:, 0]
        self.law_regrets = gaps.cumsum()[self.t - 1]

    def scores(self, convex: bool | None = None) -> dict[str, Floats]:
        """The result table's columns, each (K,), with NaN where a regret is not defined.

        `convex` forces convex regret on or off; by default the game's size decides.
        """
        game = self.game
        pseudo = np.full(len(self.t), np.nan)
        if self.q is not None and not (game.stakes or game.has_budget):
            means = game.rewards @ self.q
            pseudo = self.action_counts @ (means.max() - means)
        elif self.law_regrets is not None and not game.has_budget:
            pseudo = self.law_regrets
        counts = self.outcome_counts, self.signal_counts
        by_action = self._totals_by_action() if game.stakes else None
        return regrets(game, self.totals, *counts, convex, by_action) | {"pseudo_regret": pseudo}

    def _totals_by_action(self) -> Floats:
        """What each action would have earned at the rows' own stakes, by checkpoint, (K, A)."""
        terms, outcomes = self.game.reward_terms, self.trajectory[:, 1]
        sums = np.zeros((len(self.t), self.game.n_outcomes, len(self.game.stakes)))
        stretch = np.repeat(np.arange(len(self.t)), np.diff(self.t, prepend=0))
        np.add.at(sums, (stretch, outcomes), self.stakes)
        staked = np.einsum("tbk,kab->ta", sums.cumsum(axis=0), terms[1:])
        return np.asarray(self.outcome_counts @ terms[0].T + staked)
