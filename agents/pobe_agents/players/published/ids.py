"""Information-directed sampling for linear partial monitoring."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from pobe_agents.engine.algebra import add_scaled, assign, dot, invert, multiply
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.published.specialist import Specialist
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.checks import as_number
from pobe_gym.games import GameLike
from pobe_gym.solvers.hull import nearest_mix


class IDSState(NamedTuple):
    """U is an orthonormal basis of the zero-sum vectors, and D = B − 1."""

    mix: Floats
    ridge: float  # λ
    radius: float
    pareto: Ints  # (P,)
    losses: Floats  # (A, B)
    flat_losses: Floats  # (A, D): L·U
    worst_gaps: Floats  # (A, P): max_b (L_a − L_a')[b]
    laws: Floats  # (A, S, B)
    flat_laws: Floats  # (A, S, D): H_a U
    gram_of: Floats  # (A, B, B)
    flat_gram_of: Floats  # (A, D, D)
    gram: Floats  # (B, B): V
    flat_gram: Floats  # (D, D): W
    evidence: Floats  # (B,)
    rounds: Ints  # (1,)
    support: Bools  # (B,): of the estimate
    estimate: Floats  # (B,): q̂
    # Scratch.
    inverse: Floats  # (B, B)
    flat_inverse: Floats  # (D, D)
    spread_losses: Floats  # (A, D)
    spread_law: Floats  # (D,)
    by_signal: Floats  # (S, S)
    by_action: Floats  # (3, A)


@kernel
def _fit_on_support(state: IDSState) -> bool:
    """Set q̂ on its last support, and say whether it meets the optimality conditions there."""
    size, inverse, q = len(state.estimate), state.inverse, state.estimate
    for i in range(size):
        for j in range(size):
            inverse[i, j] = state.gram[i, j] if state.support[i] and state.support[j] else i == j
    invert(inverse)
    free, pull = 0.0, 0.0
    for i in range(size):
        if state.support[i]:
            free += dot(inverse[i], state.evidence)
            pull += inverse[i].sum()
    price, optimal = (1 - free) / pull, True
    for i in range(size):
        q[i] = state.support[i] * (dot(inverse[i], state.evidence) + price * inverse[i].sum())
    for i in range(size):
        slope = dot(state.gram[i], q) - state.evidence[i] - price
        optimal &= (q[i] if state.support[i] else slope / state.gram[i, i]) >= -1e-9
    return optimal


@kernel
def _set_gaps_and_information(state: IDSState) -> None:
    gaps, information, means = state.by_action[0], state.by_action[1], state.by_action[2]
    inverse, flat = state.flat_inverse, state.flat_losses
    for i in range(len(inverse)):
        assign(inverse[i], state.flat_gram[i])
    volume = invert(inverse) - len(inverse) * np.log(state.ridge)
    beta = np.sqrt(max(0.0, 4 * np.log(state.rounds[0] + 1) + volume) / 2) + np.sqrt(state.ridge)
    multiply(state.losses, state.estimate, means)
    for action in range(len(gaps)):
        multiply(inverse, flat[action], state.spread_losses[action])
    for action in range(len(gaps)):
        gaps[action] = 0.0
        for place in range(len(state.pareto)):
            other, variance = state.pareto[place], 0.0
            for i in range(len(inverse)):
                spread = state.spread_losses[action, i] - state.spread_losses[other, i]
                variance += spread * (flat[action, i] - flat[other, i])
            bound = means[action] - means[other] + state.radius * beta * np.sqrt(max(variance, 0.0))
            gaps[action] = max(gaps[action], min(bound, state.worst_gaps[action, place]))
        for signal in range(len(state.by_signal)):
            multiply(inverse, state.flat_laws[action, signal], state.spread_law)
            multiply(state.flat_laws[action], state.spread_law, state.by_signal[signal])
            state.by_signal[signal, signal] += 1
        information[action] = max(invert(state.by_signal) / 2, 0.0)


@kernel
def _choose(state: IDSState) -> None:
    """The mix of two actions that minimises (p·Δ)²/(p·I), averaged over pairs that tie."""
    _set_gaps_and_information(state)
    gaps, information = state.by_action[0], state.by_action[1]
    least, ties = np.inf, 0
    for cheap in range(len(gaps)):
        for dear in range(len(gaps)):
            extra, gain = gaps[dear] - gaps[cheap], information[dear] - information[cheap]
            if dear == cheap:
                share = 0.0
            elif extra > 0 and gain > 0:
                share = gaps[cheap] / extra - 2 * information[cheap] / gain
                if not 0 < share < 1:
                    continue
            else:
                continue
            learnt = max(information[cheap] + share * gain, 1e-100)
            ratio = (gaps[cheap] + share * extra) ** 2 / learnt
            if ratio < least * (1 - 1e-9):
                least, ties = ratio, 0
                state.mix[:] = 0.0
            if ratio <= least * (1 + 1e-9):
                state.mix[cheap] += 1 - share
                state.mix[dear] += share
                ties += 1
    for action in range(len(gaps)):
        state.mix[action] /= ties


@kernel
def _update(state: IDSState, action: int, signal: int, reward: float, outcome: int) -> bool:
    state.rounds[0] += 1
    add_scaled(state.evidence, 1.0, state.laws[action, signal])
    for row in range(len(state.gram)):
        add_scaled(state.gram[row], 1.0, state.gram_of[action, row])
    for row in range(len(state.flat_gram)):
        add_scaled(state.flat_gram[row], 1.0, state.flat_gram_of[action, row])
    if not _fit_on_support(state):
        return True
    _choose(state)
    return False


@kernel
def _play(state: IDSState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class InformationDirectedSampling(Specialist):
    """Plays the mix that minimises (expected gap)² over the information gained.

    Gaps use the closed-form upper bound min(max_b y_b, y·q̂ + β‖y‖), which is valid but outside
    the theorem. `radius` scales the confidence radius β; below 1 it explores less than the
    analysis asks.
    """

    source = "Kirschner, Lattimore and Krause (2023)"
    guarantee = "with exact gaps, against stationary opponents: √T if easy and T^(2/3) if hard"
    update, play = _update, _play

    def __init__(self, game: GameLike, seed: int | None = None, radius: float = 1) -> None:
        super().__init__(game, seed)
        (actions, signals, size), pareto = self.laws.shape, self.classification.pareto
        basis = helmert(size).T
        flat_laws = self.laws @ basis
        ridge = float(np.linalg.norm(self.laws, 2, axis=(1, 2)).max() ** 2)
        self.state = IDSState(
            mix=np.zeros(actions),
            ridge=ridge,
            radius=as_number(radius, "radius", low=0),
            pareto=np.array(pareto),
            losses=self.losses,
            flat_losses=self.losses @ basis,
            worst_gaps=(self.losses[:, None] - self.losses[pareto]).max(axis=2),
            laws=self.laws,
            flat_laws=flat_laws,
            gram_of=self.laws.transpose(0, 2, 1) @ self.laws,
            flat_gram_of=flat_laws.transpose(0, 2, 1) @ flat_laws,
            gram=ridge * np.eye(size),
            flat_gram=ridge * np.eye(size - 1),
            evidence=np.full(size, ridge / size),
            rounds=np.zeros(1, dtype=np.int64),
            support=np.ones(size, dtype=bool),
            estimate=np.full(size, 1 / size),
            inverse=np.zeros((size, size)),
            flat_inverse=np.zeros((size - 1, size - 1)),
            spread_losses=np.zeros((actions, size - 1)),
            spread_law=np.zeros(size - 1),
            by_signal=np.zeros((signals, signals)),
            by_action=np.zeros((3, actions)),
        )
        _choose(self.state)

    def solve(self) -> None:
        """Find q̂ on a new support, and choose the mix."""
        state = self.state
        factor = np.linalg.cholesky(state.gram)
        state.estimate[:] = nearest_mix(factor.T, np.linalg.solve(factor, state.evidence))
        state.support[:] = state.estimate > 0
        _choose(state)
