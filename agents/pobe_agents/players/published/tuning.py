"""The scales of the published rates: the arguments that multiply them, and the unit of loss."""

import numpy as np

from pobe_gym import Game
from pobe_gym.arrays import Floats
from pobe_gym.inputs.checks import as_number

_STAKES_IN_A_RANGE = 4  # Ordinary games have a range within this, and keep the published unit.
_MOST_LOSS = 1e12  # Keeps squared losses finite. An action so dear is never worth a look.


def as_scale(factor: float, name: str) -> float:
    """A checked factor on a learning rate or an amount of exploration."""
    return as_number(factor, name, 1e-6, 1e6)


def in_units(game: Game, losses: Floats, contenders: list[int]) -> tuple[Floats, float]:
    """`losses` (A, B) in the unit that the rates assume, and that unit.

    The papers' unit is the rewards' range. Where that is far above the stake, the largest loss of
    the `contenders`, the stake serves, so that a ruinous action or outcome does not hide it.
    """
    stake = float(losses[contenders].max())
    unit = stake if 0 < _STAKES_IN_A_RANGE * stake < game.reward_span else game.reward_span
    return np.minimum(losses / unit, _MOST_LOSS), unit


def costs_of(losses: Floats) -> Floats:
    """Each action's largest loss, and at least 1, (A,). Exploration is shared out by 1/cost."""
    return np.asarray(np.maximum(losses.max(axis=1), 1.0))


def worst_contender(losses: Floats) -> list[int]:
    """Of the actions that no other beats in every outcome, one with the largest loss."""
    order = np.argsort(-losses.max(axis=1)).tolist()
    return [next(a for a in order if not (losses < losses[a]).all(axis=1).any())]
