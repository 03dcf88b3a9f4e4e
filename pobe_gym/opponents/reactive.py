"""Opponents that play the outcome worst for the player: by its last actions, or by its mix."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.games import Game
from pobe_gym.inputs.checks import as_count
from pobe_gym.inputs.settings import never_set, set_once
from pobe_gym.limits import MAX_WINDOW, check_copies_size
from pobe_gym.opponents.adaptive import AdaptiveOpponent
from pobe_gym.opponents.source import NO_ACTION

# Rewards become integers, so that sliding sums never drift. The largest gets at most this value,
# which leaves every float's rounding error below one unit.
_FINEST = 2**48
_LARGEST_SUM = 2**61


class Window(NamedTuple):
    """N copies' last W actions."""

    rewards: Ints  # (1 or N, A + 1, B); the last row is 0, for the places that are still empty
    actions: Ints  # (N, W): a ring
    oldest: Ints  # (N,): a place in the ring
    totals: Ints  # (N, B): each outcome's rewards, summed over the ring


class Watch(NamedTuple):
    """What the player's mix earns."""

    mix: Floats  # (A,)
    means: Floats  # (B,): each outcome's reward under the mix
    rewards: Floats  # (A, B)


def _worst_in_window(memory: Window, copy: int, last_action: int, uniform: float) -> int:
    rewards, actions, totals = memory.rewards, memory.actions, memory.totals
    game = np.uint64(min(copy, len(rewards) - 1))
    if last_action == NO_ACTION:
        actions[copy, :], totals[copy, :] = rewards.shape[1] - 1, 0
        return 0
    # Unsigned places spare Numba its test for a negative index.
    row, size = np.uint64(copy), actions.shape[1]
    place = memory.oldest[row]
    entering, leaving = np.uint64(last_action), np.uint64(actions[row, np.uint64(place)])
    actions[row, np.uint64(place)] = last_action
    memory.oldest[row] = place + 1 if place + 1 < size else 0
    worst, least = 0, _LARGEST_SUM * 2
    for outcome in range(totals.shape[1]):
        change = rewards[game, entering, outcome] - rewards[game, leaving, outcome]
        total = totals[row, outcome] + change
        totals[row, outcome] = total
        # Sums that differ by less than their rounding errors are a tie.
        is_lower = total < least - 2 * size
        worst, least = worst + is_lower * (outcome - worst), least + is_lower * (total - least)
    return worst


def _worst_for_mix(memory: Watch, copy: int, last_action: int, uniform: float) -> int:
    means, worst = memory.means, 0
    means[:] = 0.0
    for action in range(len(memory.mix)):
        if memory.mix[action] > 0:
            for outcome in range(len(means)):
                means[outcome] += memory.mix[action] * memory.rewards[action, outcome]
    for outcome in range(len(means)):
        if means[outcome] < means[worst]:
            worst = outcome
    return worst


@set_once("window")
class Reactive(AdaptiveOpponent):
    """The outcome worst for the player's last `window` actions; the lowest index on ties.

    It never sees the current action, and opens with outcome 0.
    """

    rule = _worst_in_window

    def __init__(self, game: Game, window: int = 20) -> None:
        self.window = as_count(window, "window", high=MAX_WINDOW)
        self.rewards = self.tables(game.rewards[None])[0]

    def tables(self, rewards: Floats) -> Ints:
        """The rewards (N, A, B) of N games as the rule reads them."""
        largest = np.abs(rewards).max(axis=(1, 2), keepdims=True)
        scales = min(_FINEST, _LARGEST_SUM // self.window) / np.where(largest > 0, largest, 1.0)
        return np.pad(np.rint(scales * rewards).astype(np.int64), ((0, 0), (0, 1), (0, 0)))

    def memory(self, copies: int, tables: Any = None) -> Window:
        outcomes = self.rewards.shape[1]
        check_copies_size(copies, 2 * self.window + 8 * outcomes, "the opponent's window")
        return Window(
            rewards=self.rewards[None] if tables is None else tables,
            actions=np.zeros((copies, self.window), dtype=np.int16),
            oldest=np.zeros(copies, dtype=np.int64),
            totals=np.zeros((copies, outcomes), dtype=np.int64),
        )


@never_set("window", remedy="make a new one")
class BestResponse(AdaptiveOpponent):
    """The outcome worst for the player's current mix. It never sees the draw from that mix.

    Where no mix is on offer, as in `env.step`, it plays as `reactive(window=)` does, and warns.
    """

    reads = "mix"
    rule = _worst_for_mix

    def __init__(self, game: Game, window: int = 20) -> None:
        self.rewards, self.reactive = game.rewards.copy(), Reactive(game, window)

    def memory(self, copies: int) -> Watch:
        actions, outcomes = self.rewards.shape
        return Watch(np.zeros(actions), np.zeros(outcomes), self.rewards)

    def without_mix(self) -> AdaptiveOpponent:
        warnings.warn(
            "best_response is not shown the player's mix here, "
            f"so it answers the last {self.reactive.window} actions",
            stacklevel=1,
        )
        return self.reactive
