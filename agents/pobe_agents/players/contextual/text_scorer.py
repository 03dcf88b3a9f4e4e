"""Free text as a score: a logistic model on pieces of a few characters."""

from typing import Any

import numpy as np

from pobe_agents.players.contextual.scorer import Scorer
from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts.columns import WORD
from pobe_gym.contexts.kinds import TEXT
from pobe_gym.contexts.schema import Schema

_PIECES, _LONGEST_TEXT = (2, 4), 10_000  # In characters.
_INVERSE_PENALTY = 30.0
_CACHED_TEXTS = 50_000


class TextScorer(Scorer):
    """A logistic model of the text columns, on hashed pieces of a few characters."""

    def __init__(self, outcomes: int) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer

        super().__init__(outcomes)
        self._hasher = HashingVectorizer(
            analyzer="char_wb",
            ngram_range=_PIECES,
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
            found = self._hasher.transform([schema.text(code)[:_LONGEST_TEXT] for code in new])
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

        self._used = np.unique(inputs.indices)
        solver = "liblinear" if len(np.unique(labels)) == 2 else "newton-cg"
        model = LogisticRegression(C=_INVERSE_PENALTY, solver=solver, tol=1e-3, random_state=0)
        model.fit(self._narrowed(inputs), labels, weights)
        self.classes_, self._weights, self._constants = (
            model.classes_,
            model.coef_.T,
            model.intercept_,
        )

    def _narrowed(self, inputs: Any) -> Any:
        places = np.minimum(np.searchsorted(self._used, inputs.indices), len(self._used) - 1)
        is_known, counts = self._used[places] == inputs.indices, np.diff(inputs.indptr)
        values = is_known / np.sqrt(np.repeat(counts, counts))
        return type(inputs)((values, places, inputs.indptr), shape=(len(counts), len(self._used)))

    def predict_proba(self, inputs: Any) -> Floats:
        from scipy.special import softmax

        logits = self._narrowed(inputs) @ self._weights + self._constants
        logits = np.column_stack([0 * logits, logits]) if logits.shape[1] == 1 else logits
        return np.asarray(softmax(logits, axis=1))
