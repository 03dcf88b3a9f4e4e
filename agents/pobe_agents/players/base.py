"""The base of the built-in agents: state in arrays, and one compiled rule for every driver."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from pobe_agents.engine.loop import commit_nothing, draw
from pobe_agents.players.decisions import Decision, OpenDecisions
from pobe_agents.players.feedback import Feedback, Round
from pobe_agents.players.saving import save_agent
from pobe_gym import load_game
from pobe_gym.arrays import Floats
from pobe_gym.compiler import BoundKernel
from pobe_gym.games import GameLike
from pobe_gym.inputs.files import FilePath
from pobe_gym.seeding import Stream, generator


class CompiledAgent:
    """An agent whose per-round rule is compiled.

    A subclass sets `state`, a named tuple of arrays whose `mix` is the current mixed action,
    and two kernels. `update(state, action, signal, reward, outcome)` learns from a signal, sets
    the next `mix`, and returns whether `solve` must run first. `play` is `play_rounds` with
    that `update`. An unprivileged agent's `update` gets NaN and −1 for the last two arguments.

    Signals may come late. What `update` needs from the moment of choice is written by a third
    kernel, `commit(state, action)`, into `state.ticket`, a named tuple of float vectors; `play`
    is then `play_decisions`. Each `update` finds its own decision's ticket there, or NaN for a
    logged round. `commit` too may return True, and `solve` then runs before anything else.

    Attributes:
        source: Where the algorithm comes from.
        guarantee: What is proved about it.
        fits: The games that it accepts. On others its constructor raises `UnfitGameError`.
        privileged: Whether it needs the hidden reward.
        needs_outcome: Whether it needs the hidden outcome instead.
        shares_mix: Whether an opponent may be shown `policy()`. It may not if that mix already
            depends on this round's random draw.
        takes_context: Whether it reads the context. One that does not ignores any that it is given.
        growing: The fields of `state` that `solve` may replace by longer ones. Each is a named
            tuple of arrays that share their first axis.
        arguments: Those that it was made with, besides the game and the seed.
        decisions: How many decisions it has made.
    """

    source: ClassVar[str]
    guarantee: ClassVar[str]
    fits: ClassVar[str] = "any game"
    privileged: bool = False
    needs_outcome: bool = False
    shares_mix: bool = True
    takes_context: bool = False
    growing: ClassVar[tuple[str, ...]] = ()

    state: Any
    commit: ClassVar[Callable[..., bool | None]] = commit_nothing
    update: ClassVar[Callable[..., bool]]
    play: ClassVar[Callable[..., tuple[int, bool]]]

    _made_with: tuple[tuple[Any, ...], dict[str, Any]]
    _kernels: "_Kernels | None" = None
    _latest: int | None = None  # The last decision's action, until it is answered or shelved.

    def __new__(cls, *given: Any, **named: Any) -> Self:
        agent = super().__new__(cls)
        agent._made_with = given, named
        return agent

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        self.game = load_game(game)
        self.action_rng = generator(seed, Stream.ACTIONS)
        self.decisions = 0

    def policy(self) -> Floats:
        """The current mixed action, (A,)."""
        return np.array(self.state.mix)

    def decide(self, context: Any = None) -> Decision:
        """Draw an action. The decision stays open until `learn` answers it.

        Args:
            context: The round's row: a mapping, a Series or an array.
        """
        if self._latest is not None:
            self.shelve()
        if self.takes_context:
            self.look_at(context)
            if hasattr(self.state, "case"):
                self.state.case.id[0] = self.decisions
        kernels, number = self._pinned(), self.decisions
        action, probability = kernels.draw()
        self.decisions, self._latest = number + 1, action
        if kernels.commits and kernels.commit(action):
            self.shelve()
            self.solve()
        return tuple.__new__(Decision, (number, action, probability))  # Twice as fast as a call.

    def learn(
        self, id: int, signal: int | str, reward: float | None = None, outcome: Any = None
    ) -> None:
        """Learn from the signal, a name or an index, that answers the open decision `id`.

        Only a privileged agent reads `reward` or `outcome`.

        Raises:
            InputError: if the decision is not open, or its action never gives that signal. The
                agent is then as it was.
        """
        if self._latest is not None and type(id) is int and id == self.decisions - 1:
            self._answer_latest(self._feedback.round(self._latest, signal, reward, outcome))
            return
        book = self.open_decisions
        number = id if type(id) is int and id in book.entries else book.find(id)
        self._answer(number, self._feedback.round(book.entries[number][0], signal, reward, outcome))

    def act(self, context: Any = None) -> int:
        """The action of a new decision."""
        return (self.decide(context) if self.takes_context else self.decide()).action

    def observe(
        self, action: int | str, signal: int | str, reward: float | None = None, outcome: Any = None
    ) -> None:
        """`learn` for the oldest open decision with this action; with none, a logged round."""
        checked = self._feedback.round(action, signal, reward, outcome)
        if checked[0] == self._latest and not self._shelf.entries:
            self._answer_latest(checked)
        else:
            self._answer(self.open_decisions.oldest_with(checked[0]), checked)

    def warm_start(self, log: Any) -> None:
        """Learn from logged rounds: a DataFrame or a CSV file with the columns action and signal.

        Their probabilities are not known, so an agent that weighs rounds by them learns little
        or nothing. A privileged agent also needs the column reward, or outcome.
        """
        for checked in self._feedback.logged_rounds(log)[0]:
            self._answer(None, checked)

    def save(self, path: FilePath) -> None:
        """Write the agent and its open decisions to a file, whole or not at all."""
        save_agent(self, path)

    def extras(self) -> dict[str, Any]:
        """What `save` stores besides `state`, by name: arrays, and values that JSON can hold."""
        return {}

    def restore(self, stored: dict[str, Any], version: int) -> dict[str, Any]:
        """Take back `extras()` from a file of that format, before `state` is filled from it.

        Returns:
            The file's entries, as today's format has them.
        """
        return stored

    def look_at(self, context: Any) -> None:
        """Set `policy()` for this context."""

    def arranged(self, titles: Sequence[str], cells: Floats) -> Floats:
        """What it reads of a source's rows (N, ·), which have these titles."""
        return cells[:, :0]

    def solve(self) -> None:
        """The work between two rounds that needs Python, when `update` asks for it."""

    @property
    def arguments(self) -> dict[str, Any]:
        given, named = self._made_with
        parameters = inspect.signature(type(self).__init__).parameters
        defaults = {p.name: p.default for p in parameters.values() if p.default is not p.empty}
        chosen = defaults | dict(zip(list(parameters)[1:], given, strict=False)) | named
        return {key: value for key, value in chosen.items() if key not in ("game", "seed")}

    @property
    def ticket(self) -> tuple[Floats, ...]:
        """The arrays that travel with each decision."""
        return tuple(getattr(self.state, "ticket", ()))

    @property
    def open_decisions(self) -> OpenDecisions:
        """The decisions that wait for their signals."""
        self.shelve()
        return self._shelf

    def shelve(self) -> None:
        """Copy the latest decision's ticket out of `state`, before anything writes over it.

        Most signals come before the next decision, so the copy is put off until it is needed.
        """
        if self._latest is not None:
            ticket = [field.copy() for field in self._pinned().ticket]
            self._shelf.add(self.decisions - 1, self._latest, ticket)
            self._latest = None

    @property
    def is_compiled(self) -> bool:
        """Whether the compiled loop may stand in for the methods that play: none is replaced."""
        methods = ("act", "observe", "decide", "learn")
        return all(getattr(type(self), name) is vars(CompiledAgent)[name] for name in methods)

    @cached_property
    def _feedback(self) -> Feedback:
        return Feedback(self.game, self.privileged, self.needs_outcome)

    @cached_property
    def _shelf(self) -> OpenDecisions:
        return OpenDecisions(sum(field.nbytes for field in self.ticket))

    def _answer_latest(self, checked: Round) -> None:
        self._latest = None
        if self._pinned().update(*checked):
            self.solve()

    def _answer(self, number: int | None, checked: Round) -> None:
        kernels, book = self._pinned(), self.open_decisions
        kept = None if number is None else book.close(number)
        for place, field in enumerate(kernels.ticket):
            field[...] = np.nan if kept is None else kept[place]
        if kernels.update(*checked):
            self.solve()

    def _pinned(self) -> "_Kernels":
        if self._kernels is None or self._kernels.state is not self.state:
            self._kernels = _Kernels(self)
        return self._kernels

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kernels": None}


class _Kernels:
    """An agent's kernels, pinned to its state."""

    def __init__(self, agent: CompiledAgent) -> None:
        kind, self.state, self.ticket = type(agent), agent.state, agent.ticket
        self.commits = kind.commit is not commit_nothing
        self.draw = BoundKernel(_draw_with_probability, self.state.mix, agent.action_rng).call
        self.update = BoundKernel(kind.update, self.state).call
        if self.commits:
            self.commit = BoundKernel(kind.commit, self.state).call


def _draw_with_probability(mix: Floats, rng: np.random.Generator) -> tuple[int, float]:
    action = draw(mix, rng.random())
    return action, mix[action]
