"""What a record says of itself, from its tables alone: no agent is loaded."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.records.database import Database
from pobe_agents.records.rows import spread, table_of
from pobe_gym import Game, InputError
from pobe_gym.arrays import Floats, Ints
from pobe_gym.bounds.floor import reward_floor
from pobe_gym.bounds.scores import likelihoods
from pobe_gym.rounds import room

CONFIDENCE = 0.95
_CHUNK = 2**20  # Rewards that are worked out at once.


class Period(NamedTuple):
    """The decisions from `start` to `stop`, which were made under one game."""

    game: Game
    time: str
    start: int
    stop: int


class Audit:
    """A record's N decisions, as arrays.

    Attributes:
        table: Their id, time, action and taken, as stored.
        actions: Those really taken, (N,).
        signals: −1 where one is awaited, (N,).
        beliefs: (N, B), with NaN where none was stated.
        least: The least reward that fits each signal, (N,).
        most: The greatest, (N,).
        expected: The mean reward under the belief and the signal, (N,).
        floor: A total that the rewards exceed with probability `CONFIDENCE`.
    """

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        database = Database(path)
        try:
            with database.transaction(writes=False) as connection:
                if database.is_empty(connection):
                    raise InputError(f"{path} is empty")
                self.name = connection.execute("SELECT name FROM agent").fetchone()[0]
                self.logged = connection.execute("SELECT count(*) FROM history").fetchone()[0]
                games = connection.execute("SELECT version, time, game FROM games").fetchall()
                self.table = table = table_of(
                    connection,
                    "SELECT id, time, action, taken, signal, game, mix, belief, stakes "
                    "FROM decisions WHERE time IS NOT NULL ORDER BY number",
                )
        finally:
            database.close()
        versions = table["game"].to_numpy(int)
        self.periods = [
            Period(Game.from_dict(json.loads(text)), time, *versions.searchsorted([v, v + 1]))
            for v, time, text in games
        ]
        self.game = game = self.periods[-1].game
        self.actions = _indices(table["taken"], game.action_names)
        self.signals = _indices(table["signal"], game.signal_names)
        self.is_overridden = (table["taken"] != table["action"]).to_numpy(bool)
        self.beliefs = spread(table["belief"], game.outcome_names).to_numpy(float)
        mixes = (
            spread(table["mix"], game.action_names).astype(float).fillna(0.0).to_numpy(copy=True)
        )
        mixes[self.is_overridden] = np.eye(game.n_actions)[self.actions[self.is_overridden]]
        self.least, self.most, self.expected = np.zeros((3, len(table)))
        self.floor, used = 0.0, [period for period in self.periods if period.stop > period.start]
        for game, _, start, stop in used:
            rows = slice(start, stop)
            stakes = spread(table["stakes"][rows], game.stakes).to_numpy(float)
            confidence = 1 - (1 - CONFIDENCE) / len(used)
            rounds = self.actions[rows], self.signals[rows], mixes[rows]
            self.floor += (stop - start) * reward_floor(game, *rounds, stakes, confidence)[1]
            step = max(_CHUNK // game.reward_terms[:, 0].size, 1)
            for first in range(start, stop, step):
                part = slice(first, min(first + step, stop))
                self._bound_rewards(game, part, stakes[first - start :][:step])

    def _bound_rewards(self, game: Game, rows: slice, stakes: Floats) -> None:
        actions, factors = self.actions[rows], np.column_stack([np.ones(len(stakes)), stakes])
        rewards = np.einsum("nk,knb->nb", factors, game.reward_terms[:, actions])
        fits = likelihoods(game, actions, self.signals[rows])
        self.least[rows] = np.where(fits > 0, rewards, np.inf).min(axis=1)
        self.most[rows] = np.where(fits > 0, rewards, -np.inf).max(axis=1)
        weights = fits * (self.beliefs[rows] + 1e-12)
        self.expected[rows] = (weights * rewards).sum(axis=1) / weights.sum(axis=1)

    def budget_use(self, action: int) -> tuple[Floats, Floats]:
        """After each decision, how often the action was taken under its budget, and the limit."""
        spent, limit = np.full((2, len(self.actions)), np.nan)
        since, before = 0, np.zeros(0)
        for game, _, start, stop in self.periods:
            since = since if np.array_equal(game.budget, before) else start
            before, share = game.budget, game.budget[action]
            if np.isfinite(share):
                spent[since:stop] = np.cumsum(self.actions[since:stop] == action)
                limit[since:stop] = room(share, 0, np.arange(stop - since))
        return spent, limit


def _indices(column: Any, names: tuple[str, ...]) -> Ints:
    places = column.map({name: place for place, name in enumerate(names)})
    return np.asarray(places.astype(float).fillna(-1), dtype=np.int64)
