"""Information-directed sampling for linear partial monitoring."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import helmert

from pobe_agents.engine.algebra import add_matrix, add_scaled, assign, dot, invert, multiply
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.fit import Limit
from pobe_agents.players.published.base import ENTRIES, OUTCOMES, ObservableGameAgent, not_hopeless
from pobe_agents.players.published.late_signals import (
    Ticket,
    close_round,
    is_logged,
    new_clock,
    new_ticket,
    open_round,
)
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number
from pobe_gym.solvers.hull import nearest_mix

_NOISE_VARIANCE = 0.5  # Along any unit vector, a one-hot signal has a range of at most √2.
_ROUNDING = 1e-9
_LEAST_INFORMATION = 1e-100  # So that the smallest gap wins where nothing informs.


class Fit(NamedTuple):
    """Least squares on the simplex: q̂ minimises Σ_a n_a‖H_a q − ν_a‖² + ‖q − uniform‖²."""

    gram: Floats  # (B, B): V
    evidence: Floats  # (B,)
    support: Bools  # (B,)
    estimate: Floats  # (B,): q̂
    inverse: Floats  # (B, B): of V on the support


class IDSState(NamedTuple):
    """U is an orthonormal basis of the zero-sum vectors, and D = B − 1."""

    mix: Floats
    ticket: Ticket
    clock: Any
    radius: float
    pareto: Ints  # (P,)
    losses: Floats  # (A, B)
    flat_losses: Floats  # (A, D): L·U
    worst_gaps: Floats  # (A, P): max_b (L_a − L_a')[b]
    laws: Floats  # (A, S, B)
    flat_laws: Floats  # (A, S, D): H_a U
    gram_of: Floats  # (A, B, B)
    flat_gram_of: Floats  # (A, D, D)
    fit: Fit
    flat_gram: Floats  # (D, D): W = UᵀVU
    planned_gram: Floats  # (D, D): W once every open decision is answered
    gaps: Floats  # (A,): Δ
    information: Floats  # (A,): I
    # Scratch.
    inverse: Floats  # (D, D)
    means: Floats  # (A,)
    spread_losses: Floats  # (A, D)
    spread_law: Floats  # (D,)
    by_signal: Floats  # (S, S)


@kernel
def _fit_on_support(fit: Fit) -> bool:
    """Set q̂ on its last support, and say whether it meets the optimality conditions there."""
    size, inverse, q = len(fit.estimate), fit.inverse, fit.estimate
    for i in range(size):
        for j in range(size):
            inverse[i, j] = fit.gram[i, j] if fit.support[i] and fit.support[j] else i == j
    invert(inverse)
    free, pull = 0.0, 0.0
    for i in range(size):
        if fit.support[i]:
            free += dot(inverse[i], fit.evidence)
            pull += inverse[i].sum()
    price, optimal = (1 - free) / pull, True
    for i in range(size):
        q[i] = fit.support[i] * (dot(inverse[i], fit.evidence) + price * inverse[i].sum())
    for i in range(size):
        slope = dot(fit.gram[i], q) - fit.evidence[i] - price
        optimal &= (q[i] if fit.support[i] else slope / fit.gram[i, i]) >= -_ROUNDING
    return optimal


@kernel
def _set_inverse(state: IDSState, gram: Floats) -> None:
    for i in range(len(gram)):
        assign(state.inverse[i], gram[i])
    invert(state.inverse)


@kernel
def _set_gaps(state: IDSState) -> None:
    """Δ_a = max over a' of min(max_b y_b, y·q̂ + β‖y‖ in W⁻¹), where y = L_a − L_a'."""
    flat, gaps, means = state.flat_losses, state.gaps, state.means
    log_t = np.log(state.clock[0].heard + 2.0)
    log_log_t, dimension = np.log(log_t), flat.shape[1]
    squared = 2 * _NOISE_VARIANCE * (log_t + log_log_t) + dimension * max(log_log_t, 1.0)
    beta = state.radius * np.sqrt(squared)
    _set_inverse(state, state.flat_gram)
    multiply(state.losses, state.fit.estimate, means)
    for action in range(len(gaps)):
        multiply(state.inverse, flat[action], state.spread_losses[action])
    for action in range(len(gaps)):
        gaps[action] = 0.0
        for place in range(len(state.pareto)):
            other, variance = state.pareto[place], 0.0
            for i in range(dimension):
                spread = state.spread_losses[action, i] - state.spread_losses[other, i]
                variance += spread * (flat[action, i] - flat[other, i])
            bound = means[action] - means[other] + beta * np.sqrt(max(variance, 0.0))
            gaps[action] = max(gaps[action], min(bound, state.worst_gaps[action, place]))


@kernel
def _set_information(state: IDSState) -> None:
    """I_a = ½ ln det(I + H_a U W⁻¹ UᵀH_aᵀ), beyond what the open decisions will bring."""
    if state.clock[0].late:
        _set_inverse(state, state.planned_gram)
    for action in range(len(state.mix)):
        for signal in range(len(state.by_signal)):
            multiply(state.inverse, state.flat_laws[action, signal], state.spread_law)
            multiply(state.flat_laws[action], state.spread_law, state.by_signal[signal])
            state.by_signal[signal, signal] += 1
        state.information[action] = max(invert(state.by_signal) / 2, 0.0)


@kernel
def _minimise_ratio(gaps: Floats, information: Floats, mix: Floats) -> None:
    """The mix of two actions that minimises (p·Δ)²/(p·I), averaged over pairs that tie."""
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
            learnt = max(information[cheap] + share * gain, _LEAST_INFORMATION)
            ratio = (gaps[cheap] + share * extra) ** 2 / learnt
            if ratio < least * (1 - _ROUNDING):
                least, ties = ratio, 0
                mix[:] = 0.0
            if ratio <= least * (1 + _ROUNDING):
                mix[cheap] += 1 - share
                mix[dear] += share
                ties += 1
    for action in range(len(gaps)):
        mix[action] /= ties


@kernel
def _choose(state: IDSState) -> None:
    _set_gaps(state)
    _set_information(state)
    _minimise_ratio(state.gaps, state.information, state.mix)


@kernel
def _commit(state: IDSState, action: int) -> None:
    open_round(state, action)
    add_matrix(state.planned_gram, state.flat_gram_of[action])
    if state.clock[0].late:
        _set_information(state)
        _minimise_ratio(state.gaps, state.information, state.mix)


@kernel
def _update(state: IDSState, action: int, signal: int, reward: float, outcome: int) -> bool:
    if is_logged(state):
        add_matrix(state.planned_gram, state.flat_gram_of[action])
    close_round(state)
    add_scaled(state.fit.evidence, 1.0, state.laws[action, signal])
    add_matrix(state.fit.gram, state.gram_of[action])
    add_matrix(state.flat_gram, state.flat_gram_of[action])
    if not _fit_on_support(state.fit):
        return True
    _choose(state)
    return False


@kernel
def _play(state: IDSState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(_commit, _update, state, arena, start, stop)


_WORK = Limit(
    "actions × outcomes² × signals", lambda game: game.signals.size * game.n_outcomes, 4 * 10**6
)
_CUBES = Limit("actions × signals³", lambda game: game.n_actions * game.n_signals**3, 3 * 10**7)


class InformationDirectedSampling(ObservableGameAgent):
    """Information-directed sampling; for stationary opponents.

    It plays the mix that minimises (expected gap)² over the information gained. Gaps are bounded
    in closed form, with the confidence radius β = radius·√(ln(t ln t) + (B − 1)·max(ln ln t, 1)).
    That is the asymptotic radius of the authors' code, which is smaller than their theorem's.
    """

    requirements = ENTRIES, OUTCOMES, _WORK, _CUBES, not_hopeless
    source = "Kirschner, Lattimore and Krause (2023)"
    guarantee = "with wider, exact gaps, against stationary opponents: √T if easy, T^(2/3) if hard"
    commit, update, play = _commit, _update, _play

    def __init__(self, game: GameLike, seed: int | None = None, radius: float = 1) -> None:
        super().__init__(game, seed)
        (actions, signals, size), pareto = self.laws.shape, self.classification.pareto
        basis = helmert(size).T
        flat_laws = self.laws @ basis
        self.state = IDSState(
            mix=np.zeros(actions),
            ticket=new_ticket(),
            clock=new_clock(),
            radius=as_number(radius, "radius", low=0),
            pareto=np.array(pareto),
            losses=self.losses,
            flat_losses=self.losses @ basis,
            worst_gaps=(self.losses[:, None] - self.losses[pareto]).max(axis=2),
            laws=self.laws,
            flat_laws=flat_laws,
            gram_of=self.laws.transpose(0, 2, 1) @ self.laws,
            flat_gram_of=flat_laws.transpose(0, 2, 1) @ flat_laws,
            fit=Fit(
                gram=np.eye(size),
                evidence=np.full(size, 1 / size),
                support=np.ones(size, dtype=bool),
                estimate=np.full(size, 1 / size),
                inverse=np.zeros((size, size)),
            ),
            flat_gram=np.eye(size - 1),
            planned_gram=np.eye(size - 1),
            gaps=np.zeros(actions),
            information=np.zeros(actions),
            inverse=np.zeros((size - 1, size - 1)),
            means=np.zeros(actions),
            spread_losses=np.zeros((actions, size - 1)),
            spread_law=np.zeros(size - 1),
            by_signal=np.zeros((signals, signals)),
        )
        _choose(self.state)

    def solve(self) -> None:
        """Find q̂ on a new support, and choose the mix."""
        fit = self.state.fit
        factor = np.linalg.cholesky(fit.gram)
        fit.estimate[:] = nearest_mix(factor.T, np.linalg.solve(factor, fit.evidence))
        fit.support[:] = fit.estimate > 0
        _choose(self.state)
