"""The compiled loop that every agent's per-round rule is pasted into."""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.cases import Budget, Case, bar, close_case, new_case, open_case
from pobe_agents.engine.delay_queue import DelayQueue, deliver, send
from pobe_gym import Game, InputError
from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import kernel, subkernel, template
from pobe_gym.inputs.checks import SUM_TOLERANCE
from pobe_gym.opponents.source import CompiledPlay
from pobe_gym.rounds import Rules, settle, staked_reward

__all__ = [
    "Arena",
    "Block",
    "Case",
    "check_mix_shape",
    "commit_nothing",
    "draw",
    "new_case",
    "play_contexts",
    "play_decisions",
    "play_rounds",
]

_settle, _staked_reward = subkernel(settle), subkernel(staked_reward)
_BAD_MIX = (
    "the agent's state.mix is not a mix: its entries must be numbers from 0 to 1 that add up to 1, "
    "and none may be NaN. Check what its constructor, its kernels and its solve write there"
)


class Block(NamedTuple):
    """The random numbers and the record of the rounds being played."""

    action_uniforms: Floats
    outcome_uniforms: Floats
    signal_uniforms: Floats
    reward_uniforms: Floats
    actions: Ints
    outcomes: Ints  # given in advance, unless the opponent's play is compiled
    signals: Ints
    contexts: Floats  # one row of cells a round, in the agent's columns
    stakes: Floats  # (rounds, K)


class Arena(NamedTuple):
    """Everything but the agent."""

    rules: Rules
    privileged: bool
    opponent: CompiledPlay  # with address 0 if it is not compiled
    last_action: Ints  # (1,)
    block: Block
    queue: DelayQueue
    reward_terms: Floats  # (1 + K, A, B)
    budget: Budget
    has_budget: bool
    fills_case: bool  # the agent reads its case, or the game has stakes or a budget
    first_id: Ints  # (1,): that of the block's first decision
    pair_counts: Ints  # (A, B)
    signal_counts: Ints  # (S,)


def check_mix_shape(mix: Any, game: Game) -> None:
    """Refuse a `state.mix` that compiled code would read past the end of."""
    if np.shape(mix) != (game.n_actions,):
        raise InputError(
            f"the agent's state.mix must have an entry for each of the {game.n_actions} actions, "
            f"but its shape is {np.shape(mix)}"
        )


@kernel
def draw(mix: Floats, uniform: float) -> int:
    """The action that `uniform` picks from `mix`; never one of probability 0."""
    action, total, last = 0, 0.0, mix[len(mix) - 1]
    size = abs(last)
    for index in range(len(mix) - 1):
        total += mix[index]
        size += abs(mix[index])
        action += total <= uniform
    # With a negative entry, these two sums cannot both be 1.
    if not abs(total + last - 1) + abs(size - 1) < 2 * SUM_TOLERANCE:
        raise InputError(_BAD_MIX)
    while not mix[action] > 0 and action > 0:  # In this order the branch is predictable.
        action -= 1
    return action


@subkernel
def commit_nothing(state: Any, action: int) -> None:
    """The `commit` of an agent whose updates need nothing from the moment of choice."""


@subkernel
def look_at_nothing(state: Any, cells: Floats) -> None:
    """The `look` of an agent that takes no context."""


@template
def play_rounds(update: Any, state: Any, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    """`play_decisions` for an agent with no `commit`."""
    return play_decisions(commit_nothing, update, state, arena, start, stop)


@template
def play_decisions(
    commit: Any, update: Any, state: Any, arena: Arena, start: int, stop: int
) -> tuple[int, bool]:
    """`play_contexts` for an agent that takes no context."""
    return play_contexts(look_at_nothing, commit, update, state, arena, start, stop)


@template
def play_contexts(
    look: Any, commit: Any, update: Any, state: Any, arena: Arena, start: int, stop: int
) -> tuple[int, bool]:
    """Play the block's rounds from `start` to `stop`, and hand over each signal when it is due.

    Returns the next round's place in the block, and whether it stopped for the agent's solver.
    """
    place, needs_solver, late = start, False, arena.queue.delay + arena.queue.batch > 1
    while not needs_solver:
        if arena.queue.clock[0].next >= 0:
            action, signal, reward, outcome = deliver(arena.queue)
        elif place < stop:
            if arena.fills_case:
                _fill_case(arena, place)
            look(state, arena.block.contexts[np.uint64(place)])
            action, signal, reward, outcome = _play(arena, state.mix, np.uint64(place))
            needs_solver = bool(commit(state, action))
            if arena.has_budget:
                close_case(arena.budget, state.mix, action)
            place += 1
            if late or needs_solver:
                send(arena.queue, action, signal, reward, outcome)
                continue
        else:
            break
        needs_solver = update(state, action, signal, reward, outcome)
    return place, needs_solver


@subkernel
def _fill_case(arena: Arena, place: int) -> None:
    case = arena.budget.case
    case.id[0] = arena.first_id[0] + place
    for stake in range(len(case.stakes)):
        case.stakes[stake] = arena.block.stakes[place, stake]
    if arena.has_budget:
        open_case(arena.budget, 1)


@subkernel
def _play(arena: Arena, mix: Floats, place: Any) -> tuple[int, int, float, int]:
    """One round: the action and the signal, and for a privileged agent the reward and outcome."""
    block, opponent = arena.block, arena.opponent
    if opponent.address:
        for index in range(len(opponent.mix)):
            opponent.mix[index] = mix[index]
        last, uniform = arena.last_action[0], block.outcome_uniforms[place]
        block.outcomes[place] = opponent.pointer(opponent.address, 0, last, uniform)
    if arena.has_budget:
        bar(arena.budget, mix)
    action, outcome = draw(mix, block.action_uniforms[place]), block.outcomes[place]
    signal, reward = _settle(
        arena.rules, action, outcome, block.signal_uniforms[place], block.reward_uniforms[place]
    )
    block.actions[place] = arena.last_action[0] = action
    block.signals[place] = signal
    # Unsigned places spare Numba its test for a negative index.
    arena.pair_counts[np.uint64(action), np.uint64(outcome)] += 1
    arena.signal_counts[np.uint64(signal)] += 1
    if not arena.privileged:
        return action, signal, np.nan, -1
    reward += _staked_reward(arena.reward_terms, action, outcome, arena.budget.case.stakes)
    return action, signal, reward, outcome
