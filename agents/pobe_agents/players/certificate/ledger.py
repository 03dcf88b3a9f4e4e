"""A lower bound on the reward earned, from signals alone, that holds at all times at once.

Any agent can keep one. Before it draws from a mix, it writes down what it will count as earned for
each action and signal, and passes that table through `make_safe`. It calls `open_decision` for the
action drawn, and `close_decision` when the signal comes. `read_floor` gives the bound.

Let Y be a decision's estimate minus its reward as drawn. `make_safe` sees to it that E[Y] ≤ 0 given
the past, whatever the outcome, and that Y ≥ −drop. So for λ < 1/drop the product of the 1 + λY is a
positive supermartingale, and Ville's inequality bounds it at all times.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, scale
from pobe_gym import Game
from pobe_gym.arrays import Floats, record
from pobe_gym.compiler import subkernel, subroutine

_NEVER = 1e300
_RATES = 2.0 ** -np.arange(-2, 30)  # The λ among which the bound may choose.
_OCTAVES = 2.0 ** np.arange(24)
_DEPTH = 50.0  # An estimate may fall to −(this + t/this), as the bound is at least that far off.


class Floor(NamedTuple):
    """A floor under the average reward of all `rounds` decisions so far, in the game's units.

    Attributes:
        estimate: An estimate of the floor, unbiased once every signal has come.
        lower: With the stated confidence, the average reward is above this at every time.
    """

    estimate: float
    lower: float
    rounds: int


class Ledger(NamedTuple):
    """Sums over the decisions."""

    sums: Any  # one record: see `empty_ledger`
    rises: Floats  # for each octave, the sum of the largest Y² where Y surely has reached it


class Payoffs(NamedTuple):
    """A game as the ledger reads it. Rewards are measured from `origin` in steps of `unit`."""

    rewards: Floats  # (A, B)
    laws: Floats  # (A, S, B)
    least: Floats  # (A, S): the least that an action can earn when it gives a signal
    most: Floats  # (A, S): and the most; below `least` if it never gives that signal
    origin: float
    unit: float


def empty_ledger() -> Ledger:
    """The ledger before any decision."""
    sums = record(
        decisions=0,
        estimate=0.0,
        squares=0.0,  # Y² at its largest, where that is not among the rises
        certain=0.0,  # the least rewards that fit the signals
        drop=0.0,  # not a sum: the most that any Y could have fallen below 0
    )
    return Ledger(sums, np.zeros(len(_OCTAVES)))


def payoffs_of(game: Game, origin: float, unit: float) -> Payoffs:
    """The tables of a game. The rewards that matter should come to lie in about [0, 1]."""
    means, noise = game.rewards, game.reward_noise
    ends = (means == 1, means > 0) if isinstance(noise, str) else (means - noise, means + noise)
    low, high = ((end[:, :, None] - origin) / unit for end in ends)
    least = np.where(game.signals > 0, low, _NEVER).min(axis=1)
    most = np.where(game.signals > 0, high, -_NEVER).max(axis=1)
    laws = game.signals.transpose(0, 2, 1).copy()
    return Payoffs((means - origin) / unit, laws, least, most, origin, unit)


@subroutine
def make_safe(
    ledger: Ledger, payoffs: Payoffs, mix: Floats, estimates: Floats, t: int, biases: Floats
) -> None:
    """Make any `estimates` (A, S) of the reward valid for decisions that are drawn from `mix`.

    It raises the row of an action whose estimates fall too deep for round t. It then shifts all
    rows so that their mean is at most the mix's reward at every outcome. `biases` (B,) is room to
    work in.
    """
    sums, fall, shift = ledger.sums[0], 0.0, -np.inf
    scale(biases, 0.0)
    for action in range(len(mix)):
        if mix[action] > 0:
            row, least, most = estimates[action], payoffs.least[action], payoffs.most[action]
            rise = 0.0
            for signal in range(len(row)):
                if least[signal] <= most[signal]:
                    rise = max(rise, -row[signal] - _DEPTH - t / _DEPTH)
            add_scaled(biases, -mix[action], payoffs.rewards[action])
            for signal in range(len(row)):
                row[signal] += rise
                add_scaled(biases, mix[action] * row[signal], payoffs.laws[action, signal])
                fall = max(fall, most[signal] - row[signal])
    for outcome in range(len(biases)):
        shift = max(shift, biases[outcome])
    for action in range(len(mix)):
        for signal in range(estimates.shape[1]):
            estimates[action, signal] -= shift
    sums.drop = max(sums.drop, fall + shift)


@subkernel
def open_decision(ledger: Ledger, payoffs: Payoffs, action: int, estimates: Floats) -> None:
    """Count a decision at its worst, given its action's row (S,) of safe estimates.

    The row `payoffs.least[action]` is always safe. It serves in a round whose action may not have
    been drawn from the mix, as when some action was barred.
    """
    ledger.sums[0].decisions += 1
    _count_unanswered(ledger, payoffs, action, estimates, 1.0)


@subkernel
def close_decision(
    ledger: Ledger, payoffs: Payoffs, action: int, estimates: Floats, signal: int
) -> None:
    """Replace an open decision's worst case by what its signal shows."""
    _count_unanswered(ledger, payoffs, action, estimates, -1.0)
    sums, estimate, least = ledger.sums[0], estimates[signal], payoffs.least[action, signal]
    low, high = estimate - payoffs.most[action, signal], estimate - least
    sums.estimate += estimate
    sums.certain += least
    if low >= 1:
        ledger.rises[min(math.frexp(low)[1], len(ledger.rises)) - 1] += high**2
    else:
        sums.squares += max(low**2, high**2)


@subkernel
def _count_unanswered(
    ledger: Ledger, payoffs: Payoffs, action: int, estimates: Floats, sign: float
) -> None:
    """Add or take back a decision as if it had got its lowest estimate.

    That is valid because ln(1 + λY) rises with Y. A rare signal's huge estimate thus enters no
    sum until it comes, so taking a decision back cannot round the other decisions away.
    """
    estimate, least, most = np.inf, np.inf, -np.inf
    for signal in range(len(estimates)):
        if payoffs.least[action, signal] <= payoffs.most[action, signal]:
            estimate = min(estimate, estimates[signal])
            least = min(least, payoffs.least[action, signal])
            most = max(most, payoffs.most[action, signal])
    sums, estimate = ledger.sums[0], min(estimate, most)
    sums.estimate += sign * estimate
    sums.certain += sign * least
    sums.squares += sign * max(most - estimate, estimate - least) ** 2


def override_decision(ledger: Ledger, payoffs: Payoffs, drawn: int, taken: int) -> None:
    """Allow for an open decision in whose place another action was taken. It must stay open.

    Whoever overrode it had seen the draw, so dropping it from the sums would bias them. It stays
    at its worst, less the most that the change of action can have cost.
    """
    least, sums = payoffs.least.min(axis=1), ledger.sums[0]
    sums.estimate += least[taken] - payoffs.most[drawn].max()
    sums.certain += least[taken] - least[drawn]


def read_floor(ledger: Ledger, payoffs: Payoffs, confidence: float) -> Floor:
    """The floor after at least one decision. It is never below the rewards that are certain."""
    sums = ledger.sums[0]
    lower = sums.estimate - deviation_bound(sums.squares, ledger.rises, sums.drop, confidence)
    totals = np.array([sums.estimate, max(lower, sums.certain)])
    estimate, lower = payoffs.origin + payoffs.unit * totals / sums.decisions
    return Floor(float(estimate), float(lower), int(sums.decisions))


def deviation_bound(squares: float, rises: Floats, drop: float, confidence: float) -> float:
    """What ΣY stays under at all times, if each Y ≥ −`drop` has a mean of at most 0.

    It is the least over λ < 1/drop of (ln(N/δ) + Σ ψ(y)·Y²)/λ, where y is what each Y is known to
    reach, ψ(y) = (λy − ln(1 + λy))/y², δ = 1 − confidence, and N counts the λ.
    """
    reached = np.append(-max(drop, 1e-3), _OCTAVES)
    rates = _RATES[_RATES * reached[0] > -1]
    steps = np.outer(rates, reached)
    penalties = (steps - np.log1p(steps)) / reached**2 @ np.append(squares, rises)
    level = math.log(len(_RATES) / (1 - confidence))
    return float(((level + penalties) / rates).min(initial=np.inf))
