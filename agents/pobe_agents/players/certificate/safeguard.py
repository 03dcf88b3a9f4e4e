"""Hedge on importance-weighted estimates, and the rule that gives it its share of the play.

A signal estimates its round's z by m + M⁻¹(score − expected), where m is the belief's mean.
Hedge's rate is that of AdaHedge (de Rooij, van Erven, Grünwald and Koolen 2014).
"""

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
from pobe_agents.players.certificate.tuning import Tuning
from pobe_agents.players.certificate.workspace import Plan, Workspace
from pobe_gym.arrays import Floats, record
from pobe_gym.compiler import subkernel, subroutine

_FIRST_SQUARES = 10.0  # So that a few rounds cannot raise the alarm.


class Safeguard(NamedTuple):
    """The view of the run that no opponent can bias. A step is the time between two updates."""

    status: Any  # one record: see `idle_safeguard`
    total: Floats  # (D,): the estimated sum of z over the past steps
    residual: Floats  # (D,): this step's sum of score − expected
    stale: Floats  # (D + 1,): this step's sum of `plan.hedged`, as it was at each decision


def idle_safeguard(size: int, *, tuned: bool) -> Safeguard:
    """The safeguard before any round. Unless `tuned`, Hedge plays and never lets go."""
    status = record(
        rounds=0.0,  # whose signals have come
        judged=0.0,  # those of them that `total` sums over
        mixability=0.0,  # the sum of Hedge's mixability gaps, bonuses included
        advantage=0.0,  # Hedge's estimated gain on the belief in this step
        squares=_FIRST_SQUARES,  # of those gains, while the belief leads
        held_squares=0.0,  # and while Hedge plays alone
        lag=0.0,  # see `judge`
        hedging=not tuned,
        held_until=0.0 if tuned else np.inf,
        share=0.0,  # Hedge's share of the play
    )
    return Safeguard(status, np.zeros(size), np.zeros(size), np.zeros(size + 1))


@subkernel
def regret_bound(status: Any, power: float) -> float:
    """ℓ, the order of the regret so far, which sets the exploration and the bonus.

    It grows as √t where the estimates are sharp, and as t^(2/3) at worst. So Hedge explores only as
    much as the game and the opponent demand. It is at least t^power.
    """
    return float((status.judged + 1) ** power + status.mixability + math.sqrt(status.squares))


@subroutine
def score_step(
    guard: Safeguard, options: Options, plan: Plan, work: Workspace, bound: float, tuning: Tuning
) -> None:
    """Add the step's estimates and bonuses to the scores, and its mixability gap to their sum."""
    status, summed = guard.status[0], guard.residual
    rounds, status.judged = status.rounds - status.judged, status.rounds
    solve(work.root, summed)
    add_scaled(summed, rounds, work.mean)
    add_scaled(guard.total, 1.0, summed)
    if not tuning.heeds_delay:
        scale(guard.stale, 0.0)
        add_scaled(guard.stale, rounds, plan.hedged)
    gain = guard.stale[-1] + dot(summed, guard.stale) / (rounds + 1e-300)
    temperature, bonus = status.mixability / tuning.rate, tuning.bonus * status.share / bound
    before = _hedge(options, temperature, work.by_hedge)
    for k in range(len(options.scores)):
        options.scores[k] += rounds * options.levels[k] + dot(options.slopes[k], summed)
        if options.in_pool[k]:
            subtract(options.slopes[k], plan.hedged, work.direction)
            options.scores[k] += bonus * rounds * whiten(work.root, work.direction)
    status.mixability += max(_hedge(options, temperature, work.by_hedge) - before - gain, 0.0)
    scale(summed, 0.0)
    scale(guard.stale, 0.0)


@subkernel
def judge(status: Any, reaction: float, tuning: Tuning) -> None:
    """Set Hedge's share of the next step, from the evidence against the belief.

    While the belief leads, the lag is what Hedge alone would have earned more than was earned.
    While Hedge plays, it is minus what the belief would have gained since their widest gap. Hedge
    keeps the play until t has doubled, which bounds the number of hand-overs.
    """
    advantage, status.advantage = status.advantage, 0.0
    if status.hedging:
        status.lag = min(status.lag + advantage, 0.0)
        status.held_squares += advantage**2
    else:
        status.lag += (1 - status.share) * advantage
        status.squares += advantage**2
    error = math.sqrt(status.squares + status.hedging * status.held_squares)
    evidence = status.lag / error + max(reaction - tuning.suspicion, 0.0)
    is_cleared = evidence < -tuning.release and status.rounds > status.held_until
    if is_cleared if status.hedging else evidence > tuning.alarm:
        status.hedging, status.held_until = not status.hedging, 2 * status.rounds
        status.lag = evidence = 0.0
    growth = (tuning.most_share / tuning.least_share) ** (max(evidence, 0.0) / tuning.alarm)
    status.share = 1.0 if status.hedging else tuning.least_share * growth


@subroutine
def propose(
    status: Any,
    channels: Channels,
    options: Options,
    plan: Plan,
    work: Workspace,
    bound: float,
    tuning: Tuning,
) -> None:
    """Set `work.by_hedge`, and mix it with `work.by_belief` into `work.played`. Both explore."""
    by_hedge, played, share = work.by_hedge, work.played, status.share
    _hedge(options, status.mixability / tuning.rate, by_hedge)
    combine(by_hedge, options.slopes, plan.hedged[:-1])
    plan.hedged[-1] = dot(by_hedge, options.levels)
    rate, mix = min(bound / (status.judged + 1), 1.0), work.per_action
    _explore(by_hedge, tuning.exploration * rate, channels, options.mixes, mix, plan.shares)
    for k in range(len(played)):
        played[k] = share * by_hedge[k] + (1 - share) * work.by_belief[k]
    _explore(played, tuning.least_exploration * rate, channels, options.mixes, mix, plan.shares)


@subroutine
def tabulate(
    channels: Channels, options: Options, plan: Plan, work: Workspace, mix: Floats
) -> None:
    """Set `mix` from `work.played`, and work out what each signal would then estimate."""
    centres, table, weights = channels.centres, work.per_signal, work.played
    combine(weights, options.mixes, mix)
    _share_out(mix, channels, plan.shares)
    for c in range(len(centres)):
        scale(plan.expected[c], 0.0)
        for s in range(centres.shape[1]):
            table[c, s] = plan.shares[c] / centres[c, s] if centres[c, s] else 0.0
            shift = dot(channels.slopes[c, s], work.mean)
            add_scaled(plan.expected[c], shift, channels.scores[c, s])
    factor(table, channels.slopes, 0.0, work.root)
    for out in (table, plan.advantages):  # First the floor played, then the advantage.
        value, slope = dot(weights, work.values), work.direction
        combine(weights, options.slopes, slope)
        solve(work.root, slope)
        for c in range(len(centres)):
            level = value - dot(plan.expected[c], slope)
            for s in range(centres.shape[1]):
                out[c, s] = level + dot(channels.scores[c, s], slope)
        subtract(work.by_hedge, work.by_belief, weights)
    for action in range(len(mix)):
        assign(plan.estimates[action], table[channels.of_action[action]])


@subroutine
def _hedge(options: Options, temperature: float, weights: Floats) -> float:
    """Set exponential weights on the pool's scores, and return the scores' soft maximum."""
    best, whole, temperature = -np.inf, 0.0, temperature + 1e-100
    for k in range(len(weights)):
        weights[k] = options.scores[k] if options.in_pool[k] else -np.inf
        best = max(best, weights[k])
    for k in range(len(weights)):
        weights[k] = math.exp((weights[k] - best) / temperature)
        whole += weights[k]
    scale(weights, 1 / whole)
    return best + temperature * math.log(whole)


@subroutine
def _explore(
    weights: Floats, rate: float, channels: Channels, mixes: Floats, mix: Floats, shares: Floats
) -> None:
    """Top `weights` up until each channel has `rate` times its design. The last two are scratch."""
    combine(weights, mixes, mix)
    _share_out(mix, channels, shares)
    for c in range(len(shares)):
        weights[channels.explorers[c]] += max(rate * channels.design[c] - shares[c], 0.0)
    scale(weights, 1 / total(weights))


@subkernel
def _share_out(mix: Floats, channels: Channels, shares: Floats) -> None:
    """Each channel's probability (C,) under a mix of actions (A,)."""
    scale(shares, 0.0)
    for action in range(len(mix)):
        shares[channels.of_action[action]] += mix[action]
