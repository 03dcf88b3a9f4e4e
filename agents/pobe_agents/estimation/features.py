"""A log's columns as the features of the model that narrows the bounds."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from pobe_gym.arrays import Floats
from pobe_gym.contexts.cells import WORD
from pobe_gym.contexts.schema import Schema

_MOST_WORDS = 30
_LEAST_ROWS = 10  # That a word or a gap must have, to get a feature.
_MOST_ENTRIES = 10**8


def log_features(rows: pd.DataFrame, chances: Floats) -> tuple[Floats, list[str]]:
    """Centred features (N, D) after a first one that is 1, and the column that each comes from.

    A number enters by the normal score of its rank, with a bend in each tail. The chances enter
    too: they hold what the old rule knew, and a model that is right at each level of chance is
    not misled by their rounding.
    """
    features, titles = [np.ones(len(rows), np.float32)], [""]
    levels = logit(chances.T[1:4].clip(0.01, 0.99)) / 3
    columns = [("probability", levels if chances.max(axis=1).min() < 1 else ())]
    columns += zip(rows.columns, map(_encoded, cells_of(rows).T), strict=True)
    for title, encoded in columns:
        for feature in encoded:
            if np.ptp(feature) > 1e-6 and len(features) * len(rows) < _MOST_ENTRIES:
                features.append((feature - feature.mean()).astype(np.float32))
                titles.append(title)
    return np.column_stack(features), titles


def cells_of(rows: pd.DataFrame) -> Floats:
    """The cells (N, C) of a table."""
    return Schema(list(rows.columns)).read(rows)


def _encoded(cells: Floats) -> Iterator[Floats]:
    is_number = cells < WORD
    values, places, counts = np.unique(cells[is_number], return_inverse=True, return_counts=True)
    if len(values) > 1:
        scores = np.zeros(len(cells))
        scores[is_number] = ndtri((counts.cumsum() - counts / 2) / counts.sum())[places]
        yield scores
        if len(values) > 2:
            yield from (np.minimum(scores + 0.7, 0) / 2, np.maximum(scores - 0.7, 0) / 2)
    words, counts = np.unique(cells[~is_number], return_counts=True)
    for common in (-counts).argsort(kind="stable")[:_MOST_WORDS]:
        if counts[common] >= _LEAST_ROWS:
            yield 2.0 * (np.isnan(cells) if np.isnan(words[common]) else cells == words[common])
