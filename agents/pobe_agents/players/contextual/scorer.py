"""Another model, whose score for a row is a feature of `contextual`.

A scorer that learns from the log gives each of its rows a score from a fit that never saw that
row, so the weight that the score earns is the one that it deserves on new rows.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pobe_gym import InputError
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.contexts.schema import Schema

_LEAST_CHANCE = 1e-4
_FOLDS = 5

Predictor = Callable[[Any], Floats]
REFUSALS = ValueError, TypeError, AttributeError
"""What scikit-learn raises for rows that a model cannot read."""


def score_width(outcomes: int) -> int:
    """How many scores a scorer gives: the log odds, or each outcome's centred log probability."""
    return 1 if outcomes <= 2 else outcomes


def as_scores(chances: Floats) -> Floats:
    """The scores of these probabilities (N, B)."""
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

    def readable(self, schema: Schema, cells: Floats) -> list[Bools]:
        """The sets of rows (N,) to fit to: each is tried if the model refuses the one before."""
        return [np.ones(len(cells), bool)]

    def labels(self, likelihoods: Floats) -> Floats:
        """The weight (N, B) that each lesson gives to each outcome as its label."""
        return np.asarray(likelihoods / likelihoods.sum(axis=1, keepdims=True))

    def scores(self, schema: Schema, cells: Floats) -> Floats:
        """The scores (N, ·) of new rows; 0 while it has not been fitted."""
        if self.predict is None or not len(cells):
            return np.zeros((len(cells), score_width(self.outcomes)))
        return self._scored(self.predict, schema, self.inputs(schema, cells), cells)

    def _scored(self, predict: Predictor, schema: Schema, inputs: Any, cells: Floats) -> Floats:
        return predict(inputs)

    def fit(self, schema: Schema, cells: Floats, likelihoods: Floats, *, folds: bool) -> Floats:
        """Fit to these lessons, in whatever order. With `folds`, return their held-out scores."""
        from sklearn.utils import _safe_indexing as take  # Public, in spite of its name.

        hashes, weights = row_hashes(cells), self.labels(likelihoods)
        order = np.lexsort((weights.argmax(axis=1), hashes))
        rows, labels = np.nonzero(weights[order])
        rows, inputs = order[rows], self.inputs(schema, cells)

        choices = self.readable(schema, cells)

        def fitted(is_used: Bools) -> Predictor | None:
            is_read = is_used & choices[0][rows]
            used, seen = rows[is_read], labels[is_read]
            counts = np.bincount(seen, weights[used, seen], self.outcomes)
            if np.count_nonzero(counts >= 1) < 2:
                return None
            try:
                with warnings.catch_warnings(action="ignore"):
                    model = self.trained(take(inputs, used), seen, weights[used, seen])
                    model.predict_proba(take(inputs, used[:1]))
            except REFUSALS as error:
                if len(choices) > 1:
                    del choices[0]
                    return fitted(is_used)
                if np.sort(counts)[-2] < 30:  # Many models rightly refuse so few labels.
                    return None
                raise InputError(f"the model cannot be fitted to these rows: {error}") from error
            return _Relative(model, counts / counts.sum())

        scores, fold = np.zeros((len(cells), score_width(self.outcomes))), order.argsort() % _FOLDS
        for index in np.unique(fold) if folds else ():
            if (predict := fitted(fold[rows] != index)) is not None:
                held = np.flatnonzero(fold == index)
                scores[held] = self._scored(predict, schema, take(inputs, held), cells[held])
        self.predict = fitted(np.ones(len(rows), bool))
        return scores


class _Relative:
    """A classifier's scores, less those of the base rates, which `contextual` learns itself."""

    def __init__(self, model: Any, rates: Floats) -> None:
        self.model, self.rates = model, rates

    def __call__(self, inputs: Any) -> Floats:
        chances = np.zeros((inputs.shape[0], len(self.rates)))
        chances[:, self.model.classes_] = self.model.predict_proba(inputs)
        return np.asarray(as_scores(chances) - as_scores(self.rates[None]))
