"""What an analyst would try first: fit a scikit-learn classifier to the labels that were seen."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.players.contextual.base import ContextAgent
from pobe_gym import Game, InputError, UnfitGameError, load_game
from pobe_gym.arrays import Bools, Floats, Ints, record
from pobe_gym.compiler import BoundKernel, kernel
from pobe_gym.contexts.algebra import assign
from pobe_gym.contexts.features import (
    Features,
    Filled,
    fill,
    new_features,
    new_filled,
    note_row,
    take_row,
)
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_count, shown
from pobe_gym.inputs.registry import Registry
from pobe_gym.seeding import Stream, generator

_MOST_LABELS = 100_000
_REFIT_GROWTH = 1.2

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
    row: Floats  # (2C,)


class Labels(NamedTuple):
    """Room for the N labelled rows that the next fit waits for."""

    rows: Floats  # (N, 2C)
    outcomes: Ints  # (N,)


class State(NamedTuple):
    """All that the classifier is fitted from, so that a saved agent need not hold it."""

    mix: Floats
    ticket: Ticket
    features: Features
    fitted_features: Features  # as they were at the last fit
    filled: Filled
    shown: Ints  # (A, S): the outcome that a signal shows; −1 unless its action always shows it
    labels: Labels
    status: Any  # one record: the `labels` so far, those `fitted` on, and the classifier's `seed`


@kernel
def _look(state: State, cells: Floats) -> None:
    take_row(state.features, cells, state.ticket.row)


@kernel
def _commit(state: State, action: int) -> None:
    fill(state.features, state.ticket.row, state.filled)
    note_row(state.features, state.ticket.row, state.filled)


@kernel
def _update(state: State, action: int, signal: int, reward: float, outcome: int) -> bool:
    status, labels = state.status[0], state.labels
    if state.shown[action, signal] < 0 or status.labels == len(labels.outcomes):
        return False
    assign(labels.rows[status.labels], state.ticket.row)
    labels.outcomes[status.labels] = state.shown[action, signal]
    status.labels += 1
    return bool(status.labels == len(labels.outcomes))


def _encode(state: State, row: Floats) -> Any:
    fill(state.fitted_features, row, state.filled)
    return state.fitted_features.status[0].size


def _showing(game: Game) -> Bools:
    """Which actions (A,) always show the outcome. One must."""
    shows: Bools = (np.count_nonzero(game.signals, axis=1) <= 1).all(axis=1)
    if not shows.any():
        raise UnfitGameError("no action always shows the outcome; try contextual")
    return shows


class Greedy(ContextAgent):
    """Plays the best action under a scikit-learn classifier, refitted as labels come.

    It first plays the cheapest action that shows the outcome, until it has `explore` labels. The
    classifier is fitted again whenever they have grown by a fifth, up to 100,000. Its inputs are
    the features of `contextual`, without those that bend.

    Args:
        model: A classifier with `predict_proba`: an object, or a spec. The names are logistic,
            forest, boosting and module:Class. Only with a spec can the agent be saved.
    """

    source = "a baseline"
    guarantee = "none"
    fits = "games in which some action always shows the outcome"
    requirements = (_showing,)
    keeps_learning = True
    is_compiled = False  # The classifier is Python's.
    growing = ("labels",)

    look, commit, update = _look, _commit, _update
    _encoder: BoundKernel | None = None

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        model: Any = "logistic",
        explore: int = 20,
        columns: Sequence[str] | None = None,
        kinds: Mapping[str, str] | None = None,
    ) -> None:
        game = load_game(game)
        self._shows = _showing(game)
        self._asking = int(np.where(self._shows, game.rewards.mean(axis=1), -np.inf).argmax())
        self._explore = as_count(explore, "explore", high=_MOST_LABELS)
        self._seed = int(generator(seed, Stream.AGENT).integers(2**31))
        self._given, self.model, self._fitted = model, _classifier(model, self._seed), 0
        super().__init__(game, seed, columns, kinds)

    def new_state(self, columns: int) -> State:
        features = new_features(columns, curved=False)
        return State(
            mix=np.eye(self.game.n_actions)[self._asking].copy(),
            ticket=Ticket(np.zeros(2 * columns)),
            features=features,
            fitted_features=new_features(columns, curved=False),
            filled=new_filled(features),
            shown=np.where(self._shows[:, None], self.game.signals.argmax(axis=1), -1),
            labels=Labels(np.zeros((self._explore, 2 * columns)), np.zeros(self._explore, int)),
            status=record(labels=0, fitted=0, seed=self._seed),
        )

    def solve(self) -> None:
        """Mark the labels for the next fit, and make room for more."""
        state, count = self.state, len(self.state.labels.outcomes)
        can_fit = np.ptp(state.labels.outcomes) > 0
        if can_fit:
            state.status["fitted"] = count
            for kept, current in zip(state.fitted_features, state.features, strict=True):
                kept[...] = current
        if self.keeps_learning or not can_fit:
            room = min(int(count * _REFIT_GROWTH) + 1, _MOST_LABELS)
            grown = (np.resize(part, (room, *part.shape[1:])) for part in state.labels)
            self.state = state._replace(labels=Labels(*grown))

    def look_at(self, context: Any) -> None:
        super().look_at(context)
        state = self.state
        count, seed = state.status[["fitted", "seed"]].item()
        if count != self._fitted:
            rows = np.array([self._encoded(row) for row in state.labels.rows[:count]])
            self.model, self._fitted = _classifier(self._given, seed), count
            self.model.fit(rows, state.labels.outcomes[:count])
        if count:
            chances = self.model.predict_proba(self._encoded(state.ticket.row)[None])[0]
            state.mix[:] = 0.0
            state.mix[(self.game.rewards[:, self.model.classes_] @ chances).argmax()] = 1.0

    def _encoded(self, row: Floats) -> Floats:
        if self._encoder is None or self._encoder.held[0] is not self.state:
            self._encoder = BoundKernel(_encode, self.state)
        size = self._encoder.call(row)
        return np.array(self.state.filled.values[:size])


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


def _classifier(model: Any, seed: int) -> Any:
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
