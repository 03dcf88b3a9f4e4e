"""The base of the built-in agents: state in arrays, and one compiled rule for both drivers."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from pobe_agents.engine.loop import Arena, draw
from pobe_gym import InputError, load_game
from pobe_gym.arrays import Floats
from pobe_gym.checks import as_index, as_number
from pobe_gym.games import GameLike
from pobe_gym.seeding import Stream, generator


class CompiledAgent:
    """An agent whose per-round rule is compiled.

    A subclass sets `state`, a named tuple of arrays whose `mix` is the current mixed action,
    and two kernels. `update(state, action, signal, reward, outcome)` learns from a round, sets
    the next `mix`, and returns whether `solve` must run first. `play` is `play_rounds` with
    that `update`. An unprivileged agent's `update` gets NaN and −1 for the last two arguments.

    Attributes:
        source: Where the algorithm comes from.
        guarantee: What is proved about it.
        fits: The games that it accepts. On others its constructor raises `UnfitGameError`.
        privileged: Whether `observe` needs the hidden reward.
        needs_outcome: Whether it needs the hidden outcome instead.
    """

    source: ClassVar[str]
    guarantee: ClassVar[str]
    fits: ClassVar[str] = "any game"
    privileged: bool = False
    needs_outcome: bool = False

    state: Any
    update: ClassVar[Callable[..., bool]]
    play: ClassVar[Callable[..., tuple[int, bool]]]

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        self.game = load_game(game)
        self.action_rng = generator(seed, Stream.ACTIONS)

    def policy(self) -> Floats:
        """The current mixed action, (A,)."""
        return np.array(self.state.mix)

    def act(self) -> int:
        """A draw from `policy()`."""
        return draw(self.state.mix, self.action_rng.random())

    def observe(
        self, action: int, signal: int, reward: float | None = None, outcome: int | None = None
    ) -> None:
        """Learn from one round. Only a privileged agent reads `reward` or `outcome`."""
        game = self.game
        action = as_index(action, "action", game.n_actions)
        signal = as_index(signal, "signal", game.n_signals)
        if not game.signals[action, :, signal].any():
            raise InputError(f"in this game, action {action} never gives signal {signal}")
        hidden: tuple[float, int] = (np.nan, -1)
        if self.needs_outcome:
            hidden = (
                np.nan,
                as_index(outcome, "this privileged agent's outcome=", game.n_outcomes),
            )
        elif self.privileged:
            hidden = (as_number(reward, "this privileged agent's reward="), -1)
        if type(self).update(self.state, action, signal, *hidden):
            self.solve()

    def solve(self) -> None:
        """The work between two rounds that needs Python, when `update` asks for it."""

    @property
    def is_compiled(self) -> bool:
        """Whether the compiled loop may stand in for `act` and `observe`: neither is replaced."""
        kind = type(self)
        return kind.act is CompiledAgent.act and kind.observe is CompiledAgent.observe

    def play_block(self, arena: Arena, count: int) -> None:
        """Play the first `count` rounds of the runner's block."""
        place = 0
        while place < count:
            place, needs_solver = type(self).play(self.state, arena, place, count)
            if needs_solver:
                self.solve()
