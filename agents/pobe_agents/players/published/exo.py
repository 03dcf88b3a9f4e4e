"""Exploration by optimisation: exponential weights, with a program that picks how to explore."""

from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, assign, dot, softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.published.exo_program import optimal_exploration
from pobe_agents.players.published.specialist import Specialist
from pobe_gym.arrays import Floats, Ints
from pobe_gym.checks import as_number
from pobe_gym.games import GameLike

_RATE, _VALUE, _VALUES, _ROUNDS, _TOLERATED, _DUE = range(6)
_RISE = 2.0
_GROWTH = 1.25


class ExOState(NamedTuple):
    mix: Floats
    largest_rate: float
    pareto: Ints  # (P,)
    columns: Floats  # (B, A): each outcome's losses
    laws: Floats  # (B, A·S)
    scores: Floats  # (P,): −Y
    weights: Floats  # (P,)
    # The last solution.
    solved_mix: Floats  # (A,)
    solved_weights: Floats  # (P,)
    estimators: Floats  # (A, S, P)
    errors: Floats  # (B, P): the mean estimate minus the loss
    lowest: Floats  # (A,): each action's least estimator entry
    spreads: Floats  # (A·S,)
    numbers: Floats  # η, V_t, ΣV, t, and the V and t at which to solve again


@kernel
def _follow_weights(state: ExOState) -> bool:
    """Shift the solved mix by the change in the weights, and say whether it is still allowed."""
    assign(state.mix, state.solved_mix)
    for place in range(len(state.pareto)):
        action = state.pareto[place]
        shifted = state.mix[action] + state.weights[place] - state.solved_weights[place]
        state.mix[action] = max(shifted, 0.6 * state.mix[action])
    total, allowed = state.mix.sum(), True
    for action in range(len(state.mix)):
        state.mix[action] /= total
        allowed &= state.numbers[_RATE] * state.lowest[action] >= -state.mix[action]
    return allowed


@kernel
def _objective(state: ExOState) -> float:
    """V: the program's exact objective at the current mix, weights and η, and at least 0."""
    signals, worst = state.estimators.shape[1], 0.0
    for action in range(len(state.mix)):
        for signal in range(signals):
            square = 0.0
            for place in range(len(state.weights)):
                square += state.weights[place] * state.estimators[action, signal, place] ** 2
            state.spreads[action * signals + signal] = square / state.mix[action]
    for outcome in range(len(state.columns)):
        losses, errors = state.columns[outcome], state.errors[outcome]
        cost, excess = dot(state.mix, losses) - dot(state.weights, errors), errors[0]
        for place in range(len(state.weights)):
            cost -= state.weights[place] * losses[state.pareto[place]]
            excess = max(excess, errors[place])
        stability = dot(state.laws[outcome], state.spreads)
        worst = max(worst, (cost + excess) / state.numbers[_RATE] + stability)
    return worst


@kernel
def _update(state: ExOState, action: int, signal: int, reward: float, outcome: int) -> bool:
    numbers = state.numbers
    add_scaled(state.scores, -1 / state.mix[action], state.estimators[action, signal])
    numbers[_VALUES] += numbers[_VALUE]
    numbers[_ROUNDS] += 1
    tuned = np.sqrt(np.log(max(len(state.mix), 2)) / (1 + numbers[_VALUES]))
    numbers[_RATE] = min(state.largest_rate, tuned)
    softmax(state.scores, numbers[_RATE], state.weights)
    allowed = _follow_weights(state)
    numbers[_VALUE] = _objective(state)
    return not allowed or numbers[_VALUE] > numbers[_TOLERATED] or numbers[_ROUNDS] > numbers[_DUE]


@kernel
def _play(state: ExOState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class ExplorationByOptimisation(Specialist):
    """Exponential weights with η = min(max_rate, √(ln A/(1 + ΣV))), in the authors' practical form.

    V is the exact objective of the mix and estimators in use, so the regret bound holds with an
    old solution too. The program is solved again when V has doubled or t has grown by a quarter.
    `max_rate` is at most, and by default, min(1/2, 1/A).
    """

    source = "Lattimore and Szepesvári (2020)"
    guarantee = "against any fixed sequence: √T on easy games and T^(2/3) on hard ones"
    update, play = _update, _play

    def __init__(
        self, game: GameLike, seed: int | None = None, max_rate: float | None = None
    ) -> None:
        super().__init__(game, seed)
        (actions, signals, outcomes), size = self.laws.shape, len(self.classification.pareto)
        rate = min(0.5, 1 / actions)
        if max_rate is not None:
            rate = min(rate, as_number(max_rate, "max_rate", low=1e-6))
        self.state = ExOState(
            mix=np.zeros(actions),
            largest_rate=rate,
            pareto=np.array(self.classification.pareto),
            columns=self.losses.T.copy(),
            laws=self.laws.reshape(-1, outcomes).T.copy(),
            scores=np.zeros(size),
            weights=np.full(size, 1 / size),
            solved_mix=np.zeros(actions),
            solved_weights=np.zeros(size),
            estimators=np.zeros((actions, signals, size)),
            errors=np.zeros((outcomes, size)),
            lowest=np.zeros(actions),
            spreads=np.zeros(actions * signals),
            numbers=np.array([rate, 0, 0, 0, 0, 0], dtype=np.float64),
        )
        self.solve()

    def solve(self) -> None:
        """Solve the program at the current weights and η."""
        state, pareto = self.state, self.classification.pareto
        numbers = state.numbers
        mix, estimators = optimal_exploration(
            self.losses, self.laws, pareto, state.weights, numbers[_RATE]
        )
        state.mix[:] = state.solved_mix[:] = mix
        state.estimators[:] = np.maximum(estimators, -mix[:, None, None] / numbers[_RATE])
        state.solved_weights[:] = state.weights
        state.errors[:] = (
            state.laws @ state.estimators.reshape(-1, len(pareto)) - self.losses[pareto].T
        )
        state.lowest[:] = state.estimators.min(axis=(1, 2))
        numbers[_VALUE] = _objective(state)
        usual = (1 + numbers[_VALUES]) / (1 + numbers[_ROUNDS])
        numbers[_TOLERATED] = _RISE * numbers[_VALUE] + usual / 2
        numbers[_DUE] = _GROWTH * numbers[_ROUNDS] + 4
