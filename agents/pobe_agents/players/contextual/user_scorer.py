"""A user's own classifier as a score."""

import warnings
from collections import deque
from typing import Any

import numpy as np

from pobe_agents.players.contextual.classifiers import unfitted_classifier
from pobe_agents.players.contextual.encoding import Encoder
from pobe_agents.players.contextual.scorer import (
    REFUSALS,
    Predictor,
    Scorer,
    as_scores,
    score_width,
)
from pobe_gym import Game, InputError, UnfitGameError
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.contexts.cells import WORD
from pobe_gym.contexts.kinds import CATEGORY, IGNORED, NUMBER, TEXT
from pobe_gym.contexts.schema import Schema
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.parsing import Names

_MOST_TRIES = 200  # At finding, by halves, the rows of a table that the model can read.


class UserScorer(Scorer):
    """A scikit-learn classifier or pipeline. One that is fitted already is left as it is."""

    def __init__(self, model: Any, game: Game) -> None:
        super().__init__(game.n_outcomes)
        self._model = model if hasattr(model, "classes_") else unfitted_classifier(model, seed=0)
        if not hasattr(self._model, "predict_proba"):
            raise InputError(f"model must be a classifier with predict_proba, not {shown(model)}")
        self._is_bare = self._has_scored = self._has_warned = False
        if hasattr(model, "classes_"):
            self.learns, self.predict = False, self._fitted_scores
            self._places = _outcome_places(model.classes_, game)
        elif not (np.count_nonzero(game.signals, axis=1) == 1).any():
            raise UnfitGameError(
                "no signal of this game shows the outcome, so the log gives the model no labels; "
                "give one that is fitted already"
            )
        else:
            parts = self._model, *self._model.get_params().values()
            self._is_bare = not any(hasattr(part, "steps") for part in parts)

    def _fitted_scores(self, inputs: Any) -> Floats:
        chances = np.zeros((len(inputs), self.outcomes))
        chances[:, self._places] = self._model.predict_proba(inputs)
        return as_scores(chances)

    def labels(self, likelihoods: Floats) -> Floats:
        possible = likelihoods > 0
        return np.asarray(possible & (possible.sum(axis=1, keepdims=True) == 1), dtype=float)

    def inputs(self, schema: Schema, cells: Floats) -> Any:
        """The rows as the user gave them; for a pipeline that begins by reading text, the text."""
        if self._is_bare:
            self._schema = schema
            return cells
        table, kinds = schema.frame(cells), schema.kinds
        for title, kind in kinds.items():
            if kind == TEXT:
                table[title] = table[title].astype(object).where(table[title].notna(), "")
            elif kind == CATEGORY:
                words = table[title].astype(object)
                table[title] = words.infer_objects() if words.notna().any() else words
        if hasattr(getattr(self._model, "steps", [(0, 0)])[0][1], "build_analyzer"):
            texts = table[[title for title in kinds if kinds[title] == TEXT] or list(kinds)]
            return np.array([" ".join(map(str, row)) for row in texts.to_numpy()], dtype=object)
        if hasattr(self._model, "feature_names_in_"):
            if missing := [t for t in self._model.feature_names_in_ if t not in schema]:
                raise InputError(
                    f"the model needs the column {shown(missing[0])}, which the rows lack"
                )
            titles = list(self._model.feature_names_in_)
            return table.iloc[:, [schema.place(title) for title in titles]].set_axis(titles, axis=1)
        table = table[[title for title in kinds if kinds[title] != IGNORED]]
        return table if self.learns else table.to_numpy()

    def readable(self, schema: Schema, cells: Floats) -> list[Bools]:
        """A pipeline that takes no gaps is fitted to the rows that have none."""
        is_whole = _are_whole(schema, cells)
        return super().readable(schema, cells) + [is_whole] * (not is_whole.all())

    def trained(self, inputs: Any, labels: Ints, weights: Floats) -> Any:
        """A bare classifier gets its columns encoded, as for `greedy`; a pipeline gets them raw."""
        from sklearn.base import clone

        if not self._is_bare:
            return clone(self._model).fit(inputs, labels)
        encoder = Encoder(self._schema, inputs)
        return _Encoded(encoder, clone(self._model).fit(encoder(inputs), labels))

    def _scored(self, predict: Predictor, schema: Schema, inputs: Any, cells: Floats) -> Floats:
        """A row that the model refuses, for a gap or a new word, gets the score 0."""
        from sklearn.utils import _safe_indexing as take

        try:
            scores, self._has_scored = predict(inputs), True
            return scores
        except REFUSALS as error:
            cause = str(error).partition("\n")[0]
        scores, is_whole = (
            np.zeros((len(cells), score_width(self.outcomes))),
            _are_whole(schema, cells),
        )
        whole, tries = np.flatnonzero(is_whole), _MOST_TRIES
        parts = deque([whole, np.flatnonzero(~is_whole)] if len(cells) > 1 else [])
        while parts and (tries := tries - 1):
            if len(rows := parts.popleft()):
                try:
                    scores[rows], self._has_scored = predict(take(inputs, rows)), True
                except REFUSALS:
                    parts.extend(np.array_split(rows, 2) if len(rows) > 1 else ())
        if len(whole) and not (self.learns or self._has_scored):
            raise InputError(f"the model cannot read these rows: {cause}")
        if not self._has_warned:
            message = f"rows that the model cannot read are judged without it: {cause}"
            warnings.warn(message, stacklevel=1)
            self._has_warned = True
        return scores


class _Encoded:
    """A fitted classifier behind the encoder of its rows."""

    def __init__(self, encoder: Encoder, model: Any) -> None:
        self._encoder, self._model, self.classes_ = encoder, model, model.classes_

    def predict_proba(self, cells: Floats) -> Any:
        return self._model.predict_proba(self._encoder(cells))


def _are_whole(schema: Schema, cells: Floats) -> Bools:
    """Which rows (N,) have a word in each category, and a number in each column of numbers."""
    kinds = np.array(list(schema.kinds.values()), dtype=str)
    has_numbers = (cells[:, kinds == NUMBER] < WORD).all(axis=1)
    return np.asarray(has_numbers & ~np.isnan(cells[:, kinds == CATEGORY]).any(axis=1))


def _outcome_places(classes: Any, game: Game) -> list[int]:
    names, places = Names(game.outcome_names), []
    for label in np.asarray(classes).tolist():
        place = names.named(label) if isinstance(label, str) else label
        if place is None or place not in range(game.n_outcomes):
            raise InputError(
                f"the model has the class {shown(label)}; fit it on the outcomes' names, "
                f"{', '.join(game.outcome_names)}, or on their indices"
            )
        places.append(int(place))
    return places
