"""The one interface behind which every driver finds its outcomes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.contexts.columns import Columns
from pobe_gym.games import Game
from pobe_gym.inputs.checks import as_choice, as_count, as_index
from pobe_gym.opponents.copying import own_copy

ENDLESS = 2**62
NO_ACTION = -1
"""In arrays and compiled code, the player's last action before round 1."""


class CompiledPlay(NamedTuple):
    """For compiled code, `play` as `pointer(address, 0, last action, uniform)`."""

    pointer: Any
    address: int
    draws: bool  # whether it uses the uniform
    mix: Floats  # where it wants the player's mix; empty if it does not


class Source(ABC):
    """Gives outcomes. `reset` and `play` are enough; the rest are quicker ways to the same play.

    Attributes:
        reads: What it learns of the player: "nothing", past "actions", or the current "mix" too.
        length: The rounds that it can play, or `None` for no end.
        law: The mix q (B,) from which this episode's outcomes are drawn independently, if there
            is one to state. It gives `pseudo_regret`.
        mix: If it reads that, the player's mix (A,) for this round, or `None` where none is on
            offer. The player's draw from it is never shown.
        columns: What each round's context is made of, or `None` if rounds have no contexts.
    """

    reads: str = "actions"
    length: int | None = None
    law: Floats | None = None
    mix: Floats | None = None
    columns: Columns | None = None

    def __init_subclass__(cls) -> None:
        """A subclass that changes how it plays does not inherit the quicker ways to do so."""
        own = vars(cls)
        if "copies" not in own and own.keys() & {"reset", "play", "outcomes"}:
            cls.copies = Source.copies  # type: ignore[method-assign]
            if "play" in own:
                cls.compiled = Source.compiled  # type: ignore[method-assign]
                cls.reads = own.get("reads", "mix" if cls.reads == "mix" else "actions")

    @abstractmethod
    def reset(self, game: Game, rng: np.random.Generator) -> None:
        """Start an episode, and take all of its randomness from `rng`."""

    @abstractmethod
    def play(self, last_action: int | None) -> int:
        """This round's outcome, given the player's previous action (`None` in round 1)."""

    def outcomes(self, count: int) -> Ints:
        """The next `count` outcomes of a source that reads nothing."""
        return np.array([self.play(None) for _ in range(count)])

    def contexts(self, count: int) -> Floats:
        """The cells (count, C) of the coming rounds' contexts. Asking plays no round.

        A source that reads the player is asked for one at a time.
        """
        return np.zeros((count, 0))

    def stakes(self, count: int) -> Floats:
        """The stakes (count, K) of the coming rounds, in a game that has any."""
        return np.zeros((count, 0))

    def laws(self) -> Floats | None:
        """Each round's mix of outcomes given its context, (T, B), if there is one to state."""
        return None

    def compiled(self, *, mix_on_offer: bool) -> CompiledPlay | None:
        """This episode's `play` for compiled code, if it has that form."""
        return None

    def copies(self, game: Game, count: int) -> "Copies":
        """`count` independent episodes, for a vector environment."""
        return SeparateCopies(game, self, count)


class Copies(ABC):
    """An independent episode of one source for each of N copies.

    Attributes:
        lengths: The rounds that each copy can play, (N,).
    """

    def __init__(self, source: Source, count: int) -> None:
        self.lengths = np.full(count, source.length or ENDLESS)

    @abstractmethod
    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        """Start an episode in each of `copies`, with one generator for each."""

    @abstractmethod
    def play(self, last_actions: Ints, uniforms: Floats, resting: Bools | None) -> Ints:
        """This round's outcomes (N,). Those of `resting` copies are not used."""

    def contexts(self) -> Floats:
        """The cells (N, C) of each copy's coming context."""
        return np.zeros((len(self.lengths), 0))

    def stakes(self) -> Floats:
        """The stakes (N, K) of each copy's coming round."""
        return np.zeros((len(self.lengths), 0))


def as_source(opponent: object) -> Source:
    """`opponent` behind the interface of `Source`."""
    return opponent if isinstance(opponent, Source) else _Adopted(opponent)


def checked_outcome(outcome: Any, game: Game) -> int:
    """What an opponent played, as an index."""
    return as_index(outcome, "the opponent's outcome", game.n_outcomes)


class _Adopted(Source):
    """A user's plain object. Each trait is the object's own, if it has one."""

    def __init__(self, opponent: Any) -> None:
        self._opponent = opponent
        reads = getattr(opponent, "reads", Source.reads)
        self.reads = as_choice(reads, "value of reads", ("nothing", "actions", "mix"))
        self._read_traits()

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        self._opponent.reset(game, rng)
        self._read_traits()

    def play(self, last_action: int | None) -> Any:
        if self.reads == "mix":
            self._opponent.mix = self.mix
        return self._opponent.play(last_action)

    def _read_traits(self) -> None:
        length, self.law = (getattr(self._opponent, name, None) for name in ("length", "law"))
        self.length = None if length is None else as_count(length, "the opponent's length")


class SeparateCopies(Copies):
    def __init__(self, game: Game, source: Source, count: int) -> None:
        super().__init__(source, count)
        self._game, self._sources = game, [own_copy(source) for _ in range(count)]

    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        for index, rng in zip(copies, generators, strict=True):
            self._sources[index].reset(self._game, rng)
            self.lengths[index] = self._sources[index].length or ENDLESS

    def contexts(self) -> Floats:
        return np.concatenate([source.contexts(1) for source in self._sources])

    def stakes(self) -> Floats:
        return np.concatenate([source.stakes(1) for source in self._sources])

    def play(self, last_actions: Ints, uniforms: Floats, resting: Bools | None) -> Ints:
        outcomes = np.zeros_like(last_actions)
        for index, last in enumerate(last_actions.tolist()):
            if resting is None or not resting[index]:
                outcome = self._sources[index].play(None if last == NO_ACTION else last)
                outcomes[index] = checked_outcome(outcome, self._game)
        return outcomes
