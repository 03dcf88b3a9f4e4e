"""The average reward that an agent's own log proves, with a bound for all times at once."""

import math

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.bounds.scores import Rounds, likelihoods, row_scores
from pobe_gym.games.game import Game
from pobe_gym.inputs.checks import as_number

_CAPS = 2.0 ** np.arange(1, 17)  # The 1/λ among which the bound may choose, in reward ranges.
_STEPS = 30


def reward_floor(
    game: Game,
    actions: Ints,
    signals: Ints,
    chances: Floats,
    stakes: Floats | None = None,
    confidence: float = 0.95,
) -> tuple[float, float, int]:
    """An estimate of the floor under the average reward, a lower bound, and the rounds.

    A decision whose signal settles its reward counts as that reward, and one that is still open
    counts at its worst. For the others, let Y be a row's score minus its reward, so E[Y] ≤ 0.
    If λY ≥ −1/2, then exp(Σ λY − 4(ln 2 − 1/2)·λ²Y²) is a supermartingale (Fan, Grama and Liu
    2015). For each λ of a grid, a score that could fall further is mixed with the least reward
    that fits the signal. The rewards are the means r(a, b), without the game's reward noise.

    Args:
        actions: (N,), in the order decided.
        signals: (N,), with −1 for a decision that is open.
        chances: The chance that each action had, (N, A).
        stakes: (N, K), in a game with stakes.
        confidence: The chance that the lower bound holds after every decision.
    """
    confidence = as_number(confidence, "confidence", 0, 1 - 1e-15)
    count = len(actions)
    if not count:
        least = -math.inf if game.stakes else game.reward_floor
        return least, least, 0
    held = np.zeros((count, 0)) if stakes is None else stakes
    rounds = Rounds(np.asarray(actions, np.int64), np.asarray(signals, np.int64), chances)
    beliefs = _past_frequencies(likelihoods(game, rounds.actions, rounds.signals))
    scores = row_scores(game, rounds, beliefs, lambda rows: game.rewards_at(held[rows]))
    sure, useful = float(scores.sure.sum()), np.flatnonzero(scores.promise > 0)
    if not useful.size:
        return sure / count, sure / count, count
    rises, squares = (scores.weighted - scores.sure)[useful], scores.square[useful]
    falls = np.maximum(scores.fall[useful], 1e-300)
    unit = float(np.ptp(game.rewards_at(held[useful[:1]])))  # Known before that row's draw.
    level, best = math.log(len(_CAPS) / (1 - confidence)), 0.0
    for cap in unit * _CAPS:
        trust = np.minimum(cap / 2 / falls, 1)
        penalty = 4 * (math.log(2) - 0.5) * (trust**2 @ squares) / cap
        best = max(best, float(trust @ rises - penalty - level * cap))
    return (sure + max(float(trust @ rises), 0.0)) / count, (sure + best) / count, count


def _past_frequencies(fits: Floats) -> Floats:
    """For each row, the outcomes' frequencies as earlier rows showed them, by EM: (N, B)."""
    beliefs = np.full(fits.shape, 1 / fits.shape[1])
    telling = np.flatnonzero(np.ptp(fits, axis=1) > 0)
    for size in 2 ** np.arange(2, 13):
        if size > len(telling):
            break
        past, belief = fits[telling[:size]], beliefs[0]
        for _ in range(_STEPS):
            belief = (belief * (past.T @ (1 / (past @ belief))) + 1 / len(belief)) / (size + 1)
        beliefs[telling[size - 1] + 1 :] = belief
    return beliefs
