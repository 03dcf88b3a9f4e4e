"""Two running tests of whether the opponent is stationary."""

import math

from pobe_agents.engine.algebra import add_scaled, assign
from pobe_agents.engine.compiling import kernel
from pobe_agents.players.certificate.state import CertificateState
from pobe_gym.arrays import Floats

_SHORTEST_WINDOW = 4
_ODDS = 100.0
_STANDARD_ERRORS = 4.0


@kernel
def is_punished(state: CertificateState) -> bool:
    """Whether the outcomes turn against the floors that the learner leans towards.

    Each block adds (its floor − the average floor so far)·(its estimate − the expected one).
    Against a stationary opponent the sum stays within a few standard errors of 0.
    """
    status, term = state.status[0], 0.0
    add_scaled(state.floor_sum, status.length, state.block_floor)
    for i in range(1, len(state.mean)):
        lean = state.block_floor[i] - state.floor_sum[i] / status.rounds
        term += lean * (state.block_sum[i] - status.length * state.mean[i])
    status.backlash += term
    status.backlash_squares += term**2
    return bool(status.backlash < -_STANDARD_ERRORS * math.sqrt(1 + status.backlash_squares))


@kernel
def has_drifted(state: CertificateState) -> bool:
    """Whether a window of 4, 8, 16, … blocks that ends now disagrees with all before it.

    The n-th window of a length must reach a Bayes factor of 100·n², so that false alarms are
    rare over a run of any length. One costs only the gain from assuming stationarity.
    """
    blocks, span, drifted = state.status[0].blocks, _SHORTEST_WINDOW, False
    for level in range(len(state.windows)):
        if blocks % span:
            break
        support = 0.0
        for channel in range(len(state.plays)):
            before, now = state.windows[level, channel], state.counts[channel]
            if state.informative[channel]:
                support += _log_bayes_factor(before, now, state.centres[channel])
            assign(before, now)
        drifted |= support > math.log(_ODDS * (blocks / span) ** 2)
        span *= 2
    return drifted


@kernel
def _log_bayes_factor(before: Floats, now: Floats, centre: Floats) -> float:
    """For the counts now − before: a law near the past's frequencies, against the past's own law.

    Both are Dirichlet-multinomial. The first gives the past the weight of a quarter of the window.
    """
    past, fresh, possible = 0.0, 0.0, 0
    for signal in range(len(now)):
        past += before[signal]
        fresh += now[signal] - before[signal]
        possible += centre[signal] > 0
    if past == 0 or fresh == 0:
        return 0.0
    kept = min(past, fresh) / (4 * past)
    factor = _log_rising(past + possible / 2, fresh) - _log_rising(
        kept * past + possible / 2, fresh
    )
    for signal in range(len(now)):
        count = now[signal] - before[signal]
        if count > 0:
            factor += _log_rising(kept * before[signal] + 0.5, count)
            factor -= _log_rising(before[signal] + 0.5, count)
    return factor


@kernel
def _log_rising(start: float, steps: float) -> float:
    return math.lgamma(start + steps) - math.lgamma(start)
