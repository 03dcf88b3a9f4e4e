"""Weighted least squares on the signal laws, in place and without allocating."""

import numpy as np

from pobe_agents.engine.algebra import add_scaled, dot, scale
from pobe_gym.arrays import Floats
from pobe_gym.compiling import routine

_LEAST_PIVOT = 1e-14  # Of the diagonal: anything less is rounding.


@routine
def factor(weights: Floats, slopes: Floats, ridge: float, root: Floats) -> None:
    """Cholesky's upper triangle U, where UᵀU = ridge·I + Σ weights[c, s]·slopes[c, s]²."""
    for i in range(len(root)):
        row = root[i, i:]
        scale(row, 0.0)
        row[0] = ridge
        for channel in range(len(weights)):
            for signal in range(weights.shape[1]):
                if weights[channel, signal] > 0:
                    slope = slopes[channel, signal, i:]
                    add_scaled(row, weights[channel, signal] * slope[0], slope)
        least = _LEAST_PIVOT * row[0] + 1e-300
        for j in range(i):
            add_scaled(row, -root[j, i], root[j, i:])
        pivot = np.sqrt(max(row[0], least))
        scale(row, 1 / pivot)
        row[0] = pivot


@routine
def whiten(root: Floats, vector: Floats) -> float:
    """Replace x by U⁻ᵀx, and return the variance xᵀ(UᵀU)⁻¹x."""
    variance = 0.0
    for i in range(len(vector)):
        vector[i] /= root[i, i]
        variance += vector[i] * vector[i]
        add_scaled(vector[i + 1 :], -vector[i], root[i, i + 1 :])
    return variance


@routine
def solve(root: Floats, vector: Floats) -> None:
    """Replace x by (UᵀU)⁻¹x."""
    whiten(root, vector)
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = (vector[i] - dot(root[i, i + 1 :], vector[i + 1 :])) / root[i, i]
