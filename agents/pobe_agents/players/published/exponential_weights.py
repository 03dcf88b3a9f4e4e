"""Exp3 and Hedge, which need the loss itself or the whole column of losses."""

import math
from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.base import CompiledAgent
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints
from pobe_gym.games import GameLike


class WeightsState(NamedTuple):
    mix: Floats
    scores: Floats  # (A,): minus the losses so far
    rounds: Ints  # (1,)
    columns: Floats  # (B, A): each outcome's losses
    witness: Ints  # (A, S): an outcome with which the action gives the signal
    rate: float  # η at t = 1
    bandit: bool  # Exp3, not Hedge
    reward_floor: float
    reward_span: float


@kernel
def _update(state: WeightsState, action: int, signal: int, reward: float, outcome: int) -> bool:
    losses = state.columns[state.witness[action, signal]]
    if not state.bandit:
        add_scaled(state.scores, -1.0, losses if outcome < 0 else state.columns[outcome])
    elif np.isnan(reward):
        state.scores[action] -= losses[action] / state.mix[action]
    else:
        loss = 1 - (reward - state.reward_floor) / state.reward_span
        state.scores[action] -= loss / state.mix[action]
    state.rounds[0] += 1
    softmax(state.scores, state.rate / np.sqrt(state.rounds[0] + 1), state.mix)
    return False


@kernel
def _play(state: WeightsState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


def _initial_state(game: Game, rate: float, *, bandit: bool) -> WeightsState:
    return WeightsState(
        mix=np.full(game.n_actions, 1 / game.n_actions),
        scores=np.zeros(game.n_actions),
        rounds=np.zeros(1, dtype=np.int64),
        columns=(1 - game.unit_rewards).T.copy(),
        witness=game.signals.argmax(axis=1),
        rate=rate,
        bandit=bandit,
        reward_floor=game.reward_floor,
        reward_span=game.reward_span,
    )


def _signals_hide(game: Game, values: Floats) -> bool:
    """Whether some action and signal leave open which of `values` (A, B) applies."""
    witnessed = np.take_along_axis(values, game.signals.argmax(axis=1), axis=1)
    return bool(((game.signals > 0) & (values[:, :, None] != witnessed[:, None, :])).any())


class Exp3(CompiledAgent):
    """Plays softmax(−ηY) on importance-weighted losses, with η = √(ln A/(At)).

    It is privileged, and needs `reward=`, unless the action and signal determine the reward.
    """

    source = "Auer, Cesa-Bianchi, Freund and Schapire (2002)"
    guarantee = "regret of at most 2√(AT ln A) against any fixed sequence of outcomes"
    update, play = _update, _play

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        super().__init__(game, seed)
        actions = self.game.n_actions
        self.privileged = _signals_hide(self.game, self.game.rewards)
        self.state = _initial_state(self.game, math.sqrt(math.log(actions) / actions), bandit=True)


class Hedge(CompiledAgent):
    """Plays softmax(−ηY) on every action's losses, with η = √(8 ln A/t).

    It is privileged, and needs `outcome=`, unless the action and signal determine all rewards.
    """

    source = "Freund and Schapire (1997)"
    guarantee = "regret of order √(T ln A) against any opponent"
    update, play = _update, _play

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        super().__init__(game, seed)
        rewards = self.game.rewards
        column_of = np.unique(rewards, axis=1, return_inverse=True)[1].ravel()
        hidden = _signals_hide(self.game, np.broadcast_to(1.0 * column_of, rewards.shape))
        self.privileged = self.needs_outcome = hidden
        self.state = _initial_state(self.game, math.sqrt(8 * math.log(len(rewards))), bandit=False)
