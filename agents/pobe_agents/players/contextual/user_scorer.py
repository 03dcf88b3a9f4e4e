"""A user's own classifier as a score."""

from typing import Any

import numpy as np

from pobe_agents.players.contextual.classifiers import unfitted_classifier
from pobe_agents.players.contextual.scorer import Scorer, as_scores
from pobe_gym import Game, InputError, UnfitGameError
from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts.kinds import IGNORED, TEXT
from pobe_gym.contexts.schema import Schema
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.parsing import Names


class UserScorer(Scorer):
    """A scikit-learn classifier or pipeline. One that is fitted already is left as it is."""

    def __init__(self, model: Any, game: Game) -> None:

        super().__init__(game.n_outcomes)
        self._model = model if hasattr(model, "classes_") else unfitted_classifier(model, seed=0)
        if not hasattr(self._model, "predict_proba"):
            raise InputError(f"model must be a classifier with predict_proba, not {shown(model)}")
        if hasattr(model, "classes_"):
            self.learns, self.predict = False, self._fitted_scores
            self._places = _outcome_places(model.classes_, game)
        elif not (np.count_nonzero(game.signals, axis=1) == 1).any():
            raise UnfitGameError(
                "no signal of this game shows the outcome, so the log gives the model no labels; "
                "give one that is fitted already"
            )

    def _fitted_scores(self, inputs: Any) -> Floats:
        chances = np.zeros((len(inputs), self.outcomes))
        chances[:, self._places] = self._model.predict_proba(inputs)
        return as_scores(chances)

    def labels(self, likelihoods: Floats) -> Floats:
        possible = likelihoods > 0
        return np.asarray(possible & (possible.sum(axis=1, keepdims=True) == 1), dtype=float)

    def inputs(self, schema: Schema, cells: Floats) -> Any:
        """The rows as the user gave them; for a pipeline that begins by reading text, the text."""
        table, kinds = schema.frame(cells), schema.kinds
        for title in table.select_dtypes("category"):
            table[title] = table[title].astype(object).infer_objects()
        if hasattr(getattr(self._model, "steps", [(0, 0)])[0][1], "build_analyzer"):
            words = table[[title for title in table if kinds[str(title)] == TEXT] or list(table)]
            return words.fillna("").astype(str).agg(" ".join, axis=1)
        if hasattr(self._model, "feature_names_in_"):
            if missing := [t for t in self._model.feature_names_in_ if t not in schema]:
                raise InputError(
                    f"the model needs the column {shown(missing[0])}, which the rows lack"
                )
            titles = list(self._model.feature_names_in_)
            return table.iloc[:, [schema.place(title) for title in titles]].set_axis(titles, axis=1)
        table = table[[title for title in table if kinds[str(title)] != IGNORED]]
        return table if self.learns else table.to_numpy()

    def trained(self, inputs: Any, labels: Ints, weights: Floats) -> Any:
        """A bare classifier gets its columns scaled and encoded; a pipeline gets them raw."""
        from sklearn.base import clone
        from sklearn.compose import make_column_transformer
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

        model = clone(self._model)
        if not hasattr(model, "steps"):
            numbers = list(inputs.select_dtypes("number"))
            words = OneHotEncoder(handle_unknown="ignore", max_categories=32, sparse_output=False)
            scaled = make_pipeline(
                FunctionTransformer(_as_numbers), StandardScaler(), SimpleImputer()
            )
            encoded = make_pipeline(FunctionTransformer(_as_words), words)
            model = make_pipeline(
                make_column_transformer((scaled, numbers), remainder=encoded), model
            )
        return model.fit(inputs, labels)


def _as_numbers(table: Any) -> Any:
    import pandas as pd

    return pd.to_numeric(table.to_numpy().ravel(), errors="coerce").reshape(table.shape)


def _as_words(table: Any) -> Any:
    return table.to_numpy(dtype=object).astype(str)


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
