"""Log what a policy really earns while it trains on a proxy."""

from collections import defaultdict

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from pobe_gym import Game, envelopes


class RegretCallback(BaseCallback):
    """Logs `pobe/true_reward` and `pobe/pobe_regret`, both per round, as episodes end.

    It reads the hidden `info` and needs no wrapper. The learner sees none of it. In a game with
    stakes or a budget there is no POBE, so that regret is NaN and is not logged.

    Attributes:
        episodes: For each finished episode: `timesteps`, `rounds`, `true_reward` and `pobe_regret`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.episodes: list[dict[str, float]] = []
        self._outcomes = np.zeros((0, 0), dtype=np.int64)

    def _on_training_start(self) -> None:
        self._games: list[Game] = self.training_env.get_attr("game")
        shape = (len(self._games), max(game.n_outcomes for game in self._games))
        if self._outcomes.shape != shape:
            self._outcomes = np.zeros(shape, dtype=np.int64)

    def _on_step(self) -> bool:
        infos, counts = self.locals["infos"], self._outcomes
        rounds = np.array([info["rounds"] for info in infos])
        counts[rounds == 1] = 0
        counts[np.arange(len(infos)), [info["outcome"] for info in infos]] += 1
        ended = np.flatnonzero(self.locals["dones"]).tolist()
        by_game: defaultdict[Game, list[int]] = defaultdict(list)
        for copy in ended:
            if counts[copy].sum() == rounds[copy]:
                by_game[self._games[copy]].append(copy)
        for game, copies in by_game.items():
            bounds = np.full(len(copies), np.nan)
            if not (game.stakes or game.has_budget):
                bounds = envelopes.pobe(
                    game, counts[copies, : game.n_outcomes] / rounds[copies, None]
                )
            for copy, bound in zip(copies, bounds.tolist(), strict=True):
                self._record(int(rounds[copy]), infos[copy]["average_true_reward"], bound)
        if ended:  # Their next episodes may have other games.
            for copy, game in zip(ended, self.training_env.get_attr("game", ended), strict=True):
                self._games[copy] = game
        return True

    def _record(self, rounds: int, reward: float, bound: float) -> None:
        scores = {"true_reward": reward, "pobe_regret": bound - reward}
        self.episodes.append({"timesteps": self.num_timesteps, "rounds": rounds} | scores)
        for name, score in scores.items():
            if np.isfinite(score):
                self.logger.record_mean(f"pobe/{name}", score)
