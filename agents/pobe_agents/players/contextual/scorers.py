"""The scorers of one agent, and their places among a row's extras."""

from typing import Any

import numpy as np

from pobe_agents.players.contextual.scorer import Scorer, score_width
from pobe_agents.players.contextual.text_scorer import TextScorer
from pobe_agents.players.contextual.user_scorer import UserScorer
from pobe_gym import Game
from pobe_gym.arrays import Floats
from pobe_gym.contexts.basis import MAX_CURVED
from pobe_gym.contexts.fitting import lesson_places
from pobe_gym.contexts.log import Log
from pobe_gym.contexts.model import Model
from pobe_gym.contexts.schema import Schema


class Scorers:
    """The text's scores come first, and then those of the user's `model`.

    Attributes:
        width: How many scores each gives.
        fixed: The places of the scores of a model that was fitted elsewhere.
        are_stale: Whether `fit` must run before they are used. Only the log is saved, not they.
    """

    def __init__(self, game: Game, model: Any) -> None:
        self._outcomes, self.width = game.n_outcomes, score_width(game.n_outcomes)
        self._by_place: dict[int, Scorer] = {}
        self.fixed, self.are_stale, start = range(0), False, MAX_CURVED + self.width
        if model is not None:
            own = self._by_place[start] = UserScorer(model, game)
            self.fixed = range(0) if own.learns else range(start, start + self.width)

    def in_use(self, schema: Schema) -> dict[int, Scorer]:
        """By the place of its first score. One for text joins when a column proves to be text."""
        if schema.has_text and MAX_CURVED not in self._by_place:
            self._by_place[MAX_CURVED] = TextScorer(self._outcomes)
        return self._by_place if schema.titles else {}  # With no columns, the basis has no room.

    def write(self, schema: Schema, cells: Floats, extras: Floats) -> None:
        """Put the scores of new rows (N, C) among their extras."""
        for place, scorer in self.in_use(schema).items():
            extras[:, place : place + self.width] = scorer.scores(schema, cells)

    def fit(self, schema: Schema, model: Model, log: Log, *, anew: bool) -> bool:
        """Fit them to the log, and return whether any of them learns.

        Args:
            anew: Whether to use all lessons and renew their scores in the log. Otherwise the
                scorers become what they were at the model's last fit.
        """
        learning = {at: scorer for at, scorer in self.in_use(schema).items() if scorer.learns}
        rows = lesson_places(model, log) if learning else np.zeros(0, int)
        rows = rows if anew else rows[log.entries["heard"][rows] < model.status["last_fit"]]
        for place, scorer in learning.items() if len(rows) else ():
            likelihoods = model.likelihoods[log.entries["lesson"][rows]]
            scores = scorer.fit(schema, log.cells[rows], likelihoods, folds=anew)
            if anew:
                log.extras[rows, place : place + self.width] = scores
        self.are_stale = False
        return bool(learning)
