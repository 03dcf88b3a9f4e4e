"""Other models whose scores are features of `contextual`: one for text, and the user's own.

A scorer that learns from the log gives each of its rows a score from a fit that never saw that
row, so the weight that the score earns is the one that it deserves on new rows.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pobe_gym import Game, InputError, UnfitGameError
from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts.columns import WORD
from pobe_gym.contexts.kinds import IGNORED, TEXT
from pobe_gym.contexts.schema import Schema
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.parsing import Names

P: Any = dict(C=30.0, ngrams=(2, 4), folds=5, idf=False)  # noqa: C408
_LEAST_CHANCE = 1e-4
_CACHED_TEXTS = 50_000

Predictor = Callable[[Any], Floats]


def score_width(outcomes: int) -> int:
    """How many scores a scorer gives: the log odds, or each outcome's centred log probability."""
    return 1 if outcomes <= 2 else outcomes


def _scores(chances: Floats) -> Floats:
    logs = np.log(np.maximum(chances, _LEAST_CHANCE))
    return np.diff(logs) if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


def row_hashes(cells: Floats) -> Any:
    """A number for each row (N, C) that looks random, and is the same for the same cells."""
    import pandas as pd

    table = pd.DataFrame(np.column_stack([cells, np.zeros(len(cells))]))
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


class Scorer:
    """A model from rows to scores, which is fitted from the log's lessons."""

    predict: Predictor | None = None
    learns = True

    def __init__(self, outcomes: int) -> None:
        self.outcomes = outcomes

    def inputs(self, schema: Schema, cells: Floats) -> Any:
        """What the model reads of these rows: a table or a matrix, with a row for each."""
        raise NotImplementedError

    def trained(self, inputs: Any, labels: Ints, weights: Floats) -> Any:
        """A fitted scikit-learn classifier, or anything with `classes_` and `predict_proba`."""
        raise NotImplementedError

    def labels(self, likelihoods: Floats) -> Floats:
        """The weight (N, B) that each lesson gives to each outcome as its label."""
        return np.asarray(likelihoods / likelihoods.sum(axis=1, keepdims=True))

    def scores(self, schema: Schema, cells: Floats) -> Floats:
        """The scores (N, ·) of new rows; 0 while it has not been fitted."""
        if self.predict is None or not len(cells):
            return np.zeros((len(cells), score_width(self.outcomes)))
        return self.predict(self.inputs(schema, cells))

    def fit(self, schema: Schema, cells: Floats, likelihoods: Floats, *, folds: bool) -> Floats:
        """Fit to these lessons, in whatever order. With `folds`, return their held-out scores."""
        from sklearn.utils import _safe_indexing as take  # Public, in spite of its name.

        hashes, weights = row_hashes(cells), self.labels(likelihoods)
        order = np.lexsort((weights.argmax(axis=1), hashes))
        rows, labels = np.nonzero(weights[order])
        rows, inputs = order[rows], self.inputs(schema, cells)

        def fitted(is_used: Any) -> Predictor | None:
            used, seen = rows[is_used], labels[is_used]
            counts = np.bincount(seen, weights[used, seen], self.outcomes)
            if np.count_nonzero(counts >= 1) < 2:
                return None
            try:
                with warnings.catch_warnings(action="ignore"):
                    model = self.trained(take(inputs, used), seen, weights[used, seen])
                    model.predict_proba(take(inputs, used[:1]))
            except ValueError:
                if np.sort(counts)[-2] >= 30:  # With fewer, many models rightly refuse.
                    raise
                return None
            return _Relative(model, counts / counts.sum())

        scores, fold = np.zeros((len(cells), score_width(self.outcomes))), hashes % P["folds"]
        for index in np.unique(fold) if folds else ():
            if (predict := fitted(fold[rows] != index)) is not None:
                scores[fold == index] = predict(take(inputs, np.flatnonzero(fold == index)))
        self.predict = fitted(slice(None))
        return scores


class _Relative:
    """A classifier's scores, less those of the base rates, which `contextual` learns itself."""

    def __init__(self, model: Any, rates: Floats) -> None:
        self.model, self.rates = model, rates

    def __call__(self, inputs: Any) -> Floats:
        chances = np.zeros((inputs.shape[0], len(self.rates)))
        chances[:, self.model.classes_] = self.model.predict_proba(inputs)
        return np.asarray(_scores(chances) - _scores(self.rates[None]))


class TextScorer(Scorer):
    """A logistic model of the text columns, on hashed pieces of a few characters."""

    def __init__(self, outcomes: int) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer

        super().__init__(outcomes)
        self._hasher = HashingVectorizer(
            analyzer="char_wb",
            ngram_range=P["ngrams"],
            alternate_sign=False,
            binary=True,
            norm=None,
        )
        self._pieces: dict[float, Ints] = {}

    def inputs(self, schema: Schema, cells: Floats) -> Any:
        from scipy import sparse

        texts = cells[:, [kind == TEXT for kind in schema.kinds.values()]]
        codes = np.where(texts >= WORD, texts, 0.0).ravel().tolist()
        if len(self._pieces) > _CACHED_TEXTS:
            self._pieces = {}
        if new := list(set(codes).difference(self._pieces)):
            found = self._hasher.transform([schema.text(code)[:10_000] for code in new])
            self._pieces.update(zip(new, np.split(found.indices, found.indptr[1:-1]), strict=True))
        pieces = [self._pieces[code] for code in codes]
        counts = np.array([len(each) for each in pieces]).reshape(texts.shape).sum(axis=1)
        parts = np.ones(counts.sum()), np.concatenate(pieces), np.cumsum([0, *counts])
        return sparse.csr_matrix(parts, shape=(len(cells), self._hasher.n_features))

    def trained(self, inputs: Any, labels: Ints, weights: Floats) -> Any:
        return _SparseLogistic(inputs, labels, weights)


class _SparseLogistic:
    """A logistic model of just the pieces that its rows hold, each row scaled to length 1."""

    def __init__(self, inputs: Any, labels: Ints, weights: Floats) -> None:
        from sklearn.linear_model import LogisticRegression

        self._used, counts = np.unique(inputs.indices, return_counts=True)
        self._rarity = np.log(len(labels) / counts) + 1 if P["idf"] else np.ones(len(counts))
        self._unseen = np.log(len(labels)) + 1 if P["idf"] else 1.0
        solver = "liblinear" if len(np.unique(labels)) == 2 else "newton-cg"
        model = LogisticRegression(C=P["C"], solver=solver, tol=1e-3, random_state=0)
        model.fit(self._narrowed(inputs), labels, weights)
        self.classes_, self._weights, self._constants = (
            model.classes_,
            model.coef_.T,
            model.intercept_,
        )

    def _narrowed(self, inputs: Any) -> Any:
        places = np.minimum(np.searchsorted(self._used, inputs.indices), len(self._used) - 1)
        is_known, counts = self._used[places] == inputs.indices, np.diff(inputs.indptr)
        values = np.where(is_known, self._rarity[places], self._unseen)
        rows = np.repeat(np.arange(len(counts)), counts)
        values *= is_known / np.sqrt(np.bincount(rows, values**2))[rows]
        return type(inputs)((values, places, inputs.indptr), shape=(len(counts), len(self._used)))

    def predict_proba(self, inputs: Any) -> Floats:
        logits = self._narrowed(inputs) @ self._weights + self._constants
        logits = np.column_stack([0 * logits, logits]) if logits.shape[1] == 1 else logits
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


class UserScorer(Scorer):
    """A scikit-learn classifier or pipeline. One that is fitted already is left as it is."""

    def __init__(self, model: Any, game: Game, seed: int) -> None:

        from pobe_agents.players.contextual.classifiers import unfitted_classifier

        super().__init__(game.n_outcomes)
        self._model = model if hasattr(model, "classes_") else unfitted_classifier(model, seed)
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
        return _scores(chances)

    def labels(self, likelihoods: Floats) -> Floats:
        possible = likelihoods > 0
        return np.asarray(possible & (possible.sum(axis=1, keepdims=True) == 1), dtype=float)

    def inputs(self, schema: Schema, cells: Floats) -> Any:
        """The rows as the user gave them; for a pipeline that begins by reading text, the text."""
        table, kinds = schema.frame(cells), schema.kinds
        for title in table.select_dtypes("category"):
            table[title] = table[title].astype(object).infer_objects()
        if hasattr(getattr(self._model, "steps", [(0, 0)])[0][1], "build_analyzer"):
            words = table[[title for title in table if kinds[title] == TEXT] or list(table)]
            return words.fillna("").astype(str).agg(" ".join, axis=1)
        if hasattr(self._model, "feature_names_in_"):
            if missing := [t for t in self._model.feature_names_in_ if t not in schema]:
                raise InputError(
                    f"the model needs the column {shown(missing[0])}, which the rows lack"
                )
            titles = list(self._model.feature_names_in_)
            return table.iloc[:, [schema.place(title) for title in titles]].set_axis(titles, axis=1)
        table = table[[title for title in table if kinds[title] != IGNORED]]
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
        if place not in range(game.n_outcomes):
            raise InputError(
                f"the model has the class {shown(label)}; fit it on the outcomes' names, "
                f"{', '.join(game.outcome_names)}, or on their indices"
            )
        places.append(int(place))
    return places
