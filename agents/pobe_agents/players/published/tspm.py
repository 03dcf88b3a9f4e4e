"""TSPM: Thompson sampling from the exact posterior on the simplex, by rejection."""

from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import (
    add_scaled,
    assign,
    cholesky,
    dot,
    draw_normal,
    multiply,
    share_among_best,
    solve_lower,
)
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.published.specialist import Specialist
from pobe_gym.arrays import Floats, Ints
from pobe_gym.checks import as_number
from pobe_gym.games import GameLike

_MOST_DRAWS = 64
_METROPOLIS_STEPS = 5
_ALLOWED, _FALLBACKS, _UNPLAYED = range(3)


class TSPMState(NamedTuple):
    """A mix is written q = e_B + E·x, with x its first B − 1 entries."""

    mix: Floats
    rng: np.random.Generator
    prior: float  # λ
    log_acceptance: float  # ln r
    rewards: Floats  # (A, B)
    laws: Floats  # (A, S, B)
    evidence_of: Floats  # (A, S, B − 1)
    precision_of: Floats  # (A, B − 1, B − 1)
    precision: Floats  # (B − 1, B − 1): of the proposal
    evidence: Floats  # (B − 1,)
    counts: Floats  # (A, S)
    plays: Floats  # (A,)
    sample: Floats  # (B,): the last q
    tallies: Ints  # the draws now allowed, the fallbacks so far, and the actions not yet played
    factor: Floats
    whitened: Floats
    proposal: Floats  # (B,)
    scores: Floats  # (A,)


@kernel
def _misfit(state: TSPMState, q: Floats) -> tuple[float, float]:
    """Σ_a n_a·KL(ν_a‖H_a q) and Σ_a n_a·‖ν_a − H_a q‖², which is never larger."""
    divergence, distance = 0.0, 0.0
    for action in range(len(state.plays)):
        plays = state.plays[action]
        for signal in range(state.counts.shape[1]):
            count, expected = (
                state.counts[action, signal],
                plays * dot(state.laws[action, signal], q),
            )
            distance += (count - expected) ** 2 / plays
            if count > 0:
                divergence += count * np.log(count / max(expected, 1e-300))
    return divergence, distance


@kernel
def _sample_by_rejection(state: TSPMState) -> bool:
    q, last = state.proposal, len(state.proposal) - 1
    cholesky(state.precision, state.factor)
    solve_lower(state.factor, state.evidence, state.whitened)
    for _ in range(state.tallies[_ALLOWED]):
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
    finest = np.log(state.plays.sum())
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
def _update(state: TSPMState, action: int, signal: int, reward: float, outcome: int) -> bool:
    tallies = state.tallies
    tallies[_UNPLAYED] -= state.plays[action] == 0
    state.plays[action] += 1
    state.counts[action, signal] += 1
    add_scaled(state.evidence, 1.0, state.evidence_of[action, signal])
    for row in range(len(state.evidence)):
        add_scaled(state.precision[row], 1.0, state.precision_of[action, row])
    if tallies[_UNPLAYED]:
        for other in range(len(state.mix)):
            state.mix[other] = (state.plays[other] == 0) / tallies[_UNPLAYED]
        return False
    if _sample_by_rejection(state):
        tallies[_ALLOWED] = min(2 * tallies[_ALLOWED], _MOST_DRAWS)
    else:
        tallies[_ALLOWED] = max(tallies[_ALLOWED] // 2, 2)
        tallies[_FALLBACKS] += 1
        _sample_by_metropolis(state)
    multiply(state.rewards, state.sample, state.scores)
    share_among_best(state.scores, state.mix)
    return False


@kernel
def _play(state: TSPMState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class TSPM(Specialist):
    """Plays the best reply to a draw from the posterior, under the prior exp(−prior·‖q‖²/2).

    The Gaussian proposal has twice the paper's precision, which stays exact since KL ≥ ‖·‖².
    An `acceptance` below 1 accepts more and is approximate. Where rejection stalls, a few
    Metropolis steps on the same posterior move the last sample instead.
    """

    source = "Tsuchiya, Honda and Sugiyama (2020)"
    guarantee = "ln T for a linearised variant; it never plays a dominated action for information"
    update, play = _update, _play

    def __init__(
        self, game: GameLike, seed: int | None = None, prior: float = 0.001, acceptance: float = 1
    ) -> None:
        super().__init__(game, seed)
        actions, signals, size = self.laws.shape
        prior = as_number(prior, "prior", 1e-9, 1e9)
        slopes, corner = self.laws[:, :, :-1] - self.laws[:, :, -1:], self.laws[:, None, :, -1]
        self.state = TSPMState(
            mix=np.full(actions, 1 / actions),
            rng=self.rng,
            prior=prior,
            log_acceptance=float(np.log(max(as_number(acceptance, "acceptance", 0, 1), 1e-300))),
            rewards=self.game.unit_rewards.copy(),
            laws=self.laws,
            evidence_of=2 * (slopes - corner @ slopes),
            precision_of=2 * slopes.transpose(0, 2, 1) @ slopes,
            precision=prior * (np.eye(size - 1) + 1),
            evidence=np.full(size - 1, prior),
            counts=np.zeros((actions, signals)),
            plays=np.zeros(actions),
            sample=np.full(size, 1 / size),
            tallies=np.array([_MOST_DRAWS, 0, actions]),
            factor=np.zeros((size - 1, size - 1)),
            whitened=np.zeros(size - 1),
            proposal=np.zeros(size),
            scores=np.zeros(actions),
        )

    @property
    def fallbacks(self) -> int:
        """In how many rounds rejection stalled."""
        return int(self.state.tallies[_FALLBACKS])
