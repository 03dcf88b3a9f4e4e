"""FeedExp3: exponential weights on estimated loss differences, with uniform exploration."""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, blend, softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.published.base import ESTIMATOR_REQUIREMENTS, ObservableGameAgent
from pobe_agents.players.published.late_signals import (
    Ticket,
    close_round,
    is_logged,
    new_clock,
    new_ticket,
    open_round,
    slowed,
)
from pobe_agents.players.published.tuning import as_scale
from pobe_gym.arrays import Floats, Ints
from pobe_gym.games import GameLike


class FeedExp3State(NamedTuple):
    mix: Floats
    ticket: Ticket
    clock: Any
    pareto: Ints  # (P,)
    explorers: Floats  # (A,): the mix that explores
    estimators: Floats  # (A, S, P): G
    scores: Floats  # (P,): −Y
    weights: Floats  # (P,)
    first_rate: float  # η at t = 1
    first_exploration: float  # γ at t = 1
    rate_scale: float


@kernel
def _choose(state: FeedExp3State) -> None:
    clock = state.clock[0]
    decay = 1 / np.cbrt(clock.heard + 1)
    rate = slowed(state.first_rate * decay**2, clock.staleness, len(state.weights))
    softmax(state.scores, state.rate_scale * rate, state.weights)
    exploration = min(1.0, state.first_exploration * decay)
    blend(state.weights, state.pareto, exploration, state.explorers, state.mix)


@kernel
def _update(state: FeedExp3State, action: int, signal: int, reward: float, outcome: int) -> bool:
    if not is_logged(state):
        close_round(state)
        add_scaled(state.scores, -1 / state.ticket.probability[0], state.estimators[action, signal])
        _choose(state)
    return False


@kernel
def _play(state: FeedExp3State, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(open_round, _update, state, arena, start, stop)


class FeedExp3(ObservableGameAgent):
    """Exponential weights with uniform exploration; T^(2/3) against any sequence.

    It plays (1 − γ)·softmax(−ηY) + γ/A, with η = rate·(ln A/(At))^(2/3)/C and
    γ = exploration·C·(A² ln A/t)^(1/3). C = (κ√(e − 2))^(2/3), where κ ≥ 1 bounds the estimators.
    """

    requirements = ESTIMATOR_REQUIREMENTS
    source = "Piccolboni and Schindelhauer (2001), tuned by Cesa-Bianchi, Lugosi and Stoltz (2006)"
    guarantee = "regret of order T^(2/3) against any fixed sequence of outcomes"
    weighs_by_probability = True
    commit, update, play = open_round, _update, _play

    def __init__(
        self, game: GameLike, seed: int | None = None, rate: float = 1, exploration: float = 1
    ) -> None:
        super().__init__(game, seed)
        pareto, actions = self.classification.pareto, self.game.n_actions
        explorers, estimators, largest = self.fixed_exploration()
        constant = (max(1.0, largest / actions) * math.sqrt(math.e - 2)) ** (2 / 3)
        first_exploration = constant * (actions**2 * math.log(max(actions, 2))) ** (1 / 3)
        self.state = FeedExp3State(
            mix=np.zeros(actions),
            ticket=new_ticket(),
            clock=new_clock(),
            pareto=np.array(pareto),
            explorers=explorers,
            estimators=estimators,
            scores=np.zeros(len(pareto)),
            weights=np.zeros(len(pareto)),
            first_rate=(math.log(actions) / actions) ** (2 / 3) / constant,
            first_exploration=as_scale(exploration, "exploration") * first_exploration,
            rate_scale=as_scale(rate, "rate"),
        )
        _choose(self.state)
