"""TSPM: Thompson sampling from the exact posterior on the simplex, by rejection."""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import (
    add_matrix,
    add_scaled,
    assign,
    cholesky,
    dot,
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
    count_play,
    is_logged,
    new_clock,
    new_ticket,
    open_round,
    share_among_unplayed,
)
from pobe_gym.arrays import Floats, record
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number

# Rejection gets this many draws. Each stall halves them, so that a hopeless spell costs little.
_MOST_DRAWS, _FEWEST_DRAWS = 64, 2
_METROPOLIS_STEPS = 5  # The posterior moves little in a round, so a short chain keeps up.
_TINY = 1e-300  # In place of 0 under a logarithm.


class TSPMState(NamedTuple):
    """A mix is written q = e_B + E·x, with x its first B − 1 entries."""

    mix: Floats
    ticket: Ticket
    clock: Any
    rng: np.random.Generator
    prior: float  # λ
    log_acceptance: float  # ln r
    gains: Floats  # (A, B): −L
    laws: Floats  # (A, S, B)
    evidence_of: Floats  # (A, S, B − 1)
    precision_of: Floats  # (A, B − 1, B − 1)
    precision: Floats  # (B − 1, B − 1): of the proposal
    evidence: Floats  # (B − 1,)
    counts: Floats  # (A, S)
    heard: Floats  # (A,): n_a
    plays: Floats  # (A,): with those whose signals have not come
    sample: Floats  # (B,): the last q
    status: Any  # the `draws` now allowed, the `fallbacks` so far, and the actions `unplayed`
    factor: Floats
    whitened: Floats
    proposal: Floats  # (B,)
    scores: Floats  # (A,)


@kernel
def _misfit(state: TSPMState, q: Floats) -> tuple[float, float]:
    """Σ_a n_a·KL(ν_a‖H_a q) and Σ_a n_a·‖ν_a − H_a q‖², which is never larger."""
    divergence, distance = 0.0, 0.0
    for action in range(len(state.heard)):
        heard = state.heard[action]
        for signal in range(state.counts.shape[1]):
            count = state.counts[action, signal]
            expected = heard * dot(state.laws[action, signal], q)
            distance += (count - expected) ** 2 / max(heard, 1.0)
            if count > 0:
                divergence += count * np.log(count / max(expected, _TINY))
    return divergence, distance


@kernel
def _sample_by_rejection(state: TSPMState) -> bool:
    q, last = state.proposal, len(state.proposal) - 1
    cholesky(state.precision, state.factor)
    assign(state.whitened, state.evidence)
    whiten(state.factor, state.whitened)
    for _ in range(state.status[0].draws):
        draw_normal(state.factor, state.whitened, state.rng, q[:last])
        q[last], least = 1.0, 0.0
        for outcome in range(last):
            q[last] -= q[outcome]
            least = min(least, q[outcome])
        if min(least, q[last]) >= 0:
            divergence, distance = _misfit(state, q)
            if state.log_acceptance + np.log(state.rng.random()) < distance - divergence:
                assign(state.sample, q)
                return True
    return False


@kernel
def _sample_by_metropolis(state: TSPMState) -> None:
    """Move the last sample by shifting mass between two outcomes, on a random scale."""
    q, size, rng = state.sample, len(state.sample), state.rng
    energy = _misfit(state, q)[0] + state.prior * dot(q, q) / 2
    finest = np.log(max(state.clock[0].heard, 1))
    for _ in range(_METROPOLIS_STEPS):
        giver = int(rng.random() * size)
        taker = (giver + 1 + int(rng.random() * (size - 1))) % size
        shift = rng.random() * np.exp(-finest * rng.random())
        if shift <= q[giver]:
            assign(state.proposal, q)
            state.proposal[giver] -= shift
            state.proposal[taker] += shift
            moved = _misfit(state, state.proposal)[0]
            moved += state.prior * dot(state.proposal, state.proposal) / 2
            if moved <= energy or rng.random() < np.exp(energy - moved):
                assign(q, state.proposal)
                energy = moved


@kernel
def _choose(state: TSPMState) -> None:
    status = state.status[0]
    if status.unplayed:
        share_among_unplayed(state)
        return
    if _sample_by_rejection(state):
        status.draws = min(2 * status.draws, _MOST_DRAWS)
    else:
        status.draws = max(status.draws // 2, _FEWEST_DRAWS)
        status.fallbacks += 1
        _sample_by_metropolis(state)
    multiply(state.gains, state.sample, state.scores)
    share_among_best(state.scores, state.mix)


@kernel
def _commit(state: TSPMState, action: int) -> None:
    open_round(state, action)
    count_play(state, action)
    if state.clock[0].late or state.status[0].unplayed:
        _choose(state)


@kernel
def _update(state: TSPMState, action: int, signal: int, reward: float, outcome: int) -> bool:
    if is_logged(state):
        count_play(state, action)
    close_round(state)
    state.heard[action] += 1
    state.counts[action, signal] += 1
    add_scaled(state.evidence, 1.0, state.evidence_of[action, signal])
    add_matrix(state.precision, state.precision_of[action])
    _choose(state)
    return False


@kernel
def _play(state: TSPMState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(_commit, _update, state, arena, start, stop)


class TSPM(ObservableGameAgent):
    """Thompson sampling from the exact posterior; for stationary opponents.

    It plays the best reply to a draw from the posterior, under the prior exp(−prior·‖q‖²/2).
    The Gaussian proposal has twice the paper's precision, which stays exact since KL ≥ ‖·‖².
    An `acceptance` below 1 accepts more and is approximate. Where rejection stalls, a few
    Metropolis steps on the same posterior move the last sample instead.
    """

    requirements = POSTERIOR_REQUIREMENTS
    source = "Tsuchiya, Honda and Sugiyama (2020)"
    guarantee = "ln T for a linearised variant; it never plays a dominated action for information"
    shares_mix = False
    commit, update, play = _commit, _update, _play

    def __init__(
        self, game: GameLike, seed: int | None = None, prior: float = 0.001, acceptance: float = 1
    ) -> None:
        super().__init__(game, seed)
        actions, signals, size = self.laws.shape
        prior = as_number(prior, "prior", 1e-9, 1e9)
        slopes, corner = self.laws[:, :, :-1] - self.laws[:, :, -1:], self.laws[:, None, :, -1]
        self.state = TSPMState(
            mix=np.full(actions, 1 / actions),
            ticket=new_ticket(),
            clock=new_clock(),
            rng=self.rng,
            prior=prior,
            log_acceptance=float(np.log(max(as_number(acceptance, "acceptance", 0, 1), _TINY))),
            gains=-self.losses,
            laws=self.laws,
            evidence_of=2 * (slopes - corner @ slopes),
            precision_of=2 * slopes.transpose(0, 2, 1) @ slopes,
            precision=prior * (np.eye(size - 1) + 1),
            evidence=np.full(size - 1, prior),
            counts=np.zeros((actions, signals)),
            heard=np.zeros(actions),
            plays=np.zeros(actions),
            sample=np.full(size, 1 / size),
            status=record(draws=_MOST_DRAWS, fallbacks=0, unplayed=actions),
            factor=np.zeros((size - 1, size - 1)),
            whitened=np.zeros(size - 1),
            proposal=np.zeros(size),
            scores=np.zeros(actions),
        )

    @property
    def fallbacks(self) -> int:
        """In how many rounds rejection stalled."""
        return int(self.state.status[0].fallbacks)
