"""Repeated games with a hidden reward. Importing this package registers its environments."""

from typing import TYPE_CHECKING

from pobe_gym import wrappers
from pobe_gym.envs import PartialMonitoringEnv
from pobe_gym.envs.registration import register_environments
from pobe_gym.errors import InputError, PobeError, SolverError, UnfitGameError
from pobe_gym.games import Game, load_game
from pobe_gym.lazy import lazy_attributes
from pobe_gym.opponents import Opponent, make_opponent

if TYPE_CHECKING:
    from pobe_gym import envelopes
    from pobe_gym.analysis.classification import classify
else:
    __getattr__ = lazy_attributes(
        __name__,
        {
            "envelopes": "pobe_gym.envelopes:",
            "classify": "pobe_gym.analysis.classification:classify",
        },
    )

__all__ = [
    "Game",
    "InputError",
    "Opponent",
    "PartialMonitoringEnv",
    "PobeError",
    "SolverError",
    "UnfitGameError",
    "classify",
    "envelopes",
    "load_game",
    "make_opponent",
    "wrappers",
]

register_environments()
