"""Opponents for episodes that each have their own game."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pobe_gym.arrays import Ints
from pobe_gym.errors import InputError
from pobe_gym.games.families import GameStack
from pobe_gym.inputs.specs import Spec
from pobe_gym.opponents import OPPONENTS, AdaptiveOpponent, Opponent, as_source, make_opponent
from pobe_gym.opponents.adaptive import RuleCopies
from pobe_gym.opponents.learner import Learner
from pobe_gym.opponents.reactive import Reactive
from pobe_gym.opponents.source import ENDLESS, Copies, SeparateCopies, Source


def is_remade(given: Any, made: Opponent) -> bool:
    """Whether the opponent `made` from `given` must be made anew for each game.

    The built-in ones that ignore the player know nothing of a game but its outcomes. A user's
    object stays as it is, and is told each game in `reset`.
    """
    if isinstance(given, str | Spec | type):
        return not _is_built_in(made) or isinstance(made, AdaptiveOpponent)
    if isinstance(made, AdaptiveOpponent):
        raise InputError(
            f"this {type(made).__name__} was made for one game; with redraw=True give its spec or "
            "its class, so that it can be made for each"
        )
    return False


def redrawn_copies(given: Any, made: Opponent, games: Callable[[], GameStack]) -> Copies:
    """Episodes of which each meets the game that `games()` has for its copy when it starts."""
    source, remade = as_source(made), is_remade(given, made)
    if not _is_built_in(made):
        return _OwnCopies(given if remade else None, source, games)
    if remade:
        return _RuleCopies(source.without_mix(), games)  # type: ignore[attr-defined]
    return source.copies(games()[0], len(games()))


def _is_built_in(opponent: Opponent) -> bool:
    return type(opponent) in OPPONENTS.values()


class _RuleCopies(RuleCopies):
    """A built-in rule, whose memory has a table of rewards for each copy."""

    def __init__(self, source: Reactive | Learner, games: Callable[[], GameStack]) -> None:
        self._source, self._games = source, games
        self._memory = source.memory(len(games()), source.tables(games().rewards))
        super().__init__(source, len(games()), self._memory)

    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        self._memory.rewards[copies] = self._source.tables(self._games().rewards[copies])


class _OwnCopies(SeparateCopies):
    """A user's opponent in each copy, made anew from `given` for each game unless that is None."""

    def __init__(self, given: Any, source: Source, games: Callable[[], GameStack]) -> None:
        super().__init__(games()[0], source, len(games()))
        self._given, self._games = given, games

    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        for copy, rng in zip(copies.tolist(), generators, strict=True):
            game = self._games()[copy]
            if self._given is not None:
                self._sources[copy] = as_source(make_opponent(self._given, game))
            self._sources[copy].reset(game, rng)
            self.lengths[copy] = self._sources[copy].length or ENDLESS
