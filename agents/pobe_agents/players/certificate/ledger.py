"""The reward that the certificates prove, with a bound that holds at all times at once."""

import math
from typing import NamedTuple

from pobe_agents.engine.algebra import dot, multiply
from pobe_agents.engine.compiling import kernel
from pobe_agents.players.certificate.state import CertificateState


class Floor(NamedTuple):
    """A floor under the average reward of the first `rounds` rounds, in the game's units.

    Attributes:
        estimate: An unbiased estimate of the floor.
        lower: With the stated confidence, the average reward is above this at every time.
    """

    estimate: float
    lower: float
    rounds: int


@kernel
def block_account(state: CertificateState) -> tuple[float, float]:
    """The block's rounds so far: the sum of their estimated floors, and their part of V.

    With Y a round's estimated floor minus its reward, V adds (Y² + 2·E[Y²])/3, each at its
    worst over the outcomes that can give the signal.
    """
    slope, dual, pull = state.block_floor[1:], state.vectors[0], state.vectors[1]
    multiply(state.inverse_design, slope, dual)
    level = dot(state.block_floor, state.mean)
    for channel in range(len(state.plays)):
        multiply(state.information[channel], state.mean[1:], pull)
        offset = level - dot(dual, pull)
        for signal in range(state.counts.shape[1]):
            state.by_signal[channel, signal] = offset + dot(dual, state.evidence[channel, signal])
    earned, seen, expected = 0.0, 0.0, 0.0
    for action in range(len(state.mix)):
        channel, worst = state.channel_of[action], 0.0
        for signal in range(state.counts.shape[1]):
            if state.centres[channel, signal] > 0:
                estimate, bounds = (
                    state.by_signal[channel, signal],
                    state.reward_bounds[action, signal],
                )
                square = max(estimate - bounds[0], bounds[1] - estimate) ** 2
                worst = max(worst, square)
                earned += state.block_counts[action, signal] * estimate
                seen += state.block_counts[action, signal] * square
        expected += state.mix[action] * worst
    played = state.status[0].length - state.status[0].left
    return earned, (seen + 2 * played * expected) / 3


def deviation_bound(variance: float, confidence: float) -> float:
    """What ΣY stays under at all times: √((V + 1)·ln((V + 1)/δ²)), with δ = 1 − confidence."""
    return math.sqrt((variance + 1) * math.log((variance + 1) / (1 - confidence) ** 2))
