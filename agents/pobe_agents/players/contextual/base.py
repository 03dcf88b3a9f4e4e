"""The base of the compiled agents that read a context."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.contextual.rows import RowReader, titles_of
from pobe_agents.players.feedback import Round
from pobe_gym import InputError
from pobe_gym.arrays import Floats
from pobe_gym.compiler import BoundKernel
from pobe_gym.contexts.columns import table_cells
from pobe_gym.games import GameLike
from pobe_gym.inputs.parsing import fold
from pobe_gym.inputs.tables import listed

_NOT_CONTEXT = ("action", "signal", "reward", "outcome", "probability")


class ContextAgent(CompiledAgent):
    """An agent whose `look(state, cells)` kernel sets `state.mix` for the round's context.

    What `update` needs of the context travels in the ticket. A logged round is looked at and
    committed like any other. `play` is `play_contexts`.

    Args:
        columns: The titles of the context's columns. By default the first context gives them.
    """

    takes_context = True
    shares_mix = False
    look: ClassVar[Callable[..., None]]

    _look: BoundKernel | None = None

    def __init__(
        self, game: GameLike, seed: int | None = None, columns: Sequence[str] | None = None
    ) -> None:
        super().__init__(game, seed)
        self._reader = None if columns is None else RowReader(columns)
        self.state = self.new_state(len(self.columns))

    def new_state(self, columns: int) -> Any:
        """The state of an agent that has seen nothing, for contexts of so many columns."""
        raise NotImplementedError

    @property
    def columns(self) -> tuple[str, ...]:
        """The titles of the context's columns, in the order in which an array gives them."""
        return self._reader.titles if self._reader else ()

    @property
    def arguments(self) -> dict[str, Any]:
        return super().arguments | {"columns": self._reader and list(self.columns)}

    def look_at(self, context: Any) -> None:
        reader = self._reader or RowReader(titles_of(context))
        cells = reader.cells(context)
        self._settle_on(reader)
        self._look_at_cells(cells)

    def _look_at_cells(self, cells: Floats) -> None:
        self.shelve()
        if self._look is None or self._look.held[0] is not self.state:
            self._look = BoundKernel(type(self).look, self.state)
        self._look.call(cells)

    def arranged(self, titles: Sequence[str], cells: Floats) -> Floats:
        """A source's rows with the agent's columns, which they give it if it has none yet."""
        reader = self._reader or RowReader(titles)
        cells = np.ascontiguousarray(cells)
        self._settle_on(reader)
        return reader.arranged(titles, cells)

    def warm_start(self, log: Any) -> None:
        """Learn from logged rounds: the columns action and signal, and those of the context.

        Any other column is taken for a part of the context, unless the agent has its columns
        already, or it is called reward, outcome or probability.
        """
        rounds, table = self._feedback.logged_rounds(log)
        titles = [title for title in table.columns if fold(title) not in _NOT_CONTEXT]
        if self._reader is not None:
            known = set(map(fold, self.columns))
            titles = [title for title in table.columns if fold(title) in known]
            if known and not titles:
                raise InputError(f"the log has none of the columns {listed(self.columns)}")
        rows = self.arranged(titles, table_cells(table[titles])[0])
        for checked, cells in zip(rounds, rows, strict=True):
            self._answer(None, checked, cells)

    def _answer(self, number: int | None, checked: Round, cells: Floats | None = None) -> None:
        """A logged round is a decision that was made elsewhere; by default, for a row of gaps."""
        if number is not None:
            super()._answer(number, checked)
            return
        self._settle_on(self._reader or RowReader([]))
        self._look_at_cells(np.full(len(self.columns), np.nan) if cells is None else cells)
        kernels = self._pinned()
        kernels.commit(checked[0])
        if kernels.update(*checked):
            self.solve()

    def _settle_on(self, reader: RowReader) -> None:
        if self._reader is None:
            self.state, self._reader = self.new_state(len(reader.titles)), reader
            vars(self).pop("_shelf", None)  # Its room depends on the ticket's size.

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_look": None}
