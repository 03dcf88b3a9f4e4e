"""The certificate learner: its round, its block, and its reviews."""

import math
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, assign, dot, scale
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.certificate import safeguard
from pobe_agents.players.certificate.belief import (
    Belief,
    fit,
    prior_belief,
    remember,
    set_aside,
    weigh,
)
from pobe_agents.players.certificate.choice import Workspace, choose
from pobe_agents.players.certificate.geometry import Channels, Options, geometry_of
from pobe_agents.players.certificate.ledger import (
    Floor,
    Ledger,
    Payoffs,
    close_decision,
    empty_ledger,
    make_safe,
    open_decision,
    payoffs_of,
    read_floor,
)
from pobe_agents.players.certificate.migrations import upgraded
from pobe_agents.players.certificate.reaction import HABITS, Reaction, evidence, watch
from pobe_agents.players.saving import stored_parts
from pobe_gym import InputError
from pobe_gym.arrays import Floats, record
from pobe_gym.compiler import BoundKernel, kernel
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number, shown
from pobe_gym.solvers.hull import nearest_mix

_PACE = 0.1  # Times √t: a block's signals, up to t^(1/3), the fastest growth that the proof allows.
_HASTE = 0.6  # Times that while Hedge plays, as an opponent gains on a mix that stands still,
_HASTY_SIGNALS = 30_000  # but only this far, since shorter blocks would slow a long run.
_GROWTH = 0.1  # Times t: the same in a large game, while that is less.
_WORK = 1e6  # Multiplications in a regression past which a game is large, and its blocks longer.
_LARGE = 2.0  # The pace, or 1 + its multiplications over _WORK, of such a game.
_SHOCK = 0.01  # Of its chance under the prior: a signal forecast below this ends the block at once.
_MEMORIES = 8  # The shortest then spans a few blocks at a million rounds.
_FEWER_MEMORIES = 4  # In a large game.
_CHANGED = 0.4  # Of its signals: more than a belief sets aside if it has seen no change.


class Ticket(NamedTuple):
    """What a decision's signal will be scored by."""

    share: Floats  # (1,): the probability of its channel
    floors: Floats  # (S,): for each signal, the estimate of the floor played
    advantages: Floats  # (S,): and of Hedge's floor minus the belief's
    hedged: Floats  # (D + 1,): the slope and the level of Hedge's floor


class CertificateState(NamedTuple):
    """All that the learner knows."""

    mix: Floats  # (A,)
    clock: Any  # one record
    block: Floats  # (C, S): counts of the signals not yet learnt from
    ticket: Ticket
    channels: Channels
    options: Options
    belief: Belief
    guard: safeguard.Safeguard
    reaction: Reaction
    ledger: Ledger
    payoffs: Payoffs


@kernel
def _commit(state: CertificateState, action: int) -> None:
    ticket, guard, channel = state.ticket, state.guard, state.channels.of_action[action]
    ticket.share[0] = guard.shares[channel]
    assign(ticket.floors, guard.floors[action])
    assign(ticket.advantages, guard.advantages[channel])
    assign(ticket.hedged, guard.hedged)
    open_decision(state.ledger, state.payoffs, action, ticket.floors)


@kernel
def _update(state: CertificateState, action: int, signal: int, reward: float, outcome: int) -> bool:
    ticket, guard, channel = state.ticket, state.guard, state.channels.of_action[action]
    score, expected = state.channels.scores[channel, signal], guard.expected[channel]
    state.block[channel, signal] += 1
    if ticket.share[0] > 0:  # NaN in a logged round.
        close_decision(state.ledger, state.payoffs, action, ticket.floors, signal)
        # A late signal must not be magnified by a share that has shrunk since its decision.
        status, weight = guard.status[0], min(guard.shares[channel] / ticket.share[0], 1.0)
        status.advantage += ticket.advantages[signal]
        status.rounds += weight
        add_scaled(guard.stale, weight, ticket.hedged)
        for i in range(len(score)):
            guard.residual[i] += weight * guard.trusts[channel] * (score[i] - expected[i])
        watch(state.reaction, state.channels.gains[action], score, expected, status.rounds)
    clock = state.clock[0]
    clock.signals += 1
    is_shock = clock.pace < _LARGE and 1 + dot(score, state.belief.mean) < _SHOCK
    return bool(is_shock or clock.signals >= clock.block_start + clock.block_length)


@kernel
def _play(state: CertificateState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(_commit, _update, state, arena, start, stop)


def _next_block(state: CertificateState, work: Workspace) -> bool:
    """Learn from the block that has ended, choose the next mix, and say if a review is due."""
    clock, channels, options = state.clock[0], state.channels, state.options
    belief, guard, t, pace = state.belief, state.guard, clock.signals, clock.pace
    ended = t - clock.block_start
    signs = evidence(state.reaction, set_aside(belief, clock.block_start), ended, t)
    safeguard.score_block(guard, options, belief.mean, work.direction)
    safeguard.judge(guard.status[0], signs)
    weigh(belief, channels, state.block)
    remember(belief, state.block, ended, t)
    fit(belief, channels, work.precisions, work.roots, work.direction)
    choose(work, belief, channels, options, t)
    safeguard.propose(guard, channels, options, signs, state.mix)
    safeguard.tabulate(guard, channels, options, belief.mean, work)
    make_safe(state.ledger, state.payoffs, state.mix, guard.floors, work.biases)
    for channel in range(len(state.block)):
        scale(state.block[channel], 0.0)
    rate = _PACE * pace**2 * (_HASTE if guard.status[0].hedging and t < _HASTY_SIGNALS else 1.0)
    length = min(clock.growth * t, rate * math.sqrt(t), pace * t ** (1 / 3))
    clock.block_start, clock.block_length = t, 1 + int(length)
    return bool(t >= clock.review)


def _workspace(state: CertificateState) -> Workspace:
    (memories, size), options = state.belief.means.shape, len(state.options.levels)
    return Workspace(
        roots=np.zeros((memories, size, size)),
        precisions=np.zeros(state.block.shape),
        direction=np.zeros(size),
        information=np.zeros(len(state.mix)),
        threats=np.zeros(options),
        sharpness=np.zeros(options),
        biases=np.zeros(state.payoffs.rewards.shape[1]),
        doubters=np.zeros(options, dtype=np.int64),
    )


class CertificateLearner(CompiledAgent):
    """Follows a belief that allows for change, under a safeguard that attains the POBE.

    It fits every game, and needs no horizon and no tuning.

    Args:
        tuned: Follow the belief while it keeps up with Hedge. `False` plays Hedge throughout.
    """

    source = "this project; the rate is known from Kwon and Perchet (2017)"
    guarantee = "POBE regret of order T^(2/3), up to logarithms, in any game against any opponent"
    growing = ("options",)
    commit, update, play = _commit, _update, _play
    _step: BoundKernel | None = None

    def __init__(self, game: GameLike, seed: int | None = None, tuned: bool = True) -> None:
        super().__init__(game, seed)
        if not isinstance(tuned, bool):
            raise InputError(f"tuned must be True or False, not {shown(tuned)}")
        self._geometry = geometry = geometry_of(self.game)
        count, signals, size = geometry.channels.slopes.shape
        options = deepcopy(geometry.options)
        work = (count * signals + len(options.levels)) * size**2 / _WORK
        memories = _MEMORIES if work < 1 else _FEWER_MEMORIES
        self.state = CertificateState(
            mix=np.zeros(self.game.n_actions),
            clock=record(
                signals=0,
                block_start=0,
                block_length=0,
                review=8.0 if size else np.inf,  # With nothing to see, the first pool is complete.
                pace=1 + work,
                growth=min(_GROWTH + work / 2e4, 1.0),
            ),
            block=np.zeros((count, signals)),
            ticket=Ticket._make(map(np.zeros, (1, signals, signals, size + 1))),
            channels=deepcopy(geometry.channels),
            options=options,
            belief=prior_belief(geometry.channels, memories, self.action_rng.spawn(1)[0]),
            guard=safeguard.idle_safeguard(self.game.n_actions, count, signals, size, tuned=tuned),
            reaction=Reaction._make(map(np.zeros, [(HABITS, size), *[HABITS - 1] * 3, 1])),
            ledger=empty_ledger(),
            payoffs=payoffs_of(self.game, geometry.origin, geometry.unit),
        )
        self.solve()

    @property
    def form(self) -> str:
        """How it is playing now.

        It follows its belief as "stationary", or as "drifting" while it discounts its past.
        The form is "hedge" while the safeguard plays, and "plain" if `tuned=False`.
        """
        status = self.state.guard.status[0]
        if status.hedging:
            return "plain" if status.held_until == np.inf else "hedge"
        lost = set_aside(self.state.belief, self.state.clock[0].block_start)
        return "drifting" if lost > _CHANGED else "stationary"

    def floor(self, confidence: float = 0.95) -> Floor:
        """The average reward that its decisions have provably earned, from their signals alone.

        The floor is that of the mixes played, so exploring is paid for. A decision whose signal
        has not come counts at its worst, and a logged round not at all. `lower` bounds the
        rewards as drawn, noise included. It holds with probability `confidence` at all times at
        once, against any opponent that does not see the current action.
        """
        confidence = as_number(confidence, "confidence", 0, 1 - 1e-15)
        if not self.state.ledger.sums[0].decisions:
            return Floor(self.game.reward_floor, self.game.reward_floor, 0)
        return read_floor(self.state.ledger, self.state.payoffs, confidence)

    def restore(self, stored: dict[str, Any], version: int) -> dict[str, Any]:
        return upgraded(stored, version, dict(stored_parts(self)))

    def solve(self) -> None:
        """End a block, and now and then review the pool."""
        if self._step is None or self._step.held[0] is not self.state:
            self._step = BoundKernel(_next_block, self.state, _workspace(self.state))
        if self._step.call():
            self._review()

    def _review(self) -> None:
        """Add to the pool the best certificates at the belief and at the run's average."""
        state, geometry = self.state, self._geometry
        clock, guard, positions = state.clock[0], state.guard, state.channels.positions
        options, t, rounds = state.options, int(clock.signals), guard.status[0].judged
        for z in (state.belief.mean, guard.total / max(rounds, 1)):
            heights = options.levels + options.slopes @ z
            if geometry.hopeless or not options.in_pool[heights.argmax()]:
                q = nearest_mix(positions.T, z)
                q += (q.mean() - q) / t
                options = geometry.with_best_at(q, options, positions, 0.02 / math.sqrt(t))
        grew = options is not state.options
        if grew:
            options.scores[:] = rounds * options.levels + options.slopes @ guard.total
            self.state = state._replace(options=options)
            state.channels.design[:] = geometry.design(state.channels, options)
        clock.review = t + 8 + min(t // (16 if grew else 3), int(10 * t ** (2 / 3)))
