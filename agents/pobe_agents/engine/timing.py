"""When signals reach the agent."""

from typing import Any, NamedTuple

from pobe_gym.inputs.checks import as_count

MAX_HORIZON = 10**13


class Timing(NamedTuple):
    """Signals travel in batches of `batch` rounds, and each batch takes `delay` rounds."""

    delay: int = 0
    batch: int = 1

    @classmethod
    def checked(cls, delay: Any, batch: Any) -> "Timing":
        """The timing that a user asked for."""
        return cls(
            as_count(delay, "delay", 0, MAX_HORIZON), as_count(batch, "batch", 1, MAX_HORIZON)
        )

    @property
    def is_prompt(self) -> bool:
        """Whether each signal comes before the next decision."""
        return self == (0, 1)
