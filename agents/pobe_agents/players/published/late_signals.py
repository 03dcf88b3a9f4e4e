"""What the published algorithms need when signals come late, out of order, never or from a log.

Each kernel takes any state with a `mix`, a `clock` and a `ticket`. While every signal comes before
the next decision, none of this changes an algorithm.
"""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.compiling import kernel
from pobe_gym.arrays import Floats, record

_MOST_COVARIANCE = 0.25  # Of two losses in [0, 1].


class Ticket(NamedTuple):
    """What travels with a decision. Each is of shape (1,), and NaN for a logged round."""

    probability: Floats
    heard: Floats  # the signals that had come when it was made


def new_ticket() -> Ticket:
    """A blank ticket."""
    return Ticket(np.zeros(1), np.zeros(1))


def new_clock() -> Any:
    """A record of four fields.

    `rounds` counts decisions and logged rounds, and `heard` their signals. `staleness` is D: over
    all signals, how many others came between the decision and its own. A lost signal adds nothing
    to D. `late` says that some decision was made while another was open.
    """
    return record(rounds=0, heard=0, staleness=0.0, late=False)


@kernel
def open_round(state: Any, action: int) -> None:
    """Count a decision, and write its ticket."""
    clock = state.clock[0]
    clock.late |= clock.rounds > clock.heard
    clock.rounds += 1
    state.ticket.probability[0], state.ticket.heard[0] = state.mix[action], clock.heard


@kernel
def is_logged(state: Any) -> bool:
    """Whether the signal at hand answers no decision, so that its probability is not known."""
    return bool(np.isnan(state.ticket.heard[0]))


@kernel
def close_round(state: Any) -> None:
    """Count the signal at hand."""
    clock = state.clock[0]
    if is_logged(state):
        clock.rounds += 1
    else:
        clock.staleness += clock.heard - state.ticket.heard[0]
    clock.heard += 1


@kernel
def slowed(rate: float, staleness: float, choices: int) -> float:
    """The rate of exponential weights on N choices, from its rate η without delay.

    Stale weights add at most η·D/4 to the regret, which makes the best rate
    (η⁻² + D/(4 ln N))^(−1/2).
    """
    if staleness == 0:
        return rate
    drift = _MOST_COVARIANCE * staleness / np.log(max(choices, 2))
    return float(rate / np.sqrt(1 + rate**2 * drift))


@kernel
def count_play(state: Any, action: int) -> None:
    """Add to the state's `plays` (A,), and keep count of the actions that are `unplayed`."""
    if state.plays[action] == 0:
        state.status[0].unplayed -= 1
    state.plays[action] += 1


@kernel
def share_among_unplayed(state: Any) -> None:
    """The opening, in which each action is played once, in random order."""
    for action in range(len(state.mix)):
        state.mix[action] = (state.plays[action] == 0) / state.status[0].unplayed
