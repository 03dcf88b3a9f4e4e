"""FeedExp3: exponential weights on estimated loss differences, with uniform exploration."""

import math
from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.published.specialist import Specialist
from pobe_gym.arrays import Floats, Ints
from pobe_gym.games import GameLike


class FeedExp3State(NamedTuple):
    mix: Floats
    pareto: Ints  # (P,)
    estimators: Floats  # (A, S, P): G
    scores: Floats  # (P,): −Y
    weights: Floats  # (P,)
    rounds: Ints  # (1,)
    rate: float  # η at t = 1
    exploration: float  # γ at t = 1


@kernel
def _choose(state: FeedExp3State) -> None:
    decay = 1 / np.cbrt(state.rounds[0] + 1)
    exploration = min(1.0, state.exploration * decay)
    softmax(state.scores, state.rate * decay**2, state.weights)
    state.mix[:] = exploration / len(state.mix)
    for place in range(len(state.pareto)):
        state.mix[state.pareto[place]] += (1 - exploration) * state.weights[place]


@kernel
def _update(state: FeedExp3State, action: int, signal: int, reward: float, outcome: int) -> bool:
    add_scaled(state.scores, -1 / state.mix[action], state.estimators[action, signal])
    state.rounds[0] += 1
    _choose(state)
    return False


@kernel
def _play(state: FeedExp3State, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class FeedExp3(Specialist):
    """Plays (1 − γ)·softmax(−ηY) + γ/A, with η = (ln A/(At))^(2/3)/C and γ = C·(A² ln A/t)^(1/3).

    C = (κ√(e − 2))^(2/3), where κ ≥ 1 bounds the estimators. Losses are measured from the mean
    Pareto-optimal loss and not from one action's, so that κ does not depend on their order.
    """

    source = "Piccolboni and Schindelhauer (2001), tuned by Cesa-Bianchi, Lugosi and Stoltz (2006)"
    guarantee = "regret of order T^(2/3) against any fixed sequence of outcomes"
    update, play = _update, _play

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        super().__init__(game, seed)
        pareto, actions = self.classification.pareto, self.game.n_actions
        differences = self.losses[pareto] - self.losses[pareto].mean(axis=0)
        observer = self.classification.global_observer
        estimators = np.stack([observer.vectors(row) for row in differences], axis=2)
        scale = (max(1.0, float(np.abs(estimators).max())) * math.sqrt(math.e - 2)) ** (2 / 3)
        self.state = FeedExp3State(
            mix=np.zeros(actions),
            pareto=np.array(pareto),
            estimators=estimators,
            scores=np.zeros(len(pareto)),
            weights=np.zeros(len(pareto)),
            rounds=np.zeros(1, dtype=np.int64),
            rate=(math.log(actions) / actions) ** (2 / 3) / scale,
            exploration=scale * (actions**2 * math.log(actions)) ** (1 / 3),
        )
        _choose(self.state)
