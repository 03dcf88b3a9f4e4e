"""Many games at once: a family to draw from, and the games of N copies of an environment."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, overload

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.errors import InputError, UnfitGameError
from pobe_gym.games.game import Game
from pobe_gym.games.loading import GAMES, GameLike, is_game_file, load_game
from pobe_gym.inputs.checks import as_count, shown
from pobe_gym.inputs.specs import parse_spec
from pobe_gym.limits import check_copies_size

FamilyLike = GameLike | Sequence[GameLike] | Callable[..., Game]

_SEEDS = 2**32
_MOST_TRIES = 5000


class GameFamily:
    """The games that `redraw=True` draws from.

    Args:
        games: A function with a `seed` argument that makes a `Game`, or its spec without the seed,
            or a list of games of one shape.

    Attributes:
        first: The game of seed 0. Every game that `draw` gives has its shape.
    """

    def __init__(self, games: FamilyLike) -> None:
        self._make: Callable[..., Any]
        if isinstance(games, list | tuple) and games:
            self._make = partial(_listed, _loaded(games))
        elif isinstance(games, str) and not is_game_file(games):
            spec = parse_spec(games)
            function = _with_seed(GAMES.find(spec.name), spec.name)
            if "seed" in spec.arguments:
                raise InputError("with redraw=True each game gets its own seed, so leave out seed=")
            spec.build(function, seed=0)
            self._make = partial(function, **spec.arguments)
        else:
            self._make = _with_seed(games, games)
        self.first = self.game(0)

    def game(self, seed: int) -> Game:
        """The function's game for this seed, or the list's entry at it, counting in a cycle."""
        game = self._make(seed=as_count(seed, "seed", low=0))
        if not isinstance(game, Game):
            raise InputError(f"the game function must make a Game, not {shown(game)}")
        if game.stakes or game.has_budget:
            raise UnfitGameError(
                f"redraw=True needs one fixed table of rewards for each game, and no budget, "
                f"unlike {shown(game.name)}"
            )
        return game

    def draw(self, rng: np.random.Generator) -> Game:
        """The game of a random seed. Spaces cannot change, so other shapes are passed over."""
        for _ in range(_MOST_TRIES):
            game = self.game(int(_SEEDS * rng.random()))
            if _shape(game) == _shape(self.first):
                return game
        raise InputError(
            f"redraw=True needs games of one shape, but of {_MOST_TRIES:,} seeds none gave that of "
            f"seed 0: {_described(self.first)}"
        )


def _with_seed(function: Any, name: object) -> Callable[..., Any]:
    if callable(function) and "seed" in inspect.signature(function).parameters:
        return function  # type: ignore[no-any-return]
    raise InputError(
        "redraw=True needs a game function with a seed argument, such as random, or a list of "
        f"games; {shown(name)} is neither"
    )


def _loaded(games: Sequence[GameLike]) -> list[Game]:
    loaded = [load_game(game) for game in games]
    for number, game in enumerate(loaded, 1):
        if _shape(game) != _shape(loaded[0]):
            raise InputError(
                f"redraw=True needs games of one shape, but game 1 has {_described(loaded[0])}, "
                f"and game {number} has {_described(game)}"
            )
    return loaded


def _listed(games: list[Game], seed: int) -> Game:
    return games[seed % len(games)]


def _shape(game: Game) -> tuple[Any, ...]:
    return game.signals.shape, game.reward_noise


def _described(game: Game) -> str:
    noise = f", with reward_noise={game.reward_noise!r}" if game.reward_noise else ""
    return (
        f"{game.n_actions} actions, {game.n_outcomes} outcomes and {game.n_signals} signals{noise}"
    )


class GameStack(Sequence[Game]):
    """One game for each of N copies, with their tables stacked. A stack never changes.

    Attributes:
        rewards: Shape (N, A, B).
        signals: Shape (N, A, B, S).
    """

    def __init__(self, games: Sequence[Game], tables: Sequence[Floats] | None = None) -> None:
        self._games = list(games)
        if tables is None:
            check_copies_size(len(games), 4 * games[0].signals.nbytes, "the game")
            if len({game.signals.shape for game in games}) > 1:
                raise InputError("the copies' games must have the same numbers of outcomes")
            tables = np.array([g.rewards for g in games]), np.array([g.signals for g in games])
        self.rewards, self.signals = tables

    def replaced(self, copies: Ints, games: Sequence[Game]) -> "GameStack":
        """The stack in which these copies have other games."""
        new = GameStack(games)
        stack = GameStack(self._games, (self.rewards.copy(), self.signals.copy()))
        stack.rewards[copies], stack.signals[copies] = new.rewards, new.signals
        for copy, game in zip(copies.tolist(), games, strict=True):
            stack._games[copy] = game
        return stack

    def __len__(self) -> int:
        return len(self._games)

    @overload
    def __getitem__(self, copy: int) -> Game: ...
    @overload
    def __getitem__(self, copy: slice) -> list[Game]: ...
    def __getitem__(self, copy: int | slice) -> Game | list[Game]:
        return self._games[copy]
