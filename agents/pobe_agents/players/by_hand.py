"""The driver for rounds that are played by hand: the same steps as the compiled loop takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np

from pobe_agents.engine.cases import Budget, Case, bar, close_case, open_case
from pobe_agents.engine.loop import check_mix_shape, commit_nothing, draw
from pobe_agents.players.decisions import COMPLETES, PASSES, WAITS, Decision, OpenDecisions, Ticket
from pobe_agents.players.feedback import Feedback, Round
from pobe_gym import Game, InputError
from pobe_gym.arrays import Floats
from pobe_gym.compiler import BoundKernel
from pobe_gym.inputs.checks import shown


class RoundsByHand:
    """The part of `CompiledAgent` that draws decisions, and takes answers through the gate.

    Whoever calls a private method here holds `_lock`.
    """

    privileged: bool = False
    needs_outcome: bool = False
    takes_context: bool = False
    weighs_by_probability: bool = False
    decisions: int

    _game: Game
    _budget: Budget
    _lock: RLock
    _rule: "BoundRule | None" = None
    _latest: int | None = None  # The last decision's action, until it is answered or in the book.
    _is_behind = False  # Whether signals have been heard since the gate was last asked.
    _stands_still = False

    @property
    def state(self) -> Any:
        """All that it has learnt. Reading this first passes on the signals that are ripe."""
        if self._is_behind:
            with self._lock:
                if not self._stands_still:
                    self._catch_up()
        return self._state

    @state.setter
    def state(self, state: Any) -> None:
        if isinstance(getattr(state, "case", None), Case) and state.case is not self._budget.case:
            state = state._replace(case=self._budget.case)
        self._state, self._rule = state, None

    @property
    def ticket(self) -> Ticket:
        """The arrays that travel with each decision."""
        return tuple(getattr(self._state, "ticket", ()))

    @property
    def open_decisions(self) -> OpenDecisions:
        """The decisions that wait for their signals, and the signals that wait to be ripe."""
        with self._lock:
            self._store_latest()
        return self._book

    def solve(self) -> None:
        """The work between two rounds that needs Python, when a kernel asks for it."""

    @contextmanager
    def as_it_stands(self) -> Iterator[None]:
        """Keep other threads out, and let `state` be read without passing on any signal.

        So saving in the middle of a batch does not change the order in which it is learnt.
        """
        with self._lock:
            self._store_latest()
            before, self._stands_still = self._stands_still, True
            try:
                yield
            finally:
                self._stands_still = before

    def _override(self, number: int, old: int, new: int, ticket: Floats) -> None:
        """Adjust to a decision in whose place `new` was taken. Its joined ticket may be changed.

        Nobody knows the chance of that action, so it counts as a logged round.
        """
        if not self.takes_context:
            ticket[:] = np.nan

    @cached_property
    def _feedback(self) -> Feedback:
        return Feedback(self._game, self.privileged, self.needs_outcome)

    @cached_property
    def _book(self) -> OpenDecisions:
        return OpenDecisions(self._game, self)

    def _bound(self) -> "BoundRule":
        self._rule = self._rule or BoundRule(self)
        return self._rule

    def _open_case(self, allowed: Any, together: int = 1) -> None:
        if allowed is not None:
            self._budget.permitted[:] = self._feedback.mask(allowed)
        if not (self._rule or self._bound()).open_case(together):
            raise InputError(
                f"no action can be taken: allowed is {shown(allowed)}"
                + ", and the budget for that is spent" * self._game.has_budget
            )

    def _draw(self, is_limited: bool, taken: int = -1) -> Decision:
        """Make the decision that `state.mix` is set for; with `taken`, one made elsewhere."""
        rule, number = self._rule or self._bound(), self.decisions
        action, probability = rule.draw(number, is_limited, taken)
        self.decisions, self._latest = number + 1, action
        needs_solver = rule.commits and rule.commit(action)
        if is_limited:
            rule.close_case(action)
        if needs_solver:
            kept = [field.copy() for field in rule.ticket]
            self.solve()
            for field, values in zip(self.ticket, kept, strict=True):
                field[:] = values
        return tuple.__new__(Decision, (number, action, probability))  # Twice as fast as a call.

    def _store_latest(self) -> None:
        """Copy the latest decision's ticket out of `state`, before anything writes over it.

        Most signals come before the next decision, so the copy is put off until it is needed.
        """
        if self._latest is not None:
            self._book.add(self.decisions - 1, self._latest, (self._rule or self._bound()).ticket)
            self._latest = None

    def _ticket(self) -> Ticket:
        return (self._rule or self._bound()).ticket

    def _catch_up(self) -> None:
        """Learn from the signals that are ripe."""
        self._is_behind, latest, book = False, self._latest, self._book
        if latest is not None:
            self._latest = None
            if not book.add(self.decisions - 1, latest, self._ticket(), release=True):
                return
        if book.may_ripen:
            for checked in book.ripe(self.decisions, self._ticket):
                if (self._rule or self._bound()).update(*checked):
                    self.solve()

    def _answer_latest(self, checked: Round) -> None:
        self._latest = None
        if (self._rule or self._bound()).update(*checked):
            self.solve()

    def _answer(self, number: int, checked: Round) -> None:
        book = self._book
        decided, slot = book.entries[number]
        if checked[0] != decided:
            budget = self._budget
            self._override(number, decided, checked[0], book.tickets[slot])
            if self._game.has_budget and self.decisions - number <= budget.status[0].decisions:
                budget.spent[[decided, checked[0]]] += -1, 1
        rule = self._rule or self._bound()
        verdict = book.answer(number, checked, self.decisions, rule.ticket)
        if verdict == PASSES:
            if rule.update(*checked):
                self.solve()
        elif verdict == COMPLETES:
            self._catch_up()
        elif verdict == WAITS:
            self._is_behind = True

    def _learn_logged(self, checked: Round) -> None:
        """Learn from a round that was decided elsewhere."""
        self._catch_up()
        for field in self._ticket():
            field[:] = np.nan
        if self._bound().update(*checked):
            self.solve()

    def __getstate__(self) -> dict[str, Any]:
        return {key: part for key, part in vars(self).items() if key not in ("_rule", "_lock")}


class BoundRule:
    """An agent's kernels, bound to its state. It is made anew for a new state."""

    def __init__(self, agent: Any) -> None:
        kind, state, budget = type(agent), agent._state, agent._budget
        check_mix_shape(state.mix, agent.game)
        self.ticket: Ticket = agent.ticket
        self.commits = kind.commit is not commit_nothing
        self.open_case = BoundKernel(open_case, budget).call
        self.draw = BoundKernel(_draw, budget, state.mix, agent.action_rng).call
        self.close_case = BoundKernel(close_case, budget, state.mix).call
        self.update = BoundKernel(kind.update, state).call
        if self.commits:
            self.commit = BoundKernel(kind.commit, state).call


def _draw(
    budget: Budget, mix: Floats, rng: np.random.Generator, number: int, is_limited: bool, taken: int
) -> tuple[int, float]:
    """The action and its probability. One that was `taken` elsewhere uses up a draw too."""
    budget.case.id[0] = number
    if is_limited:
        bar(budget, mix)
    action = draw(mix, rng.random())
    action = action if taken < 0 else taken
    return action, mix[action]
