"""Array aliases, and the conversions that every part shares."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_Array = TypeVar("_Array", bound=NDArray[Any])


def read_only(array: _Array) -> _Array:
    """Lock `array` against writes and return it."""
    array.setflags(write=False)
    return array


def record(**fields: float) -> Any:
    """Named numbers that a kernel can change: an array of one record, typed by these values."""
    kinds = [(name, np.asarray(value).dtype) for name, value in fields.items()]
    return np.array([tuple(fields.values())], dtype=(np.record, np.dtype(kinds, align=True)))


def copy_into(target: Any, source: Any) -> None:
    """Copy each array of a nested tuple into the leading corner of its counterpart."""
    if isinstance(source, tuple):
        for pair in zip(target, source, strict=True):
            copy_into(*pair)
    else:
        target[tuple(map(slice, source.shape))] = source


def normalised(weights: Floats) -> Floats:
    """Clip a solver's tiny negative weights and scale the last axis to sum to 1."""
    clipped = np.maximum(weights, 0.0)
    return np.asarray(clipped / clipped.sum(axis=-1, keepdims=True))


def cumulative(mixes: Floats) -> Floats:
    """Thresholds along the last axis: a uniform u in [0, 1) picks the first one above u.

    The thresholds reach exactly 1 at the last positive entry, so an entry of probability 0
    is never picked.
    """
    sums = np.cumsum(mixes, axis=-1)
    return np.asarray(sums / sums[..., -1:])


def plain(value: Any) -> Any:
    """`value` with NumPy's arrays and numbers, tuples and paths made fit for JSON."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if hasattr(value, "to_dict") and getattr(value, "ndim", 0) == 1:  # A Series keeps its labels.
        is_unlabelled = list(value.index) == list(range(len(value)))
        return plain(value.tolist() if is_unlabelled else value.to_dict())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.__fspath__() if hasattr(value, "__fspath__") else value
