"""Opponents: what chooses the outcomes."""

import inspect
from typing import Any, cast

from pobe_gym.errors import InputError
from pobe_gym.games import Game
from pobe_gym.inputs.checks import is_frame, shown
from pobe_gym.inputs.registry import Registry
from pobe_gym.inputs.specs import Spec
from pobe_gym.opponents.adaptive import AdaptiveOpponent
from pobe_gym.opponents.base import ObliviousOpponent, Opponent
from pobe_gym.opponents.copying import own_copy
from pobe_gym.opponents.dataset import Dataset, Synthetic
from pobe_gym.opponents.learner import Learner
from pobe_gym.opponents.oblivious import CoinFlip, Drifting, Independent, Stationary, Switching
from pobe_gym.opponents.reactive import BestResponse, Reactive
from pobe_gym.opponents.replay import Replay
from pobe_gym.opponents.source import Source, as_source

__all__ = [
    "OPPONENTS",
    "AdaptiveOpponent",
    "BestResponse",
    "CoinFlip",
    "Dataset",
    "Drifting",
    "Independent",
    "Learner",
    "ObliviousOpponent",
    "Opponent",
    "OpponentLike",
    "Reactive",
    "Replay",
    "Source",
    "Stationary",
    "Switching",
    "Synthetic",
    "as_source",
    "length_of",
    "make_opponent",
]

OpponentLike = str | Spec | type | Opponent

_METHODS = "reset(game, rng) and play(last_action)"

OPPONENTS = Registry(
    "opponent",
    {
        "stationary": Stationary,
        "independent": Independent,
        "switching": Switching,
        "drifting": Drifting,
        "coin_flip": CoinFlip,
        "reactive": Reactive,
        "best_response": BestResponse,
        "learner": Learner,
        "replay": Replay,
        "dataset": Dataset,
        "synthetic": Synthetic,
    },
    f"an opponent: a class with {_METHODS}",
    lambda found: isinstance(found, type) and issubclass(found, Opponent),
)
"""The built-in opponents by spec name."""


def make_opponent(opponent: OpponentLike, game: Game) -> Opponent:
    """A fresh opponent for `game`: from a spec or a class, or as a copy of an object.

    A class is given the game if its first argument is named `game`. A DataFrame is played as
    `dataset` plays it, with the outcomes in its column "outcome".
    """
    if is_frame(opponent):
        return Dataset(game, cast(Any, opponent))
    if not isinstance(opponent, str | Spec | type):
        if isinstance(opponent, Opponent):
            return own_copy(opponent)
        raise InputError(
            f"an opponent is a spec, or an object with {_METHODS}, not {shown(opponent)}"
        )
    spec, kind = OPPONENTS.choose(opponent)
    wants_game = next(iter(inspect.signature(kind).parameters), None) == "game"
    built: Opponent = spec.build(kind, game) if wants_game else spec.build(kind)
    return built


def length_of(opponent: Opponent) -> int | None:
    """How many rounds `opponent` can play, or `None` for no end."""
    return as_source(opponent).length
