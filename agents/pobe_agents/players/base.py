"""The base of the built-in agents: state in arrays, and one compiled rule for every driver."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from threading import RLock
from typing import Any, ClassVar, Self

import numpy as np

from pobe_agents.engine.cases import new_budget, new_case
from pobe_agents.engine.loop import commit_nothing
from pobe_agents.players.by_hand import RoundsByHand
from pobe_agents.players.decisions import Decision
from pobe_agents.players.fit import Requirement, check_fit
from pobe_agents.players.saving import save_agent
from pobe_gym import Game, InputError, load_game
from pobe_gym.arrays import Floats
from pobe_gym.contexts.columns import Columns, Row
from pobe_gym.games import GameLike
from pobe_gym.games.changes import check_same_signals, has_same_rewards
from pobe_gym.inputs.checks import as_count
from pobe_gym.inputs.files import FilePath
from pobe_gym.seeding import Stream, generator


class CompiledAgent(RoundsByHand):
    """An agent whose per-round rule is compiled.

    A subclass sets `state`, a named tuple of arrays whose `mix` is the current mixed action,
    and two kernels. `update(state, action, signal, reward, outcome)` learns from a signal, sets
    the next `mix`, and returns whether `solve` must run first. `play` is `play_rounds` with
    that `update`. An unprivileged agent's `update` gets NaN and −1 for the last two arguments.

    Signals may come late. What `update` needs from the moment of choice is written by a third
    kernel, `commit(state, action)`, into `state.ticket`, a named tuple of float vectors; `play`
    is then `play_decisions`. Each `update` finds its own decision's ticket there, or NaN for a
    logged round. `commit` too may return True, and `solve` then runs before anything else.

    `update` gets only ripe signals, in the order decided: see `engine/gate.py`. A state with the
    field `case`, from `new_case`, is told each decision's id and which actions are allowed. During
    `commit`, `state.mix` is the mix that was really drawn from, with no chance on a barred action.

    Threads may share an agent. A subclass's own public methods hold `_lock` to join in.

    Attributes:
        source: Where the algorithm comes from.
        guarantee: What is proved about it.
        fits: The games that it accepts. On others its constructor raises `UnfitGameError`.
        requirements: Functions of the game that raise `UnfitGameError` if it does not fit.
        privileged: Whether it needs the hidden reward.
        needs_outcome: Whether it needs the hidden outcome instead.
        shares_mix: Whether an opponent may be shown `policy()`. It may not if that mix already
            depends on this round's random draw.
        takes_context: Whether it reads the context. One that does not ignores any that it is given.
        weighs_by_probability: Whether its estimates divide by each action's probability. If
            signals get lost, it then loses the same share of those that need no answer.
        takes_stakes: Whether it reads each row's stakes, from `state.case`.
        derived: The fields of `state` that are not saved, because `restored` works them out.
        growing: The fields of `state` that `solve` may replace by longer ones. Each is a named
            tuple of arrays that share their first axis.
        arguments: Those that it was made with, besides the game and the seed.
        decisions: How many decisions it has made.
    """

    source: ClassVar[str]
    guarantee: ClassVar[str]
    fits: ClassVar[str] = "any game"
    requirements: ClassVar[tuple[Requirement, ...]] = ()
    shares_mix: bool = True
    takes_stakes: bool = False
    derived: ClassVar[tuple[str, ...]] = ()
    growing: ClassVar[tuple[str, ...]] = ()

    commit: ClassVar[Callable[..., bool | None]] = commit_nothing
    update: ClassVar[Callable[..., bool]]
    play: ClassVar[Callable[..., tuple[int, bool]]]

    _made_with: tuple[tuple[Any, ...], dict[str, Any]]
    _origin: str | None = None  # What the saved copies of one agent share.
    _files: Mapping[str, str | None] = {}  # The checksum that it last saw in each file.

    def __new__(cls, *given: Any, **named: Any) -> Self:
        agent = super().__new__(cls)
        agent._made_with, agent._lock = (given, named), RLock()
        return agent

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        self._game = load_game(game)
        check_fit(type(self), self._game)
        self.action_rng = generator(seed, Stream.ACTIONS)
        self.decisions = 0
        self._budget = new_budget(self._game, new_case(self._game))

    @property
    def game(self) -> Game:
        """The game that it plays. Only `change_game` can replace it."""
        return self._game

    @game.setter
    def game(self, game: GameLike) -> None:
        if "_game" in vars(self) and load_game(game) != self._game:
            raise AttributeError("an agent's game cannot be assigned; use agent.change_game(game)")
        self._game = load_game(game)

    def policy(self) -> Floats:
        """The current mixed action, (A,), before any action is barred."""
        with self._lock:
            return np.array(self.state.mix)

    def decide(self, context: Any = None, *, allowed: Any = None) -> Decision:
        """Draw an action. The decision stays open until `learn` answers it.

        Args:
            context: The round's row: a mapping, a Series or an array.
            allowed: The actions that may be taken, as names, indices or a mask. One that is
                barred, by this or by the game's budget, becomes the first allowed one.
        """
        self._lock.acquire()  # `with` would add a tenth to the time of a round.
        try:
            if self._latest is not None or self._book.may_ripen:
                self._catch_up()
            if is_limited := allowed is not None or self._game.has_budget:
                self._open_case(allowed)
            if self.takes_context or self.takes_stakes:
                self.look_at(context)
            return self._draw(is_limited)
        finally:
            if allowed is not None:
                self._budget.permitted[:] = self._budget.case.allowed[:] = True
            self._lock.release()

    def decide_all(self, rows: Any, *, allowed: Any = None) -> Any:
        """Decide on all rows of a DataFrame at once, so that they share the room in the budget.

        Returns:
            A DataFrame of id, action and probability, with the index of `rows`.
        """
        import pandas as pd

        with self._lock:
            made = [decision for decision, _ in self._decide_each(rows, allowed)]
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        kinds = {"id": np.int64, "action": np.int64, "probability": float}
        return pd.DataFrame(made, index, list(kinds)).astype(kinds)

    def learn(
        self,
        id: int,
        signal: int | str,
        reward: float | None = None,
        outcome: Any = None,
        *,
        action: int | str | None = None,
    ) -> None:
        """Learn from the signal, a name or an index, that answers the open decision `id`.

        Only a privileged agent reads `reward` or `outcome`.

        Args:
            action: The action that was really taken, if a person overrode the decision.

        Raises:
            InputError: if the decision is not open, or its action never gives that signal. The
                agent is then as it was.
        """
        self._lock.acquire()
        try:
            latest, book = self._latest, self._book
            if latest is not None:
                is_latest = type(id) is int and id == self.decisions - 1
                if is_latest and action is None and not book.is_busy:
                    self._answer_latest(self._feedback.round(latest, signal, reward, outcome))
                    return
                self._store_latest()
            if type(id) is not int or id not in book.entries:
                if action is None and book.may_have_forgotten(id, self._feedback.signal(signal)):
                    return
                id = book.find(id)
            taken = book.entries[id][0] if action is None else action
            self._answer(id, self._feedback.round(taken, signal, reward, outcome))
        finally:
            self._lock.release()

    def act(self, context: Any = None) -> int:
        """The action of a new decision."""
        reads = self.takes_context or self.takes_stakes
        return (self.decide(context) if reads else self.decide()).action

    def observe(
        self, action: int | str, signal: int | str, reward: float | None = None, outcome: Any = None
    ) -> None:
        """`learn` for the oldest open decision with this action; with none, a logged round."""
        checked, book = self._feedback.round(action, signal, reward, outcome), self._book
        with self._lock:
            action = checked[0]
            if book.forgotten[action]:  # Its signal must not go to the next decision's row.
                book.forgotten[action] -= 1
                if not (self.takes_context or book.needs_no_answer(action)):
                    self._learn_logged(checked)
            elif action == self._latest and not (book.entries or book.is_busy):
                self._answer_latest(checked)
            else:
                self._store_latest()
                if (number := book.oldest_with(action)) is None:
                    self._learn_logged(checked)
                else:
                    self._answer(number, checked)

    def learn_silence(self, signal: int | str, after: int) -> list[int]:
        """Let no news be news: answer the old open decisions that can give this signal with it.

        Args:
            after: How many decisions must have been made since, for a decision to count as old.

        Returns:
            The ids of the decisions that were answered.
        """
        with self._lock:
            silent = self._silent(signal, after)
            for number in silent:
                self.learn(number, signal)
            return silent

    def warm_start(self, log: Any, time: str | None = None) -> None:
        """Learn from logged rounds: a DataFrame or a CSV file with the columns action and signal.

        Their probabilities are not known, so an agent that weighs rounds by them learns little
        or nothing. A privileged agent also needs the column reward, or outcome.

        Args:
            time: The column that gives the order of the decisions. Without it, the order of the
                rows makes no difference.
        """
        with self._lock:
            for checked in self._feedback.logged_rounds(log, time):
                self._learn_logged(checked)

    def change_game(self, game: GameLike) -> None:
        """Go on under other rewards or another budget, and keep all that was learnt.

        A budget that has changed counts from now.

        Raises:
            InputError: if the actions, outcomes or signals differ, or this kind of agent cannot
                tell what it has learnt from the rewards that it learnt it under.
        """
        with self._lock:
            old, new, budget = self._game, load_game(game), self._budget
            check_same_signals(old, new)
            check_fit(type(self), new)
            self._catch_up()
            case = budget.case._replace(stakes=np.zeros(len(new.stakes)))
            is_same = np.array_equal(old.budget, new.budget)
            self._game, state = new, self._state
            self._budget = budget._replace(case=case) if is_same else new_budget(new, case)
            try:
                self.state = state
                if not has_same_rewards(old, new):
                    self._change_rewards(old)
            except InputError:
                self._game, self._budget, self.state = old, budget, state
                raise
            vars(self).pop("_feedback", None)
            self._open_case(None)

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write the agent and its open decisions to a file, whole or not at all.

        Raises:
            PobeError: if this agent came from that file or was saved to it, and another has been
                saved there since. `overwrite` replaces it all the same.
        """
        with self.as_it_stands():
            save_agent(self, path, overwrite=overwrite)

    def extras(self) -> dict[str, Any]:
        """What `save` stores besides `state`, by name: arrays, and values that JSON can hold."""
        return {}

    def restore(self, stored: dict[str, Any], version: int) -> dict[str, Any]:
        """Take back `extras()` from a file of that format, before `state` is filled from it.

        Returns:
            The file's entries, as today's format has them.
        """
        return stored

    def restored(self) -> None:
        """Work out the `derived` fields again, as the last step of loading."""

    def look_at(self, context: Any) -> None:
        """Set `policy()` for this context."""
        if self.takes_stakes and self._game.stakes:
            self._budget.case.stakes[:] = self.stakes_of(context)

    def stakes_of(self, context: Any) -> Floats:
        """A row's stakes, (K,)."""
        stakes = context.stakes if isinstance(context, Row) else None
        return self._game.stakes_of(context) if stakes is None else stakes

    def read_rows(self, rows: Any) -> tuple[Floats, Floats]:
        """The cells (N, C) that it reads of a table, and the stakes (N, K)."""
        from pobe_gym.contexts.stakes import table_stakes
        from pobe_gym.inputs.tables import read_table

        table = read_table(rows)
        return np.zeros((len(table), 0)), table_stakes(table, self._game.stakes)

    def arranged(self, source: Columns | None, cells: Floats) -> Floats:
        """What it reads of a source's rows (N, ·), which have these columns."""
        return cells[:, :0]

    @property
    def arguments(self) -> dict[str, Any]:
        given, named = self._made_with
        parameters = inspect.signature(type(self).__init__).parameters
        defaults = {p.name: p.default for p in parameters.values() if p.default is not p.empty}
        chosen = defaults | dict(zip(list(parameters)[1:], given, strict=False)) | named
        return {key: value for key, value in chosen.items() if key not in ("game", "seed")}

    @property
    def is_compiled(self) -> bool:
        """Whether the compiled loop may stand in for the methods that play: none is replaced."""
        return self._inherits("act", "observe", "decide", "learn")

    @property
    def keeps_ids(self) -> bool:
        """Whether a driver may use `decide` and `learn` in place of `act` and `observe`."""
        return self._inherits("act", "observe")

    def _look_at_cells(self, cells: Floats) -> None:
        """`look_at` for a row of `read_rows`."""

    def _choose_all(self, cells: Floats, stakes: Floats, room: Floats) -> Floats | None:
        """The mixes (N, A) for rows that share `room` (A,); or `None`, to take them one by one."""
        return None

    def _change_rewards(self, old: Game) -> None:
        """Adjust `state` to the rewards of `game`, or raise `InputError` and change nothing."""
        raise InputError(
            "what this agent has learnt is bound up with the old rewards; make a new one and give "
            "it the log with warm_start, which change_game does for an agent from open_agent"
        )

    def _inherits(self, *methods: str) -> bool:
        return all(getattr(type(self), name) is vars(CompiledAgent)[name] for name in methods)

    def _decide_each(self, rows: Any, allowed: Any) -> Iterator[tuple[Decision, Floats]]:
        """The decisions of `decide_all`, each with its stakes. Any error comes before the first."""
        self._catch_up()
        mask = None if allowed is None else self._feedback.mask(allowed)
        cells, stakes = self.read_rows(rows)
        case, count, mixes = self._budget.case, len(cells), None
        try:
            self._open_case(mask, max(count, 1))
            room = np.where(case.allowed, case.room, 0.0)
            if room.sum() < count:
                raise InputError(f"the allowed actions have room for only {room.sum():,.0f} rows")
            if count:
                mixes = self._choose_all(cells, stakes, room)
            for row in range(count):
                self._catch_up()
                self._bound().open_case(count - row)
                case.stakes[:] = stakes[row]
                self._look_at_cells(cells[row])
                if mixes is not None:
                    self._state.mix[:] = mixes[row]
                yield self._draw(True), stakes[row]
        finally:
            self._budget.permitted[:] = True
            self._open_case(None)

    def _silent(self, signal: int | str, after: int) -> list[int]:
        """The ids that `learn_silence` answers."""
        if self.privileged:
            raise InputError("a privileged agent needs each decision's reward, so use learn")
        newest = self.decisions - 1 - as_count(after, "after", low=0)
        can_give = np.asarray(self._game.signals.any(axis=1))[:, self._feedback.signal(signal)]
        entries = takewhile(lambda entry: entry[0] <= newest, self.open_decisions.entries.items())
        return [number for number, (action, _) in entries if can_give[action]]
