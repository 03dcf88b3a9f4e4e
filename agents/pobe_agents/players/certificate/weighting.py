"""How much weight each certificate gets, and in which directions the choice is in doubt."""

import numpy as np

from pobe_agents.engine.algebra import add_scaled, argmax, assign, dot, quadratic_form, softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.players.certificate.state import CertificateState
from pobe_gym.arrays import Floats

# Tuned on random games; results change little within a factor of two of these.
_SHARPNESS = 3.0
_DOUBT_WIDTH = 0.75
_RATE = 0.4
_LAG = 0.8


@kernel
def weigh_by_frequencies(state: CertificateState) -> None:
    """While the opponent looks stationary: weights fall with each gap, in standard errors.

    `doubt` sums φ(gap/σ)/σ·uuᵀ over the differences u from the leader: the rate at which
    a smaller variance of u·z raises the expected floor of the best choice.
    """
    size = state.status[0].size
    gaps, difference = state.by_certificate[:size], state.vectors[0]
    for k in range(size):
        gaps[k] = dot(state.floors[k], state.mean)
    leader = argmax(gaps)
    top, density = gaps[leader], 0.0
    state.doubt[:] = 0.0
    for k in range(size):
        _difference(state.floors[k], state.floors[leader], difference)
        error = np.sqrt(max(quadratic_form(state.covariance, difference), 1e-24))
        gaps[k] = (gaps[k] - top) / error
        if k != leader and gaps[k] > -8:
            height = np.exp(-((gaps[k] / _DOUBT_WIDTH) ** 2) / 2)
            density += height
            # Two floors under nearly the same mix are not worth telling apart.
            stake = 0.0
            for action in range(len(state.mix)):
                stake += abs(state.mixes[k, action] - state.mixes[leader, action]) / 2
            _add_outer(state.doubt, height / error * min(1.0, stake / error), difference)
    softmax(gaps, _SHARPNESS, state.weights[:size])
    for i in range(len(difference)):
        for j in range(len(difference)):
            state.doubt[i, j] /= max(1.0, density)


@kernel
def start_hedge(state: CertificateState) -> None:
    """Stop assuming stationarity. Regret adds over stretches, so Hedge may start afresh."""
    status = state.status[0]
    status.drifting = True
    status.overhead = float(status.length)
    state.scores[:] = 0.0


@kernel
def score_block(state: CertificateState) -> None:
    """Add the block's estimated floors to the scores, and its mixability gap to the overhead."""
    status = state.status[0]
    gains, best, average = state.by_certificate[: status.size], -np.inf, 0.0
    for k in range(status.size):
        gains[k] = dot(state.floors[k], state.block_sum)
        state.scores[k] += gains[k]
        average += state.weights[k] * gains[k]
        if state.weights[k] > 0:
            best = max(best, gains[k])
    mixed = 0.0
    for k in range(status.size):
        if state.weights[k] > 0:
            mixed += state.weights[k] * np.exp(status.rate * (gains[k] - best))
    status.overhead += max(0.0, best + np.log(mixed) / status.rate - average)


@kernel
def weigh_by_hedge(state: CertificateState) -> None:
    """Weights ∝ exp(η·score), with η tuned as in AdaHedge; `doubt` is η times their covariance.

    No score may fall more than a multiple of ln(t)/η behind, so late changes are followed.
    """
    status = state.status[0]
    scores, weights = state.scores[: status.size], state.weights[: status.size]
    status.rate = _RATE * np.log(1 + status.size) / status.overhead
    top, lag = scores[argmax(scores)], _LAG * np.log(status.rounds * status.size) / status.rate
    for k in range(status.size):
        scores[k] = max(scores[k] - top, -lag)
    softmax(scores, status.rate, weights)
    centre, difference = state.block_floor, state.vectors[0]
    centre[:] = 0.0
    for k in range(status.size):
        add_scaled(centre, weights[k], state.floors[k])
    state.doubt[:] = 0.0
    for k in range(status.size):
        _difference(state.floors[k], centre, difference)
        _add_outer(state.doubt, status.rate * weights[k], difference)


@kernel
def _difference(floor: Floats, other: Floats, out: Floats) -> None:
    assign(out, floor[1:])
    add_scaled(out, -1.0, other[1:])


@kernel
def _add_outer(matrix: Floats, scale: float, vector: Floats) -> None:
    for i in range(len(vector)):
        add_scaled(matrix[i], scale * vector[i], vector)
