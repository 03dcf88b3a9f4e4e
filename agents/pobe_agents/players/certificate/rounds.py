"""The learner's state, and its compiled rules: for a round, and for an update between rounds."""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, assign, scale, total
from pobe_agents.engine.cases import Case
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.certificate import belief, choice, reaction, safeguard
from pobe_agents.players.certificate.geometry import Channels, Options
from pobe_agents.players.certificate.ledger import (
    Ledger,
    Payoffs,
    close_decision,
    make_safe,
    open_decision,
)
from pobe_agents.players.certificate.tuning import Tuning
from pobe_agents.players.certificate.workspace import Plan, Workspace
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import kernel, subroutine


class Ticket(NamedTuple):
    """What a decision's signal will be scored by. In a logged round it is all NaN."""

    share: Floats  # (1,): the probability of its channel; NaN if some action was barred
    estimates: Floats  # (S,): its row of `plan.estimates`
    advantages: Floats  # (S,): and of `plan.advantages`
    hedged: Floats  # (D + 1,): `plan.hedged`


class CertificateState(NamedTuple):
    """The evidence, and from `mix` on, what is worked out from the evidence and the game."""

    clock: Any  # one record: see `new_clock`
    block: Floats  # (C, S): counts of the signals that the belief has yet to learn from
    belief: belief.Belief
    options: Options
    guard: safeguard.Safeguard
    reaction: reaction.Reaction
    ledger: Ledger
    mix: Floats  # (A,)
    case: Case
    ticket: Ticket
    plan: Plan
    channels: Channels
    payoffs: Payoffs


class Pace(NamedTuple):
    """What the game sets of the learner's timing."""

    slowness: float  # 1 in a small game, and more where an update takes long
    growth: float  # of t: the most signals in a block
    power: float  # of t: the least regret that Hedge explores for


def new_clock() -> Any:
    """Times, in signals. The belief is updated after each block, and Hedge after each step."""
    return record(signals=0, block_start=0, block_end=0, step_start=0, step_end=0, review=8)


@kernel
def commit(state: CertificateState, action: int) -> None:
    """Write the decision's ticket, and count it in the ledger."""
    ticket, plan, channel = state.ticket, state.plan, state.channels.of_action[action]
    # Where an action is barred, the draw is not from the mix that the estimates were made for.
    is_free = total(state.case.allowed) == len(state.mix)
    ticket.share[0] = plan.shares[channel] if is_free else np.nan
    assign(ticket.estimates, (plan.estimates if is_free else state.payoffs.least)[action])
    assign(ticket.advantages, plan.advantages[channel])
    assign(ticket.hedged, plan.hedged)
    open_decision(state.ledger, state.payoffs, action, ticket.estimates)


@kernel
def update(state: CertificateState, action: int, signal: int, reward: float, outcome: int) -> bool:
    """Count a signal, and say whether the step has ended."""
    ticket, guard, channel = state.ticket, state.guard, state.channels.of_action[action]
    state.block[channel, signal] += 1
    if not math.isnan(ticket.estimates[signal]):
        close_decision(state.ledger, state.payoffs, action, ticket.estimates, signal)
    if ticket.share[0] > 0:
        # A late signal must not be magnified by a share that has shrunk since its decision.
        status, weight = guard.status[0], min(state.plan.shares[channel] / ticket.share[0], 1.0)
        score, expected = state.channels.scores[channel, signal], state.plan.expected[channel]
        status.advantage += ticket.advantages[signal]
        status.rounds += weight
        add_scaled(guard.stale, weight, ticket.hedged)
        for i in range(len(score)):
            guard.residual[i] += weight * (score[i] - expected[i])
        reaction.watch(state.reaction, state.channels.gains[action], score, expected, status.rounds)
    clock = state.clock[0]
    clock.signals += 1
    return bool(clock.signals >= clock.step_end)


@kernel
def play(state: CertificateState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    """The compiled loop."""
    return play_decisions(commit, update, state, arena, start, stop)


@kernel
def close_held(
    ledger: Ledger, payoffs: Payoffs, actions: Ints, estimates: Floats, signals: Ints
) -> None:
    """Close N decisions in a ledger, given their tickets' estimates (N, S)."""
    for n in range(len(actions)):
        if not math.isnan(estimates[n, signals[n]]):
            close_decision(ledger, payoffs, actions[n], estimates[n], signals[n])


@subroutine
def next_step(
    state: CertificateState, work: Workspace, tuning: Tuning, pace: Pace, learns: bool
) -> bool:
    """Plan the next step, and say whether a review of the pool is due.

    If it `learns`, it first takes in the step that has ended. Otherwise it changes no evidence,
    and makes the same plan again.
    """
    clock, status, channels = state.clock[0], state.guard.status[0], state.channels
    options, plan, t = state.options, state.plan, clock.signals
    ends_block = learns and t >= clock.block_end
    if ends_block:
        belief.weigh(state.belief, channels, work.means, state.block)
        belief.remember(state.belief, state.block, t - clock.block_start, t, tuning)
        reaction.end_block(state.reaction)
        for channel in range(len(state.block)):
            scale(state.block[channel], 0.0)
        length = min(pace.growth * t, tuning.block * pace.slowness * math.sqrt(t))
        clock.block_start, clock.block_end = t, t + 1 + int(length)
    if learns:
        bound = safeguard.regret_bound(status, pace.power)
        safeguard.score_step(state.guard, options, plan, work, bound, tuning)
        safeguard.judge(status, reaction.strength(state.reaction), tuning)
        length = min(tuning.step * pace.slowness / status.share, clock.block_end - t)
        clock.step_start, clock.step_end = t, t + int(length)
    if ends_block or not learns:
        belief.fit(state.belief, channels, work, tuning)
        leader = choice.find_threats(work, state.belief.weights, options, tuning)
        choice.choose(work, channels, options, leader, clock.block_start, tuning)
    bound = safeguard.regret_bound(status, pace.power)
    safeguard.propose(status, channels, options, plan, work, bound, tuning)
    safeguard.tabulate(channels, options, plan, work, state.mix)
    estimates, biases = plan.estimates, work.per_outcome
    make_safe(state.ledger, state.payoffs, state.mix, estimates, clock.step_start, biases)
    return bool(t >= clock.review)
