"""Hedge on importance-weighted estimates, and the rule that hands it the play and takes it back."""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import (
    add_scaled,
    assign,
    combine,
    dot,
    factor,
    scale,
    solve,
    subtract,
    total,
    whiten,
)
from pobe_agents.players.certificate.geometry import Channels, Options
from pobe_agents.players.certificate.reaction import Signs
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import subroutine

_BELIEF_EXPLORATION = 0.034  # Times the design and t^(−1/3): the least that the belief explores,
_HEDGE_EXPLORATION = 0.33  # and that Hedge does.
_RESPONSE = 0.4  # Between those two, the belief explores at this part of its lag per round.
_DAMPING = 1.2  # Times the design and t^(−2/3): the share at which a signal counts for a half.
_HEDGE_RATE = 0.5  # Over the mixability gaps. It is low: following a clear leader is not its job.
_FORESIGHT = 12.0  # Times t^(1/3): the rounds of the forecast that Hedge counts in, without unrest.
_BONUS = 0.6  # For an option that Hedge seldom measures, so that early bad luck does not last.
_ALARM = 2.8  # The lag, in standard errors, at which Hedge takes over.
_REACTION = 3.2  # The same for a reaction, which a fixed mix of outcomes seldom takes so far.
_LEAD = 1.5  # A belief that is this far ahead plays on all the same, as when it follows a cycle.
_SUSPICION = 2.0  # From this level, a reaction is looked into, and Hedge does not let go.
_RELEASE = 3.2  # The belief's recovery, in standard errors, at which Hedge lets go,
_HOLD = 3.0  # once t has grown by this factor. That bounds the number of hand-overs.
_FIRST_SQUARES = 20.0  # So that a few rounds can neither raise the alarm,
_FIRST_RECOVERY_SQUARES = 4.0  # nor end it.


class Safeguard(NamedTuple):
    """The view of the run that no opponent can bias by much.

    A signal estimates its round's z by m + trust·M⁻¹(score − expected), with m the belief's mean.
    """

    status: Any  # one record: see `idle_safeguard`
    total: Floats  # (D,): the estimated sum of z over the past
    residual: Floats  # (D,): the block's sum of trust·(score − expected)
    expected: Floats  # (C, D): each channel's mean score at m
    shares: Floats  # (C,): its probability in this block
    trusts: Floats  # (C,): below 1 where that is tiny, so that no one signal swamps the rest
    root: Floats  # (D, D): Cholesky factor of M = Σ shares·slopes²/centres
    floors: Floats  # (A, S): for each signal, the estimate of the floor played, at full trust
    advantages: Floats  # (C, S): and of Hedge's floor minus the belief's
    hedged: Floats  # (D + 1,): the slope and the level of Hedge's floor
    stale: Floats  # (D + 1,): the block's sum of those, as they were at each signal's decision


def idle_safeguard(
    actions: int, channels: int, signals: int, size: int, *, tuned: bool
) -> Safeguard:
    """The safeguard before any round. Unless `tuned`, Hedge plays and never lets go."""
    status = record(
        rounds=0.0,  # whose signals have come
        judged=0.0,  # those of them that `total` sums over
        mixability=0.0,  # the sum of Hedge's mixability gaps
        advantage=0.0,  # Hedge's estimated gain on the belief in this block
        lag=0.0,  # the sum of those since the belief took the play
        squares=_FIRST_SQUARES,  # of them all
        hedging=not tuned,
        recovery=0.0,  # while Hedge plays: the belief's gain on it since their widest gap
        recovery_squares=0.0,
        held_until=0.0 if tuned else np.inf,
    )
    (summed, residual), (shares, trusts) = np.zeros((2, size)), np.zeros((2, channels))
    expected, tables = (
        np.zeros((channels, size)),
        (np.zeros((n, signals)) for n in (actions, channels)),
    )
    parts = summed, residual, expected, shares, trusts, np.eye(size)
    return Safeguard._make((status, *parts, *tables, *np.zeros((2, size + 1))))


@subroutine
def score_block(guard: Safeguard, options: Options, mean: Floats, spare: Floats) -> None:
    """Add the block's estimates to the scores and its mixability gap to AdaHedge's sum.

    The gap is that of Hedge's weights when the decisions were made, so late signals slow it down.
    """
    status, block_sum = guard.status[0], guard.residual
    rounds, status.judged = status.rounds - status.judged, status.rounds
    solve(guard.root, block_sum)
    add_scaled(block_sum, rounds, mean)
    add_scaled(guard.total, 1.0, block_sum)
    for k in range(len(options.scores) if status.hedging else 0):
        subtract(options.slopes[k], guard.hedged[:-1], spare)
        variance, t = whiten(guard.root, spare), status.rounds + 1
        options.scores[k] += _BONUS * rounds * min(variance / t ** (2 / 3), (variance / t) ** 0.5)
    gain = guard.stale[-1] + dot(block_sum, guard.stale) / (rounds + 1e-300)
    gap = -gain - _hedge(options, status.mixability, 0.0)
    for k in range(len(options.scores)):
        options.scores[k] += rounds * options.levels[k] + dot(options.slopes[k], block_sum)
    status.mixability += max(gap + _hedge(options, status.mixability, 0.0), 0.0)
    scale(block_sum, 0.0)
    scale(guard.stale, 0.0)


@subroutine
def judge(status: Any, signs: Signs) -> None:
    """Decide who plays the next block. Unrest lowers the alarm, and a reaction does so fully."""
    advantage, status.advantage = status.advantage, 0.0
    status.squares += advantage**2
    if status.hedging:
        status.recovery = max(status.recovery - advantage, 0.0)
        status.recovery_squares = (status.recovery_squares + advantage**2) * (status.recovery > 0)
        noise = math.sqrt(_FIRST_RECOVERY_SQUARES + status.recovery_squares)
        is_free = status.rounds > status.held_until and signs.reaction < _SUSPICION
        if is_free and status.recovery > _RELEASE * noise:
            status.hedging, status.lag = False, 0.0
    else:
        status.lag += advantage
        alarm = _ALARM - (_ALARM + _LEAD) * (signs.unrest if signs.reaction < _REACTION else 1.0)
        if status.lag > alarm * math.sqrt(status.squares):
            status.hedging, status.held_until = True, _HOLD * status.rounds
            status.recovery = status.recovery_squares = 0.0


@subroutine
def _hedge(options: Options, mixability: float, foresight: float) -> float:
    """Set `by_hedge` to exponential weights on the pool's scores; return their soft maximum."""
    weights, temperature, best = options.by_hedge, mixability / _HEDGE_RATE + 1e-100, -np.inf
    for k in range(len(weights)):
        hope = options.scores[k] + foresight * options.values[k]
        weights[k] = hope if options.in_pool[k] else -np.inf
        best = max(best, weights[k])
    for k in range(len(weights)):
        weights[k] = math.exp((weights[k] - best) / temperature)
    whole = total(weights)
    scale(weights, 1 / whole)
    return best + temperature * math.log(whole)


@subroutine
def propose(
    guard: Safeguard, channels: Channels, options: Options, signs: Signs, mix: Floats
) -> None:
    """Top Hedge's and the belief's weights up to their least exploration, and set `mix`."""
    status, design = guard.status[0], channels.design
    decay = (status.rounds + 1) ** (-1 / 3)
    _hedge(options, status.mixability, (1 - signs.unrest) * _FORESIGHT / decay)
    most = _HEDGE_EXPLORATION * decay
    wariness = max(signs.reaction - _SUSPICION, signs.unrest)
    wanted = max(_RESPONSE * status.lag * decay**3, most * wariness)
    least = max(_BELIEF_EXPLORATION * decay, 0.0 if status.hedging else min(wanted, most))
    for weights, rate in ((options.by_belief, least), (options.by_hedge, most)):
        _spread(weights, options.mixes, channels.of_action, mix, guard.shares)
        for c in range(len(design)):
            weights[channels.explorers[c]] += max(rate * design[c] - guard.shares[c], 0.0)
        scale(weights, 1 / total(weights))
    played = options.by_hedge if status.hedging else options.by_belief
    _spread(played, options.mixes, channels.of_action, mix, guard.shares)
    damping = 0.0 if status.hedging else _DAMPING * decay**2
    for c in range(len(design)):
        guard.trusts[c] = guard.shares[c] / (guard.shares[c] + damping * design[c] + 1e-300)


@subroutine
def _spread(weights: Floats, mixes: Floats, of_action: Ints, mix: Floats, shares: Floats) -> None:
    """The mix of actions (A,) and each channel's share (C,) under these weights on the options."""
    combine(weights, mixes, mix)
    scale(shares, 0.0)
    for action in range(len(mix)):
        shares[of_action[action]] += mix[action]


@subroutine
def tabulate(
    guard: Safeguard, channels: Channels, options: Options, mean: Floats, work: Any
) -> None:
    """Factor the new block's M, and work out what each signal would estimate."""
    centres, scores, slope = channels.centres, channels.scores, work.direction
    for c in range(len(centres)):
        scale(guard.expected[c], 0.0)
        for s in range(centres.shape[1]):
            work.precisions[c, s] = guard.shares[c] / centres[c, s] if centres[c, s] else 0.0
            add_scaled(guard.expected[c], dot(channels.slopes[c, s], mean), scores[c, s])
    factor(work.precisions, channels.slopes, 0.0, guard.root)
    by_hedge, by_belief, values = options.by_hedge, options.by_belief, options.values
    combine(by_hedge, options.slopes, guard.hedged[:-1])
    guard.hedged[-1] = dot(by_hedge, options.levels)
    combine(by_belief, options.slopes, slope)
    subtract(guard.hedged, slope, slope)
    lead = dot(by_hedge, values) - dot(by_belief, values)
    _estimate(guard, scores, lead, slope, True, guard.advantages)
    played = by_hedge if guard.status[0].hedging else by_belief
    combine(played, options.slopes, slope)
    _estimate(guard, scores, dot(played, values), slope, False, work.precisions)
    for action in range(len(guard.floors)):
        assign(guard.floors[action], work.precisions[channels.of_action[action]])


@subroutine
def _estimate(
    guard: Safeguard, scores: Floats, value: float, slope: Floats, damped: bool, out: Floats
) -> None:
    """Each signal's estimate (C, S) of a floor with this slope, and this value at m."""
    solve(guard.root, slope)
    for c in range(len(out)):
        trust, usual = guard.trusts[c] if damped else 1.0, dot(guard.expected[c], slope)
        for s in range(out.shape[1]):
            out[c, s] = value + trust * (dot(scores[c, s], slope) - usual)
