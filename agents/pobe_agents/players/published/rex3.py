"""Rex3: Exp3 for duels, in which only the comparison of two arms is seen."""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.published.duels import Duels, find_duels
from pobe_agents.players.published.late_signals import (
    close_round,
    is_logged,
    new_clock,
    open_round,
    slowed,
)
from pobe_agents.players.published.tuning import as_scale
from pobe_gym.arrays import Floats
from pobe_gym.games import GameLike

_MOST_EXPLORATION = 0.5


class DuelTicket(NamedTuple):
    probability: Floats  # (1,)
    heard: Floats  # (1,)
    chances: Floats  # (2,): of each of the duel's arms


class Rex3State(NamedTuple):
    mix: Floats
    ticket: DuelTicket
    clock: Any
    duels: Duels
    scores: Floats  # (K,)
    chances: Floats  # (K,): p
    rate_scale: float
    exploration_scale: float


@kernel
def _choose(state: Rex3State) -> None:
    clock, chances, size = state.clock[0], state.chances, len(state.chances)
    gamma = min(_MOST_EXPLORATION, np.sqrt(size * np.log(size) / (clock.heard + 1)))
    softmax(state.scores, state.rate_scale * slowed(gamma / size, clock.staleness, size), chances)
    exploration = min(_MOST_EXPLORATION, state.exploration_scale * gamma)
    for arm in range(size):
        chances[arm] = (1 - exploration) * chances[arm] + exploration / size
    for action in range(len(state.mix)):
        first, second = state.duels.arms[action]
        orders = 0 if first < 0 else 1 if first == second else 2
        state.mix[action] = orders * chances[first] * chances[second]


@kernel
def _commit(state: Rex3State, action: int) -> None:
    open_round(state, action)
    for side in range(2):
        state.ticket.chances[side] = state.chances[state.duels.arms[action, side]]


@kernel
def _update(state: Rex3State, action: int, signal: int, reward: float, outcome: int) -> bool:
    if not is_logged(state):
        close_round(state)
        first, second = state.duels.arms[action]
        first_chance, second_chance = state.ticket.chances
        comparison = state.duels.comparisons[action, signal]
        state.scores[first] += comparison / (2 * first_chance)
        state.scores[second] -= comparison / (2 * second_chance)
        _choose(state)
    return False


@kernel
def _play(state: Rex3State, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(_commit, _update, state, arena, start, stop)


class Rex3(CompiledAgent):
    """Exp3 for duels, such as `dueling_bandit`; √T against any sequence.

    It draws two of the K arms independently from p = (1 − exploration·γ)·softmax(rate·γY/K) +
    exploration·γ/K, with γ = min(1/2, √(K ln K/t)). On the comparison f of arms a and b, it adds
    f/(2p_a) to Y_a, and takes f/(2p_b) from Y_b.
    """

    source = "Gajane, Urvoy and Clérot (2015)"
    guarantee = "regret of order √(KT ln K) against any fixed sequence of outcomes"
    fits = "games of duels"
    requirements = (find_duels,)
    weighs_by_probability = True
    commit, update, play = _commit, _update, _play

    def __init__(
        self, game: GameLike, seed: int | None = None, rate: float = 1, exploration: float = 1
    ) -> None:
        super().__init__(game, seed)
        duels = find_duels(self.game)
        arms = int(duels.arms.max()) + 1
        self.state = Rex3State(
            mix=np.zeros(self.game.n_actions),
            ticket=DuelTicket(np.zeros(1), np.zeros(1), np.zeros(2)),
            clock=new_clock(),
            duels=duels,
            scores=np.zeros(arms),
            chances=np.zeros(arms),
            rate_scale=as_scale(rate, "rate"),
            exploration_scale=as_scale(exploration, "exploration"),
        )
        _choose(self.state)
