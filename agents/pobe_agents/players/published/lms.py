"""Lugosi, Mannor and Stoltz: exponential weights on supergradients of the worst-case reward."""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, blend, dot, softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.fit import Limit, one_table
from pobe_agents.players.published.late_signals import (
    Ticket,
    close_round,
    is_logged,
    new_clock,
    new_ticket,
    open_round,
    slowed,
)
from pobe_agents.players.published.lms_linear import Classes, estimate_variance, linear_classes
from pobe_agents.players.published.tuning import as_scale, costs_of, in_units, worst_contender
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.envelopes.programs import least_reward
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_count
from pobe_gym.solvers.hull import nearest_mix

_LEAST_HORIZON = 64  # Tuned for fewer rounds, it would do little but explore.
_RETUNINGS = 4  # Without blocks, η and γ stand until t has grown by a quarter.
_MEAN_EXPLORATION = 0.8  # (4/5)·t^(−1/5) has the mean T^(−1/5) over T rounds.


class LMSState(NamedTuple):
    mix: Floats
    ticket: Ticket
    clock: Any
    one_channel: bool
    contenders: Ints  # (P,): all actions but the dear ones, which others beat in every outcome
    explorers: Floats  # (A,): the mix that explores
    gains: Floats  # (B, P): the rewards less each outcome's best
    best: Floats  # (B,): that best
    classes: Classes
    scores: Floats  # (P,): Y
    weights: Floats  # (P,)
    counts: Floats  # (A, S): this block's signals, each over its action's probability
    # The block's `length` and the signals `left` in it, its `rate` η and its `exploration` γ.
    block: Any


@kernel
def _choose(state: LMSState) -> None:
    block = state.block[0]
    softmax(state.scores, block.rate, state.weights)
    blend(state.weights, state.contenders, block.exploration, state.explorers, state.mix)


@kernel
def _worst_outcome(state: LMSState, group: int) -> int:
    members = state.classes.members[state.classes.starts[group] : state.classes.starts[group + 1]]
    worst, least = members[0], np.inf
    if len(members) > 1:
        for outcome in members:
            earned = state.best[outcome] + dot(state.weights, state.gains[outcome])
            if earned < least:
                worst, least = outcome, earned
    return int(worst)


@kernel
def _update(state: LMSState, action: int, signal: int, reward: float, outcome: int) -> bool:
    if is_logged(state) and not state.one_channel:
        return False
    close_round(state)
    weight = 1.0 if state.one_channel else 1 / state.ticket.probability[0]
    shares = state.classes.shares[action, signal]
    if len(shares):
        for group in range(len(shares)):
            if shares[group] != 0:
                worst = _worst_outcome(state, group)
                add_scaled(state.scores, weight * shares[group], state.gains[worst])
        _choose(state)
    else:
        state.counts[action, signal] += weight
    state.block[0].left -= 1
    return bool(state.block[0].left == 0)


@kernel
def _play(state: LMSState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(open_round, _update, state, arena, start, stop)


def _projection_work(game: Game) -> int:
    """A deterministic game mostly needs one factorisation, and any other one for each block."""
    rows = game.n_signals * (game.n_actions if len(game.channels) > 1 else 1)
    work = rows * game.n_outcomes * min(rows, game.n_outcomes)
    return work * (10 if game.has_random_signals else 1)


class LugosiMannorStoltz(CompiledAgent):
    """Lugosi, Mannor and Stoltz: the published algorithm for the POBE in any game.

    It repeats (1 − γ)·softmax(ηY) + γ/A until m signals have come, then adds m times their worst
    case to Y. With T the larger of `horizon` and the rounds so far, m = T^(3/5), γ = T^(−1/5) and
    η = √(8 ln A/(mT)). With one channel γ = 0 and m = √T.

    Where signals are deterministic and the worst case is linear in their law, m = 1. With several
    channels γ = (v·ln A/(2T))^(1/3) and η = ln A/(γT), for estimates of variance v/γ.
    `rate` multiplies η, and `exploration` γ.
    """

    source = "Lugosi, Mannor and Stoltz (2008)"
    guarantee = "POBE regret of order T^(4/5), up to logarithms, in any game; T^(2/3) if m = 1"
    requirements = (
        one_table,
        Limit("steps in a projection of the signals", _projection_work, 5 * 10**9),
    )
    weighs_by_probability = True
    commit, update, play = open_round, _update, _play

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        horizon: int | None = None,
        rate: float = 1,
        exploration: float = 1,
    ) -> None:
        super().__init__(game, seed)
        game = self.game
        self._horizon = None if horizon is None else as_count(horizon, "horizon", high=2**50)
        self._scales = as_scale(rate, "rate"), as_scale(exploration, "exploration")
        best = game.rewards.max(axis=0)
        losses, unit = in_units(game, best - game.rewards, worst_contender(best - game.rewards))
        costs = costs_of(losses)
        contenders, explorers = np.flatnonzero(costs == 1), 1 / costs / (1 / costs).sum()
        classes, gains = linear_classes(game, explorers), -losses[contenders].T.copy()
        self._in_blocks, one_channel = classes.shares.size == 0, len(game.channels) == 1
        if not (self._in_blocks or one_channel):
            self._variance = estimate_variance(game, classes, gains, explorers)
        self.state = LMSState(
            mix=np.zeros(game.n_actions),
            ticket=new_ticket(),
            clock=new_clock(),
            one_channel=one_channel,
            contenders=contenders,
            explorers=explorers,
            gains=gains,
            best=(best - best.min()) / unit,
            classes=classes,
            scores=np.zeros(len(contenders)),
            weights=np.zeros(len(contenders)),
            counts=np.zeros((game.n_actions, game.n_signals)),
            block=record(length=0, left=0, rate=0.0, exploration=0.0),
        )
        self._open_block()

    def solve(self) -> None:
        """End a block, and tune the next."""
        game, state = self.game, self.state
        if self._in_blocks:
            length = state.block[0].length
            if state.one_channel:
                laws, counts = game.channels[0], state.counts.sum(axis=0)
            else:
                trust = np.sqrt(state.explorers)[:, None]
                laws = (trust[:, None] * game.signals).transpose(0, 2, 1)
                laws, counts = laws.reshape(-1, game.n_outcomes), (trust * state.counts).ravel()
            q = nearest_mix(laws, counts / length)
            earned = state.weights @ game.unit_rewards[state.contenders]
            state.scores[:] += length * least_reward(earned, game.visible_basis, q) @ state.gains
            state.counts[:] = 0
        self._open_block()

    def _open_block(self) -> None:
        state, (rate_scale, exploration_scale) = self.state, self._scales
        block, clock = state.block[0], state.clock[0]
        length, rate, exploration = self._tuning(int(clock.heard))
        block.length = block.left = length
        block.rate = rate_scale * slowed(rate, clock.staleness, len(state.mix))
        block.exploration = min(1.0, exploration_scale * exploration)
        _choose(state)

    def _tuning(self, heard: int) -> tuple[int, float, float]:
        """The signals until the next `solve`, η and γ."""
        horizon = max(heard, self._horizon or _LEAST_HORIZON)
        log_actions, one_channel = math.log(max(self.game.n_actions, 2)), self.state.one_channel
        if self._in_blocks:
            length = math.ceil(horizon ** (1 / 2 if one_channel else 3 / 5))
            share = 0 if one_channel else 1 if horizon == self._horizon else _MEAN_EXPLORATION
            return length, math.sqrt(8 * log_actions / (length * horizon)), share * horizon**-0.2
        length = max(heard, _LEAST_HORIZON) // _RETUNINGS
        if one_channel:
            return length, math.sqrt(8 * log_actions / horizon), 0.0
        exploration = min(1.0, (self._variance * log_actions / (2 * horizon)) ** (1 / 3))
        return length, log_actions / (exploration * horizon), exploration
