"""Hold each signal back until it is ripe, so that fast news does not crowd out slow news.

If defaults are heard sooner than repayments, the signals that have come are not a fair sample.
So each action's decisions wait in a line, in the order made. A signal is *ripe* once every
decision ahead of it has been answered or is *overdue*, and ripe signals pass in the order
decided. With equal delays, nothing is ever ahead of a signal, and the gate changes nothing.

Time counts in decisions, and the signals that come between two decisions are one *delivery*.

- A signal's *lateness* is the age that its decision had at the last delivery that it missed.
  Unlike the delay itself, this does not depend on where in a batch the decision stood.
- An open decision is overdue once it has missed a delivery at a greater age than the 95% quantile
  of recent lateness, for the slowest kind of signal of its action. It must also be older than the
  youngest decision that each kind has lately answered. If its signal comes after all, that passes
  at once.
- A kind of signal that has never been heard may be slow, or it may be rare while other signals
  get lost. `_awaits_new_kind` says how long a line waits to find out.
- An action with only one signal needs no answer, and its decisions have no news to hurry with.
  One passes when a later decision does. Failing that, it passes once it has been answered, or has
  waited twice as long as signals lately have, and no earlier decision is still waited for.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.heap import new_heap, pop, push
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import subkernel, subroutine

NONE = -1
"""In place of a slot, a signal or an outcome."""

_STRAGGLERS = 0.05  # The share of a kind's latest signals that nobody waits for.
_RECENT = 128.0  # About how many signals of a kind count as recent.
_FADING = 0.9  # What each delivery leaves of the longest gap and the longest delay before it.
_MOST_KINDS = 16  # The signals of an action that has more share their statistics.
_BINS_PER_OCTAVE, _BINS = 4, 96
_FEW_OPEN = 2  # So few open decisions are no sign of a slow signal,
_TOO_MANY_LOST = 0.6  # and such a share of them is not put down to loss.
_FEW_OVERDUE = 50  # So few may just be slow.
_PATIENCE, _LEAST_WAIT = 20.0, 200


class Lateness(NamedTuple):
    """How late each action's G kinds of signal have come."""

    kinds: Any  # (A, G) records: `total` count, `wait`, `youngest` age and last `delivery`
    counts: Floats  # (A, G, bins): a histogram, in which old signals fade
    tops: Floats  # (A, G, bins): the greatest value in each bin


class Gate(NamedTuple):
    """Each decision that has not passed has a slot in `entries`. The caller chooses which."""

    entries: Any  # records: see `new_entries`
    lines: Any  # (A + 1,) records: see `new_gate`. The last serves all that need no answer.
    ripe: Ints  # a heap of slots, by id
    sure: Ints  # (A,): the one signal of an action that needs no answer, or NONE
    kind_of: Ints  # (A, S)
    lateness: Lateness
    status: Any  # one record: see `new_gate`


def new_entries(slots: int) -> Any:
    """Empty records of decisions."""
    entry = record(
        id=0,
        action=0,
        signal=0,  # NONE while it is open
        reward=0.0,
        outcome=0,
        rank=0,  # how many had joined its line before it
        next=0,  # the slot behind it in its line
        in_line=False,  # it is neither overdue nor ripe
        has_passed=False,
    )
    return np.zeros(slots, entry.dtype)


def sure_signals(game: Game, privileged: bool) -> Ints:
    """`Gate.sure`. A privileged agent needs an answer to every decision."""
    gives = game.signals.any(axis=1)
    return np.where((gives.sum(axis=1) == 1) & (not privileged), gives.argmax(axis=1), NONE)


def new_gate(game: Game, agent: Any, slots: int, most_held: int) -> Gate:
    """A gate that has seen nothing. Once it holds `most_held` signals, it lets all of them pass."""
    gives = game.signals.any(axis=1)
    possible = np.minimum(gives.sum(axis=1), _MOST_KINDS)
    line = record(
        first=NONE,
        last=NONE,
        held=0,  # signals that wait in it
        joined=0,
        heard=0,
        reach=0,  # how many had joined, up to the newest that was answered
        kinds_possible=0,
        kinds_heard=0,
        blocked_since=NONE,  # the first decision that a signal had to wait for
        delivery=NONE,  # the time of the last one,
        before=NONE,  # and of the one before it
        gap=0.0,  # the longest time between two of late
    )
    lines = line.repeat(game.n_actions + 1)
    lines["kinds_possible"][:-1] = possible
    shape = (game.n_actions, int(possible.max()))
    kinds = np.tile(record(total=0.0, wait=0.0, youngest=math.inf, delivery=NONE), shape)
    return Gate(
        entries=new_entries(slots),
        lines=lines,
        ripe=new_heap(slots),
        sure=sure_signals(game, agent.privileged),
        kind_of=(gives.cumsum(axis=1) - 1) % _MOST_KINDS,
        lateness=Lateness(kinds, np.zeros((*shape, _BINS)), np.zeros((*shape, _BINS))),
        status=record(
            waiting=0,  # decisions that have not passed
            open=0,  # those of them that need an answer and have none
            overdue=0,
            held=0,
            most_held=most_held,
            frontier=NONE,  # the newest ripe decision of those that need an answer
            answered=NONE,  # the newest answered one of those that need none
            delivery=NONE,
            longest=float(NONE),  # the longest delay of late, or NONE before any signal
            is_used=False,
            thins=bool(agent.weighs_by_probability),
            heard=0,  # of the decisions that need an answer
            given_up=0,
            owed=0.0,  # the part of a decision that `is_thinned_out` has yet to drop
        ),
    )


def line_up(gate: Gate, count: int, *, is_new: bool) -> None:
    """Build the lines and the heap from the first `count` entries, which are sorted by id.

    Args:
        is_new: Whether the gate has no statistics, so that these are the first to join.
    """
    entries, status = gate.entries[:count], gate.status
    is_sure, is_heard = gate.sure[entries["action"]] != NONE, entries["signal"] != NONE
    line_of = np.where(is_sure, len(gate.sure), entries["action"])
    gate.lines["first"], gate.lines["held"] = NONE, 0
    for index in np.unique(line_of[entries["in_line"]]):
        slots, line = np.flatnonzero(entries["in_line"] & (line_of == index)), gate.lines[index]
        line["first"], line["last"], entries["next"][slots] = *slots[[0, -1]], [*slots[1:], NONE]
        line["held"] = np.count_nonzero((is_heard & ~is_sure)[slots])
        if is_new:
            line["joined"], entries["rank"][slots] = len(slots), range(len(slots))
    ripe = np.flatnonzero(is_heard & ~entries["in_line"] & ~entries["has_passed"])
    gate.ripe[0, 0] = len(ripe)
    gate.ripe[1 : 1 + len(ripe)] = np.column_stack([entries["id"][ripe], ripe])
    status["waiting"] = np.count_nonzero(~entries["has_passed"])
    status["open"] = np.count_nonzero(~is_sure & ~is_heard)
    status["overdue"] = np.count_nonzero(~is_heard & ~entries["in_line"])
    status["held"] = gate.lines["held"].sum()
    status["is_used"] |= count > 0


@subroutine
def enter(gate: Gate, slot: int, number: int, action: int) -> None:
    """Put a decision at the end of its line."""
    entry, status, is_sure = gate.entries[slot], gate.status[0], gate.sure[action] != NONE
    line = gate.lines[_line_of(gate, action)]
    entry.id, entry.action, entry.signal, entry.rank = number, action, NONE, line.joined
    entry.reward, entry.outcome, entry.next = np.nan, NONE, NONE
    entry.in_line, entry.has_passed = True, False
    if line.first == NONE:
        line.first = slot
    else:
        gate.entries[line.last].next = slot
    line.last = slot
    line.joined += 1
    status.waiting, status.open = status.waiting + 1, status.open + (not is_sure)
    if not status.is_used and number > 0:  # The earlier decisions were answered at once.
        status.longest = 0.0
    status.is_used = True


@subroutine
def hear(gate: Gate, slot: int, signal: int, reward: float, outcome: int, now: int) -> None:
    """Note the answer to a decision, which came when `now` decisions had been made.

    Nothing here depends on the order within a delivery.
    """
    entry, status = gate.entries[slot], gate.status[0]
    entry.signal, entry.reward, entry.outcome = signal, reward, outcome
    if status.delivery != now:
        status.delivery, status.longest = now, _FADING * status.longest
    status.longest = max(status.longest, now - 1.0 - entry.id)
    if gate.sure[entry.action] != NONE:
        status.answered = max(status.answered, entry.id)
        return
    line = gate.lines[entry.action]
    if line.delivery != now:
        line.before, line.delivery, line.gap = line.delivery, now, _FADING * line.gap
    line.gap = max(line.gap, now - (entry.id if line.before == NONE else line.before))
    line.heard, line.reach = line.heard + 1, max(line.reach, entry.rank + 1)
    kind = gate.kind_of[entry.action, signal]
    line.kinds_heard += gate.lateness.kinds[entry.action, kind].total == 0
    _count(gate.lateness, entry.action, kind, max(line.before - entry.id, 0), now - entry.id, now)
    status.open, status.heard = status.open - 1, status.heard + 1
    if entry.in_line:
        line.held, status.held = line.held + 1, status.held + 1
    else:
        status.overdue -= 1
        _ripen(gate, slot)


@subroutine
def release(gate: Gate, now: int) -> None:
    """Find what is ripe when `now` decisions have been made, for `next_ripe` to give."""
    status = gate.status[0]
    is_full = status.held >= status.most_held
    for action in range(len(gate.sure) if status.held else 0):
        line, bound = gate.lines[action], math.nan
        while line.held:
            entry = gate.entries[line.first]
            if entry.signal == NONE and not is_full:
                if math.isnan(bound):
                    bound = _overdue_before(gate, action, now)
                if entry.id >= bound:
                    break
            _leave_line(gate, action)
    while has_sure_one_due(gate, now):
        number = gate.entries[gate.lines[len(gate.sure)].first].id
        if number > status.frontier and _waits_for_earlier(gate, number, now):
            break
        _leave_line(gate, len(gate.sure))


@subkernel
def has_sure_one_due(gate: Gate, now: int) -> bool:
    """Whether the oldest decision that needs no answer has waited long enough."""
    status, first = gate.status[0], gate.lines[len(gate.sure)].first
    if first == NONE:
        return False
    number, patience = gate.entries[first].id, 2 * status.longest
    if patience < 0:
        patience = math.inf if status.open else _LEAST_WAIT
    return bool(number <= max(status.frontier, status.answered) or now - 1 - number >= patience)


@subkernel
def next_ripe(gate: Gate) -> int:
    """Let the oldest ripe decision pass, and give its slot; or NONE."""
    if not gate.ripe[0, 0]:
        return NONE
    slot = pop(gate.ripe)
    gate.entries[slot].has_passed = True
    gate.status[0].waiting -= 1
    return slot


@subkernel
def is_thinned_out(gate: Gate, slot: int) -> bool:
    """Whether a decision that has just passed must be treated as lost, though it needs no answer.

    An estimate that divides by each action's probability is fair only if all actions lose the same
    share of their signals. So for such an agent, these are dropped as often as others are lost.
    """
    status = gate.status[0]
    lost = status.overdue + status.given_up
    if not status.thins or lost <= _FEW_OVERDUE or gate.sure[gate.entries[slot].action] == NONE:
        return False
    status.owed += lost / (lost + status.heard)
    is_dropped = status.owed >= 1
    status.owed -= is_dropped
    return bool(is_dropped)


@subkernel
def expects_nothing(gate: Gate) -> bool:
    """Whether no answer is still to come that could change the order in which signals pass."""
    line, status = gate.lines[len(gate.sure)], gate.status[0]
    newest = NONE if line.first == NONE else gate.entries[line.last].id
    return bool(not status.open and newest <= max(status.frontier, status.answered))


@subkernel
def is_oldest(gate: Gate, slot: int) -> bool:
    """Whether no decision that has not passed is older, so that this one need not wait."""
    status, number = gate.status[0], gate.entries[slot].id
    for index in range(len(gate.lines)):
        first = gate.lines[index].first
        if first != NONE and gate.entries[first].id < number:
            return False
    return bool(gate.entries[slot].in_line and not status.overdue and not gate.ripe[0, 0])


@subkernel
def pass_oldest(gate: Gate, slot: int) -> None:
    """Let a decision that `is_oldest` pass, now that it has been heard."""
    _leave_line(gate, _line_of(gate, gate.entries[slot].action))
    next_ripe(gate)


@subroutine
def give_up(gate: Gate, slot: int) -> None:
    """Wait no more for an open decision. It is dropped, or it is ripe if it needs no answer."""
    entry, status = gate.entries[slot], gate.status[0]
    while entry.in_line:
        _leave_line(gate, _line_of(gate, entry.action))
    if entry.signal == NONE:
        entry.has_passed, status.waiting = True, status.waiting - 1
        status.open, status.overdue = status.open - 1, status.overdue - 1
        status.given_up += 1


@subroutine
def override(gate: Gate, slot: int, action: int, signal: int, reward: float, outcome: int) -> None:
    """Answer a decision in whose place another action was taken. The answer is ripe at once."""
    give_up(gate, slot)
    entry = gate.entries[slot]
    entry.action, entry.signal, entry.reward, entry.outcome = action, signal, reward, outcome
    if entry.has_passed:
        entry.has_passed = False
        gate.status[0].waiting += 1
        push(gate.ripe, entry.id, slot)


@subkernel
def _line_of(gate: Gate, action: int) -> int:
    return action if gate.sure[action] == NONE else len(gate.sure)


@subroutine
def _leave_line(gate: Gate, index: int) -> None:
    """The first in a line becomes ripe, or overdue if it still needs its answer."""
    line = gate.lines[index]
    slot, entry = line.first, gate.entries[line.first]
    line.first, entry.in_line = entry.next, False
    if index == len(gate.sure):
        entry.signal = gate.sure[entry.action]
        push(gate.ripe, entry.id, slot)
    elif entry.signal != NONE:
        line.held -= 1
        gate.status[0].held -= 1
        _ripen(gate, slot)
    else:
        gate.status[0].overdue += 1


@subkernel
def _ripen(gate: Gate, slot: int) -> None:
    number = gate.entries[slot].id
    gate.status[0].frontier = max(gate.status[0].frontier, number)
    push(gate.ripe, number, slot)


@subkernel
def _waits_for_earlier(gate: Gate, number: int, now: int) -> bool:
    """Whether an open decision before this one is not overdue. A few may just have been lost."""
    if gate.status[0].open - gate.status[0].overdue <= _FEW_OPEN:
        return False
    for action in range(len(gate.sure)):
        line = gate.lines[action]
        while line.first != NONE and gate.entries[line.first].id < number:
            if not line.heard or gate.entries[line.first].id >= _overdue_before(gate, action, now):
                return True
            _leave_line(gate, action)
    return False


@subroutine
def _overdue_before(gate: Gate, action: int, now: int) -> float:
    """The id below which an action's open decisions are overdue."""
    line, wait = gate.lines[action], 0.0
    for kind in range(line.kinds_possible):
        wait = max(wait, _wait_for(gate.lateness, action, kind))
    if line.blocked_since == NONE:
        line.blocked_since = gate.entries[line.first].id
    if _awaits_new_kind(line, wait, now):
        return -math.inf
    return float(max(line.delivery, now - 2 * line.gap) - wait)  # Deliveries may have ceased.


@subkernel
def _awaits_new_kind(line: Any, wait: float, now: int) -> bool:
    """Whether the open decisions may be waiting for a kind of signal that has not yet been heard.

    The patience grows with the odds that a decision is open, since so does the harm of passing on
    the others alone. It has no end while one kind has been heard, for under 40% of the decisions.
    """
    missing, is_alone = line.reach - line.heard, line.kinds_heard == 1
    if line.kinds_heard == line.kinds_possible or line.joined - line.heard <= _FEW_OPEN:
        return False
    if is_alone and missing > _TOO_MANY_LOST * line.reach:
        return True
    patience = _PATIENCE * (wait + _LEAST_WAIT) * missing / line.heard
    return bool((is_alone or missing > line.heard) and now - line.blocked_since < patience)


@subkernel
def _count(lateness: Lateness, action: int, kind: int, late: int, age: int, now: int) -> None:
    summary = lateness.kinds[action, kind]
    counts, tops = lateness.counts[action, kind], lateness.tops[action, kind]
    if summary.delivery != now and summary.total > 2 * _RECENT:
        for place in range(_BINS):
            counts[place] *= _RECENT / summary.total
            if counts[place] < 0.5:
                tops[place] = counts[place] = 0.0
        summary.total, summary.youngest = _RECENT, math.inf
    summary.youngest = min(summary.youngest, age)
    place = min(int(_BINS_PER_OCTAVE * math.log2(1 + late)), _BINS - 1)
    counts[place], tops[place] = counts[place] + 1, max(tops[place], late)
    summary.total, summary.delivery, summary.wait = summary.total + 1, now, math.nan


@subkernel
def _wait_for(lateness: Lateness, action: int, kind: int) -> float:
    """The age up to which a kind of signal is waited for. It is worked out only when needed."""
    summary = lateness.kinds[action, kind]
    if math.isnan(summary.wait):
        place, later = _BINS, 0.0
        while place and later <= _STRAGGLERS * summary.total:
            place -= 1
            later += lateness.counts[action, kind, place]
        summary.wait = max(lateness.tops[action, kind, place], summary.youngest)
    return float(summary.wait)
