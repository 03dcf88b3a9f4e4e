"""The signals on their way to the agent in a compiled run."""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.gate import (
    NONE,
    Gate,
    enter,
    hear,
    is_thinned_out,
    new_entries,
    new_gate,
    next_ripe,
    release,
)
from pobe_agents.engine.heap import new_heap, pop, push
from pobe_agents.engine.timing import Timing, arrival
from pobe_gym import Game, InputError
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import NO_POINTER, BoundKernel, subkernel
from pobe_gym.inputs.delays import delay_ranges, drawn_delay
from pobe_gym.limits import MAX_COPIES_BYTES
from pobe_gym.rounds import arrived
from pobe_gym.seeding import Stream, generator

_arrived, _arrival, _drawn_delay = subkernel(arrived), subkernel(arrival), subkernel(drawn_delay)


class DelayQueue(NamedTuple):
    """A ring of the rounds whose signals the agent has not had yet.

    With equal delays they leave in order, just as they would pass the gate. Otherwise they go
    through it. It is called by pointer, so that no agent's loop has to be compiled with it.
    """

    delay: int  # the longest
    batch: int
    rounds: Any  # records of an action, signal, reward and outcome
    tickets: Floats  # one row for each round
    ticket: tuple[Floats, ...]  # the arrays of the agent's `state.ticket`
    clock: Any  # one record: the rounds `sent` and `delivered`, and the `next` slot or NONE
    gate: Any  # `_through_gate`, as `gate(address, sent, 0, 0.0)`
    address: int  # 0 with equal delays


class _Arrivals(NamedTuple):
    rounds: Any
    ranges: Ints  # (S, 2): each signal's least and greatest delay
    batch: int
    under_way: Ints  # a heap of slots, by their time of arrival
    gate: Gate
    status: Any  # one record: the rounds `seen`
    rng: np.random.Generator


def new_queue(
    agent: Any, game: Game, timing: Timing, horizon: int, seed: int
) -> tuple[DelayQueue, BoundKernel | None]:
    """An empty queue, and the kernel that must be kept alive while it is in use."""
    ranges = delay_ranges(timing.delay, game.signal_names)
    longest, width = int(ranges.max()), sum(map(len, agent.ticket))
    room, is_equal = min(longest + timing.batch, horizon), ranges.min() == longest
    layout = record(action=0, signal=0, reward=0.0, outcome=0)
    each = layout.nbytes + 8 * width + (0 if is_equal else new_entries(1).nbytes + 32)
    if room * each > MAX_COPIES_BYTES:
        raise InputError(f"{room:,} signals cannot wait at once: shorten the delay or the batch")
    rounds, clock = np.zeros(room, layout.dtype), record(sent=0, delivered=0, next=NONE)
    tickets, ticket = np.zeros((room, width)), (np.zeros(0),)
    queue = DelayQueue(longest, timing.batch, rounds, tickets, ticket, clock, NO_POINTER, 0)
    if is_equal:
        return queue, None
    gate, status = new_gate(game, agent, room, room), record(seen=0)
    rng = generator(seed, Stream.DELAYS)
    arrivals = _Arrivals(rounds, ranges, timing.batch, new_heap(room), gate, status, rng)
    bound = BoundKernel(_through_gate, arrivals)
    return queue._replace(gate=bound.pointer, address=bound.address), bound


@subkernel
def pack(ticket: tuple[Floats, ...], row: Floats) -> None:
    """Copy a ticket's arrays into one row."""
    column = 0
    for field in ticket:
        for index in range(len(field)):
            row[column + index] = field[index]
        column += len(field)


@subkernel
def unpack(row: Floats, ticket: tuple[Floats, ...]) -> None:
    """Undo `pack`."""
    column = 0
    for field in ticket:
        for index in range(len(field)):
            field[index] = row[column + index]
        column += len(field)


@subkernel
def send(queue: DelayQueue, action: int, signal: int, reward: float, outcome: int) -> None:
    """Add the round that has just been played, with the agent's ticket."""
    clock = queue.clock[0]
    slot = clock.sent % len(queue.rounds)
    entry = queue.rounds[slot]
    entry.action, entry.signal, entry.reward, entry.outcome = action, signal, reward, outcome
    pack(queue.ticket, queue.tickets[slot])
    clock.sent += 1
    _find_next(queue)


@subkernel
def deliver(queue: DelayQueue) -> tuple[int, int, float, int]:
    """Take out the round in the slot `next`, and give the agent its ticket back."""
    slot = queue.clock[0].next
    queue.clock[0].delivered += 1
    unpack(queue.tickets[slot], queue.ticket)
    _find_next(queue)
    entry = queue.rounds[slot]
    return entry.action, entry.signal, entry.reward, entry.outcome


@subkernel
def _find_next(queue: DelayQueue) -> None:
    clock = queue.clock[0]
    if queue.address:
        clock.next = queue.gate(queue.address, clock.sent, 0, 0.0)
    elif clock.delivered < _arrived(clock.sent, queue.delay, queue.batch):
        clock.next = clock.delivered % len(queue.rounds)
    else:
        clock.next = NONE


def _through_gate(arrivals: _Arrivals, sent: int, _: int, __: float) -> int:
    """The slot of the next ripe round, or NONE. A round that is new sets out first."""
    gate, status, under_way = arrivals.gate, arrivals.status[0], arrivals.under_way
    if status.seen < sent:
        slot, status.seen = (sent - 1) % len(arrivals.rounds), sent
        entry = arrivals.rounds[slot]
        low, high = arrivals.ranges[entry.signal, 0], arrivals.ranges[entry.signal, 1]
        due = _arrival(sent, _drawn_delay(low, high, arrivals.rng.random()), arrivals.batch)
        if due == sent and not gate.status[0].waiting:
            return slot  # As by hand, a prompt signal needs no gate.
        enter(gate, slot, sent - 1, entry.action)
        push(under_way, due, slot)
        while under_way[0, 0] and under_way[1, 0] <= sent:
            slot = pop(under_way)
            entry = arrivals.rounds[slot]
            # One that needed no answer may have passed already.
            if gate.entries[slot].signal == NONE:
                hear(gate, slot, entry.signal, entry.reward, entry.outcome, sent)
        release(gate, sent)
    slot = next_ripe(gate)
    while slot != NONE and is_thinned_out(gate, slot):
        slot = next_ripe(gate)
    return slot
