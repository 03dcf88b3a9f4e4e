"""Exponential weights that explore by a solved program: what `exo` and `bobw` share."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, assign, dot
from pobe_agents.engine.compiling import kernel
from pobe_agents.players.published.base import ObservableGameAgent
from pobe_agents.players.published.exo_program import ExplorationProgram
from pobe_agents.players.published.late_signals import close_round, new_clock, open_round
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.errors import SolverError

# The program is solved again when V has doubled, or t has grown by 60% and a few rounds.
_RISE, _GROWTH, _FEW_ROUNDS = 2.0, 1.6, 4
_LEAST_KEPT = 0.6  # Of a solved probability. Above a half, the estimates stay within their bound.
_FULL_PROGRAM = 6000  # Outcomes × Pareto actions × signals: about 40 ms a solve, and cubic beyond.


class ExoTicket(NamedTuple):
    probability: Floats  # (1,)
    heard: Floats  # (1,)
    value: Floats  # (1,): V when the decision was made
    estimators: Floats  # (S·P,): its action's G at that time


class Plan(NamedTuple):
    """The last solution."""

    mix: Floats  # (A,)
    weights: Floats  # (P,)
    estimators: Floats  # (A, S·P)
    errors: Floats  # (B, P): the mean estimate minus the loss
    lowest: Floats  # (A,): each action's least estimator entry


class ExoState(NamedTuple):
    mix: Floats
    ticket: ExoTicket
    clock: Any
    pareto: Ints  # (P,)
    columns: Floats  # (B, A): each outcome's losses
    laws: Floats  # (B, A·S)
    least_share: float  # of its weight that an action is played with
    scores: Floats  # (P,): −Y
    weights: Floats  # (P,)
    plan: Plan
    spreads: Floats  # (A·S,)
    # `rate` is η, `value` V, and `total_value` ΣV. Past V `tolerated` or t `due`, it solves again.
    status: Any
    schedule: Any  # whatever sets η


@kernel
def commit(state: ExoState, action: int) -> None:
    """Keep the estimators in force with the decision."""
    open_round(state, action)
    state.ticket.value[0] = state.status[0].value
    assign(state.ticket.estimators, state.plan.estimators[action])


@kernel
def add_estimate(state: ExoState, signal: int) -> None:
    """Y += G[signal]/p, with the decision's own G and p."""
    ticket, size = state.ticket, len(state.scores)
    close_round(state)
    add_scaled(state.scores, -1 / ticket.probability[0], ticket.estimators[signal * size :])
    state.status[0].total_value += ticket.value[0]


@kernel
def follow_weights(state: ExoState) -> bool:
    """Shift the solved mix by the change in the weights, and say whether to solve again."""
    plan, status = state.plan, state.status[0]
    assign(state.mix, plan.mix)
    for place in range(len(state.pareto)):
        action, weight = state.pareto[place], state.weights[place]
        shifted = state.mix[action] + weight - plan.weights[place]
        state.mix[action] = max(shifted, _LEAST_KEPT * plan.mix[action], state.least_share * weight)
    total, allowed = state.mix.sum(), True
    for action in range(len(state.mix)):
        state.mix[action] /= total
        allowed &= status.rate * plan.lowest[action] >= -state.mix[action]
    status.value = _objective(state)
    return not allowed or status.value > status.tolerated or state.clock[0].heard > status.due


@kernel
def _objective(state: ExoState) -> float:
    """V: the program's exact objective at the current mix, weights and η, and at least 0."""
    weights, size, worst = state.weights, len(state.weights), 0.0
    signals = len(state.spreads) // len(state.mix)
    for action in range(len(state.mix)):
        for signal in range(signals):
            estimates, square = state.plan.estimators[action, signal * size :], 0.0
            for place in range(size):
                square += weights[place] * estimates[place] ** 2
            state.spreads[action * signals + signal] = square / state.mix[action]
    for outcome in range(len(state.columns)):
        losses, errors = state.columns[outcome], state.plan.errors[outcome]
        cost, excess = dot(state.mix, losses) - dot(weights, errors), errors[0]
        for place in range(size):
            cost -= weights[place] * losses[state.pareto[place]]
            excess = max(excess, errors[place])
        stability = dot(state.laws[outcome], state.spreads)
        worst = max(worst, (cost + excess) / state.status[0].rate + stability)
    return worst


class ExoAgent(ObservableGameAgent):
    """An agent whose `update` sets η and the weights, between `add_estimate` and `follow_weights`.

    V is the exact objective of the mix and estimators in use, so a regret bound in terms of V holds
    with an old solution too, and with the smaller program that serves on large games.
    """

    def proved_rate(self) -> float:
        """1/(2mA²), for at most m signals an action: up to this η, V is bounded on an easy game."""
        signals = int(self.game.signals.any(axis=1).sum(axis=1).max())
        return 1 / (2 * signals * max(self.game.n_actions, 2) ** 2)

    def initial_state(self, rate: float, schedule: Any, least_share: float = 0) -> ExoState:
        """Uniform weights, and no plan yet."""
        (actions, signals, outcomes), size = self.laws.shape, len(self.classification.pareto)
        return ExoState(
            mix=np.zeros(actions),
            ticket=ExoTicket(np.zeros(1), np.zeros(1), np.zeros(1), np.zeros(signals * size)),
            clock=new_clock(),
            pareto=np.array(self.classification.pareto),
            columns=self.losses.T.copy(),
            laws=self.laws.reshape(-1, outcomes).T.copy(),
            least_share=float(least_share),
            scores=np.zeros(size),
            weights=np.full(size, 1 / size),
            plan=Plan(
                mix=np.zeros(actions),
                weights=np.zeros(size),
                estimators=np.zeros((actions, signals * size)),
                errors=np.zeros((outcomes, size)),
                lowest=np.zeros(actions),
            ),
            spreads=np.zeros(actions * signals),
            status=record(rate=rate, value=0.0, total_value=0.0, tolerated=0.0, due=0.0),
            schedule=schedule,
        )

    def solve(self) -> None:
        """Solve the program at the current weights and η."""
        state, pareto = self.state, self.classification.pareto
        plan, status, heard = state.plan, state.status[0], state.clock[0].heard
        mix, estimators = self.optimal_exploration(state.weights, status.rate, state.least_share)
        estimators = np.maximum(estimators, -mix[:, None, None] / status.rate)
        state.mix[:] = plan.mix[:] = mix
        plan.weights[:], plan.estimators[:] = state.weights, estimators.reshape(len(mix), -1)
        plan.errors[:] = state.laws @ estimators.reshape(-1, len(pareto)) - self.losses[pareto].T
        plan.lowest[:] = plan.estimators.min(axis=1)
        status.value = _objective(state)
        usual = (1 + status.total_value) / (1 + heard)  # A rise to below half of this is harmless.
        status.tolerated = _RISE * status.value + usual / 2
        status.due = _GROWTH * heard + _FEW_ROUNDS

    def optimal_exploration(
        self, weights: Floats, rate: float, least_share: float
    ) -> tuple[Floats, Floats]:
        """The mix (A,) and the estimators (A, S, P) for these weights and η."""
        pareto, chances = self.classification.pareto, self.laws.mean(axis=2)
        given = self.losses, self.laws, pareto, weights, rate, least_share
        if self.losses[pareto].size * np.count_nonzero(chances) <= _FULL_PROGRAM:
            with suppress(SolverError):  # The smaller program's answer is just as valid.
                return ExplorationProgram(*given).over_all_estimators()
        # Of least variance under uniform outcomes, if p is w with exploration at the rate η.
        guess = min(rate, 0.5 / len(self.costs)) / self.costs
        guess[pareto] += weights
        design = guess[:, None] / np.where(chances > 0, chances, np.inf)
        best = self.losses[pareto]
        unbiased = self.estimators(best - weights @ best, design)
        return ExplorationProgram(*given).over_multiples_of(unbiased)
