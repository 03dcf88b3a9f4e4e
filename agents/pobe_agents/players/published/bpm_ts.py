"""BPM-TS: Thompson sampling with a Gaussian belief about q."""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import (
    add_matrix,
    add_scaled,
    assign,
    cholesky,
    draw_normal,
    multiply,
    share_among_best,
    whiten,
)
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.published.base import POSTERIOR_REQUIREMENTS, ObservableGameAgent
from pobe_agents.players.published.late_signals import (
    Ticket,
    close_round,
    new_clock,
    new_ticket,
    open_round,
)
from pobe_agents.players.published.tuning import as_scale
from pobe_gym.arrays import Floats, Ints
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number
from pobe_gym.solvers.rank import RANK_TOLERANCE

_NEVER_BEST = -1e300


class BPMState(NamedTuple):
    mix: Floats
    ticket: Ticket
    clock: Any
    rng: np.random.Generator
    gains: Floats  # (A, B): −L
    dominated: Ints
    evidence_of: Floats  # (A, S, B): the columns of J_a
    precision_of: Floats  # (A, B, B): J_a H_a
    precision: Floats  # (B, B): Λ
    evidence: Floats  # (B,): h
    factor: Floats  # (B, B): F, the lower triangle with F·Fᵀ = Λ
    whitened: Floats  # (B,): F⁻¹h
    sample: Floats  # (B,)
    scores: Floats  # (A,)


@kernel
def _factorise(state: BPMState) -> None:
    cholesky(state.precision, state.factor.T)
    assign(state.whitened, state.evidence)
    whiten(state.factor.T, state.whitened)


@kernel
def _reply_to_a_draw(state: BPMState) -> None:
    draw_normal(state.factor.T, state.whitened, state.rng, state.sample)
    multiply(state.gains, state.sample, state.scores)
    for action in state.dominated:  # Off the simplex, even a ruinous action can look best.
        state.scores[action] = _NEVER_BEST
    share_among_best(state.scores, state.mix)


@kernel
def _commit(state: BPMState, action: int) -> None:
    open_round(state, action)
    if state.clock[0].late:
        _reply_to_a_draw(state)


@kernel
def _update(state: BPMState, action: int, signal: int, reward: float, outcome: int) -> bool:
    close_round(state)
    add_scaled(state.evidence, 1.0, state.evidence_of[action, signal])
    add_matrix(state.precision, state.precision_of[action])
    _factorise(state)
    _reply_to_a_draw(state)
    return False


@kernel
def _play(state: BPMState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(_commit, _update, state, arena, start, stop)


class BPMThompson(ObservableGameAgent):
    """Thompson sampling with a Gaussian belief; for stationary opponents.

    It plays the best reply to a draw, which need not lie on the simplex. The prior has a uniform
    mean and covariance `prior_variance`·I. A round adds J_a H_a/noise² to the precision, where
    J_a = H_a⁺. `policy()` is the reply to the current draw.
    """

    requirements = POSTERIOR_REQUIREMENTS
    source = "Vanchinathan, Bartók and Krause (2014)"
    guarantee = "none; it never plays a dominated action for its information"
    shares_mix = False
    commit, update, play = _commit, _update, _play

    def __init__(
        self, game: GameLike, seed: int | None = None, prior_variance: float = 1, noise: float = 1
    ) -> None:
        super().__init__(game, seed)
        actions, size = self.losses.shape
        prior = 1 / as_number(prior_variance, "prior_variance", 1e-9, 1e9)
        inverses = np.linalg.pinv(self.laws, rcond=RANK_TOLERANCE).astype(np.float64)
        inverses /= as_scale(noise, "noise") ** 2
        self.state = BPMState(
            mix=np.zeros(actions),
            ticket=new_ticket(),
            clock=new_clock(),
            rng=self.rng,
            gains=-self.losses,
            dominated=np.array(self.classification.dominated, dtype=np.int64),
            evidence_of=inverses.transpose(0, 2, 1).copy(),
            precision_of=inverses @ self.laws,
            precision=prior * np.eye(size),
            evidence=np.full(size, prior / size),
            factor=np.zeros((size, size)),
            whitened=np.zeros(size),
            sample=np.zeros(size),
            scores=np.zeros(actions),
        )
        _factorise(self.state)
        _reply_to_a_draw(self.state)
