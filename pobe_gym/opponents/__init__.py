"""Opponents: what chooses the outcomes."""

import copy
from collections.abc import Callable

from pobe_gym.checks import as_choice, shown
from pobe_gym.errors import InputError
from pobe_gym.games import Game
from pobe_gym.opponents.base import ObliviousOpponent, Opponent
from pobe_gym.opponents.oblivious import CoinFlip, Stationary, Switching
from pobe_gym.opponents.reactive import Reactive
from pobe_gym.opponents.replay import Replay
from pobe_gym.specs import parse_spec

__all__ = [
    "OPPONENTS",
    "CoinFlip",
    "ObliviousOpponent",
    "Opponent",
    "OpponentLike",
    "Reactive",
    "Replay",
    "Stationary",
    "Switching",
    "length_of",
    "make_opponent",
]

OpponentLike = str | Opponent

OPPONENTS: dict[str, Callable[..., Opponent]] = {
    "stationary": Stationary,
    "switching": Switching,
    "coin_flip": CoinFlip,
    "reactive": Reactive,
    "replay": Replay,
}
"""The built-in opponents by spec name."""


def make_opponent(opponent: OpponentLike, game: Game) -> Opponent:
    """A fresh opponent for `game`, from a spec or as a copy of an object."""
    if isinstance(opponent, str):
        spec = parse_spec(opponent)
        return spec.build(OPPONENTS[as_choice(spec.name, "opponent", OPPONENTS)], game)
    if isinstance(opponent, type) or not isinstance(opponent, Opponent):
        raise InputError(
            "an opponent is a spec, or an object with reset(game, rng) and play(last_action), "
            f"not {shown(opponent)}"
        )
    return copy.deepcopy(opponent)


def length_of(opponent: Opponent) -> int | None:
    """How many rounds `opponent` can play: its `length` if it has one, or `None` for no end."""
    return getattr(opponent, "length", None)
