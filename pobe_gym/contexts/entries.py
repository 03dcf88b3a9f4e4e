"""The entries of a table's column and of a single row, in whatever container they come."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.contexts.cells import LARGEST, Value, plain_value
from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import as_list
from pobe_gym.inputs.tables import listed

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE = 1000  # A column is judged by so many of its distinct values.


class Entries:
    """One column of a table.

    Attributes:
        numbers: Its cells (N,) as numbers, if its dtype gives them, in `unit`.
        count: How many of its entries are filled.
    """

    def __init__(self, series: pd.Series[Any]) -> None:
        self.series, self.count = series, int(series.count())
        self.numbers: Floats | None = None
        self.unit = {"M": "date", "m": "day"}.get(series.dtype.kind, "")
        self._factorized: tuple[Any, list[Any]] | None = None
        if series.dtype.kind in "biuf":
            numbers = series.to_numpy(float, na_value=np.nan)
            self.numbers = np.where(np.abs(numbers) <= LARGEST, numbers, np.nan)
        elif self.unit == "day":
            self.numbers = series.dt.total_seconds().to_numpy(float, na_value=np.nan) / 86400
        elif self.unit == "date":
            times = series.dt.tz_convert(None) if series.dt.tz else series
            self.numbers = (
                times.to_numpy("datetime64[us]") - np.datetime64(0, "us")
            ) / np.timedelta64(1, "s")

    def factorized(self) -> tuple[Any, list[Any]]:
        """Each entry's position (N,) among the distinct values, −1 for a gap; and those values."""
        import pandas as pd

        if self._factorized is None:
            try:
                positions, distinct = pd.factorize(self.series)
            except TypeError:  # Lists and the like count by their text.
                positions, distinct = pd.factorize(self.series.map(plain_value))
            self._factorized = positions, distinct.tolist()
        return self._factorized

    def sample(self) -> tuple[list[Value], int]:
        """Some distinct values, the same in any order of the rows, and the number of entries."""
        import pandas as pd

        if self.numbers is not None:
            filled = np.flatnonzero(self.numbers == self.numbers)
            numbers = self.numbers[filled]
            ends = [numbers.argmin(), numbers.argmax()] if len(filled) else []
            values = self.series.array[np.append(filled[ends], filled[:30])].tolist()
        elif len(values := self.factorized()[1]) > _SAMPLE:
            hashes = pd.util.hash_array(np.array(values, dtype=object), categorize=False)
            values = [values[index] for index in hashes.argpartition(_SAMPLE)[:_SAMPLE]]
        return [value for value in map(plain_value, values) if value is not None], self.count


def as_mapping(row: Any, titles: Sequence[str] | None = None) -> Mapping[Any, Any]:
    """A row by column. An array's columns are `titles`, or by default 0, 1, …."""
    if row is None:
        if titles:
            raise InputError(f"this agent needs a context, with {listed(titles)}")
        return {}
    if isinstance(row, Mapping):
        if row.keys() == {"context", "signal"}:
            raise InputError('give the agent observation["context"], not the whole observation')
        return row
    if hasattr(row, "keys"):
        if row.ndim == 1:
            return dict(zip(row.index.tolist(), row.tolist(), strict=True))
        if len(row) != 1:
            raise InputError(f"a context is one row, and this table has {len(row):,}")
        return dict(row.to_dict("records")[0])
    values = row.tolist() if getattr(row, "ndim", 0) == 1 else as_list(row, "a context")
    if titles is not None and len(values) != len(titles):
        raise InputError(
            f"the context has {len(values)} values, but this agent's columns are "
            f"{listed(titles) or 'none'}"
        )
    return dict(zip(titles or map(str, range(len(values))), values, strict=True))
