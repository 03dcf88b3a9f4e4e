"""The fictitious reward, paid stage by stage."""

import sys

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.compiler import routine
from pobe_gym.envelopes.fictitious import fictitious_rewards
from pobe_gym.games import Game
from pobe_gym.games.families import GameStack
from pobe_gym.inputs.checks import as_count
from pobe_gym.tracking.base import Tracker

_REMEMBERED_BYTES = 2**24
_BATCH_ENTRIES = 2**20


@routine
def _count(counts: tuple[Ints, Ints, Ints], actions: Ints, signals: Ints, lengths: Floats) -> None:
    plays, heard, rounds = counts
    for copy in range(len(actions)):
        if actions[copy] >= 0:
            plays[copy, actions[copy]] += 1
            heard[copy, signals[copy]] += 1
            rounds[copy] += 1
        lengths[copy] = rounds[copy]


class Stages(Tracker):
    """Pays a stage's length times its fictitious reward at its end, and 0 before.

    In a small game the same counts come again and again, so their payments are remembered.
    """

    def __init__(self, game: Game, count: int, stage: int, rescaled: bool) -> None:
        self._game, self._stage = game, as_count(stage, "stage")
        self._rescaled, self._games = rescaled, dict[int, Game]()
        _ = game.rewards  # Refuses a game with stakes.
        self._plays = np.zeros((count, game.n_actions), dtype=np.int64)
        self._heard = np.zeros((count, game.n_signals), dtype=np.int64)
        self._payments: dict[bytes, float] = {}
        self._batch = max(1, _BATCH_ENTRIES // game.signals[0].size)
        counts = self._plays, self._heard, np.zeros(count, dtype=np.int64)
        super().__init__(count, _count, counts, counts)

    def _take_games(self, copies: Ints, games: GameStack) -> None:
        self._games |= {copy: games[copy] for copy in copies.tolist()}

    def note(self, action: int, signal: int, ended: bool = False) -> float:
        length = Tracker.note(self, action, signal)
        if length < (1 if ended else self._stage):
            return 0.0
        (payment,) = self._pay(np.zeros(1, dtype=np.int64))
        self.reset(0)
        return payment

    def note_all(self, actions: Ints, signals: Ints, ended: Bools | bool = False) -> Floats:
        lengths, rewards = super().note_all(actions, signals), np.zeros(len(actions))
        due = np.flatnonzero(lengths >= np.where(ended, 1, self._stage))
        for start in range(0, len(due), self._batch):
            copies = due[start : start + self._batch]
            rewards[copies] = self._pay(copies)
            self.reset(copies)
        return rewards

    def _pay(self, copies: Ints) -> list[float]:
        plays, heard = self._plays[copies], self._heard[copies]
        if self._games:
            return [
                self._payments_in(self._games[copy], plays[[row]], heard[[row]])[0]
                for row, copy in enumerate(copies.tolist())
            ]
        counts, known = np.concatenate([plays, heard], axis=1), self._payments
        keys = counts.view(f"V{counts[0].nbytes}").ravel().tolist()
        if (
            len(known) * (len(keys[0]) + sys.getsizeof(b"") + sys.getsizeof(0.0))
            > _REMEMBERED_BYTES
        ):
            known.clear()
        if new := {key: row for row, key in enumerate(keys) if key not in known}:
            if len(new) < len(keys):
                plays, heard = plays[list(new.values())], heard[list(new.values())]
            known.update(zip(new, self._payments_in(self._game, plays, heard), strict=True))
        return [known[key] for key in keys]

    def _payments_in(self, game: Game, plays: Ints, heard: Ints) -> list[float]:
        lengths = plays.sum(axis=1)
        least = fictitious_rewards(game, plays / lengths[:, None], heard)
        floor, span = (0.0, 1.0) if self._rescaled else (game.reward_floor, game.reward_span)
        return list((lengths * (floor + span * least)).tolist())
