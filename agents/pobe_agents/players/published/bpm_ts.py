"""BPM-TS: Thompson sampling with a Gaussian belief about q."""

from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import (
    add_scaled,
    cholesky,
    draw_normal,
    multiply,
    share_among_best,
    solve_lower,
)
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.published.specialist import Specialist
from pobe_gym.arrays import Floats
from pobe_gym.checks import as_number
from pobe_gym.games import GameLike
from pobe_gym.solvers.rank import RANK_TOLERANCE


class BPMState(NamedTuple):
    mix: Floats
    rng: np.random.Generator
    gains: Floats  # (A, B): −L
    evidence_of: Floats  # (A, S, B): the columns of J_a
    precision_of: Floats  # (A, B, B): J_a H_a
    precision: Floats  # (B, B): Λ
    evidence: Floats  # (B,): h
    factor: Floats  # (B, B)
    vectors: Floats  # (2, B)
    scores: Floats  # (A,)


@kernel
def _choose(state: BPMState) -> None:
    whitened, sample = state.vectors[0], state.vectors[1]
    cholesky(state.precision, state.factor)
    solve_lower(state.factor, state.evidence, whitened)
    draw_normal(state.factor, whitened, state.rng, sample)
    multiply(state.gains, sample, state.scores)
    share_among_best(state.scores, state.mix)


@kernel
def _update(state: BPMState, action: int, signal: int, reward: float, outcome: int) -> bool:
    add_scaled(state.evidence, 1.0, state.evidence_of[action, signal])
    for row in range(len(state.evidence)):
        add_scaled(state.precision[row], 1.0, state.precision_of[action, row])
    _choose(state)
    return False


@kernel
def _play(state: BPMState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class BPMThompson(Specialist):
    """Plays the best reply to a draw from a Gaussian, which need not lie on the simplex.

    The prior has a uniform mean and covariance `prior_variance`·I. A round adds J_a H_a to the
    precision, where J_a = H_a⁺. `policy()` is the reply to the current draw.
    """

    source = "Vanchinathan, Bartók and Krause (2014)"
    guarantee = "none; it never plays a dominated action for its information"
    update, play = _update, _play

    def __init__(self, game: GameLike, seed: int | None = None, prior_variance: float = 1) -> None:
        super().__init__(game, seed)
        actions, size = self.losses.shape
        prior = 1 / as_number(prior_variance, "prior_variance", 1e-9, 1e9)
        inverses = np.linalg.pinv(self.laws, rcond=RANK_TOLERANCE).astype(np.float64)
        self.state = BPMState(
            mix=np.zeros(actions),
            rng=self.rng,
            gains=-self.losses,
            evidence_of=inverses.transpose(0, 2, 1).copy(),
            precision_of=inverses @ self.laws,
            precision=prior * np.eye(size),
            evidence=np.full(size, prior / size),
            factor=np.zeros((size, size)),
            vectors=np.zeros((2, size)),
            scores=np.zeros(actions),
        )
        _choose(self.state)
