"""The nearest point of a few points' hull, kept up as points join: the inner loop of Wolfe (1976).

A corral is an affinely independent set of points, whose hull's nearest point uses them all.
"""

from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import add_scaled, assign, dot
from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import jitable, routine

_FLAT = 1e-12


class Corral(NamedTuple):
    """At most K points of dimension D. The first `size` rows of each array are in use."""

    size: Ints  # (1,)
    points: Floats  # (K, D)
    opponents: Floats  # (K, B): the q that gives each point
    weights: Floats  # (K,): of the nearest point
    offset: Floats  # (D,): from the point that was projected to the nearest point
    axes: Floats  # (K, D): orthonormal, along the points' plane
    coordinates: Floats  # (K, K): of each point on those axes, from the first point
    plane_weights: Floats  # (K,): of the plane's nearest point, of any sign


def corral(capacity: int, first: Floats, opponent: Floats) -> Corral:
    """A corral of one point."""
    points, opponents = np.zeros((capacity, len(first))), np.zeros((capacity, len(opponent)))
    points[0], opponents[0] = first, opponent
    return Corral(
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
def admit(corral: Corral) -> bool:
    """Let the point in the first free row join with no weight, unless it lies in their plane."""
    last = corral.size[0]
    if last + 1 == len(corral.points) or not _add_axis(corral, last):
        return False
    corral.weights[last] = 0.0
    corral.size[0] += 1
    return True


@routine
def descend(corral: Corral, point: Floats) -> None:
    """Move the weights to the hull's nearest point to `point`, and drop the points left out."""
    weights, aims = corral.weights, corral.plane_weights
    while True:
        _project_onto_plane(corral, point)
        size, step, blocker = corral.size[0], 1.0, -1
        for k in range(size):
            if aims[k] < 0 and weights[k] <= step * (weights[k] - aims[k]):
                step, blocker = weights[k] / (weights[k] - aims[k]), k
        for k in range(size):
            weights[k] += step * (aims[k] - weights[k])
        if blocker < 0:
            return
        corral.size[0] = size - 1
        for k in range(blocker, size - 1):
            weights[k] = max(weights[k + 1], 0.0)
            assign(corral.points[k], corral.points[k + 1])
            assign(corral.opponents[k], corral.opponents[k + 1])
        for k in range(max(blocker, 1), size - 1):
            _add_axis(corral, k)


@routine
def _add_axis(corral: Corral, k: int) -> bool:
    """Gram–Schmidt for point k, run twice to keep the axes orthogonal."""
    axis, coordinates = corral.axes[k], corral.coordinates[k]
    assign(axis, corral.points[k])
    add_scaled(axis, -1.0, corral.points[0])
    for j in range(k):
        coordinates[j] = 0.0
    for _ in range(2):
        for j in range(1, k):
            along = dot(axis, corral.axes[j])
            add_scaled(axis, -along, corral.axes[j])
            coordinates[j] += along
    coordinates[k] = max(np.sqrt(dot(axis, axis)), 1e-100)
    for index in range(len(axis)):
        axis[index] /= coordinates[k]
    return bool(coordinates[k] > _FLAT)


@jitable
def _project_onto_plane(corral: Corral, point: Floats) -> None:
    size, offset, aims = corral.size[0], corral.offset, corral.plane_weights
    assign(offset, corral.points[0])
    add_scaled(offset, -1.0, point)
    for k in range(size):
        aims[k] = 0.0
    for _ in range(2):
        for k in range(1, size):
            along = dot(offset, corral.axes[k])
            add_scaled(offset, -along, corral.axes[k])
            aims[k] -= along
    aims[0] = 1.0
    for k in range(size - 1, 0, -1):
        for later in range(k + 1, size):
            aims[k] -= aims[later] * corral.coordinates[later, k]
        aims[k] /= corral.coordinates[k, k]
        aims[0] -= aims[k]
