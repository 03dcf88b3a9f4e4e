"""Check the contexts that a user gives an agent, and put their cells in the agent's order."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pobe_gym import InputError
from pobe_gym.arrays import Floats
from pobe_gym.contexts.columns import LARGEST, as_cell, is_identifier
from pobe_gym.inputs.checks import as_list, shown
from pobe_gym.inputs.files import tidy_name
from pobe_gym.inputs.parsing import Names
from pobe_gym.inputs.tables import listed


def titles_of(context: Any) -> list[str]:
    """The columns of a mapping or a Series; those of an array are 0, 1, …."""
    if context is None:
        return []
    if hasattr(context, "keys"):
        return [tidy_name(key) for key in _as_mapping(context)]
    return [str(place) for place in range(len(as_list(context, "a context")))]


def _as_mapping(context: Any) -> Mapping[Any, Any]:
    if getattr(context, "ndim", 1) == 2:
        if len(context) != 1:
            raise InputError(f"a context is one row, and this table has {len(context):,}")
        context = context.iloc[0]
    if isinstance(context, Mapping):
        if context.keys() == {"context", "signal"}:
            raise InputError('give the agent observation["context"], not the whole observation')
        return context
    return dict(zip(context.index, context.tolist(), strict=True))


class RowReader:
    """Reads contexts that have these columns, in any order. One that is left out is a gap."""

    def __init__(self, titles: Sequence[str]) -> None:
        self.titles = tuple(map(tidy_name, as_list(titles, "columns")))
        if len(set(self.titles)) < len(self.titles):
            raise InputError(f"two columns have the same title among {listed(self.titles)}")
        self._names = Names(self.titles)
        self._places: dict[Any, int] = {title: place for place, title in enumerate(self.titles)}
        self._is_label = [is_identifier(title) for title in self.titles]

    def cells(self, context: Any) -> Floats:
        """The cells (C,) of a mapping, a Series, or an array in the order of `titles`."""
        if context is None:
            if self.titles:
                raise InputError(f"this agent needs a context, with {listed(self.titles)}")
            return np.zeros(0)
        if hasattr(context, "keys"):
            cells, places, is_label = [np.nan] * len(self.titles), self._places, self._is_label
            for key, value in _as_mapping(context).items():
                place = places[key] if key in places else self.place(key)
                cells[place] = as_cell(value, is_label[place])
            return np.array(cells)
        is_numeric = isinstance(context, np.ndarray) and context.dtype.kind in "biuf"
        values = context if is_numeric and context.ndim == 1 else as_list(context, "a context")
        if len(values) != len(self.titles):
            raise InputError(
                f"the context has {len(values)} values, but this agent's columns are "
                f"{listed(self.titles) or 'none'}"
            )
        if values is context and not any(self._is_label):
            return np.where(np.abs(values) <= LARGEST, values, np.nan).astype(float, copy=False)
        return np.array([as_cell(*pair) for pair in zip(values, self._is_label, strict=True)])

    def place(self, title: Any) -> int:
        """Where a column stands, whatever the case and spacing of its title."""
        place = self._names.named(title)
        if place is None:
            raise InputError(
                f"the context has the unknown column {shown(title)}; this agent's columns are "
                f"{listed(self.titles) or 'none'}"
            )
        return place

    def arranged(self, titles: Sequence[str], cells: Floats) -> Floats:
        """Rows (N, ·) that have these titles, as (N, C)."""
        if tuple(titles) == self.titles:
            return cells
        if not titles:
            self.cells(None)
        arranged = np.full((len(cells), len(self.titles)), np.nan)
        arranged[:, [self.place(title) for title in titles]] = cells
        return arranged
