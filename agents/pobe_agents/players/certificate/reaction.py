"""A test of whether the opponent answers the player's recent actions.

A habit is a running mean of the actions played. Against an opponent that reacts, the signals fall
short of the belief's forecast for the actions that were played more of late. The test needs no
importance weights, so a few dozen signals are often enough.
"""

import math
from typing import NamedTuple

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.compiler import subkernel

_SPANS = (1.0, 25.0, 625.0)  # Of the habits, in rounds.
_LEAST_SQUARES = 0.01  # Until a rare signal comes, the terms are tiny and may all have one sign.


class Reaction(NamedTuple):
    """Between each two habits, a sum with mean 0 if the belief forecasts the signals rightly."""

    habits: Floats  # (3, D): running means of the slopes of the actions played
    harms: Floats  # (2,): how far the signals fell short for the more recent habit
    latest: Floats  # (2,): the same in the current block
    squares: Floats  # (2,): by block, as one block's terms share the belief's error


def no_reaction(size: int) -> Reaction:
    """The test before any round, for a z of this size."""
    return Reaction._make([np.zeros((len(_SPANS), size)), *np.zeros((3, len(_SPANS) - 1))])


@subkernel
def watch(reaction: Reaction, slope: Floats, score: Floats, expected: Floats, t: float) -> None:
    """Note round t: the slope of its action's reward, its signal's score, and that score's mean."""
    habits = reaction.habits
    for i in range(len(slope)):
        for j in range(len(_SPANS) - 1):
            reaction.latest[j] += (habits[j + 1, i] - habits[j, i]) * (score[i] - expected[i])
        for j in range(len(_SPANS)):
            habits[j, i] += (slope[i] - habits[j, i]) / min(_SPANS[j], max(t, 1.0))


@subkernel
def end_block(reaction: Reaction) -> None:
    """Add the block's sums to the evidence."""
    for j in range(len(reaction.harms)):
        reaction.harms[j] += reaction.latest[j]
        reaction.squares[j] += reaction.latest[j] ** 2
        reaction.latest[j] = 0.0


@subkernel
def strength(reaction: Reaction) -> float:
    """The larger of the sums, in standard errors."""
    most = 0.0
    for j in range(len(reaction.harms)):
        most = max(most, reaction.harms[j] / math.sqrt(max(reaction.squares[j], _LEAST_SQUARES)))
    return most
