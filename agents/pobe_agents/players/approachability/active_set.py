"""The nearest point of a few points' hull, kept up as points join: the inner loop of Wolfe (1976).

The active set (his "corral") is affinely independent, and its nearest point uses all its points.
Blackwell's player projects in every round, from the last answer, inside compiled code, where no
library's solver can be called.
"""

from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, assign, dot
from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import jitable, routine

_FLAT = 1e-12


class ActiveSet(NamedTuple):
    """At most K points of dimension D. The first `size` rows of each array are in use."""

    size: Ints  # (1,)
    points: Floats  # (K, D)
    opponents: Floats  # (K, B): the q that gives each point
    weights: Floats  # (K,): of the nearest point
    offset: Floats  # (D,): from the point that was projected to the nearest point
    axes: Floats  # (K, D): orthonormal, along the points' plane
    coordinates: Floats  # (K, K): of each point on those axes, from the first point
    plane_weights: Floats  # (K,): of the plane's nearest point, of any sign


def active_set(capacity: int, first: Floats, opponent: Floats) -> ActiveSet:
    """An active set of one point."""
    points, opponents = np.zeros((capacity, len(first))), np.zeros((capacity, len(opponent)))
    points[0], opponents[0] = first, opponent
    return ActiveSet(
        size=np.ones(1, dtype=np.int64),
        points=points,
        opponents=opponents,
        weights=np.eye(1, capacity)[0],
        offset=np.zeros(len(first)),
        axes=np.zeros_like(points),
        coordinates=np.zeros((capacity, capacity)),
        plane_weights=np.zeros(capacity),
    )


@jitable
def admit(active: ActiveSet) -> bool:
    """Let the point in the first free row join with no weight, unless it lies in their plane."""
    last = active.size[0]
    if last + 1 == len(active.points) or not _add_axis(active, last):
        return False
    active.weights[last] = 0.0
    active.size[0] += 1
    return True


@routine
def descend(active: ActiveSet, point: Floats) -> None:
    """Move the weights to the hull's nearest point to `point`, and drop the points left out."""
    weights, aims = active.weights, active.plane_weights
    while True:
        _project_onto_plane(active, point)
        size, step, blocker = active.size[0], 1.0, -1
        for k in range(size):
            if aims[k] < 0 and weights[k] <= step * (weights[k] - aims[k]):
                step, blocker = weights[k] / (weights[k] - aims[k]), k
        for k in range(size):
            weights[k] += step * (aims[k] - weights[k])
        if blocker < 0:
            return
        active.size[0] = size - 1
        for k in range(blocker, size - 1):
            weights[k] = max(weights[k + 1], 0.0)
            assign(active.points[k], active.points[k + 1])
            assign(active.opponents[k], active.opponents[k + 1])
        for k in range(max(blocker, 1), size - 1):
            _add_axis(active, k)


@routine
def _add_axis(active: ActiveSet, k: int) -> bool:
    """Gram–Schmidt for point k, run twice to keep the axes orthogonal."""
    axis, coordinates = active.axes[k], active.coordinates[k]
    assign(axis, active.points[k])
    add_scaled(axis, -1.0, active.points[0])
    for j in range(k):
        coordinates[j] = 0.0
    for _ in range(2):
        for j in range(1, k):
            along = dot(axis, active.axes[j])
            add_scaled(axis, -along, active.axes[j])
            coordinates[j] += along
    coordinates[k] = max(np.sqrt(dot(axis, axis)), 1e-100)
    for index in range(len(axis)):
        axis[index] /= coordinates[k]
    return bool(coordinates[k] > _FLAT)


@jitable
def _project_onto_plane(active: ActiveSet, point: Floats) -> None:
    size, offset, aims = active.size[0], active.offset, active.plane_weights
    assign(offset, active.points[0])
    add_scaled(offset, -1.0, point)
    for k in range(size):
        aims[k] = 0.0
    for _ in range(2):
        for k in range(1, size):
            along = dot(offset, active.axes[k])
            add_scaled(offset, -along, active.axes[k])
            aims[k] -= along
    aims[0] = 1.0
    for k in range(size - 1, 0, -1):
        for later in range(k + 1, size):
            aims[k] -= aims[later] * active.coordinates[later, k]
        aims[k] /= active.coordinates[k, k]
        aims[0] -= aims[k]
