"""Decisions, and the book of those whose signals the agent has not learnt from yet."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine import gate as gating
from pobe_agents.engine.delay_queue import pack, unpack
from pobe_agents.engine.gate import NONE, Gate
from pobe_agents.engine.heap import new_heap
from pobe_agents.players.archive import shape_of
from pobe_agents.players.feedback import Round
from pobe_gym import Game, InputError
from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import BoundKernel
from pobe_gym.inputs.checks import as_count, shown

MAX_OPEN_DECISIONS = 100_000
_MAX_TICKET_BYTES = 2**28

HAD_PASSED, PASSES, WAITS, COMPLETES = range(4)
"""What becomes of an answer: its decision needed none and has passed already; it is ripe at once,
and its ticket is back in place; it waits; or it was the last one missing, so that all are ripe."""

Ticket = tuple[Floats, ...]
_NO_TICKET = (np.zeros(0),)


class Decision(NamedTuple):
    """An action, the probability with which it was taken, and the `id` that `learn` asks for."""

    id: int
    action: int
    probability: float


class OpenDecisions:
    """An agent's open decisions, and the signals that wait at the gate, each with its ticket.

    It keeps at most `room` open decisions that need an answer, and as many again that need none.
    Past that it forgets the oldest of the kind. If it holds `room` signals, they all pass.

    Attributes:
        entries: By id, oldest first, the action and the slot of each that can still be answered.
        forgotten: For each action, how many were forgotten and have had no `observe` since.
        is_busy: Whether some decision has not passed the gate.
        may_ripen: Whether `ripe` may give anything before the next decision.
    """

    def __init__(self, game: Game, agent: Any) -> None:
        self.entries: dict[int, tuple[int, int]] = {}
        self.forgotten, self.is_busy, self.may_ripen = [0] * game.n_actions, False, False
        self.gate = gating.new_gate(game, agent, 0, MAX_OPEN_DECISIONS)
        self.tickets = np.zeros((0, 0))
        self._is_sure: list[bool] = (self.gate.sure != NONE).tolist()
        self._by_action: defaultdict[int, OrderedDict[int, None]] = defaultdict(OrderedDict)
        self._counts, self._free = [0, 0], list[int]()
        self._calls: _Calls | None = None
        self._last_forgotten = NONE  # Of those that needed no answer.
        self.room = MAX_OPEN_DECISIONS

    def add(self, number: int, action: int, ticket: Ticket, *, release: bool = False) -> bool:
        """Open the latest decision, with a copy of what the agent's `ticket` holds now.

        Returns:
            With `release`, whether some signal is ripe.
        """
        is_sure, calls = self._is_sure[action], self._calls
        if calls is None or calls.ticket is not ticket:
            calls = self._bound(ticket)
        if self._counts[is_sure] >= self.room:
            self._forget_oldest(is_sure, ticket)
        if not self._free:
            self._grow()
            calls = self._bound(ticket)
        slot, self.is_busy, self.may_ripen = self._free.pop(), True, True
        self.entries[number], self._by_action[action][number] = (action, slot), None
        self._counts[is_sure] += 1
        return calls.add(slot, number, action, release)  # type: ignore[no-any-return]

    def find(self, given: Any) -> int:
        """The id that a user gave, which must be open."""
        number = as_count(given, "a decision's id", low=0)
        if number not in self.entries:
            raise InputError(
                f"decision {shown(given)} is not open: it was never made, was answered already, "
                f"or is older than the {self.room:,} open decisions that are kept"
            )
        return number

    def oldest_with(self, action: int) -> int | None:
        """The id of the oldest open decision that took `action`."""
        return next(iter(self._by_action[action]), None)

    def needs_no_answer(self, action: int) -> bool:
        """Whether the action has only one signal, and the agent is told nothing else."""
        return self._is_sure[action]

    def may_have_forgotten(self, given: Any, signal: int) -> bool:
        """Whether this may answer a forgotten decision that needed no answer."""
        is_old = isinstance(given, int | np.integer) and 0 <= given <= self._last_forgotten
        return bool(is_old and given not in self.entries and signal in self.gate.sure)

    def answer(self, number: int, checked: Round, now: int, ticket: Ticket) -> int:
        """Note the answer to an open decision, and return one of the four constants above."""
        (action, slot), calls = self.entries.pop(number), self._calls
        del self._by_action[action][number]
        self._counts[self._is_sure[action]] -= 1
        if calls is None or calls.ticket is not ticket:
            calls = self._bound(ticket)
        verdict, self.is_busy, self.may_ripen = calls.answer(slot, *checked, now)
        if verdict <= PASSES:
            self._free.append(slot)
        return int(verdict)

    def ripe(self, now: int, ticket: Callable[[], Ticket]) -> Iterator[Round]:
        """Each ripe round, in the order decided, with its ticket put back into `ticket()`."""
        more = True
        while more:
            slot, number, checked, more, self.is_busy = self._bound(ticket()).take(now)
            if slot != NONE and number not in self.entries:
                self._free.append(slot)
            if checked[1] != NONE:
                yield checked
            now, self.may_ripen = NONE, self.is_busy

    def held(self) -> tuple[Ints, Ints]:
        """The ids and the signals that have been heard and not passed on, oldest first."""
        entries = self.gate.entries[self._held_slots()]
        return entries["id"].copy(), entries["signal"].copy()

    def details(self, ids: Sequence[int] | Ints) -> tuple[Ints, Floats]:
        """The actions (N,) and the joined tickets (N, ·) of decisions that are open or held."""
        slots = self._slots()
        slots = slots[np.searchsorted(self.gate.entries["id"][slots], ids)]
        return self.gate.entries["action"][slots], self.tickets[slots]

    def change_tickets(self, change: Callable[[Floats], Floats]) -> None:
        """Replace the joined tickets (N, ·), for an agent whose ticket has got another form."""
        if len(self.tickets):
            self.tickets = np.ascontiguousarray(change(self.tickets), dtype=float)
        self._calls = None

    def arrays(self) -> dict[str, Any]:
        """What a saved agent stores of the book, by name. docs/live.md describes each."""
        gate, slots = self.gate, self._slots()
        entries = gate.entries[slots]
        stored = {f"open/{name}": entries[field] for name, field in _STORED.items()} | {
            "open/tickets": self.tickets[slots],
            "open/answerable": np.isin(entries["id"], list(self.entries)),
            "open/forgotten": np.array(self.forgotten),
            "open/last_forgotten": np.array(self._last_forgotten),
        }
        return stored | (_statistics(gate) if gate.status["is_used"].item() else {})

    def restore(self, stored: dict[str, Any], ticket: Ticket, decisions: int) -> None:
        """Fill an empty book from `arrays()`, or from the three entries of formats 1 to 4."""
        (count,), width = shape_of(stored, "open/ids"), sum(map(len, ticket))
        sizes = [math.prod(shape_of(stored, f"open/{name}")) for name in ("actions", "tickets")]
        if count > decisions or sizes != [count, count * width]:
            raise ValueError("its open decisions do not match in size")
        ids, actions = (stored[f"open/{n}"].astype(np.int64) for n in ("ids", "actions"))
        is_in_order = (np.diff(ids, prepend=-1, append=decisions) > 0).all() and (ids >= 0).all()
        if not (is_in_order and ((actions >= 0) & (actions < len(self._is_sure))).all()):
            raise ValueError("its open decisions are out of range or out of order")
        tickets = np.asarray(stored["open/tickets"], dtype=float).reshape(len(ids), width)
        self.tickets = np.zeros((0, width))
        self._grow(len(ids))
        self.tickets[: len(ids)], self._free = tickets, self._free[: len(self._free) - len(ids)]
        entries = self.gate.entries[: len(ids)]
        blank = {"signals": NONE, "rewards": np.nan, "outcomes": NONE, "in_line": True}
        for name, field in _STORED.items():
            entries[field] = stored.get(f"open/{name}", blank.get(name, 0))
        if "gate/status" in stored:
            for name, part in _statistics(self.gate).items():
                part[...] = stored[name]
        gating.line_up(self.gate, len(ids), is_new="gate/status" not in stored)
        for slot in np.flatnonzero(stored.get("open/answerable", ids >= 0)).tolist():
            number, action = int(ids[slot]), int(actions[slot])
            self.entries[number], self._by_action[action][number] = (action, slot), None
            self._counts[self._is_sure[action]] += 1
        if "open/forgotten" in stored:
            self.forgotten[:] = stored["open/forgotten"].reshape(len(self.forgotten)).tolist()
            self._last_forgotten = int(stored["open/last_forgotten"])
        self.is_busy = self.may_ripen = bool(self.gate.status["waiting"].item())

    def _slots(self) -> Ints:
        """Those in use, by id."""
        slots = np.delete(np.arange(len(self.tickets)), self._free)
        return slots[np.argsort(self.gate.entries["id"][slots])]

    def _held_slots(self) -> Ints:
        slots = self._slots()
        entries = self.gate.entries[slots]
        return np.asarray(slots[(entries["signal"] != NONE) & ~entries["has_passed"]])

    def _forget_oldest(self, is_sure: bool, ticket: Ticket) -> None:
        number, action = min(
            (next(iter(ids)), action)
            for action, ids in self._by_action.items()
            if ids and self._is_sure[action] == is_sure
        )
        slot = self.entries.pop(number)[1]
        del self._by_action[action][number]
        self._counts[is_sure] -= 1
        self.forgotten[action] += 1
        self._last_forgotten = number if is_sure else self._last_forgotten
        if self._bound(ticket).forget(slot):
            self._free.append(slot)

    def _grow(self, least: int = 0) -> None:
        """Double the slots."""
        gate, old = self.gate, len(self.tickets)
        new = max(2 * old, least, 16)
        entries, ripe = gating.new_entries(new), new_heap(new)
        tickets = np.zeros((new, self.tickets.shape[1]))
        entries[:old], ripe[: 1 + old], tickets[:old] = gate.entries, gate.ripe, self.tickets
        self.gate, self.tickets = gate._replace(entries=entries, ripe=ripe), tickets
        self._free, self._calls = [*range(new - 1, old - 1, -1), *self._free], None

    def _bound(self, ticket: Ticket) -> "_Calls":
        if self._calls is None or self._calls.ticket is not ticket:
            width = sum(map(len, ticket))
            if width != self.tickets.shape[1]:
                if self.entries or self.is_busy:
                    raise RuntimeError("the ticket has changed its size: call change_tickets")
                self.tickets = np.zeros((len(self.tickets), width))
            self.room = min(MAX_OPEN_DECISIONS, _MAX_TICKET_BYTES // max(8 * width, 1))
            self.gate.status["most_held"] = self.room
            self._calls = _Calls(self.gate, self.tickets, ticket)
        return self._calls

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_calls": None}


_STORED = {
    "ids": "id",
    "actions": "action",
    "signals": "signal",
    "rewards": "reward",
    "outcomes": "outcome",
    "ranks": "rank",
    "in_line": "in_line",
    "has_passed": "has_passed",
}


def _statistics(gate: Gate) -> dict[str, Any]:
    parts = {"lines": gate.lines, "status": gate.status, **gate.lateness._asdict()}
    return {f"gate/{name}": part for name, part in parts.items()}


class _Calls:
    """The gate's steps, bound to the book's arrays and to the agent's ticket."""

    def __init__(self, gate: Gate, tickets: Floats, ticket: Ticket) -> None:
        self.ticket, held = ticket, (gate, tickets, ticket or _NO_TICKET)
        self.add, self.take = BoundKernel(_add, *held).call, BoundKernel(_take, *held).call
        self.answer, self.forget = BoundKernel(_answer, *held).call, BoundKernel(_forget, gate).call


def _add(
    gate: Gate, tickets: Floats, ticket: Ticket, slot: int, number: int, action: int, release: bool
) -> bool:
    pack(ticket, tickets[slot])
    gating.enter(gate, slot, number, action)
    if release:
        gating.release(gate, number + 1)
    return bool(gate.ripe[0, 0])


def _answer(
    gate: Gate,
    tickets: Floats,
    ticket: Ticket,
    slot: int,
    action: int,
    signal: int,
    reward: float,
    outcome: int,
    now: int,
) -> tuple[int, bool, bool]:
    """The verdict, and the book's `is_busy` and `may_ripen`."""
    entry, status = gate.entries[slot], gate.status[0]
    if action != entry.action:
        gating.override(gate, slot, action, signal, reward, outcome)
    elif entry.has_passed:
        return HAD_PASSED, status.waiting > 0, status.waiting > 0
    elif entry.signal == NONE:
        gating.hear(gate, slot, signal, reward, outcome, now)
        if gating.is_oldest(gate, slot) and status.held == (gate.sure[action] == NONE):
            gating.pass_oldest(gate, slot)
            unpack(tickets[slot], ticket)
            return PASSES, status.waiting > 0, gating.has_sure_one_due(gate, now)
    return COMPLETES if gating.expects_nothing(gate) else WAITS, True, True


def _forget(gate: Gate, slot: int) -> bool:
    gating.give_up(gate, slot)
    return bool(gate.entries[slot].has_passed)


def _take(
    gate: Gate, tickets: Floats, ticket: Ticket, now: int
) -> tuple[int, int, Round, bool, bool]:
    """The next ripe slot, its id and round, and whether more are ripe and whether any wait.

    The round's signal is NONE if there is nothing to learn from.
    """
    if now != NONE:
        gating.release(gate, now)
    slot = gating.next_ripe(gate)
    if slot != NONE:
        unpack(tickets[slot], ticket)
    entry = gate.entries[slot]
    signal = NONE if slot == NONE or gating.is_thinned_out(gate, slot) else entry.signal
    checked = entry.action, signal, entry.reward, entry.outcome
    return slot, entry.id, checked, gate.ripe[0, 0] > 0, gate.status[0].waiting > 0
