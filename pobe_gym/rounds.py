"""One round of a game. Both environments and the compiled loop play it with these functions."""

from array import array
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints, cumulative
from pobe_gym.games import Game

BUDGET_SLACK = 10
"""After t decisions, an action with a budget has been taken at most share·t + this many times."""


class Rules(NamedTuple):
    """A game as flat tables. Each cell (a, b) has `width` places, for the signals it can give."""

    n_outcomes: Any
    width: int  # a power of two
    thresholds: Any  # (A·B·width,): the cumulative probabilities
    signals: Any  # (A·B·width,)
    rewards: Any  # (A·B,): the part that no stake changes
    spread: float
    bernoulli: bool

    def for_python(self) -> Any:
        """The same tables in a form that Python reads several times faster, one entry at a time."""
        return tuple(map(_for_python, self))


def rules_of(game: Game) -> Rules:
    """The tables of `game`."""
    laws = game.signals.reshape(-1, game.n_signals)
    most = int(np.count_nonzero(laws, axis=1).max())
    width = 1 << (most - 1).bit_length()
    signals, thresholds = np.zeros((len(laws), width), dtype=np.int64), np.ones((len(laws), width))
    signals[:, :most] = np.argsort(laws == 0, axis=1, kind="stable")[:, :most]
    thresholds[:, :most] = cumulative(np.take_along_axis(laws, signals[:, :most], axis=1))
    tables = thresholds.ravel(), signals.ravel(), game.reward_terms[0].flatten()
    return Rules(game.n_outcomes, width, *tables, *game.noise_terms)


def stacked_rules(game: Game, rewards: Floats, laws: Floats) -> Rules:
    """The tables of N games like `game`, as those of one in which game i has the actions i·A + a.

    `rewards` is (N, A, B), and `laws` is (N, A, B, S).
    """
    width = 1 << (game.n_signals - 1).bit_length()
    thresholds = np.ones((rewards.size, width))
    thresholds[:, : game.n_signals] = cumulative(laws.reshape(rewards.size, -1))
    tables = thresholds.ravel(), np.tile(np.arange(width), rewards.size), rewards.flatten()
    return Rules(game.n_outcomes, width, *tables, *game.noise_terms)


def settle(
    rules: Rules, action: Any, outcome: Any, signal_uniform: Any, reward_uniform: Any
) -> tuple[Any, Any]:
    """The signal and the true reward that two uniform numbers draw for (action, outcome).

    No branch depends on the round, so it serves numbers, arrays of copies, and compiled code.
    """
    n_outcomes, width, thresholds, signals, rewards, spread, bernoulli = rules
    place = cell = action * n_outcomes + outcome
    if width > 1:
        place = cell * width
        while width > 2:  # A bisection, whose last step stands apart to spare small games a loop.
            width >>= 1
            place = place + width * (thresholds[place + (width - 1)] <= signal_uniform)
        place = place + (thresholds[place] <= signal_uniform)
    reward = rewards[cell]
    if bernoulli:
        reward = 1.0 * (reward_uniform < reward)
    elif spread:
        reward = reward + spread * (2 * reward_uniform - 1)
    return signals[place], reward


def staked_reward(terms: Any, action: Any, outcome: Any, stakes: Any) -> Any:
    """What a row's stakes add to the reward of `settle`, with `terms` = `game.reward_terms`.

    It serves one round with stakes (K,), also in compiled code.
    """
    total = 0.0
    for stake in range(len(stakes)):
        total = total + terms[stake + 1, action, outcome] * stakes[stake]
    return total


def staked_rewards(terms: Floats, actions: Ints, outcomes: Ints, stakes: Floats) -> Floats:
    """`staked_reward` for the rounds (N,) of N copies, with stakes (N, K)."""
    cells = actions * terms.shape[2] + outcomes
    total = terms[1].take(cells) * stakes[:, 0]
    for stake in range(1, stakes.shape[1]):
        total += terms[stake + 1].take(cells) * stakes[:, stake]
    return np.asarray(total)


def room(share: Any, spent: Any, decisions: Any) -> Any:
    """How many more times an action may be taken by the end of the coming decision.

    It has been taken `spent` times in the `decisions` so far, and is allowed if its room is at
    least 1. With no budget, the share and the room are `inf`. It serves numbers, arrays and
    compiled code.
    """
    return np.floor(share * (decisions + 1) + BUDGET_SLACK) - spent


def allowed_action(action: int, allowed: Any) -> int:
    """`action` if `allowed` (A,) says so, and otherwise the first allowed one; −1 if none is."""
    if allowed[action]:
        return action
    for other in range(len(allowed)):
        if allowed[other]:
            return other
    return -1


def allowed_actions(actions: Ints, allowed: Bools) -> Ints:
    """`allowed_action` for the actions (N,) of N copies, each with its row of `allowed` (N, A)."""
    return np.where(allowed[np.arange(len(actions)), actions], actions, allowed.argmax(axis=1))


def arrived(rounds: int, delay: int, batch: int) -> int:
    """How many signals have come after `rounds` rounds: whole batches, each `delay` rounds late."""
    old_enough = max(rounds - delay, 0)
    return old_enough if batch == 1 else old_enough - old_enough % batch


def _for_python(table: Any) -> Any:
    if not isinstance(table, np.ndarray):
        return table
    return table.tolist() if table.size < 10_000 else array(table.dtype.char, table.tobytes())
