"""The players, and the suite that compares them."""

from typing import TYPE_CHECKING

from pobe_agents.players.catalogue import AGENTS, make_agent
from pobe_gym.lazy import lazy_attributes

if TYPE_CHECKING:
    from pobe_agents.engine.runner import run
    from pobe_agents.players.approachability.stages import Algorithm1, ConvexEnvelopePlayer
else:
    __getattr__ = lazy_attributes(
        __name__,
        {entry.target.partition(":")[2]: entry.target for entry in AGENTS.values()}
        | {
            "run": "pobe_agents.engine.runner:run",
        },
    )

__all__ = [
    "Algorithm1",
    "ConvexEnvelopePlayer",
    "make_agent",
    "run",
]
