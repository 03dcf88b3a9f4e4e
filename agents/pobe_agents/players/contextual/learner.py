"""The default agent for streams with contexts.

It models the outcome, not the reward, so every signal teaches it about every action. It keeps a
log of its decisions, and its belief is fitted from that log.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_agents.engine.loop import new_case
from pobe_agents.players import logs
from pobe_agents.players.certificate.ledger import Floor
from pobe_agents.players.contextual import kernels, log_tables
from pobe_agents.players.contextual.base import ContextAgent, with_gaps
from pobe_agents.players.contextual.budgeting import share_out
from pobe_agents.players.contextual.choice import Choice, new_choice
from pobe_agents.players.contextual.explaining import column_shares, forecasts
from pobe_agents.players.contextual.kernels import State, Ticket
from pobe_agents.players.contextual.migrations import upgraded
from pobe_agents.players.contextual.scorers import Scorers
from pobe_agents.players.log_order import replay_order
from pobe_agents.players.saving import stored_parts
from pobe_gym import Game, InputError, load_game
from pobe_gym.arrays import Floats, Ints, copy_into
from pobe_gym.bounds.floor import reward_floor
from pobe_gym.compiler import BoundKernel
from pobe_gym.contexts.basis import FIRST_PATIENCE
from pobe_gym.contexts.cells import WORD
from pobe_gym.contexts.fitting import (
    fit_afresh,
    lesson_places,
    refit,
    schedule,
    trust_scores,
)
from pobe_gym.contexts.kinds import CATEGORY
from pobe_gym.contexts.log import NO_LESSON, Log, extended, new_log, with_room
from pobe_gym.contexts.model import Model, is_due, lessons_of, new_forecast, new_model, take_levels
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number

if TYPE_CHECKING:
    import pandas as pd

_SCORERS_GROWTH = 1.15  # Scorers learn nothing between two fits, so those come more often.
_SCORERS_CURIOSITY = 3.0  # A signal teaches them too, which the measure of information leaves out.


class ContextualLearner(ContextAgent):
    """The default for tables: learns the outcome's law from the row, and prices information.

    Args:
        model: A scikit-learn classifier or pipeline, fitted or not, or a spec as for `greedy`.
            Its prediction for the row is one more feature.
        explore: The least probability of each allowed action whose signal tells something.
    """

    source = "this library"
    guarantee = "none; the manual measures it on real tables"
    derived, growing = ("forecast",), ("log",)
    takes_stakes = True

    look, commit, update, play = kernels.look, kernels.commit, kernels.update, kernels.play
    state: State

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        columns: Sequence[str] | None = None,
        kinds: Mapping[str, str] | None = None,
        model: Any = None,
        explore: float = 0.0,
    ) -> None:
        game = load_game(game)
        self._lessons, self._likelihoods = lessons_of(game.signals)
        self._is_informative = (self._lessons != NO_LESSON).any(axis=1)
        self._explore = as_number(explore, "explore", 0, 1 / max(self._is_informative.sum(), 1))
        self._scorers = Scorers(game, model)
        super().__init__(game, seed, columns, kinds)

    def new_state(self, columns: int) -> State:
        game, scores = self.game, 2 * self._scorers.width
        model = new_model(columns, self._likelihoods, scores)
        if columns and self._scorers.fixed:
            trust_scores(model, self._scorers.fixed)
        return State(
            mix=np.eye(game.n_actions)[game.reward_terms[0].mean(axis=1).argmax()].copy(),
            ticket=Ticket(np.zeros(1)),
            case=new_case(game),
            model=model,
            log=new_log(columns, game.n_actions, scores),
            forecast=new_forecast(model),
            choice=self._new_choice(),
        )

    def probabilities(self, context: Any = None) -> dict[str, float]:
        """What it believes for a row: each outcome's probability, by name. It learns nothing."""
        with self._lock:
            chances = self._chances(self.peek(context)[None])[0]
        return dict(zip(self.game.outcome_names, chances.tolist(), strict=True))

    def best_actions(self, rows: Any) -> Ints:
        """The action (N,) with the best expected reward for each row of a table.

        It neither explores nor learns, and it takes no account of a budget.
        """
        with self._lock:
            return np.asarray(self._worths(*self.read_rows(rows), curiosity=0.0).argmax(axis=1))

    def importance(self) -> dict[str, float]:
        """Each column's share in what it predicts, largest first.

        A column counts by how far the probabilities move, on a sample of the rows that it has
        learnt from, when that column's values are passed round among those rows.
        """
        with self._lock:
            cells = self.state.log.cells[lesson_places(self.state.model, self.state.log)]
            shares = column_shares(self._chances, cells).tolist()
        return dict(sorted(zip(self.columns, shares, strict=True), key=lambda item: -item[1]))

    def log(self) -> "pd.DataFrame":
        """Each decision's id, action, probability and signal, and its row; `warm_start` takes it.

        The signal is blank while it has not come, the id for a row from `warm_start`, and the
        probability where a person overrode the decision. With more than two actions, the columns
        probability_ACTION give the chance of each. A full log has let its oldest rows go.
        """
        with self._lock:
            return log_tables.as_table(self._decisions(), self.game, self.schema)

    def floor(self, confidence: float = 0.95) -> Floor:
        """The average reward that the signals prove, over its own decisions in the log.

        They count at the rewards of `game`. Those from before it had its stakes are left out.
        """
        with self._lock:
            log, game = self._decisions(), self.game
        entries, mixes, cells, _ = (part[log.entries["id"] >= 0] for part in log)
        places = [self.schema.place(title) if title in self.schema else -1 for title in game.stakes]
        stakes = np.pad(cells, [(0, 0), (0, 1)], constant_values=np.nan)[:, places]
        is_priced = ~np.isnan(stakes).any(axis=1)
        if len(stakes) and not is_priced.any():
            raise InputError("floor() needs the rows' stakes, and the log has none of them")
        entries, mixes, stakes = entries[is_priced], mixes[is_priced], stakes[is_priced]
        mixes = np.where(
            np.isnan(mixes), np.arange(game.n_actions) == entries["action"][:, None], mixes
        )
        return Floor(
            *reward_floor(game, entries["action"], entries["signal"], mixes, stakes, confidence)
        )

    def change_game(self, game: GameLike) -> None:
        with self._lock:
            old = self.game
            super().change_game(game)
            if self.game != old:
                self.state = self.state._replace(choice=self._new_choice())

    def solve(self) -> None:
        """Make room in the log, and fit again if that is due."""
        state = self.state
        if (log := with_room(state.log, state.model.status, 1)) is not state.log:
            self.state = state._replace(log=log)
        if is_due(state.model):
            self._fit(refit)

    def restore(self, stored: Any, version: int) -> Any:
        stored, self._scorers.are_stale = super().restore(stored, version), True
        if version < 5:
            self.state, tickets = upgraded(self.state, stored)
            for title, column in zip(self.columns, self._cells_in_use().T, strict=True):
                if np.count_nonzero(column >= WORD) > np.count_nonzero(column < WORD):
                    self.schema.replace(self.schema[title]._replace(kind=CATEGORY))
            parts = {name: part for name, part in stored_parts(self) if name.startswith("state/")}
            return stored | parts | {"open/tickets": tickets}
        return stored

    @property
    def is_compiled(self) -> bool:
        """Scorers run in Python, so with any of them each row is looked at by itself."""
        return super().is_compiled and not self._scorers.in_use(self.schema)

    def _new_choice(self) -> Choice:
        return new_choice(self.game, is_curious=not self.privileged, explore=self._explore)

    def _belief(self) -> Floats:
        """The outcomes' probabilities (B,) for the row that it has just decided on."""
        return np.array(self._state.forecast.link.chances)

    def _decisions(self) -> Log:
        log, rows = self.state.log, self.state.model.status["rows"].item()
        return log_tables.decisions_in(log, rows, self.game, self.open_decisions.held())

    def _write_scores(self, cells: Floats, extras: Floats) -> None:
        if self._scorers.are_stale:
            self._scorers.fit(self.schema, self.state.model, self.state.log, anew=False)
        self._scorers.write(self.schema, cells, extras)

    def _look_at_cells(self, cells: Floats) -> None:
        if self._scorers.in_use(self.schema):
            row = self.state.model.status["rows"].item()
            self._write_scores(cells[None], self.state.log.extras[row : row + 1])
        super()._look_at_cells(cells)

    def _extras(self, cells: Floats) -> Floats:
        """Those of rows (N, C), if each were the next."""
        take_levels(self.state.model.basis, levels := np.zeros(self.state.log.extras.shape[1]))
        self._write_scores(cells, extras := np.tile(levels, (len(cells), 1)))
        return extras

    def _chances(self, cells: Floats) -> Floats:
        return forecasts(self.state.model, cells, self._extras(cells))

    def _worths(self, cells: Floats, stakes: Floats, curiosity: float) -> Floats:
        worths = np.zeros((len(cells), self.game.n_actions))
        rows = np.array(cells, order="C"), self._extras(cells), np.array(stakes, order="C")
        BoundKernel(kernels.weigh_rows, self.state).call(*rows, curiosity, worths)
        return worths

    def _choose_all(self, cells: Floats, stakes: Floats, room: Floats) -> Floats:
        """The mixes (N, A) for a day's cases. What `explore` is likely to spend is set aside."""
        shares = self._explore * (self._is_informative & (room >= 1))
        worths = self._worths(cells, stakes, self.state.choice.status["curiosity"].item())
        chosen = share_out(worths, np.maximum(room - shares * len(cells), 0))
        return np.asarray(shares + (1 - shares.sum()) * np.eye(len(room))[chosen])

    def _fit(self, fit: Callable[[Model, Log], None]) -> None:
        state = self.state
        scorers_learn = self._scorers.fit(self.schema, state.model, state.log, anew=True)
        fit(state.model, state.log)
        if scorers_learn:
            schedule(state.model, _SCORERS_GROWTH)
            state.choice.status["curiosity"] = _SCORERS_CURIOSITY * (not self.privileged)
        state.forecast.status["time"] = -1

    def _learn_log(self, read: logs.Log, cells: Floats) -> None:
        """Append the rows to its own log, and fit from that alone."""
        actions, signals, outcomes, times = read.actions, read.signals, read.outcomes, read.times
        lessons = np.where(signals < 0, NO_LESSON, self._lessons[actions, signals])
        if self.needs_outcome:
            lessons = np.where(outcomes < 0, NO_LESSON, self._lessons.max() + 1 + outcomes)
        lessons[read.unripe()] = NO_LESSON
        rows = np.arange(len(cells))
        if times is not None:
            rows = replay_order(np.column_stack([actions, signals, cells]), times)
        state, cells = self.state, cells[rows]
        extras = self._extras(cells)
        mixes = log_tables.as_mixes(actions, read.probabilities, self.game.n_actions)[rows]
        fields = {"action": actions[rows], "signal": signals[rows], "is_ordered": times is not None}
        log = extended(state.log, state.model.status, cells, mixes, extras, lessons[rows], **fields)
        self.state = state._replace(log=log)
        if (lessons != NO_LESSON).any():
            self._fit(fit_afresh)

    def _cells_in_use(self) -> Floats:
        return self.state.log.cells[: self.state.model.status["rows"].item() + 1]

    def _widen(self, n_new: int) -> None:
        old, wider = self.state, self.new_state(len(self.columns))
        copy_into(wider.model, old.model)
        wider.model.basis.columns["patience"][len(self.columns) - n_new :] = FIRST_PATIENCE
        log = old.log._replace(cells=with_gaps(old.log.cells, n_new))
        self.state = old._replace(model=wider.model, log=log, forecast=wider.forecast)

    def _override(self, number: int, old: int, new: int, ticket: Floats) -> None:
        """A person chose the action, so nobody knows its probability."""
        log = self._state.log
        places = np.flatnonzero(log.entries["id"] == number)
        log.entries["action"][places], log.mixes[places] = new, np.nan

    def _change_rewards(self, old: Game) -> None:
        """Its belief is about outcomes, so it holds under any rewards."""


class FullInformationLearner(ContextualLearner):
    """A reference for tables: the model of `contextual`, told every outcome after its round."""

    privileged = needs_outcome = True
