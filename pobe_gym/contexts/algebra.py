"""A copy, and the two passes over a covariance matrix that fill a round with a context."""

from pobe_gym.arrays import Floats
from pobe_gym.compiler import kernel, subroutine


@kernel
def assign(out: Floats, vector: Floats) -> None:
    """out = vector."""
    for i in range(len(out)):
        out[i] = vector[i]


@subroutine
def multiply(matrix: Floats, vector: Floats, size: int, product: Floats) -> None:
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
