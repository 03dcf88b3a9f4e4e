"""The reward that the certificates prove, with a bound that holds at all times at once."""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import subkernel, subroutine

_NEVER = 1e300
_RATES = 2.0 ** -np.arange(-2, 30)  # The λ among which the bound may choose.
_OCTAVES = 2.0 ** np.arange(24)
_DEEPEST = 0.02  # Times t: how far an estimate may fall, as 1/λ can be no less than that,
_DEEP = 50.0  # plus this.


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
    """Sums over the decisions. Y is a decision's estimated floor minus its reward as drawn."""

    sums: Any  # one record: see `empty_ledger`
    rises: Floats  # for each octave, the sum of the largest Y² where Y surely has reached it
    least: Floats  # (A, S): the least that an action can earn when it gives a signal
    most: Floats  # (A, S): and the most; below `least` if it never gives that signal


def empty_ledger(game: Game, origin: float, unit: float) -> Ledger:
    """The ledger before any decision, for rewards measured from `origin` in steps of `unit`."""
    means, noise = game.rewards, game.reward_noise
    ends = (means == 1, means > 0) if isinstance(noise, str) else (means - noise, means + noise)
    low, high = ((end[:, :, None] - origin) / unit for end in ends)
    least = np.where(game.signals > 0, low, _NEVER).min(axis=1)
    most = np.where(game.signals > 0, high, -_NEVER).max(axis=1)
    sums = record(
        decisions=0,
        estimate=0.0,  # of the floors played
        squares=0.0,  # Y² at its largest, where that is not among the rises
        certain=0.0,  # the least rewards that fit the signals
        drop=0.0,  # not a sum: the most that any Y could have fallen below 0
    )
    return Ledger(sums, np.zeros(len(_OCTAVES)), least, most)


@subkernel
def enter(ledger: Ledger, action: int, floors: Floats, first: int, last: int, sign: float) -> None:
    """Add or take back a decision, at its worst over the signals from `first` to `last`."""
    estimate, low, high, certain = np.inf, np.inf, -np.inf, np.inf
    for signal in range(first, last + 1):
        least, most = ledger.least[action, signal], ledger.most[action, signal]
        if least <= most:
            estimate, certain = min(estimate, floors[signal]), min(certain, least)
            low, high = min(low, floors[signal] - most), max(high, floors[signal] - least)
    sums = ledger.sums[0]
    sums.estimate += sign * estimate
    sums.certain += sign * certain
    if low >= 1:
        ledger.rises[min(math.frexp(low)[1], len(ledger.rises)) - 1] += sign * high**2
    else:
        sums.squares += sign * max(low**2, high**2)


@subroutine
def allow_for(ledger: Ledger, mix: Floats, of_action: Ints, shares: Floats, floors: Floats) -> None:
    """Raise `drop` to cover all that can happen under `mix`, with these estimates (C, S).

    Where one would fall too deep, its channel's are raised, and all are lowered to keep the mean.
    `shares` (C,) are the channels' probabilities under `mix`.
    """
    sums, raised = ledger.sums[0], 0.0
    for action in range(len(mix)):
        row, rise = floors[of_action[action]], 0.0
        for signal in range(len(row) if mix[action] > 0 else 0):
            if ledger.least[action, signal] <= ledger.most[action, signal]:
                rise = max(rise, -row[signal] - _DEEP - _DEEPEST * sums.decisions)
        raised += rise * shares[of_action[action]]
        for signal in range(len(row)):
            row[signal] += rise
    for channel, signal in np.ndindex(floors.shape):
        floors[channel, signal] -= raised
    for action in range(len(mix)):
        for signal in range(floors.shape[1] if mix[action] > 0 else 0):
            fall = ledger.most[action, signal] - floors[of_action[action], signal]
            sums.drop = max(sums.drop, fall)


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
