"""The price of an action that has a budget.

The price is the quantile of the action's recent advantages at which its budget is just spent, and
never below 0. So the action goes to the cases that are worth most, and only if they are worth it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import subroutine
from pobe_gym.rounds import BUDGET_SLACK

_CASES = 256  # How many recent advantages are kept.
_HORIZON = 200.0  # Room beyond the budget's slack is spent over so many decisions.


class Prices(NamedTuple):
    """The recent advantages of the D actions that have a budget."""

    actions: Ints  # (D,)
    shares: Floats  # (D,)
    recent: Floats  # (D, _CASES): a ring
    ranked: Floats  # (D, _CASES): the same, falling
    by_action: Floats  # (A,)
    status: Any


def new_prices(game: Game) -> Prices:
    """Prices of 0."""
    actions = np.flatnonzero(game.budget < 1)
    recent, ranked = np.full((2, len(actions), _CASES), -np.inf)
    prices = np.zeros(game.n_actions)
    return Prices(actions, game.budget[actions], recent, ranked, prices, record(cases=0))


@subroutine
def set_prices(prices: Prices, room: Floats) -> None:
    """Price each action, which may now be taken `room` (A,) more times."""
    cases = min(prices.status[0].cases, _CASES)
    for place, action in enumerate(prices.actions):
        rate = prices.shares[place] + (min(room[action], 1e9) - BUDGET_SLACK) / _HORIZON
        rank = int(max(rate, prices.shares[place] / 2) * cases + 0.5)
        price = prices.ranked[place, rank] if rank < cases else 0.0
        prices.by_action[action] = max(price * (1 - 1e-9), 0.0)  # A tie is worth the price.


@subroutine
def note_case(prices: Prices, worths: Floats) -> None:
    """Keep each action's advantage over the best other, given their worths before any price."""
    slot = prices.status[0].cases % _CASES
    prices.status[0].cases += 1
    for place, action in enumerate(prices.actions):
        best = -math.inf
        for other in range(len(worths)):
            if other != action:
                best = max(best, worths[other] - prices.by_action[other])
        new = worths[action] - best if math.isfinite(worths[action] - best) else 0.0
        ranked, rank = prices.ranked[place], 0
        while rank < _CASES - 1 and ranked[rank] != prices.recent[place, slot]:
            rank += 1
        while rank > 0 and ranked[rank - 1] < new:
            ranked[rank], rank = ranked[rank - 1], rank - 1
        while rank < _CASES - 1 and ranked[rank + 1] > new:
            ranked[rank], rank = ranked[rank + 1], rank + 1
        ranked[rank] = prices.recent[place, slot] = new


def share_out(worths: Floats, room: Floats) -> Ints:
    """An action for each of N rows with these worths (N, A), each at most `room` (A,) times.

    The rows that gain most over their best action without a limit are served first. If every
    action has a limit, gains are measured from the row's worst action.
    """
    is_free, left = room >= len(worths), np.floor(room)
    free = np.where(is_free, worths, -np.inf)
    actions, is_served = free.argmax(axis=1), np.zeros(len(worths), bool)
    gains = worths - (free.max(axis=1) if is_free.any() else worths.min(axis=1))[:, None]
    rows, limited = np.nonzero(((gains > 0) | ~is_free.any()) & ~is_free)
    for place in np.argsort(-gains[rows, limited], kind="stable").tolist():
        row, action = rows[place], limited[place]
        if left[action] >= 1 and not is_served[row]:
            actions[row], is_served[row], left[action] = action, True, left[action] - 1
    return np.asarray(actions)
