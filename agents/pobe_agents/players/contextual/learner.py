"""The default agent for streams with contexts.

It models the outcome, not the reward, so every signal teaches it about every action. It keeps a
log of its decisions, and its belief is fitted from that log.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_agents.engine.loop import new_case
from pobe_agents.players.certificate.ledger import Floor
from pobe_agents.players.contextual import kernels
from pobe_agents.players.contextual.base import ContextAgent
from pobe_agents.players.contextual.choice import new_choice, share_out
from pobe_agents.players.contextual.explaining import column_shares, forecasts
from pobe_agents.players.contextual.kernels import State, Ticket
from pobe_agents.players.contextual.migrations import upgraded
from pobe_agents.players.contextual.old_logs import decision_order, unripe
from pobe_agents.players.contextual.scorers import (
    Scorer,
    TextScorer,
    UserScorer,
    row_hashes,
    score_width,
)
from pobe_agents.players.saving import stored_parts
from pobe_gym import Game, InputError, load_game
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.bounds.floor import reward_floor
from pobe_gym.compiler import BoundKernel
from pobe_gym.contexts.basis import MAX_CURVED
from pobe_gym.contexts.fitting import (
    copy_into,
    fit_afresh,
    lesson_places,
    maintain,
    refit,
    schedule,
    trust_scores,
)
from pobe_gym.contexts.log import NO_LESSON, Log, most_rows, new_log
from pobe_gym.contexts.model import is_due, lessons_of, new_forecast, new_model, take_levels
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number
from pobe_gym.seeding import Stream, generator

if TYPE_CHECKING:
    import pandas as pd

P: Any = dict(text=1.15)  # noqa: C408
_IMPORTANCE_ROWS = 512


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
        self._is_blind: Bools = (self._lessons == NO_LESSON).all(axis=1)
        self._explore = as_number(explore, "explore", 0, 1 / max((~self._is_blind).sum(), 1))
        self._width = score_width(game.n_outcomes)
        self._scorers: dict[int, Scorer] = {}  # By the place of their scores among the extras.
        if model is not None:
            own_seed = int(generator(seed or 0, Stream.AGENT).integers(2**31))
            self._scorers[MAX_CURVED + self._width] = UserScorer(model, game, own_seed)
        self._scorers_are_stale = False
        super().__init__(game, seed, columns, kinds)

    def new_state(self, columns: int) -> State:
        game, scores = self.game, 2 * self._width
        model = new_model(columns, self._likelihoods, scores)
        for place, scorer in self._scorers.items():
            if columns and not scorer.learns:
                trust_scores(model, range(place, place + self._width))
        return State(
            mix=np.eye(game.n_actions)[game.reward_terms[0].mean(axis=1).argmax()].copy(),
            ticket=Ticket(np.zeros(1)),
            case=new_case(game),
            model=model,
            log=new_log(columns, game.n_actions, scores),
            forecast=new_forecast(model),
            choice=new_choice(game, is_curious=not self.privileged, explore=self._explore),
        )

    def probabilities(self, context: Any = None) -> dict[str, float]:
        """What it believes for a row: each outcome's probability, by name. It learns nothing."""
        chances = self._chances(self.peek(context)[None])[0]
        return dict(zip(self.game.outcome_names, chances.tolist(), strict=True))

    def best_actions(self, rows: Any) -> Ints:
        """The action (N,) with the best expected reward for each row of a table.

        It neither explores nor learns, and it takes no account of a budget.
        """
        return np.asarray(self._worths(*self.read_rows(rows), curiosity=0.0).argmax(axis=1))

    def importance(self) -> dict[str, float]:
        """Each column's share in what it predicts, largest first.

        A column counts by how far the probabilities move, on a sample of the rows that it has
        learnt from, when that column's values are passed round among those rows.
        """
        cells = self.state.log.cells[lesson_places(self.state.model, self.state.log)]
        sample = cells[np.argsort(row_hashes(cells))[:: 1 + len(cells) // _IMPORTANCE_ROWS]]
        shares = column_shares(self._chances, sample).tolist()
        return dict(sorted(zip(self.columns, shares, strict=True), key=lambda item: -item[1]))

    def log(self) -> "pd.DataFrame":
        """Each decision's id, action, probability and signal, and its row; `warm_start` takes it.

        The signal is blank while it has not come, and the id for a row from `warm_start`. With
        more than two actions, the columns probability_ACTION give the chance of each.
        """
        import pandas as pd

        log, game = self._decisions(), self.game
        actions, ids = log.entries["action"], log.entries["id"]
        table = {
            "id": pd.arrays.IntegerArray(ids.copy(), ids < 0),
            "action": np.array(game.action_names, dtype=object)[actions],
            "probability": log.mixes[np.arange(len(actions)), actions],
            "signal": np.array([*game.signal_names, None], dtype=object)[log.entries["signal"]],
        }
        for name, chances in zip(game.action_names, log.mixes.T, strict=True):
            table |= {f"probability_{name}": chances} if game.n_actions > 2 else {}
        rows = self.schema.frame(log.cells)
        own = [title for title in rows if title in table]
        return pd.concat([pd.DataFrame(table).drop(columns=own), rows], axis=1)

    def floor(self, confidence: float = 0.95) -> Floor:
        """The average reward that the signals prove, over its own decisions in the log."""
        log = self._decisions()
        own = log.entries["id"] >= 0
        stakes = log.cells[own][:, [self.schema.place(title) for title in self.game.stakes]]
        if np.isnan(stakes).any():
            raise InputError("floor() needs each row's stakes, and the log lacks some")
        actions, signals = log.entries["action"][own], log.entries["signal"][own]
        return Floor(*reward_floor(self.game, actions, signals, log.mixes[own], stakes, confidence))

    def solve(self) -> None:
        """Make room in the log, and fit again if that is due."""
        self._make_room(1)
        if is_due(self.state.model):
            self._fit(refit)

    @property
    def is_compiled(self) -> bool:
        return super().is_compiled and not self._scorers_now()

    def _belief(self) -> Floats:
        """The outcomes' probabilities (B,) for the row that it has just decided on."""
        return np.array(self._state.forecast.link.chances)

    def _decisions(self) -> Log:
        """A copy of the log's decisions, with every signal that is known."""
        rows = np.flatnonzero(
            self.state.log.entries["action"][: self.state.model.status["rows"].item()] >= 0
        )
        log = Log(*(part[rows] for part in self.state.log))
        entries, laws = log.entries, self.game.signals
        is_sure = (np.count_nonzero(laws.any(axis=1), axis=1) == 1)[entries["action"]]
        entries["signal"][is_sure] = laws[:, 0].argmax(axis=1)[entries["action"][is_sure]]
        ids, signals = self.open_decisions.held()
        _, places, held = np.intersect1d(entries["id"], ids, return_indices=True)
        entries["signal"][places] = signals[held]
        return log

    def _scorers_now(self) -> dict[int, Scorer]:
        if MAX_CURVED not in self._scorers and self.schema.has_text:
            self._scorers[MAX_CURVED] = TextScorer(self.game.n_outcomes)
        if self._scorers_are_stale:
            self._scorers_are_stale = False
            self._fit_scorers(self.state.model.status["last_fit"].item(), folds=False)
        return self._scorers

    def _write_scores(self, cells: Floats, extras: Floats) -> None:
        for place, scorer in self._scorers_now().items():
            extras[:, place : place + self._width] = scorer.scores(self.schema, cells)

    def _look_at_cells(self, cells: Floats) -> None:
        if self._scorers or self.schema.has_text:
            row = self.state.model.status["rows"].item()
            self._write_scores(cells[None], self.state.log.extras[row : row + 1])
        super()._look_at_cells(cells)

    def _extras(self, cells: Floats) -> Floats:
        extras = np.zeros((len(cells), self.state.log.extras.shape[1]))
        take_levels(self.state.model.basis, levels := np.zeros(MAX_CURVED))
        extras[:, :MAX_CURVED] = levels
        self._write_scores(cells, extras)
        return extras

    def _chances(self, cells: Floats) -> Floats:
        return forecasts(self.state.model, cells, self._extras(cells))

    def _worths(self, cells: Floats, stakes: Floats, curiosity: float) -> Floats:
        worths, call = (
            np.zeros((len(cells), self.game.n_actions)),
            BoundKernel(kernels.weigh_rows, self.state).call,
        )
        call(
            np.array(cells, order="C"),
            self._extras(cells),
            np.array(stakes, order="C"),
            curiosity,
            worths,
        )
        return worths

    def _choose_all(self, cells: Floats, stakes: Floats, room: Floats) -> Floats:
        """The mixes (N, A) for a day's cases. What `explore` is likely to spend is set aside."""
        shares = self._explore * (~self._is_blind & (room >= 1))
        worths = self._worths(cells, stakes, float(not self.privileged))
        chosen = share_out(worths, np.maximum(room - shares * len(cells), 0))
        return np.asarray(shares + (1 - shares.sum()) * np.eye(len(room))[chosen])

    def _make_room(self, rows: int) -> None:
        log = maintain(self.state.model, self.state.log, self._is_blind, rows)
        if log is not self.state.log:
            self.state = self.state._replace(log=log)

    def _fit(self, fit: Any) -> None:
        model = self.state.model
        self._scorers_are_stale = False
        learns = any(scorer.learns for scorer in self._scorers_now().values())
        self._fit_scorers(model.status["lessons"].item(), folds=True)
        fit(model, self.state.log)
        if learns:  # They learn nothing between two fits.
            schedule(model, P["text"])
        self.state.forecast.status["time"] = -1

    def _fit_scorers(self, lessons: int, *, folds: bool) -> None:
        """Fit them to the first `lessons`; with `folds`, also renew the log's scores."""
        model, log = self.state.model, self.state.log
        for place, scorer in self._scorers.items():
            rows = lesson_places(model, log)
            rows = rows[log.entries["heard"][rows] < lessons]
            if scorer.learns and len(rows):
                likelihoods = model.likelihoods[log.entries["lesson"][rows]]
                scores = scorer.fit(self.schema, log.cells[rows], likelihoods, folds=folds)
                if folds:
                    log.extras[rows, place : place + self._width] = scores

    def _learn_log(
        self,
        actions: Ints,
        signals: Ints,
        outcomes: Ints,
        probabilities: Floats,
        cells: Floats,
        times: Floats | None,
        order: Floats | None,
    ) -> None:
        """Append the rows to its own log, and fit from that alone."""
        if len(cells) > (most := most_rows(self.state.log)):
            raise InputError(
                f"the log has {len(cells):,} rows, and this agent keeps at most {most:,} of this "
                "width; give it the newest, or fewer columns"
            )
        lessons = np.where(signals < 0, NO_LESSON, self._lessons[actions, signals])
        if self.needs_outcome:
            lessons = np.where(outcomes < 0, NO_LESSON, self._lessons.max() + 1 + outcomes)
        if order is not None:
            lessons[unripe(order, actions, signals < 0)] = NO_LESSON
        rows = (
            np.arange(len(cells))
            if times is None
            else decision_order(times, cells, actions, signals)
        )
        extras = np.zeros((len(cells), self.state.log.extras.shape[1]))
        self._write_scores(cells, extras)
        self._make_room(len(cells) + 1)

        log, status = self.state.log, self.state.model.status[0]
        part = slice(status.rows, status.rows + len(cells))
        entries, is_lesson = log.entries[part], lessons[rows] != NO_LESSON
        entries["time"], entries["is_ordered"] = (
            status.time + np.arange(len(cells)),
            times is not None,
        )
        entries["action"], entries["signal"], entries["lesson"] = (
            actions[rows],
            signals[rows],
            lessons[rows],
        )
        entries["heard"] = status.lessons + np.cumsum(is_lesson) - 1
        log.cells[part], log.extras[part] = cells[rows], extras[rows]
        log.mixes[part] = _mixes(actions, probabilities, self.game.n_actions)[rows]
        status.rows, status.time = status.rows + len(cells), status.time + len(cells)
        status.lessons += np.count_nonzero(is_lesson)
        if is_lesson.any():
            self._fit(fit_afresh)

    def _cells_in_use(self) -> Floats:
        return self.state.log.cells[: self.state.model.status["rows"].item() + 1]

    def _widen(self, n_new: int) -> None:
        old, wider = self.state, self.new_state(len(self.columns))
        copy_into(wider.model, old.model)
        cells = np.pad(old.log.cells, [(0, 0), (0, n_new)], constant_values=np.nan)
        self.state = old._replace(
            model=wider.model, log=old.log._replace(cells=cells), forecast=wider.forecast
        )
        self._scorers_are_stale = True

    def _override(self, number: int, old: int, new: int, ticket: Floats) -> None:
        """A person chose the action, and not by chance."""
        log = self._state.log
        for place in np.flatnonzero(log.entries["id"] == number):
            log.entries["action"][place], log.mixes[place] = (
                new,
                np.arange(log.mixes.shape[1]) == new,
            )

    def _change_rewards(self, old: Game) -> None:
        """Its belief is about outcomes, so it holds under any rewards."""

    def change_game(self, game: GameLike) -> None:
        with self._lock:
            old = self.game
            super().change_game(game)
            if self.game != old:
                choice = new_choice(
                    self.game, is_curious=not self.privileged, explore=self._explore
                )
                self.state = self.state._replace(choice=choice)

    def restore(self, stored: Any, version: int) -> Any:
        stored, self._scorers_are_stale = super().restore(stored, version), True
        if version < 5:
            self.state, tickets = upgraded(self.state, stored)
            parts = {name: part for name, part in stored_parts(self) if name.startswith("state/")}
            return stored | parts | {"open/tickets": tickets}
        return stored


def _mixes(actions: Ints, probabilities: Floats, count: int) -> Floats:
    """Each action's probability (N, A) from those of the actions taken, or NaN where unknown."""
    if probabilities.ndim == 2:
        return probabilities
    taken = probabilities[:, None]
    return np.where(
        np.arange(count) == actions[:, None], taken, 1 - taken if count == 2 else np.nan
    )


class FullInformationLearner(ContextualLearner):
    """A reference for tables: the model of `contextual`, told every outcome after its round."""

    privileged = needs_outcome = True
