"""NumPy arrays of FLINT's exact fractions, and the linear algebra on them."""

from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from pobe_gym.arrays import Floats
from pobe_gym.inputs.exact_numbers import PROBABILITY_NOISE, as_fraction

Rationals = NDArray[Any]
"""An array of `fmpq` or whole numbers."""


def rationals(numbers: Floats, noise: float = 0.0) -> Rationals:
    """The fractions that these floats stand for, by `exact_numbers.as_fraction`."""
    distinct, place = np.unique(numbers, return_inverse=True)
    fractions = [fmpq(*as_fraction(x, noise).as_integer_ratio()) for x in distinct.tolist()]
    return np.array(fractions, dtype=object)[place].reshape(numbers.shape)


def rational_mixes(mixes: Floats) -> Rationals:
    """Probabilities (..., N) as fractions; the largest of each vector makes its sum exactly 1."""
    rows = mixes.reshape(-1, mixes.shape[-1])
    exact = rationals(rows, PROBABILITY_NOISE)
    if np.trunc(rows).sum() < len(rows):
        exact[np.arange(len(rows)), rows.argmax(axis=1)] += 1 - exact.sum(axis=1)
    return exact.reshape(mixes.shape)


def floats(exact: Rationals) -> Floats:
    """The nearest floats."""
    return exact.astype(np.float64)


def to_matrix(exact: Rationals) -> Any:
    """A 2-D array as a FLINT matrix."""
    return fmpq_mat(exact.shape[0], exact.shape[1], exact.ravel().tolist())


def to_array(matrix: Any) -> Rationals:
    """A FLINT matrix as a 2-D array."""
    size = matrix.nrows() * matrix.ncols()
    return np.fromiter(matrix.entries(), object, size).reshape(matrix.nrows(), matrix.ncols())


def product(left: Rationals, right: Rationals) -> Rationals:
    """left @ right, for two matrices."""
    return to_array(to_matrix(left) * to_matrix(right))


def echelon(rows: Rationals) -> Rationals:
    """The nonzero rows of the reduced row echelon form: one basis for all rows of one span."""
    reduced, rank = to_matrix(rows).rref()
    return to_array(reduced)[:rank]


def pivots(reduced: Rationals) -> list[int]:
    """The column of each row's first nonzero entry."""
    return list(reduced.astype(bool).argmax(axis=1))


def orthonormal(rows: Rationals) -> Floats:
    """An orthonormal basis of independent rows, by Gram–Schmidt with no rounding until the end."""
    rest = rows * fmpq(1)
    for index, row in enumerate(rest):
        row /= np.abs(row).max()
        rest[index + 1 :] -= np.outer(rest[index + 1 :] @ row / (row @ row), row)
    basis = floats(rest)
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True))
