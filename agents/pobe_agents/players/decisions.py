"""Decisions, and the book of those that still wait for their signal."""

from collections import OrderedDict, defaultdict
from typing import Any, NamedTuple

from pobe_gym import InputError
from pobe_gym.arrays import Floats
from pobe_gym.inputs.checks import as_count, shown

MAX_OPEN_DECISIONS = 100_000
_MAX_TICKET_BYTES = 2**28

Ticket = list[Floats]


class Decision(NamedTuple):
    """An action, the probability with which it was drawn, and the `id` that `learn` asks for."""

    id: int
    action: int
    probability: float


class OpenDecisions:
    """Each open decision's action and ticket, oldest first. A full book forgets its oldest."""

    def __init__(self, ticket_bytes: int) -> None:
        self.room = min(MAX_OPEN_DECISIONS, _MAX_TICKET_BYTES // max(ticket_bytes, 1))
        self.entries: OrderedDict[int, tuple[int, Ticket]] = OrderedDict()
        self._by_action: defaultdict[int, OrderedDict[int, None]] = defaultdict(OrderedDict)

    def add(self, number: int, action: int, ticket: Ticket) -> None:
        """Open a decision."""
        if len(self.entries) >= self.room:
            self.close(next(iter(self.entries)))
        self.entries[number] = action, ticket
        self._by_action[action][number] = None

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

    def close(self, number: int) -> Ticket:
        """Take a decision out of the book."""
        action, ticket = self.entries.pop(number)
        del self._by_action[action][number]
        return ticket
