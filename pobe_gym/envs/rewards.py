"""What `step` returns in the place of the hidden reward."""

import numpy as np

from pobe_gym.analysis.proxy import find_misranking
from pobe_gym.arrays import Floats
from pobe_gym.games import Game
from pobe_gym.games.rewards import means_by_signal
from pobe_gym.inputs.checks import as_choice

REWARD_MODES = ("auto", "estimate", "inferred", "none", "true")


def reward_mode(game: Game, reward: str, redraw: bool = False) -> str:
    """The mode that `reward` stands for in this game, or in games drawn anew: never "auto"."""
    if as_choice(reward, "reward", REWARD_MODES) != "auto":
        return reward
    if game.stakes:  # Only a table that is exact ranks the actions rightly at any stakes.
        return "estimate" if _signals_show_rewards(game) else "inferred"
    return "inferred" if redraw or find_misranking(game) else "estimate"


def _signals_show_rewards(game: Game) -> bool:
    """Whether the action and the signal leave no doubt about the mean reward, at any stakes."""
    actions, outcomes, signals = game.signals.nonzero()
    first = (game.signals > 0).argmax(axis=1)[actions, signals]
    return np.array_equal(
        game.reward_terms[:, actions, outcomes], game.reward_terms[:, actions, first]
    )


def game_tables(mode: str, game: Game) -> Floats | None:
    """`reward_tables` (1 + K, A, S) for a game's terms.

    Where the signals show a reward with stakes, the estimate is that reward, and needs no table.
    """
    if game.stakes and mode == "estimate" and not game.reward_noise and _signals_show_rewards(game):
        return None
    return reward_tables(mode, game.reward_terms, game.signals)


def reward_tables(mode: str, rewards: Floats, signals: Floats) -> Floats | None:
    """What `step` returns by action and signal, (..., A, S), in the modes where that is fixed.

    `rewards` (..., A, B) are a game's terms, or the tables of several games.
    """
    if mode in ("true", "inferred"):
        return None
    return means_by_signal(rewards if mode == "estimate" else np.zeros_like(rewards), signals)
