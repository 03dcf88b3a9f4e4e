"""The agent: a small network scores each option, and the mix is the softmax of the scores."""

import math
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import combine, dot, scale, softmax
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.generalist.features import (
    Coordinates,
    Memory,
    coordinates_of,
    empty_memory,
    remember,
)
from pobe_gym.arrays import Floats, record
from pobe_gym.compiler import kernel, routine
from pobe_gym.games import GameLike

_WORK_PER_ROUND = 200_000  # Multiplications: a large game's blocks are long enough to keep to it.


class Network(NamedTuple):
    """score = skip·x + last·relu(relu(x·first + first_bias)·second + second_bias)."""

    skip: Floats  # (F,)
    first: Floats  # (F, H)
    first_bias: Floats  # (H,)
    second: Floats  # (H, H)
    second_bias: Floats  # (H,)
    last: Floats  # (H,)


class GeneralistState(NamedTuple):
    mix: Floats
    game: Coordinates
    memory: Memory
    network: Network
    block: Floats  # (C, S): the signals since the mix was set
    timer: Any  # one record: the block's `length`, the signals `left` in it, the `shortest` length
    weights: Floats  # (K,): of the options
    hidden: Floats  # (2, H)


@cache
def shipped_network() -> Network:
    """The weights that `scripts/train_generalist.py` trained."""
    with (files(__package__) / "weights.npz").open("rb") as stream, np.load(stream) as stored:
        return Network(*(stored[name].astype(float) for name in Network._fields))


def new_state(game: Coordinates, network: Network) -> GeneralistState:
    """The state before any signal, with its first mix."""
    options, size = game.gains.shape
    work = (np.count_nonzero(game.centres) + options) * size**2
    state = GeneralistState(
        np.zeros(game.mixes.shape[1]),
        game,
        empty_memory(game),
        Network(*map(np.array, network)),
        np.zeros(game.centres.shape),
        record(length=0, left=0, shortest=1 + int(work) // _WORK_PER_ROUND),
        np.zeros(options),
        np.zeros((2, len(network.last))),
    )
    _next_block(state)
    return state


@routine
def _next_block(state: GeneralistState) -> None:
    """Learn from the block that has ended, and set the mix for the next √t/3 rounds."""
    memory, network, timer = state.memory, state.network, state.timer[0]
    remember(state.game, memory, state.block, timer.length, state.weights)
    for channel in range(len(state.block)):
        scale(state.block[channel], 0.0)
    first, second = state.hidden[0], state.hidden[1]
    for k in range(len(state.weights)):
        combine(memory.features[k], network.first, first)
        for unit in range(len(first)):
            first[unit] = max(first[unit] + network.first_bias[unit], 0.0)
        combine(first, network.second, second)
        for unit in range(len(second)):
            second[unit] = max(second[unit] + network.second_bias[unit], 0.0)
        state.weights[k] = dot(network.skip, memory.features[k]) + dot(network.last, second)
    softmax(state.weights, 1.0, state.weights)
    combine(state.weights, state.game.mixes, state.mix)
    timer.left = timer.length = timer.shortest + int(math.sqrt(memory.clock[0].rounds) / 3)


@kernel
def update(state: GeneralistState, action: int, signal: int, reward: float, outcome: int) -> bool:
    """Count a signal, and end the block if it is the last one."""
    state.block[state.game.channel_of[action], signal] += 1
    state.timer[0].left -= 1
    if state.timer[0].left == 0:
        _next_block(state)
    return False


@kernel
def _play(state: GeneralistState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(update, state, arena, start, stop)


class Generalist(CompiledAgent):
    """One policy for every game, trained once by PPO on generated games.

    It needs no training on the game at hand, and no PyTorch. A saved agent holds its weights, so
    it plays on as it did whatever weights a later release ships.
    """

    source = "this project; PPO (Schulman et al. 2017)"
    guarantee = "none"
    pretrained = True
    update, play = update, _play

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        super().__init__(game, seed)
        self.state = new_state(coordinates_of(self.game), shipped_network())
