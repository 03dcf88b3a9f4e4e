"""Two estimates of z: one unbiased against any opponent, one efficient against a stationary one."""

from pobe_agents.engine.algebra import add_scaled, dot, invert, multiply, weighted_sum
from pobe_agents.engine.compiling import kernel
from pobe_agents.players.certificate.state import CertificateState


@kernel
def open_block(state: CertificateState, length: int) -> None:
    """Start `length` rounds of `state.mix`, and invert its design matrix M."""
    state.shares[:] = 0.0
    for action in range(len(state.mix)):
        state.shares[state.channel_of[action]] += state.mix[action]
    weighted_sum(state.shares, state.information, state.inverse_design)
    invert(state.inverse_design)
    state.block_counts[:] = 0.0
    state.status[0].length = state.status[0].left = length


@kernel
def sum_block(state: CertificateState) -> None:
    """Add up ẑ = m + M⁻¹(evidence[c, s] − information[c] @ m) over the block's rounds.

    Its mean is the round's z for any m. Here m is `state.mean`, which lowers its variance.
    """
    status, centre = state.status[0], state.mean[1:]
    surprise, plays = state.vectors[0], state.by_channel[0]
    surprise[:] = 0.0
    plays[:] = 0.0
    for action in range(len(state.mix)):
        channel = state.channel_of[action]
        for signal in range(state.counts.shape[1]):
            count = state.block_counts[action, signal]
            if count > 0:
                add_scaled(surprise, count, state.evidence[channel, signal])
                state.counts[channel, signal] += count
                plays[channel] += count
    for channel in range(len(plays)):
        if plays[channel] > 0:
            state.plays[channel] += plays[channel]
            for i in range(len(centre)):
                surprise[i] -= plays[channel] * dot(state.information[channel, i], centre)
    state.block_sum[0] = 0.0
    multiply(state.inverse_design, surprise, state.block_sum[1:])
    add_scaled(state.block_sum, status.length, state.mean)
    add_scaled(state.total_sum, 1.0, state.block_sum)
    for i in range(len(centre)):
        status.noise += status.length * state.inverse_design[i, i]
    status.rounds += status.length
    status.blocks += 1


@kernel
def fit_counts(state: CertificateState) -> None:
    """Set `mean` and `covariance` by weighted least squares on the channels' signal counts."""
    evidence, centre = state.vectors[0], state.mean[1:]
    weighted_sum(state.plays, state.information, state.covariance)
    for i in range(len(centre)):
        state.covariance[i, i] += state.prior[i]
    invert(state.covariance)
    evidence[:] = 0.0
    for channel in range(len(state.plays)):
        for signal in range(state.counts.shape[1]):
            add_scaled(evidence, state.counts[channel, signal], state.evidence[channel, signal])
    state.mean[0] = 1.0
    for i in range(len(centre)):
        centre[i] = min(max(dot(state.covariance[i], evidence), -state.reach[i]), state.reach[i])


@kernel
def forget(state: CertificateState, fraction: float) -> None:
    """Discount the counts, so that they describe the recent past."""
    for channel in range(len(state.plays)):
        state.plays[channel] *= 1 - fraction
        for signal in range(state.counts.shape[1]):
            state.counts[channel, signal] *= 1 - fraction
