"""The base of opponents that answer the player by a compiled rule."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.games import Game
from pobe_gym.opponents.source import NO_ACTION, CompiledPlay, Copies, Source

_BLOCK = 512


class AdaptiveOpponent(Source):
    """An opponent whose one rule serves both environments and the compiled loop.

    `rule(memory, copy, last_action, uniform)` returns this round's outcome in that copy. Numba
    compiles it, and it may not allocate arrays. A `last_action` of −1 starts an episode, so the
    rule must then clear that copy's memory. If it reads the player's mix, it finds it in
    `memory.mix`.

    Attributes:
        draws: Whether the rule uses its uniform number.
    """

    rule: ClassVar[Callable[..., int]]
    draws: ClassVar[bool] = False

    @abstractmethod
    def memory(self, copies: int) -> Any:
        """A named tuple of arrays: the rule's constants, and room for what each copy remembers."""

    def without_mix(self) -> "AdaptiveOpponent":
        """For a rule that reads the mix: the opponent that plays where none is on offer."""
        return self

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        """Start an episode."""
        self._rng = rng
        self._uniforms: list[float] = []

    def play(self, last_action: int | None) -> int:
        """The next outcome."""
        if last_action is None:
            self._playing, last_action = self._player(self.mix is not None), NO_ACTION
        if self.mix is not None:
            self._pinned.held[0].mix[:] = self.mix
        if not self._uniforms:
            self._uniforms = self._rng.random(_BLOCK)[::-1].tolist()
        outcome: int = self._playing._pinned.call(0, last_action, self._uniforms.pop())
        return outcome

    def compiled(self, *, mix_on_offer: bool) -> CompiledPlay:
        """The rule's entry for compiled code."""
        player = self._player(mix_on_offer)
        pinned = player._pinned
        mix = pinned.held[0].mix if player.reads == "mix" and mix_on_offer else np.zeros(0)
        return CompiledPlay(pinned.pointer, pinned.address, player.draws, mix)

    def copies(self, game: Game, count: int) -> Copies:
        """Episodes that one compiled loop plays."""
        player = self._player(False)
        return RuleCopies(player, count, player.memory(count))

    @cached_property
    def _pinned(self) -> Any:
        return _pin(type(self).rule, self.memory(1))

    def _player(self, mix_on_offer: bool) -> "AdaptiveOpponent":
        return self.without_mix() if self.reads == "mix" and not mix_on_offer else self


class RuleCopies(Copies):
    """Episodes that one compiled loop plays by the rule of `source`, with this `memory`."""

    def __init__(self, source: AdaptiveOpponent, count: int, memory: Any) -> None:
        super().__init__(source, count)
        self._rule, self._each = _pin(type(source).rule, memory), None

    def reset(self, copies: Ints, generators: Sequence[np.random.Generator]) -> None:
        """The rule clears a copy itself, when it is told of no last action."""

    def play(self, last_actions: Ints, uniforms: Floats, resting: Bools | None) -> Ints:
        outcomes = np.empty_like(last_actions)
        self._each = self._each or _pin(_play_each, self._rule.pointer, self._rule.address)
        self._each.call(last_actions, uniforms, outcomes)
        return outcomes

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_each": None}  # It holds this process's addresses.


def _play_each(pointer: Any, address: int, last: Ints, uniforms: Floats, outcomes: Ints) -> None:
    for copy in range(len(outcomes)):
        outcomes[copy] = pointer(address, copy, last[copy], uniforms[copy])


def _pin(function: Callable[..., Any], *held: Any) -> Any:
    from pobe_gym.compiler import BoundKernel  # Keeps Numba unimported.

    return BoundKernel(function, *held)
