"""Turn the certificates' weights into a mix that also buys information worth its cost."""

import numpy as np

from pobe_agents.engine.algebra import add_scaled, dot, multiply
from pobe_agents.engine.compiling import kernel
from pobe_agents.players.certificate.state import CertificateState
from pobe_gym.arrays import Floats

LEAST_EXPLORATION = 0.05
"""Times t^(−1/3): the probability shared by the informative channels. The proof needs it."""

_FUTURE = 0.5  # The rounds that information is expected to serve, as a multiple of t.
_DRIFT_MARGIN = 0.1  # Added to costs that were estimated under a drifting opponent.


@kernel
def choose_mix(state: CertificateState) -> float:
    """Set `mix` and its floor, and return the estimated cost of exploring for one round."""
    status = state.status[0]
    state.mix[:] = 0.0
    state.block_floor[:] = 0.0
    for k in range(status.size):
        add_scaled(state.mix, state.weights[k], state.mixes[k])
        add_scaled(state.block_floor, state.weights[k], state.floors[k])
    if len(state.plays) == 1:
        return 0.0
    extra, costs, wanted = state.by_channel[0], state.by_channel[1], state.by_channel[2]
    _price_channels(state, costs)
    _want_shares(state, costs, wanted)
    least = LEAST_EXPLORATION / np.cbrt(status.rounds + 1) / max(1, state.informative.sum())
    for channel in range(len(extra)):
        extra[channel] = max(wanted[channel], least) * state.informative[channel]
    for action in range(len(state.mix)):
        extra[state.channel_of[action]] -= state.mix[action]
    total, cost = 1.0, 0.0
    for channel in range(len(extra)):
        if extra[channel] > 0:
            explorer = state.explorers[channel]
            state.mix[explorer] += extra[channel]
            add_scaled(state.block_floor, extra[channel], state.action_floors[explorer])
            total += extra[channel]
            cost += extra[channel] * costs[channel]
    for action in range(len(state.mix)):
        state.mix[action] /= total
    for i in range(len(state.block_floor)):
        state.block_floor[i] /= total
    return cost / total


@kernel
def _price_channels(state: CertificateState, costs: Floats) -> None:
    """Pick each channel's best action, and estimate how far playing it lowers the floor."""
    status, level = state.status[0], dot(state.block_floor, state.mean)
    costs[:] = np.inf
    for action in range(len(state.mix)):
        reward, channel = dot(state.action_floors[action], state.mean), state.channel_of[action]
        if -reward < costs[channel]:
            costs[channel], state.explorers[channel] = -reward, action
    margin = _DRIFT_MARGIN if status.drifting else 1 / np.sqrt(status.rounds + 1)
    for channel in range(len(costs)):
        costs[channel] = max(0.0, costs[channel] + level) + margin


@kernel
def _want_shares(state: CertificateState, costs: Floats, wanted: Floats) -> None:
    """Scale each channel's share by what one more round of it is worth, over what it costs.

    It is worth trace(P·doubt·P·information[c]), where P is the covariance of the estimate in use.
    """
    status, half, whole = state.status[0], state.matrices[0], state.matrices[1]
    spread = state.inverse_design if status.drifting else state.covariance
    for i in range(len(spread)):
        multiply(state.doubt, spread[i], half[i])
    for i in range(len(spread)):
        multiply(spread, half[i], whole[i])
    t = status.rounds + 1
    for channel in range(len(costs)):
        worth = 0.0
        for i in range(len(spread)):
            worth += dot(whole[i], state.information[channel, i])
        ratio = max(worth, 0.0) / costs[channel]
        if status.drifting:
            share = state.shares[channel] * np.sqrt(ratio)
        else:
            share = (state.plays[channel] + 1) / (t + len(costs)) * _FUTURE * t * ratio
        wanted[channel] = min(share, 1.0)
