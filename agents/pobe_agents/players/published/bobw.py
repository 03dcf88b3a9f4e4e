"""Best of both worlds: exponential weights whose rate follows the entropy of the weights."""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import argmax, blend, softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.published.base import ESTIMATOR_REQUIREMENTS
from pobe_agents.players.published.exo_base import (
    ExoAgent,
    ExoState,
    add_estimate,
    commit,
    follow_weights,
)
from pobe_agents.players.published.late_signals import is_logged, slowed
from pobe_agents.players.published.tuning import as_scale
from pobe_gym import Game, classify
from pobe_gym.arrays import Floats, record
from pobe_gym.games import GameLike

# The paper gives the orders of its constants. These factors were chosen on random games.
_LOCAL_C1, _GLOBAL_C1, _GLOBAL_C2 = 1 / 4, 1.0, 1 / 16


class Schedule(NamedTuple):
    """The paper's constants, and its running sums."""

    local: bool
    c1: float
    c2: float
    largest_estimate: float  # c_G
    largest_rate: float  # 1/B
    explorers: Floats  # (A,)
    # `beta`; the `entropies` Σa_s; and for hard games the `doubts` Σb_s, the last b/γ' as `ratio`,
    # and Σ b_s·a_(s+1)/γ'_s as `penalty`. Here a = H(q) and b = 1 − max q.
    sums: Any


@kernel
def _entropy(weights: Floats) -> float:
    total = 0.0
    for weight in weights:
        total -= weight * np.log(weight)
    return total


@kernel
def _set_weights(state: ExoState) -> None:
    schedule = state.schedule
    rate = slowed(1 / schedule.sums[0].beta, state.clock[0].staleness, len(state.weights))
    state.status[0].rate = min(schedule.largest_rate, rate)
    softmax(state.scores, state.status[0].rate, state.weights)


@kernel
def _step_on_easy_game(state: ExoState) -> bool:
    """β grows by c₁/√(1 + Σ H(q_s)/ln P), and the program picks p and G."""
    sums = state.schedule.sums[0]
    sums.entropies += _entropy(state.weights)
    uniform_rounds = sums.entropies / np.log(max(len(state.weights), 2))
    sums.beta += state.schedule.c1 / np.sqrt(1 + uniform_rounds)
    _set_weights(state)
    return follow_weights(state)


@kernel
def _explore_on_hard_game(state: ExoState) -> None:
    """p = (1 − γ)·q + γ/A, with γ = γ' + c_G/(2β) and γ' = c₁b/(4·(c₁ + (Σb_s)^(1/3)))."""
    schedule, sums = state.schedule, state.schedule.sums[0]
    doubt = 1 - state.weights[argmax(state.weights)]
    sums.doubts += doubt
    sums.ratio = 4 * (schedule.c1 + np.cbrt(sums.doubts)) / schedule.c1
    exploration = doubt / sums.ratio + schedule.largest_estimate * state.status[0].rate / 2
    blend(state.weights, state.pareto, exploration, schedule.explorers, state.mix)


@kernel
def _step_on_hard_game(state: ExoState) -> None:
    """β grows by c₂·(b/γ')/√(c₁ + Σ b_s·a_(s+1)/γ'_s)."""
    schedule, sums = state.schedule, state.schedule.sums[0]
    sums.beta += schedule.c2 * sums.ratio / np.sqrt(schedule.c1 + sums.penalty)
    _set_weights(state)
    sums.penalty += sums.ratio * _entropy(state.weights)
    _explore_on_hard_game(state)


@kernel
def _update(state: ExoState, action: int, signal: int, reward: float, outcome: int) -> bool:
    if is_logged(state):
        return False
    add_estimate(state, signal)
    if state.schedule.local:
        return _step_on_easy_game(state)
    _step_on_hard_game(state)
    return False


@kernel
def _play(state: ExoState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(commit, _update, state, arena, start, stop)


def _has_known_class(game: Game) -> str:
    """Easy or hard picks the algorithm, and a very large game may not be classified."""
    return classify(game).kind


class BestOfBothWorlds(ExoAgent):
    """Best of both worlds; polylogarithmic if stationary, and near the minimax rate otherwise.

    It is exponential weights q with the rate 1/β, where β grows faster as q concentrates. On an
    easy game it explores by optimisation, with p ≥ q/(2A). On a hard one it has fixed estimators,
    and explores uniformly, less as q concentrates. `rate` divides the steps of β, and on hard games
    `exploration` multiplies c₁.

    Args:
        tuned: Whether to use constants chosen on random games, which are beyond the theorem: on
            an easy game c₁ = √A/4, and β is at least B = A. Otherwise c₁ is at least 1, and
            B = 2mA², where an action gives at most m signals. A hard game has c₁ = c^(2/3) and
            c₂ = c/16, where c bounds the estimates; if not tuned, c₁ is at least 1 and c₂ = c.
    """

    requirements = (*ESTIMATOR_REQUIREMENTS, _has_known_class)
    source = "Tsuchiya, Ito and Honda (2023)"
    guarantee = "with tuned=False on easy games: a power of ln T if stationary, else √T times one"
    weighs_by_probability = True
    commit, update, play = commit, _update, _play

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        rate: float = 1,
        exploration: float = 1,
        tuned: bool = True,
    ) -> None:
        super().__init__(game, seed)
        rate, exploration = as_scale(rate, "rate"), as_scale(exploration, "exploration")
        actions, local = max(self.game.n_actions, 2), self.classification.locally_observable
        explorers, estimators, largest = self.fixed_exploration()
        largest = max(1.0, largest)
        if local:
            c1, c2, first_beta = _LOCAL_C1 * math.sqrt(actions) / rate, 0.0, float(actions)
            if not tuned:
                c1, first_beta = max(c1, 1.0), 1 / self.proved_rate()
        else:
            c1, c2 = _GLOBAL_C1 * exploration * largest ** (2 / 3), _GLOBAL_C2 * largest / rate
            if not tuned:
                c1, c2 = max(c1, 1.0), largest / rate
            first_beta = max(c2, 2 * largest)
        beta = c1 if local else first_beta
        sums = record(beta=beta, entropies=0.0, doubts=0.0, ratio=0.0, penalty=0.0)
        schedule = Schedule(local, c1, c2, largest, 1 / first_beta, explorers, sums)
        self.state = self.initial_state(1 / max(beta, first_beta), schedule, 0.5 / actions)
        if local:
            self.solve()
        else:
            self.state.plan.estimators[:] = estimators.reshape(len(explorers), -1)
            _explore_on_hard_game(self.state)
