"""A test of whether the opponent answers the player: do outcomes turn against recent actions?"""

import math
from typing import NamedTuple

from pobe_gym.arrays import Floats
from pobe_gym.compiling import subkernel

HABITS = 4
_FASTEST = 0.68  # The part of the first habit that a round replaces.
_SLOWER = 8.5  # Each further habit is this much slower, so the last spans some 900 rounds.
_CAUTION = 0.12  # The part of a term's uncentred square that is added, lest rare signals mislead.
_SETTLING = 100  # A round weighs t plus this, so that old evidence fades.


class Reaction(NamedTuple):
    """Between each two habits, a sum with mean 0 if the belief forecasts the signals rightly."""

    habits: Floats  # (HABITS, D): running means of the slopes of the actions played
    harms: Floats  # (HABITS − 1,): how far the signals fell short for the more recent habit
    latest: Floats  # (HABITS − 1,): the same in the current block
    squares: Floats  # (HABITS − 1,): by block, as one block's terms share the belief's error


@subkernel
def watch(reaction: Reaction, slope: Floats, score: Floats, expected: Floats, t: float) -> None:
    """Note round t: the slope of its action's reward, its signal's score, and that score's mean."""
    habits, rate = reaction.habits, _FASTEST
    for j in range(HABITS - 1):
        harm = usual = 0.0
        for i in range(len(slope)):
            left_behind = (t + _SETTLING) * (habits[j + 1, i] - habits[j, i])
            harm, usual = harm + left_behind * score[i], usual + left_behind * expected[i]
        reaction.latest[j] += harm - usual
        reaction.squares[j] += _CAUTION * harm**2
    for j in range(HABITS):
        for i in range(len(slope)):
            habits[j, i] += max(rate, 1 / max(t, 1.0)) * (slope[i] - habits[j, i])
        rate /= _SLOWER


@subkernel
def evidence(reaction: Reaction) -> float:
    """End a block, and give the largest of the sums, in standard errors."""
    most = 0.0
    for j in range(HABITS - 1):
        reaction.harms[j] += reaction.latest[j]
        reaction.squares[j] += reaction.latest[j] ** 2
        reaction.latest[j] = 0.0
        most = max(most, reaction.harms[j] / math.sqrt(reaction.squares[j] + 1e-300))
    return most
