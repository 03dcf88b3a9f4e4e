"""The opponent that punishes the player's recent actions."""

from collections import deque
from typing import Any

import numpy as np

from pobe_gym.checks import as_count
from pobe_gym.games import Game
from pobe_gym.limits import MAX_WINDOW

_RESOLUTION = 2**30


def react(table: Any, totals: Any, entering: Any, leaving: Any, tie: int) -> Any:
    """Slide the window by one action and return the outcome that is now worst for it.

    `totals[b]` sums `table[b][a]` over the window, and is updated in place. Totals within `tie`
    count as equal, and the lowest index wins. The rule has no branch, so it serves numbers,
    arrays with one entry per copy of an environment, and compiled code.
    """
    worst, lowest = 0, 2**62
    for outcome in range(len(totals)):
        totals[outcome] += table[outcome][entering] - table[outcome][leaving]
        lower = totals[outcome] < lowest - tie
        worst = worst + lower * (outcome - worst)
        lowest = lowest + lower * (totals[outcome] - lowest)
    return worst


class Reactive:
    """The outcome worst for the player's last `window` actions; the lowest index on ties.

    It never sees the current action, and opens with outcome 0.

    Attributes:
        table: Rewards (B, A + 1) as integers, so that sliding sums never drift. The last
            column is 0 and stands for the empty places of the window.
    """

    def __init__(self, game: Game, window: int = 20) -> None:
        self.window = as_count(window, "window", high=MAX_WINDOW)
        self.table = np.zeros((game.n_outcomes, game.n_actions + 1), dtype=np.int64)
        self.table[:, :-1] = np.rint(game.unit_rewards.T * _RESOLUTION)
        self._rows = self.table.tolist()

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        """Forget the player's actions."""
        self._recent = deque([game.n_actions] * self.window)
        self._totals = [0] * game.n_outcomes

    def play(self, last_action: int | None) -> int:
        """The next outcome."""
        if last_action is None:
            return 0
        self._recent.append(last_action)
        leaving = self._recent.popleft()
        return int(react(self._rows, self._totals, last_action, leaving, self.window))
