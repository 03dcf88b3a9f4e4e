"""Small dense algebra in place, for kernels, where a LAPACK call would cost more than the work."""

import numpy as np

from pobe_agents.engine.compiling import kernel
from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts.algebra import assign as assign  # The world's kernels need it too.

_LEAST_EXPONENT = -600.0  # A weight stays above 0, and its reciprocal finite.
_TIE = 1e-12  # Scores that differ by less differ by rounding.
_LEAST_PIVOT = 1e-12  # Where rounding has made a matrix lose its rank.


@kernel
def dot(left: Floats, right: Floats) -> float:
    """left·right."""
    product = 0.0
    for i in range(len(left)):
        product += left[i] * right[i]
    return product


@kernel
def total(vector: Floats) -> float:
    """The sum of a vector."""
    whole = 0.0
    for i in range(len(vector)):
        whole += vector[i]
    return whole


@kernel
def scale(vector: Floats, by: float) -> None:
    """vector *= by."""
    for i in range(len(vector)):
        vector[i] *= by


@kernel
def multiply(matrix: Floats, vector: Floats, out: Floats) -> None:
    """out = matrix @ vector."""
    for i in range(len(out)):
        out[i] = dot(matrix[i], vector)


@kernel
def add_scaled(out: Floats, by: float, vector: Floats) -> None:
    """out += by·vector."""
    for i in range(len(out)):
        out[i] += by * vector[i]


@kernel
def add_matrix(out: Floats, matrix: Floats) -> None:
    """out += matrix."""
    for i in range(len(out)):
        add_scaled(out[i], 1.0, matrix[i])


@kernel
def blend(weights: Floats, places: Ints, share: float, other: Floats, out: Floats) -> None:
    """out = (1 − share)·weights + share·other, where `weights` lie on the entries `places`."""
    for i in range(len(out)):
        out[i] = share * other[i]
    for i in range(len(places)):
        out[places[i]] += (1 - share) * weights[i]


@kernel
def invert(matrix: Floats) -> float:
    """Replace a positive definite matrix by its inverse, and return its log-determinant."""
    logarithm, product = 0.0, 1.0
    for k in range(len(matrix)):
        pivot = max(matrix[k, k], 1e-100)
        product *= pivot
        if not 1e-100 < product < 1e100:
            logarithm, product = logarithm + np.log(product), 1.0
        matrix[k, k], reciprocal = 1.0, 1 / pivot
        for j in range(len(matrix)):
            matrix[k, j] *= reciprocal
        for i in range(len(matrix)):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0.0
                add_scaled(matrix[i], -factor, matrix[k])
    return float(logarithm + np.log(product))


@kernel
def softmax(scores: Floats, rate: float, out: Floats) -> None:
    """out ∝ exp(rate·scores), for a rate ≥ 0."""
    top, whole = scores[argmax(scores)], 0.0
    for i in range(len(scores)):
        out[i] = np.exp(max(rate * (scores[i] - top), _LEAST_EXPONENT))
        whole += out[i]
    for i in range(len(scores)):
        out[i] /= whole


@kernel
def argmax(scores: Floats) -> int:
    """The first place of the highest score."""
    best = 0
    for i in range(1, len(scores)):
        if scores[i] > scores[best]:
            best = i
    return best


@kernel
def share_among_best(scores: Floats, out: Floats) -> None:
    """out = the uniform mix on the highest scores, so that no tie depends on the actions' order."""
    top, ties = scores[argmax(scores)], 0
    for i in range(len(scores)):
        out[i] = scores[i] >= top - _TIE * (1 + abs(top))
        ties += out[i] > 0
    for i in range(len(scores)):
        out[i] /= ties


@kernel
def cholesky(matrix: Floats, factor: Floats) -> None:
    """Fill the lower triangle of `factor` with L, where L·Lᵀ is the positive definite `matrix`."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j] - dot(factor[i, :j], factor[j, :j])
            factor[i, j] = np.sqrt(max(rest, _LEAST_PIVOT)) if i == j else rest / factor[j, j]


@kernel
def solve_lower(factor: Floats, vector: Floats, out: Floats) -> None:
    """out = L⁻¹·vector."""
    for i in range(len(out)):
        out[i] = (vector[i] - dot(factor[i, :i], out[:i])) / factor[i, i]


@kernel
def draw_normal(factor: Floats, whitened: Floats, rng: np.random.Generator, out: Floats) -> None:
    """A draw with precision L·Lᵀ and mean L⁻ᵀ·whitened."""
    for i in range(len(out) - 1, -1, -1):
        rest = whitened[i] + rng.standard_normal()
        for j in range(i + 1, len(out)):
            rest -= factor[j, i] * out[j]
        out[i] = rest / factor[i, i]
