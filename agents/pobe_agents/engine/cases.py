"""What is known of a decision before it is made, and how an action is barred from it."""

from typing import Any, NamedTuple

import numpy as np

from pobe_gym import Game
from pobe_gym.arrays import Bools, Floats, Ints, record
from pobe_gym.compiler import subkernel, subroutine
from pobe_gym.rounds import allowed_action, room

_room, _allowed_action = subkernel(room), subkernel(allowed_action)


class Case(NamedTuple):
    """Every driver fills `state.case` with this before `look`, if the state has such a field."""

    stakes: Floats  # (K,), for an agent that `takes_stakes`
    allowed: Bools  # (A,)
    room: Floats  # (A,): how many more times each action may be taken now; inf with no budget
    id: Ints  # (1,): during `commit`, the decision's id, or −1 for a logged round


class Budget(NamedTuple):
    """What has been spent since the game's budget came into force."""

    case: Case
    shares: Floats  # (A,)
    spent: Floats  # (A,)
    permitted: Bools  # (A,): what the caller allows in this case
    own_mix: Floats  # (A,): the agent's mix, while `drawn_mix` stands in its place
    drawn_mix: Floats  # (A,): the mix that the last action was really drawn from
    status: Any  # one record: the `decisions` made, and whether a mix `is_barred`


def new_case(game: Game) -> Case:
    """A case in which every action is allowed."""
    size, stakes = game.n_actions, np.zeros(len(game.stakes))
    return Case(stakes, np.ones(size, bool), np.full(size, np.inf), np.array([-1]))


def new_budget(game: Game, case: Case) -> Budget:
    """The game's budget, with nothing spent."""
    spent, own_mix, drawn_mix = np.zeros((3, game.n_actions))
    permitted, status = np.ones(game.n_actions, bool), record(decisions=0, is_barred=False)
    return Budget(case, game.budget.copy(), spent, permitted, own_mix, drawn_mix, status)


def continued(own: Budget, game: Game) -> Budget:
    """The budget of a run. It starts afresh, but for what the agent has spent beyond its share."""
    budget, limited = new_budget(game, own.case), np.isfinite(own.shares)
    earned = np.floor(own.shares[limited] * own.status[0].decisions)
    budget.spent[limited] = np.maximum(own.spent[limited] - earned, 0)
    return budget


@subroutine
def open_case(budget: Budget, together: int) -> bool:
    """Fill in the case's `room` and `allowed`, and say whether any action is allowed.

    Decisions that are made `together`, this one among them, share the room that the last has.
    """
    case, decisions, is_open = budget.case, budget.status[0].decisions + together - 1, False
    for action in range(len(case.room)):
        case.room[action] = _room(budget.shares[action], budget.spent[action], decisions)
        case.allowed[action] = budget.permitted[action] and case.room[action] >= 1
        is_open |= case.allowed[action]
    return is_open


@subroutine
def bar(budget: Budget, mix: Floats) -> None:
    """Move the chance of each barred action to the first allowed one, until `close_case`.

    So `commit` finds in `state.mix` the probability with which its action was really taken.
    """
    allowed, is_barred = budget.case.allowed, False
    for action in range(len(mix)):
        is_barred |= mix[action] != 0 and not allowed[action]
        budget.drawn_mix[action] = mix[action]
    budget.status[0].is_barred = is_barred
    if is_barred:
        for action in range(len(mix)):
            budget.own_mix[action], budget.drawn_mix[action] = mix[action], 0.0
        for action in range(len(mix)):
            budget.drawn_mix[_allowed_action(action, allowed)] += mix[action]
        for action in range(len(mix)):
            mix[action] = budget.drawn_mix[action]


@subroutine
def close_case(budget: Budget, mix: Floats, action: int) -> None:
    """Count the action, and give the agent its own mix back unless `commit` has set a new one."""
    status = budget.status[0]
    budget.spent[action] += 1
    status.decisions += 1
    for index in range(len(mix)):
        status.is_barred &= mix[index] == budget.drawn_mix[index]
    if status.is_barred:
        for index in range(len(mix)):
            mix[index] = budget.own_mix[index]
