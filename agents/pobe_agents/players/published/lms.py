"""Lugosi, Mannor and Stoltz: exponential weights on supergradients of the worst-case reward."""

import math
from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, dot, softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.base import CompiledAgent
from pobe_gym.arrays import Floats, Ints
from pobe_gym.checks import as_count
from pobe_gym.envelopes.programs import least_reward
from pobe_gym.games import GameLike
from pobe_gym.solvers.hull import nearest_mix

_FIRST_HORIZON = 64


class LMSState(NamedTuple):
    mix: Floats
    scores: Floats  # (A,): Y
    counts: Floats  # (A, S): in this block
    left: Ints  # (1,): rounds until Python is needed
    rate: Floats  # (1,): η
    columns: Floats  # (B, A): each outcome's rewards
    signal_of: Ints  # (B,) with one deterministic channel, and otherwise empty


@kernel
def _update(state: LMSState, action: int, signal: int, reward: float, outcome: int) -> bool:
    state.counts[action, signal] += 1
    state.left[0] -= 1
    if len(state.signal_of):
        # Blocks of one round, in which the LP's answer is the worst outcome with this signal.
        worst, least = 0, np.inf
        for candidate in range(len(state.signal_of)):
            earned = dot(state.mix, state.columns[candidate])
            if state.signal_of[candidate] == signal and earned < least:
                worst, least = candidate, earned
        add_scaled(state.scores, 1.0, state.columns[worst])
        softmax(state.scores, state.rate[0], state.mix)
    return bool(state.left[0] == 0)


@kernel
def _play(state: LMSState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class LugosiMannorStoltz(CompiledAgent):
    """Repeats (1 − γ)·softmax(ηY) + γ/A for blocks of m rounds, then adds the worst case to Y.

    For a horizon T, m = T^(3/5), γ = T^(−1/5) and η = √(8 ln A/⌈T/m⌉). With one channel γ = 0 and
    m = √T, or 1 if its signals are deterministic. After `horizon` rounds (by default 64) it
    starts afresh with twice as many.
    """

    source = "Lugosi, Mannor and Stoltz (2008)"
    guarantee = "POBE regret of order T^(4/5), up to logarithms, in any game"
    update, play = _update, _play

    def __init__(self, game: GameLike, seed: int | None = None, horizon: int | None = None) -> None:
        super().__init__(game, seed)
        game = self.game
        per_round = len(game.channels) == 1 and not game.has_random_signals
        self.state = LMSState(
            mix=np.zeros(game.n_actions),
            scores=np.zeros(game.n_actions),
            counts=np.zeros((game.n_actions, game.n_signals)),
            left=np.zeros(1, dtype=np.int64),
            rate=np.zeros(1),
            columns=game.unit_rewards.T.copy(),
            signal_of=game.signals[0].argmax(axis=1)[: None if per_round else 0],
        )
        self._restart(
            _FIRST_HORIZON if horizon is None else as_count(horizon, "horizon", high=2**50)
        )

    def solve(self) -> None:
        """End a block."""
        if self._remaining == 0:
            self._restart(2 * self._horizon)
            return
        game, state = self.game, self.state
        if len(game.channels) == 1:
            laws, frequencies = game.channels[0], state.counts.sum(axis=0)
        else:
            laws = game.signals.transpose(0, 2, 1).reshape(-1, game.n_outcomes)
            frequencies = (state.counts / state.mix[:, None]).ravel()
        q = nearest_mix(laws, frequencies / self._block)
        worst = least_reward(state.mix @ game.unit_rewards, game.visible_basis, q)
        state.scores[:] += game.unit_rewards @ worst
        self._open_block()

    def _restart(self, horizon: int) -> None:
        several, per_round = len(self.game.channels) > 1, len(self.state.signal_of) > 0
        self._horizon = self._remaining = horizon
        self._exploration = horizon**-0.2 if several else 0.0
        self._block = horizon if per_round else math.ceil(horizon ** (0.6 if several else 0.5))
        updates = horizon if per_round else math.ceil(horizon / self._block)
        self.state.rate[0] = math.sqrt(8 * math.log(self.game.n_actions) / updates)
        self.state.scores[:] = 0
        self._open_block()

    def _open_block(self) -> None:
        state = self.state
        softmax(state.scores, state.rate[0], state.mix)
        state.mix[:] = (1 - self._exploration) * state.mix + self._exploration / len(state.mix)
        state.counts[:] = 0
        state.left[0] = min(self._block, self._remaining)
        self._remaining -= int(state.left[0])
