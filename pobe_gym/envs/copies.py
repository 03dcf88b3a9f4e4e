"""One opponent, playing many copies of an environment at once."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints, cumulative
from pobe_gym.checks import as_index
from pobe_gym.games import Game
from pobe_gym.opponents import OPPONENTS, ObliviousOpponent, Opponent, Reactive, length_of
from pobe_gym.opponents.reactive import react


def pick(thresholds: Floats, uniforms: Floats) -> Ints:
    """What each uniform (N,) picks from its column of cumulative `thresholds` (K, N)."""
    if len(thresholds) == 2:
        return np.asarray(thresholds[0] <= uniforms, dtype=np.int64)
    return np.asarray(np.add.reduce(thresholds[:-1] <= uniforms, axis=0, dtype=np.int64))


class OpponentCopies(ABC):
    """An independent episode of one opponent for each of N copies.

    Attributes:
        lengths: The rounds that each copy's opponent can play, (N,).
    """

    def __init__(self, game: Game, opponent: Opponent, count: int) -> None:
        self.game = game
        self.lengths = np.full(count, length_of(opponent) or 2**62)

    @abstractmethod
    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        """Start an episode in each of `copies`, with one generator for each."""

    @abstractmethod
    def play(self, uniforms: Floats, actions: Ints, resting: Bools | None) -> Ints:
        """This round's outcomes (N,). `actions` may count only from the next round on."""


class _ObliviousCopies(OpponentCopies):
    def __init__(self, game: Game, opponent: ObliviousOpponent, count: int) -> None:
        super().__init__(game, opponent, count)
        self._opponent = opponent
        mixes = opponent.draw_mixes(np.full((1, game.n_outcomes), 0.5))[0]
        # A built-in opponent either draws one mix for each episode, or schedules fixed ones.
        self._scheduled = cumulative(mixes).T.copy() if len(mixes) > 1 else None
        self._drawn = np.ones((game.n_outcomes, count))
        self._rounds = np.zeros(count, dtype=np.int64)

    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        self._rounds[copies] = 0
        if self._scheduled is None:
            uniforms = np.array([rng.random(self.game.n_outcomes) for rng in generators])
            self._drawn[:, copies] = cumulative(self._opponent.draw_mixes(uniforms)[:, 0]).T

    def play(self, uniforms: Floats, actions: Ints, resting: Bools | None) -> Ints:
        if self._scheduled is None:
            return pick(self._drawn, uniforms)
        phases = self._opponent.schedule(self._rounds)
        self._rounds += 1
        return pick(self._scheduled.take(phases, axis=1), uniforms)


class _ReactiveCopies(OpponentCopies):
    def __init__(self, game: Game, opponent: Reactive, count: int) -> None:
        super().__init__(game, opponent, count)
        self._table, self._oldest = opponent.table, 0
        self._window = np.zeros((opponent.window, count), dtype=np.int16)
        self._totals = np.zeros((game.n_outcomes, count), dtype=np.int64)
        self._next = np.zeros(count, dtype=np.int64)

    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        self._window[:, copies] = self.game.n_actions
        self._totals[:, copies] = self._next[copies] = 0

    def play(self, uniforms: Floats, actions: Ints, resting: Bools | None) -> Ints:
        outcomes, oldest, size = self._next, self._window[self._oldest], len(self._window)
        self._next = react(self._table, self._totals, actions, oldest, size)
        oldest[:] = actions
        self._oldest = (self._oldest + 1) % size
        return outcomes


class _ObjectCopies(OpponentCopies):
    def __init__(self, game: Game, opponent: Opponent, count: int) -> None:
        super().__init__(game, opponent, count)
        self._opponents = [copy.deepcopy(opponent) for _ in range(count)]
        self._last: list[int | None] = [None] * count

    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        for index, rng in zip(copies, generators, strict=True):
            self._opponents[index].reset(self.game, rng)
            self.lengths[index] = length_of(self._opponents[index]) or 2**62
            self._last[index] = None

    def play(self, uniforms: Floats, actions: Ints, resting: Bools | None) -> Ints:
        outcomes = np.zeros_like(actions)
        for index, opponent in enumerate(self._opponents):
            if resting is None or not resting[index]:
                outcome = opponent.play(self._last[index])
                outcomes[index] = as_index(outcome, "the opponent's outcome", self.game.n_outcomes)
        self._last = actions.tolist()
        return outcomes


def opponent_copies(game: Game, opponent: Opponent, count: int) -> OpponentCopies:
    """`count` copies of `opponent`: as arrays if it is built in, and otherwise as objects."""
    if type(opponent) is Reactive:
        return _ReactiveCopies(game, opponent, count)
    if isinstance(opponent, ObliviousOpponent) and type(opponent) in OPPONENTS.values():
        return _ObliviousCopies(game, opponent, count)
    return _ObjectCopies(game, opponent, count)
