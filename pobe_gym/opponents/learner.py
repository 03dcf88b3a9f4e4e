"""The opponent that learns which outcomes hurt the player."""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.games import Game
from pobe_gym.inputs.checks import as_number
from pobe_gym.inputs.settings import set_once
from pobe_gym.limits import check_copies_size
from pobe_gym.opponents.adaptive import AdaptiveOpponent
from pobe_gym.opponents.source import NO_ACTION


class Tally(NamedTuple):
    """What each outcome would have paid the player so far, in N copies."""

    rewards: Floats  # (1 or N, A, B), in [0, 1]
    rate: float  # η, or its value in round 1
    slows: bool  # whether η falls as 1/√t
    rounds: Ints  # (N,)
    totals: Floats  # (N, B)
    weights: Floats  # (B,)


def _weighted_outcome(memory: Tally, copy: int, last_action: int, uniform: float) -> int:
    totals, weights, least = memory.totals[copy], memory.weights, np.inf
    game = min(copy, len(memory.rewards) - 1)
    if last_action == NO_ACTION:
        memory.rounds[copy], totals[:] = 0, 0.0
    memory.rounds[copy] += 1
    for outcome in range(len(totals)):
        if last_action != NO_ACTION:
            totals[outcome] += memory.rewards[game, last_action, outcome]
        least = min(least, totals[outcome])
    rate = memory.rate / np.sqrt(memory.rounds[copy]) if memory.slows else memory.rate
    mass = 0.0
    for outcome in range(len(totals)):
        mass += np.exp(rate * (least - totals[outcome]))
        weights[outcome] = mass
    drawn = 0
    for outcome in range(len(totals) - 1):
        drawn += weights[outcome] <= uniform * mass
    return drawn


@set_once("rate")
class Learner(AdaptiveOpponent):
    """Exponential weights on the player's losses, at a fixed `rate` or by default √(8 ln B/t).

    Outcome b has weight exp(−rate·Σ r(a_s, b)) over the player's past actions a_s, in rewards
    rescaled to [0, 1]. Source: Freund and Schapire (1999).
    """

    rule, draws = _weighted_outcome, True

    def __init__(self, game: Game, rate: float | None = None) -> None:
        self.rate = None if rate is None else as_number(rate, "rate", 0, 1e12)
        self.rewards = self.tables(game.rewards[None])[0]

    def tables(self, rewards: Floats) -> Floats:
        """The rewards (N, A, B) of N games, each rescaled to [0, 1]."""
        shifted = rewards - rewards.min(axis=(1, 2), keepdims=True)
        spans = shifted.max(axis=(1, 2), keepdims=True)
        return np.asarray(shifted / np.where(spans > 0, spans, 1.0))

    def memory(self, copies: int, tables: Any = None) -> Tally:
        outcomes = self.rewards.shape[1]
        check_copies_size(copies, 8 * outcomes, "the opponent's weights")
        return Tally(
            rewards=self.rewards[None] if tables is None else tables,
            rate=math.sqrt(8 * math.log(outcomes)) if self.rate is None else self.rate,
            slows=self.rate is None,
            rounds=np.zeros(copies, dtype=np.int64),
            totals=np.zeros((copies, outcomes)),
            weights=np.zeros(outcomes),
        )
