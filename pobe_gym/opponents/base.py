"""What an opponent needs, and the base of those that ignore the player."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints, cumulative
from pobe_gym.games import Game
from pobe_gym.limits import check_copies_size
from pobe_gym.opponents.source import Copies, Source

_BLOCK = 512


@runtime_checkable
class Opponent(Protocol):
    """The two methods that an opponent of your own needs. It may declare what a `Source` does."""

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        """Start an episode, and take all of its randomness from `rng`."""

    def play(self, last_action: int | None) -> int:
        """This round's outcome, given the player's previous action (`None` in round 1)."""


class ObliviousOpponent(Source):
    """Plays by a schedule: in round t (from 0) it draws from `mixes[schedule(t)]`.

    Attributes:
        mixes: This episode's mixes of outcomes, (K, B), set by `reset`.
    """

    reads = "nothing"
    mixes: Floats

    @abstractmethod
    def draw_mixes(self, uniforms: Floats) -> Floats:
        """The mixes (N, K, B) of N episodes, from B uniform numbers for each.

        Mixes that all episodes share are stored once if they come from `np.broadcast_to`.
        """

    def schedule(self, rounds: Ints) -> Ints:
        """Which of the K mixes each of these rounds uses."""
        return np.zeros_like(rounds)

    def draw(self, thresholds: Floats, firsts: Ints | int, rounds: Ints, uniforms: Floats) -> Ints:
        """The outcomes of these rounds. Each episode's K `thresholds` start at `firsts`."""
        columns = firsts + self.schedule(rounds)
        alike = columns.min() == columns.max()
        return pick(thresholds.take(columns[:1] if alike else columns, axis=1), uniforms)

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        """Draw this episode's mixes."""
        self.mixes = self.draw_mixes(rng.random((1, game.n_outcomes)))[0]
        self._thresholds = _as_columns(self.mixes)
        self._rng = rng
        self._drawn = 0
        self._waiting: list[int] = []

    def outcomes(self, count: int) -> Ints:
        """The next `count` outcomes. They do not depend on how a run is cut into blocks."""
        uniforms = self._rng.random(count)
        first, self._drawn = self._drawn, self._drawn + count
        if len(self.mixes) == 1:
            return pick(self._thresholds, uniforms)
        return self.draw(self._thresholds, 0, np.arange(first, first + count), uniforms)

    def play(self, last_action: int | None) -> int:
        """The next outcome."""
        if not self._waiting:
            self._waiting = self.outcomes(_BLOCK)[::-1].tolist()
        return self._waiting.pop()

    def copies(self, game: Game, count: int) -> Copies:
        """Episodes that are drawn together, as arrays."""
        return _ScheduledCopies(game, self, count)


class _ScheduledCopies(Copies):
    def __init__(self, game: Game, source: ObliviousOpponent, count: int) -> None:
        super().__init__(source, count)
        sample = source.draw_mixes(np.full((2, game.n_outcomes), 0.5))
        self._source, self._size = source, sample.shape[1]
        self._shared = self._size > 1 and sample.strides[0] == 0
        self._rounds = np.zeros(count, dtype=np.int64)
        if self._shared:
            self._firsts, self._thresholds = np.zeros_like(self._rounds), _as_columns(sample[0])
        else:
            check_copies_size(count, sample[0].nbytes, "the opponent's mixes")
            self._firsts = self._size * np.arange(count)
            self._thresholds = np.ones((game.n_outcomes, count * self._size))

    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        self._rounds[copies] = 0
        if not self._shared:
            uniforms = np.array([rng.random(len(self._thresholds)) for rng in generators])
            columns = (self._firsts[copies, None] + np.arange(self._size)).ravel()
            self._thresholds[:, columns] = _as_columns(self._source.draw_mixes(uniforms))

    def play(self, last_actions: Ints, uniforms: Floats, resting: Bools | None) -> Ints:
        if self._size == 1:
            return pick(self._thresholds, uniforms)
        outcomes = self._source.draw(self._thresholds, self._firsts, self._rounds, uniforms)
        self._rounds += 1
        return outcomes


def pick(thresholds: Floats, uniforms: Floats) -> Ints:
    """What each uniform (N,) picks from its column of cumulative `thresholds`, (B, N) or (B, 1)."""
    if len(thresholds) > 16 and thresholds.shape[1] == 1:
        return thresholds[:, 0].searchsorted(uniforms, side="right")
    # For few outcomes, comparing with each threshold is several times faster than bisecting.
    if len(thresholds) == 2:
        return np.asarray(thresholds[0] <= uniforms, dtype=np.int64)
    counts = np.add.reduce(thresholds[:-1] <= uniforms, axis=0, dtype=np.int16)
    return np.asarray(counts, dtype=np.int64)


def _as_columns(mixes: Floats) -> Floats:
    return cumulative(mixes).reshape(-1, mixes.shape[-1]).T.copy()
