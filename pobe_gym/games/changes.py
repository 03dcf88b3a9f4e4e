"""What may differ between a game and one that takes its place in a live agent."""

import numpy as np

from pobe_gym.errors import InputError
from pobe_gym.games.game import Game
from pobe_gym.inputs.checks import shown


def check_same_signals(old: Game, new: Game) -> None:
    """Refuse a change of game that is more than a change of rewards or of the budget."""
    for noun, before, after in (
        ("actions", old.action_names, new.action_names),
        ("outcomes", old.outcome_names, new.outcome_names),
        ("signals", old.signal_names, new.signal_names),
    ):
        if before != after:
            raise InputError(
                f"the new game must have the same {noun}, in the same order: "
                f"{shown(list(before))}, not {shown(list(after))}"
            )
    if not np.array_equal(old.signals, new.signals):
        raise InputError("in the new game, each action and outcome must give the same signals")


def has_same_rewards(old: Game, new: Game) -> bool:
    """Whether two games pay alike."""
    is_alike = (old.stakes, old.reward_noise) == (new.stakes, new.reward_noise)
    return is_alike and np.array_equal(old.reward_terms, new.reward_terms)
