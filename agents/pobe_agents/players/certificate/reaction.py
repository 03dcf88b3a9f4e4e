"""Signs that the opponent exploits the belief: it answers recent actions, or it never settles."""

import math
from typing import NamedTuple

from pobe_gym.arrays import Floats
from pobe_gym.compiler import subkernel

HABITS = 4
_FASTEST = 0.68  # The part of the first habit that a round replaces.
_SLOWER = 8.5  # Each further habit is this much slower, so the last spans some 900 rounds.
_CAUTION = 0.12  # The part of a term's uncentred square that is added, lest rare signals mislead.
_SETTLING = 100  # A round weighs t plus this, so that old evidence fades.
_ROUNDING = 1e-4  # Added to the squares, which are all but 0 if the signals favour no action.
_UNREST_PACE = 2.0  # Over t, so that a single change lifts the unrest little past a half.


class Reaction(NamedTuple):
    """Between each two habits, a sum with mean 0 if the belief forecasts the signals rightly."""

    habits: Floats  # (HABITS, D): running means of the slopes of the actions played
    harms: Floats  # (HABITS − 1,): how far the signals fell short for the more recent habit
    latest: Floats  # (HABITS − 1,): the same in the current block
    squares: Floats  # (HABITS − 1,): by block, as one block's terms share the belief's error
    unrest: Floats  # (1,): a running mean of the part of its signals that the belief has set aside


class Signs(NamedTuple):
    """What the safeguard is told after a block."""

    reaction: float  # the largest of the sums, in standard errors
    unrest: float  # squared, so that it is small after one change and near 1 under a cycle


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
def evidence(reaction: Reaction, set_aside: float, length: int, t: int) -> Signs:
    """End a block of this length at round t."""
    passed = min(_UNREST_PACE * length / (t + _SETTLING), 1.0)
    reaction.unrest[0] += passed * (set_aside - reaction.unrest[0])
    most = 0.0
    for j in range(HABITS - 1):
        reaction.harms[j] += reaction.latest[j]
        reaction.squares[j] += reaction.latest[j] ** 2
        reaction.latest[j] = 0.0
        most = max(most, reaction.harms[j] / math.sqrt(reaction.squares[j] + _ROUNDING))
    return Signs(most, reaction.unrest[0] ** 2)
