"""The compiled loop that every agent's per-round rule is pasted into."""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.compiling import kernel, template
from pobe_gym.arrays import Floats, Ints
from pobe_gym.games.game import noisy_reward
from pobe_gym.opponents.reactive import react

_noisy_reward = kernel(noisy_reward)
_react = kernel(react)


class Arena(NamedTuple):
    """The game, the opponent and one block of rounds, as arrays.

    A buffer of uniforms is empty where nothing is random, and `window` unless the opponent
    is `reactive`.
    """

    rewards: Floats  # (A, B)
    thresholds: Floats  # (A, B, S): cumulative signal laws
    sure_signals: Ints  # (A, B): the signal, if signals are deterministic
    spread: float
    bernoulli: bool
    privileged: bool
    action_uniforms: Floats
    signal_uniforms: Floats
    reward_uniforms: Floats
    actions: Ints  # written by the loop
    outcomes: Ints  # given in advance, or written by the loop for `reactive`
    signals: Ints  # written by the loop
    reaction_table: Ints
    reaction_totals: Ints
    window: Ints  # a ring of the last actions
    reaction: Ints  # the next outcome, and the ring's position
    pair_counts: Ints  # (A, B)
    signal_counts: Ints  # (S,)


@kernel
def draw(mix: Floats, uniform: float) -> int:
    """The action that `uniform` picks from `mix`; never one of probability 0."""
    action, total = 0, 0.0
    for index in range(len(mix) - 1):
        total += mix[index]
        action += total <= uniform
    while not mix[action] > 0 and action > 0:  # In this order the branch is predictable.
        action -= 1
    return action


@template
def play_rounds(update: Any, state: Any, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    """Play the block's rounds from `start`, until `stop` or until the agent needs a solver.

    Returns the next round's place in the block, and whether a solver is needed.
    """
    place, needs_solver = start, False
    while place < stop and not needs_solver:
        action = draw(state.mix, arena.action_uniforms[place])
        outcome = _next_outcome(arena, place, action)
        signal = _settle(arena, place, action, outcome)
        reward, revealed = np.nan, -1
        if arena.privileged:
            reward, revealed = _true_reward(arena, place, action, outcome), outcome
        needs_solver = update(state, action, signal, reward, revealed)
        place += 1
    return place, needs_solver


@kernel
def _next_outcome(arena: Arena, place: int, action: int) -> int:
    """This round's outcome. `reactive` chose it last round, and now learns of `action`."""
    size = len(arena.window)
    if size:
        arena.outcomes[place] = arena.reaction[0]
        oldest = arena.reaction[1]
        leaving = arena.window[oldest]
        arena.window[oldest] = action
        arena.reaction[0] = _react(
            arena.reaction_table, arena.reaction_totals, action, leaving, size
        )
        arena.reaction[1] = oldest + 1 if oldest + 1 < size else 0
    return int(arena.outcomes[place])


@kernel
def _settle(arena: Arena, place: int, action: int, outcome: int) -> int:
    """Draw the signal and record the round."""
    signal: int = arena.sure_signals[action, outcome]
    if len(arena.signal_uniforms):
        signal = 0
        for index in range(len(arena.signal_counts) - 1):
            signal += arena.thresholds[action, outcome, index] <= arena.signal_uniforms[place]
    arena.actions[place], arena.signals[place] = action, signal
    arena.pair_counts[action, outcome] += 1
    arena.signal_counts[signal] += 1
    return signal


@kernel
def _true_reward(arena: Arena, place: int, action: int, outcome: int) -> float:
    uniform = arena.reward_uniforms[place] if len(arena.reward_uniforms) else 0.5
    mean = arena.rewards[action, outcome]
    return float(_noisy_reward(mean, arena.spread, arena.bernoulli, uniform))
