"""Exp3 and Hedge, which need the loss itself or the whole column of losses."""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.fit import one_table
from pobe_agents.players.published.late_signals import (
    Ticket,
    close_round,
    is_logged,
    new_clock,
    new_ticket,
    open_round,
    slowed,
)
from pobe_agents.players.published.tuning import as_scale, in_units, worst_contender
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints
from pobe_gym.games import GameLike


class WeightsState(NamedTuple):
    mix: Floats
    ticket: Ticket
    clock: Any
    scores: Floats  # (A,): minus the losses so far
    columns: Floats  # (B, A): each outcome's losses
    witness: Ints  # (A, S): an outcome with which the action gives the signal
    first_rate: float  # η at t = 1
    rate_scale: float
    bandit: bool  # Exp3, not Hedge
    best_reward: float
    unit: float


@kernel
def _update(state: WeightsState, action: int, signal: int, reward: float, outcome: int) -> bool:
    losses = state.columns[state.witness[action, signal]]
    if not state.bandit:
        add_scaled(state.scores, -1.0, losses if outcome < 0 else state.columns[outcome])
    elif is_logged(state):
        return False
    elif np.isnan(reward):
        state.scores[action] -= losses[action] / state.ticket.probability[0]
    else:
        loss = (state.best_reward - reward) / state.unit
        state.scores[action] -= loss / state.ticket.probability[0]
    close_round(state)
    clock = state.clock[0]
    rate = slowed(state.first_rate / np.sqrt(clock.heard + 1), clock.staleness, len(state.mix))
    softmax(state.scores, state.rate_scale * rate, state.mix)
    return False


@kernel
def _play(state: WeightsState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(open_round, _update, state, arena, start, stop)


def _initial_state(game: Game, first_rate: float, scale: float, *, bandit: bool) -> WeightsState:
    losses = game.rewards.max(axis=None if bandit else 0) - game.rewards
    losses, unit = in_units(game, losses, worst_contender(losses))
    return WeightsState(
        mix=np.full(game.n_actions, 1 / game.n_actions),
        ticket=new_ticket(),
        clock=new_clock(),
        scores=np.zeros(game.n_actions),
        columns=losses.T.copy(),
        witness=game.signals.argmax(axis=1),
        first_rate=first_rate,
        rate_scale=as_scale(scale, "rate"),
        bandit=bandit,
        best_reward=float(game.rewards.max()),
        unit=unit,
    )


def _signals_hide(game: Game, values: Floats) -> bool:
    """Whether some action and signal leave open which of `values` (A, B) applies."""
    witnessed = np.take_along_axis(values, game.signals.argmax(axis=1), axis=1)
    return bool(((game.signals > 0) & (values[:, :, None] != witnessed[:, None, :])).any())


class Exp3(CompiledAgent):
    """Exp3; privileged unless the signals give the reward.

    It plays softmax(−ηY) on importance-weighted losses, with η = rate·√(ln A/(At)). Where it is
    privileged, it needs `reward=`.
    """

    source = "Auer, Cesa-Bianchi, Freund and Schapire (2002)"
    guarantee = "regret of at most 2√(AT ln A) against any fixed sequence of outcomes"
    requirements = (one_table,)
    weighs_by_probability = True
    commit, update, play = open_round, _update, _play

    def __init__(self, game: GameLike, seed: int | None = None, rate: float = 1) -> None:
        super().__init__(game, seed)
        actions = self.game.n_actions
        self.privileged = self.is_privileged_in(self.game)
        first_rate = math.sqrt(math.log(actions) / actions)
        self.state = _initial_state(self.game, first_rate, rate, bandit=True)

    @classmethod
    def is_privileged_in(cls, game: Game) -> bool:
        """Whether some action and signal leave the reward open."""
        return _signals_hide(game, game.rewards)


class Hedge(CompiledAgent):
    """Hedge; privileged unless the signals give every action's reward.

    It plays softmax(−ηY) on every action's losses, with η = rate·√(8 ln A/t). Where it is
    privileged, it needs `outcome=`.
    """

    source = "Freund and Schapire (1997)"
    guarantee = "regret of order √(T ln A) against any opponent"
    requirements = (one_table,)
    commit, update, play = open_round, _update, _play

    def __init__(self, game: GameLike, seed: int | None = None, rate: float = 1) -> None:
        super().__init__(game, seed)
        self.privileged = self.needs_outcome = self.is_privileged_in(self.game)
        first_rate = math.sqrt(8 * math.log(self.game.n_actions))
        self.state = _initial_state(self.game, first_rate, rate, bandit=False)

    @classmethod
    def is_privileged_in(cls, game: Game) -> bool:
        """Whether some action and signal leave any action's reward open."""
        column_of = np.unique(game.rewards, axis=1, return_inverse=True)[1].ravel()
        return _signals_hide(game, np.broadcast_to(1.0 * column_of, game.rewards.shape))
