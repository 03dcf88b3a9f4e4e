"""The compiled loop that every agent's per-round rule is pasted into."""

from typing import Any, NamedTuple

import numpy as np

from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import kernel, subkernel, template
from pobe_gym.opponents.source import CompiledPlay
from pobe_gym.rounds import Rules, arrived, settle

_settle, _arrived = subkernel(settle), subkernel(arrived)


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


class Case(NamedTuple):
    """What is known of a decision before it is made. Every driver fills `state.case` with it."""

    stakes: Floats  # (K,)
    allowed: Any  # (A,) of bool
    room: Floats  # (A,): how many more times each action may be taken now; inf with no budget
    id: Ints  # (1,): the decision's id, or −1 for a logged round


def new_case(game: Game) -> Case:
    """A case in which every action is allowed."""
    size, stakes = game.n_actions, getattr(game, "stakes", ())
    return Case(np.zeros(len(stakes)), np.ones(size, bool), np.full(size, np.inf), np.array([-1]))


class Post(NamedTuple):
    """A ring of the signals on their way to the agent."""

    delay: int
    batch: int
    letters: Any  # records of an action, signal, reward and outcome
    tickets: Floats  # one row for each letter
    ticket: tuple[Floats, ...]  # the arrays of the agent's `state.ticket`
    clock: Any  # one record: the signals `sent` and `delivered`, and those `due` by now


class Arena(NamedTuple):
    """Everything but the agent."""

    rules: Rules
    privileged: bool
    opponent: CompiledPlay  # with address 0 if it is not compiled
    last_action: Ints  # (1,)
    block: Block
    post: Post
    case: Case  # the agent's own, if it has one
    fills_case: bool
    first_id: Ints  # (1,): that of the block's first decision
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
    place, needs_solver, late = start, False, arena.post.delay + arena.post.batch > 1
    while not needs_solver:
        if arena.post.clock[0].delivered < arena.post.clock[0].due:
            action, signal, reward, outcome = _deliver(arena.post)
        elif place < stop:
            if arena.fills_case:
                arena.case.id[0] = arena.first_id[0] + place
            look(state, arena.block.contexts[np.uint64(place)])
            action, signal, reward, outcome = _play(arena, state.mix, np.uint64(place))
            needs_solver = bool(commit(state, action))
            place += 1
            if late or needs_solver:
                _send(arena.post, action, signal, reward, outcome)
                continue
        else:
            break
        needs_solver = update(state, action, signal, reward, outcome)
    return place, needs_solver


@subkernel
def _play(arena: Arena, mix: Floats, place: Any) -> tuple[int, int, float, int]:
    """One round: the action and the signal, and for a privileged agent the reward and outcome."""
    block, opponent = arena.block, arena.opponent
    if opponent.address:
        for index in range(len(opponent.mix)):
            opponent.mix[index] = mix[index]
        last, uniform = arena.last_action[0], block.outcome_uniforms[place]
        block.outcomes[place] = opponent.pointer(opponent.address, 0, last, uniform)
    action, outcome = draw(mix, block.action_uniforms[place]), block.outcomes[place]
    signal, reward = _settle(
        arena.rules, action, outcome, block.signal_uniforms[place], block.reward_uniforms[place]
    )
    block.actions[place] = arena.last_action[0] = action
    block.signals[place] = signal
    # Unsigned places spare Numba its test for a negative index.
    arena.pair_counts[np.uint64(action), np.uint64(outcome)] += 1
    arena.signal_counts[np.uint64(signal)] += 1
    return (action, signal, reward, outcome) if arena.privileged else (action, signal, np.nan, -1)


@subkernel
def _send(post: Post, action: int, signal: int, reward: float, outcome: int) -> None:
    clock = post.clock[0]
    slot, column = clock.sent % len(post.letters), 0
    letter = post.letters[slot]
    letter.action, letter.signal, letter.reward, letter.outcome = action, signal, reward, outcome
    for field in post.ticket:
        for index in range(len(field)):
            post.tickets[slot, column + index] = field[index]
        column += len(field)
    clock.sent += 1
    clock.due = _arrived(clock.sent, post.delay, post.batch)


@subkernel
def _deliver(post: Post) -> tuple[int, int, float, int]:
    slot, column = post.clock[0].delivered % len(post.letters), 0
    post.clock[0].delivered += 1
    for field in post.ticket:
        for index in range(len(field)):
            field[index] = post.tickets[slot, column + index]
        column += len(field)
    letter = post.letters[slot]
    return letter.action, letter.signal, letter.reward, letter.outcome
