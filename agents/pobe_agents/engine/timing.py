"""When signals reach the agent."""

from typing import Any, NamedTuple

from pobe_gym.inputs.checks import as_count
from pobe_gym.inputs.delays import Delay, as_delay

MAX_HORIZON = 10**13


class Timing(NamedTuple):
    """Signals set out together every `batch` rounds, and each then takes its `delay`."""

    delay: Delay = 0
    batch: int = 1

    @classmethod
    def checked(cls, delay: Any, batch: Any) -> "Timing":
        """The timing that a user asked for."""
        return cls(as_delay(delay), as_count(batch, "batch", 1, MAX_HORIZON))

    @property
    def is_prompt(self) -> bool:
        """Whether each signal comes before the next decision."""
        return self == (0, 1)


def arrival(played: int, delay: int, batch: int) -> int:
    """After which round the signal of round `played` comes. Rounds count from 1."""
    return played + -played % batch + delay
