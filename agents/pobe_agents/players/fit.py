"""Which games an agent fits. Its class says so, and no agent has to be built to find out.

A class lists its `requirements`: functions of the game, such as a `Limit`, that raise
`UnfitGameError` with the reason. They are tried in order, so the cheap ones go first. A class
that is privileged only in some games has the classmethod `is_privileged_in(game)`.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from pobe_agents.registry import AGENTS
from pobe_gym import Game, UnfitGameError
from pobe_gym.errors import MissingExtraError


class Limit(NamedTuple):
    """A requirement that a measure of the game is at most `most`.

    Each is set where 10,000 rounds take a minute or two, or the arrays a few hundred megabytes.
    """

    what: str
    measure: Callable[[Game], int]
    most: int

    def __call__(self, game: Game) -> None:
        if (size := self.measure(game)) > self.most:
            raise UnfitGameError(
                f"it takes at most {self.most:,} {self.what}, and the game has {size:,}; "
                "certificate fits larger games"
            )


Requirement = Limit | Callable[[Game], object]


def one_table(game: Game) -> object:
    """The requirement that the rewards are the same in every row."""
    return game.rewards


def check_fit(kind: type, game: Game) -> None:
    """Raise `UnfitGameError` unless the game meets all of the class's `requirements`."""
    for requirement in getattr(kind, "requirements", ()):
        requirement(game)


def verdict(kind: Any, game: Game) -> str:
    """One of "fits", "privileged", or the reason why agents of this class cannot play the game."""
    try:
        check_fit(kind, game)
    except (UnfitGameError, MissingExtraError) as error:
        return str(error)
    if hasattr(kind, "is_privileged_in"):
        return "privileged" if kind.is_privileged_in(game) else "fits"
    return "privileged" if getattr(kind, "privileged", False) else "fits"


def verdicts(game: Game) -> dict[str, str]:
    """The `verdict` of each registered agent that needs no argument but the game."""
    return {name: verdict(kind, game) for name, kind in AGENTS.items() if _needs_only_a_game(kind)}


def _needs_only_a_game(kind: type) -> bool:
    try:
        inspect.signature(kind).bind("game", seed=None)
    except TypeError:
        return False
    return True
