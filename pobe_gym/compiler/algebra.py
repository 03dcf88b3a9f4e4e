"""Small dense algebra in place, for kernels, where a LAPACK call would cost more than the work."""

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.compiler.decorators import kernel, routine, subroutine

_LEAST_EXPONENT = -600.0  # A weight stays above 0, and its reciprocal finite.
_TIE = 1e-12  # Scores that differ by less differ by rounding.
_LEAST_PIVOT = 1e-14  # Of the diagonal: anything less is rounding.


@kernel
def assign(out: Floats, vector: Floats) -> None:
    """out = vector."""
    for i in range(len(out)):
        out[i] = vector[i]


@kernel
def dot(left: Floats, right: Floats) -> float:
    """left·right."""
    product = 0.0
    for i in range(len(left)):
        product += left[i] * right[i]
    return product


@kernel
def total(vector: Floats | Bools) -> float:
    """The sum of a vector, or how many of its entries are true."""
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
def combine(weights: Floats, rows: Floats, out: Floats) -> None:
    """out = weights @ rows, which is quick if most weights are 0."""
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(len(weights)):
        if weights[k]:
            add_scaled(out, weights[k], rows[k])


@kernel
def subtract(left: Floats, right: Floats, out: Floats) -> None:
    """out = left − right."""
    for i in range(len(out)):
        out[i] = left[i] - right[i]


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
    top, ties = scores[0], 0
    for i in range(1, len(scores)):
        top = max(top, scores[i])
    bar = top - _TIE * (1 + abs(top))
    for i in range(len(scores)):
        out[i] = is_best = scores[i] >= bar
        ties += is_best
    if ties > 1:
        scale(out, 1 / ties)


@kernel
def cholesky(matrix: Floats, root: Floats) -> None:
    """Fill the upper triangle of `root` with U, where UᵀU = `matrix`. They may be one array."""
    for i in range(len(root)):
        row, least = root[i, i:], _LEAST_PIVOT * matrix[i, i] + 1e-300
        assign(row, matrix[i, i:])
        for j in range(i):
            add_scaled(row, -root[j, i], root[j, i:])
        pivot = np.sqrt(max(row[0], least))
        scale(row, 1 / pivot)
        row[0] = pivot


@routine
def factor(weights: Floats, rows: Floats, ridge: float, root: Floats) -> None:
    """`cholesky` of ridge·I + Σ w·xxᵀ, over the `weights` w (C, S) and the `rows` x (C, S, D)."""
    for i in range(len(root)):
        out = root[i, i:]
        scale(out, 0.0)
        out[0] = ridge
        for group in range(len(weights)):
            for place in range(weights.shape[1]):
                if weights[group, place] > 0:
                    row = rows[group, place, i:]
                    add_scaled(out, weights[group, place] * row[0], row)
    cholesky(root, root)


@kernel
def whiten(root: Floats, vector: Floats) -> float:
    """Replace x by U⁻ᵀx, and return the variance xᵀ(UᵀU)⁻¹x."""
    variance = 0.0
    for i in range(len(vector)):
        vector[i] /= root[i, i]
        variance += vector[i] * vector[i]
        add_scaled(vector[i + 1 :], -vector[i], root[i, i + 1 :])
    return variance


@routine
def solve(root: Floats, vector: Floats) -> float:
    """Replace x by (UᵀU)⁻¹x, and return the same variance."""
    variance = whiten(root, vector)
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = (vector[i] - dot(root[i, i + 1 :], vector[i + 1 :])) / root[i, i]
    return variance


@kernel
def draw_normal(root: Floats, whitened: Floats, rng: np.random.Generator, out: Floats) -> None:
    """A draw with precision UᵀU and mean U⁻¹·whitened."""
    for i in range(len(out) - 1, -1, -1):
        rest = whitened[i] + rng.standard_normal() - dot(root[i, i + 1 :], out[i + 1 :])
        out[i] = rest / root[i, i]


@subroutine
def multiply_symmetric(matrix: Floats, vector: Floats, size: int, product: Floats) -> None:
    """The leading `size` rows and columns of a symmetric matrix, times a vector."""
    for column in range(size):
        product[column] = 0.0
    for row in range(0, size - 3, 4):  # Four rows at once, so that `product` is read less often.
        a, b, c, d = matrix[row], matrix[row + 1], matrix[row + 2], matrix[row + 3]
        p, q, r, s = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        for column in range(size):
            product[column] += (p * a[column] + q * b[column]) + (r * c[column] + s * d[column])
    for row in range(size - size % 4, size):
        a, p = matrix[row], vector[row]
        for column in range(size):
            product[column] += p * a[column]


@subroutine
def subtract_outer(matrix: Floats, vector: Floats, size: int, factor: float) -> None:
    """matrix −= factor · vector vectorᵀ, in the leading `size` rows and columns."""
    for row in range(0, size - 1, 2):
        a, b = matrix[row], matrix[row + 1]
        p, q = factor * vector[row], factor * vector[row + 1]
        for column in range(size):
            entry = vector[column]
            a[column] -= p * entry
            b[column] -= q * entry
    if size % 2:
        a, p = matrix[size - 1], factor * vector[size - 1]
        for column in range(size):
            a[column] -= p * vector[column]
