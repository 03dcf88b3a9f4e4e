"""Regret against each envelope, from counts."""

import numpy as np

from pobe_gym import envelopes
from pobe_gym.arrays import Floats, Ints
from pobe_gym.games import Game
from pobe_gym.rounds import room

CONVEX_REGRET_SIZE = 2000
"""Above this many channels × actions × outcomes, convex regret is computed only on request."""


def regrets(
    game: Game,
    totals: Floats,
    outcome_counts: Ints,
    signal_counts: Ints,
    convex: bool | None = None,
    by_action: Floats | None = None,
) -> dict[str, Floats]:
    """The average reward G/t and the regrets t·envelope − G of K runs, each (K,).

    `totals` (K,) is G = Σ r(a, b) in the game's own units, and the counts are (K, B)
    and (K, S). `convex` forces convex regret on or off (NaN); by default the game's size decides.

    The envelopes know of no stakes and no budget. With either, the Bayes regret is against
    `best_constant_total`, and the other two are NaN. Stakes need `by_action` (K, A) for that.
    """
    t = outcome_counts.sum(axis=1)
    average = totals / t
    if game.stakes or game.has_budget:
        by_action = outcome_counts @ game.rewards.T if by_action is None else by_action
        return {
            "avg_reward": average,
            "bayes_regret": best_constant_total(game, by_action, t) - totals,
            "pobe_regret": np.full(len(t), np.nan),
            "convex_regret": np.full(len(t), np.nan),
        }
    q, pi = outcome_counts / t[:, None], signal_counts / t[:, None]
    if convex is None:
        convex = len(game.channels) * game.rewards.size <= CONVEX_REGRET_SIZE
    return {
        "avg_reward": average,
        "bayes_regret": t * (envelopes.bayes(game, q) - average),
        "pobe_regret": t * (envelopes.pobe(game, q) - average),
        "convex_regret": t * ((envelopes.convex(game, pi) if convex else np.nan) - average),
    }


def best_constant_total(game: Game, by_action: Floats, t: Ints) -> Floats:
    """The most that one fixed mix of actions, within the budget, could expect from these rounds.

    `by_action` (..., A) is what each action would have earned in all `t` rounds. The best action
    gets the share of the rounds that its budget allows, the next best gets what is left, and so on.
    """
    order, rounds = np.argsort(-by_action, axis=-1), np.asarray(t)[..., None]
    filled = np.minimum(room(game.budget[order], 0, rounds - 1).cumsum(axis=-1) / rounds, 1)
    shares = np.diff(filled, axis=-1, prepend=0)
    return np.asarray((shares * np.take_along_axis(by_action, order, axis=-1)).sum(axis=-1))


def episode_regrets(game: Game, pair_counts: Ints, signal_counts: Ints) -> dict[str, float]:
    """The `regrets` that are defined for one episode, from its counts (A, B) and (S,)."""
    total = np.array([(pair_counts * game.rewards).sum()])
    scores = regrets(game, total, pair_counts.sum(axis=0)[None], signal_counts[None])
    return {name: float(score[0]) for name, score in scores.items() if np.isfinite(score[0])}
