"""The arrays that the learner works out from its evidence. None of them is saved."""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.players.certificate.geometry import Channels
from pobe_gym.arrays import Floats, Ints


class Plan(NamedTuple):
    """What the rounds need until the next update."""

    shares: Floats  # (C,): each channel's probability
    expected: Floats  # (C, D): its mean score at the belief's mean
    estimates: Floats  # (A, S): for each signal, the estimate of the floor played
    advantages: Floats  # (C, S): and of Hedge's floor minus the belief's
    hedged: Floats  # (D + 1,): the slope and the level of the floor under Hedge's weights


class Workspace(NamedTuple):
    """What only the updates need. J counts the memories, and K the options."""

    means: Floats  # (J, D): each memory's estimate of z
    roots: Floats  # (J, D, D): the Cholesky factor of its precision
    mean: Floats  # (D,): the belief's mean
    root: Floats  # (D, D): the Cholesky factor of M = Σ shares·slopes²/centres
    values: Floats  # (K,): each option's floor at the belief's mean
    by_belief: Floats  # (K,): the weights that the belief proposes
    by_hedge: Floats  # (K,): and those that Hedge does
    played: Floats  # (K,): their mixture
    threats: Floats  # (K,): by how much each option is expected to beat the leader
    sharpness: Floats  # (K,): 1/variance of its lead, averaged over the memories
    doubters: Ints  # (K,): the memory that adds most to its threat
    per_signal: Floats  # (C, S): room to work in, like the next three
    per_action: Floats  # (A,)
    per_outcome: Floats  # (B,), with repeated outcomes not merged
    direction: Floats  # (D,)


def empty_plan(channels: Channels) -> Plan:
    """A plan of zeros."""
    (count, signals, size), actions = channels.slopes.shape, len(channels.of_action)
    shapes = [count, (count, size), (actions, signals), (count, signals), size + 1]
    return Plan._make(map(np.zeros, shapes))


def empty_workspace(channels: Channels, memories: int, options: int, outcomes: int) -> Workspace:
    """A workspace of zeros."""
    size = channels.slopes.shape[2]
    fitted: list[Any] = [
        (memories, size),
        (memories, size, size),
        size,
        (size, size),
        *[options] * 6,
    ]
    room: list[Any] = [channels.centres.shape, len(channels.of_action), outcomes, size]
    doubters = np.zeros(options, dtype=np.int64)
    return Workspace._make([*map(np.zeros, fitted), doubters, *map(np.zeros, room)])
