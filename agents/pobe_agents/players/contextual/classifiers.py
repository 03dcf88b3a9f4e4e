"""What an analyst would try first: fit a scikit-learn classifier to the labels that were seen."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.cases import Case, new_case
from pobe_agents.players.contextual.base import ContextAgent, with_gaps
from pobe_agents.players.contextual.budgeting import share_out
from pobe_agents.players.contextual.encoding import Encoder
from pobe_agents.players.logs import Log
from pobe_gym import Game, InputError, UnfitGameError
from pobe_gym.arrays import Bools, Floats, Ints, record
from pobe_gym.compiler import kernel
from pobe_gym.compiler.algebra import assign
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_count, as_number, shown
from pobe_gym.inputs.registry import Registry
from pobe_gym.rounds import BUDGET_SLACK
from pobe_gym.seeding import Stream, generator

_MOST_LABELS = 100_000
_REFIT_GROWTH = 1.2
_RECENT_ROWS = 1000
_CATCH_UP_ROWS = 200  # What is left of a budget is spread over so many rows.

CLASSIFIERS = Registry(
    "model",
    {
        "logistic": "sklearn.linear_model:LogisticRegression",
        "forest": "sklearn.ensemble:RandomForestClassifier",
        "boosting": "sklearn.ensemble:HistGradientBoostingClassifier",
    },
    "a classifier: a class with fit() and predict_proba()",
    lambda found: isinstance(found, type) and hasattr(found, "predict_proba"),
)


class Ticket(NamedTuple):
    row: Floats  # (C,)


class Labels(NamedTuple):
    """Room for the N labelled rows that the next fit waits for."""

    rows: Floats  # (N, C)
    outcomes: Ints  # (N,)


class State(NamedTuple):
    """All that the classifier is fitted from, so that a saved agent need not hold it."""

    mix: Floats
    ticket: Ticket
    case: Case
    shown: Ints  # (A, S): the outcome that a signal shows; −1 unless its action always shows it
    labels: Labels
    advantages: Floats  # (A, _RECENT_ROWS): a ring, used for the actions that have a budget
    priced: Ints  # (1,): how many rows have gone into that ring
    status: Any  # one record: the `labels` so far, those `fitted` on, and the classifier's `seed`


@kernel
def _update(state: State, action: int, signal: int, reward: float, outcome: int) -> bool:
    status, labels = state.status[0], state.labels
    if state.shown[action, signal] < 0 or status.labels == len(labels.outcomes):
        return False
    assign(labels.rows[status.labels], state.ticket.row)
    labels.outcomes[status.labels] = state.shown[action, signal]
    status.labels += 1
    return bool(status.labels == len(labels.outcomes))


def _showing(game: Game) -> Bools:
    """Which actions (A,) always show the outcome. One must."""
    shows: Bools = (np.count_nonzero(game.signals, axis=1) <= 1).all(axis=1)
    if not shows.any():
        raise UnfitGameError("no action always shows the outcome; try contextual")
    return shows


class Greedy(ContextAgent):
    """Plays the best action for each row's stakes under a classifier, refitted as labels come.

    It first asks, by the cheapest action that shows the outcome, until it has `explore` labels.
    The classifier is fitted again whenever they have grown by a fifth, up to 100,000. `Encoder`
    gives its inputs. While all labels are alike it believes them, and asks on until that has cost
    as much as `explore` wrong answers, and after that in rounds 2^k only.

    An action that has a budget goes to the rows whose advantage over the best free action is
    positive, and is among the top share of the last 1,000 that would just spend the budget.

    Args:
        model: A classifier with `predict_proba`: an object, or a spec. The names are logistic,
            forest, boosting and module:Class. An object is not saved: `load_agent` takes it back.
        random: The share of the rows on which it asks whatever it believes. If asking has a
            budget, it is a share of that budget.
    """

    source = "a baseline"
    guarantee = "none"
    fits = "games in which some action always shows the outcome"
    requirements = (_showing,)
    takes_stakes = True
    keeps_learning = True
    is_compiled = False  # The classifier is Python's.
    growing = ("labels",)

    update = _update

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        model: Any = "logistic",
        explore: int = 20,
        columns: Sequence[str] | None = None,
        kinds: Mapping[str, str] | None = None,
        random: float = 0,
    ) -> None:
        self._explore = as_count(explore, "explore", high=_MOST_LABELS)
        self._random = as_number(random, "random", 0, 1)
        self._seed = int(generator(seed, Stream.AGENT).integers(2**31))
        self._model, self.model, self._fitted = model, unfitted_classifier(model, self._seed), 0
        super().__init__(game, seed, columns, kinds)

    def new_state(self, columns: int) -> State:
        game = self.game
        self._shows = _showing(game)
        return State(
            mix=np.eye(game.n_actions)[self._asking(game.reward_terms.sum(axis=0))].copy(),
            ticket=Ticket(np.zeros(columns)),
            case=new_case(game),
            shown=np.where(self._shows[:, None], game.signals.argmax(axis=1), -1),
            labels=Labels(np.zeros((self._explore, columns)), np.zeros(self._explore, int)),
            advantages=np.zeros((game.n_actions, _RECENT_ROWS)),
            priced=np.zeros(1, int),
            status=record(labels=0, fitted=0, seed=self._seed),
        )

    def solve(self) -> None:
        """Mark the labels for the next fit, and make room for more."""
        state, count = self.state, len(self.state.labels.outcomes)
        can_fit = np.ptp(state.labels.outcomes) > 0
        if can_fit:
            state.status["fitted"] = count
        if self.keeps_learning or not can_fit:
            room = min(int(count * _REFIT_GROWTH) + 1, _MOST_LABELS)
            self.state = state._replace(labels=_with_room(state.labels, room))

    def _look_at_cells(self, cells: Floats) -> None:
        self._store_latest()
        state, game = self.state, self.game
        state.ticket.row[:] = cells
        rewards = game.rewards_at(state.case.stakes) if game.stakes else game.rewards
        asking, chances = self._asking(rewards), self._chances(cells[None])
        looks = self._random * min(game.budget[asking], 1.0)
        state.mix[:] = 0.0
        if chances is None or self._doubts(rewards, asking):
            state.mix[asking], looks = 1.0, 0.0
        else:
            values = np.where(state.case.allowed, rewards @ chances[0], -np.inf)
            if game.has_budget:
                values[self._priced_out(rewards @ chances[0], asking, looks)] = -np.inf
            state.mix[values.argmax() if values.max() > -np.inf else asking] = 1.0
        if looks and state.case.allowed[asking]:
            state.mix[:] *= 1 - looks
            state.mix[asking] += looks

    def _asking(self, rewards: Floats) -> int:
        return int(np.where(self._shows, rewards.mean(axis=1), -np.inf).argmax())

    def _chances(self, rows: Floats) -> Floats | None:
        """The outcomes' probabilities (N, B), or `None` while it has too few labels."""
        labels, (seen, count, seed) = self.state.labels, self.state.status.item()
        chances = np.zeros((len(rows), self.game.n_outcomes))
        if not count:
            shares = np.bincount(labels.outcomes[:seen], minlength=self.game.n_outcomes)
            return chances + shares / seen if seen >= self._explore else None
        if count != self._fitted:
            self._encoder = Encoder(self.schema, labels.rows[:count])
            self.model = unfitted_classifier(self._model, seed)
            self.model.fit(self._encoder(labels.rows[:count]), labels.outcomes[:count])
            self._fitted = count
        chances[:, self.model.classes_] = self.model.predict_proba(self._encoder(rows))
        return chances

    def _doubts(self, rewards: Floats, asking: int) -> bool:
        """Whether to ask on, although the first labels were all alike."""
        seen, count, _ = self.state.status.item()
        if count:
            return False
        regrets, label = rewards.max(axis=0) - rewards, self.state.labels.outcomes[0]
        is_cheap = (
            seen * regrets[asking, label]
            < self._explore * regrets[regrets[:, label].argmin()].max()
        )
        return bool(is_cheap or self.decisions.bit_count() == 1)

    def _priced_out(self, values: Floats, asking: int, looks: float) -> Bools:
        """Which actions (A,) have a budget that is better kept for other rows."""
        state, is_free = self.state, np.isinf(self.game.budget)
        advantages = values - (values[is_free].max() if is_free.any() else values.min())
        state.advantages[:, state.priced[0] % _RECENT_ROWS] = advantages
        state.priced[0] += 1
        better = (state.advantages[:, : state.priced[0]] > advantages[:, None]).mean(axis=1)
        shares = self.game.budget + (state.case.room - BUDGET_SLACK) / _CATCH_UP_ROWS
        shares[asking] -= looks
        return np.asarray(better >= shares)

    def _choose_all(self, cells: Floats, stakes: Floats, room: Floats) -> Floats | None:
        """Each action that has a budget goes to the rows that gain most by it, but for `random`."""
        game = self.game
        is_ready = game.has_budget and self.state.status["fitted"].item()
        if not is_ready or (chances := self._chances(cells)) is None:
            return None
        values = (game.rewards_at(stakes) @ chances[..., None])[..., 0]
        asking = self._asking(game.rewards_at(stakes.mean(axis=0)))
        looks = self._random * min(game.budget[asking], 1.0) * (room[asking] >= 1)
        random = looks * np.eye(len(room))[asking]
        chosen = share_out(values, np.maximum(room - random * len(cells), 0))
        return np.asarray(random + (1 - looks) * np.eye(len(room))[chosen])

    def _learn_log(self, read: Log, cells: Floats) -> None:
        """Take all of the log's labels at once; past the limit, the latest or a random part."""
        state, seen = self.state, self.state.status["labels"].item()
        shown, rows = state.shown[read.actions, read.signals], read.rows_to_replay(cells)
        rows = rows[shown[rows] >= 0][::-1][: _MOST_LABELS - seen][::-1]
        if not len(rows) or (state.status["fitted"].item() and not self.keeps_learning):
            return
        count = seen + len(rows)
        labels = _with_room(state.labels, max(count, self._explore))
        labels.rows[seen:count], labels.outcomes[seen:count] = cells[rows], shown[rows]
        state.status["labels"] = count
        self.state = state._replace(labels=labels)
        if count >= self._explore:
            self.solve()

    def _widen(self, n_new: int) -> None:
        self.open_decisions.change_tickets(lambda rows: with_gaps(rows, n_new))
        labels, self._fitted = self.state.labels, 0
        labels = labels._replace(rows=with_gaps(labels.rows, n_new))
        self.state = self.state._replace(ticket=Ticket(np.zeros(len(self.columns))), labels=labels)

    def _cells_in_use(self) -> Floats:
        waiting = self.open_decisions.tickets
        return np.vstack([self._state.labels.rows, *[waiting][: len(waiting)]])

    def _change_rewards(self, old: Game) -> None:
        self.state.priced[0] = 0

    def restore(self, stored: dict[str, Any], version: int) -> dict[str, Any]:
        if version < 5:  # A row was its cells and then as many levels, which nothing read.
            width = len(self.columns)
            stored["state/advantages"] = self.state.advantages
            stored["state/priced"] = self.state.priced
            for name in ("state/ticket/row", "state/labels/rows", "open/tickets"):
                stored[name] = stored[name][..., :width]
        return super().restore(stored, version)


class ExploreThenCommit(Greedy):
    """Pays to see the first `explore` outcomes, fits a classifier once, and then follows it."""

    keeps_learning = False

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        model: Any = "logistic",
        explore: int = 300,
        columns: Sequence[str] | None = None,
        kinds: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(game, seed, model, explore, columns, kinds)


def _with_room(labels: Labels, room: int) -> Labels:
    rows, outcomes = labels
    return Labels(np.resize(rows, (room, rows.shape[1])), np.resize(outcomes, room))


def unfitted_classifier(model: Any, seed: int) -> Any:
    """An unfitted copy of `model`, seeded unless it has a seed."""
    from sklearn.base import clone

    if isinstance(model, str):
        spec, kind = CLASSIFIERS.choose(model)
        model = spec.build(kind)
    if not hasattr(model, "predict_proba") or isinstance(model, type):
        raise InputError(f"model must be a classifier with predict_proba, not {shown(model)}")
    model = clone(model)
    unseeded = [
        k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
    ]
    return model.set_params(**dict.fromkeys(unseeded, seed))
