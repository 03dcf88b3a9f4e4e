"""Log what a policy really earns while it trains on a proxy."""

from collections import Counter
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from pobe_gym import envelopes


class RegretCallback(BaseCallback):
    """Logs `pobe/true_reward` and `pobe/pobe_regret`, both per round, as episodes end.

    It reads the hidden `info` and needs no wrapper. The learner sees none of it.

    Attributes:
        episodes: For each finished episode: `timesteps`, `true_reward` and `pobe_regret`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.episodes: list[dict[str, float]] = []
        self._outcomes: dict[int, Counter[int]] = {}

    def _on_training_start(self) -> None:
        self._game = self.training_env.get_attr("game", 0)[0]

    def _on_step(self) -> bool:
        for copy, info in enumerate(self.locals["infos"]):
            if info["rounds"] == 1 or copy not in self._outcomes:
                self._outcomes[copy] = Counter()
            self._outcomes[copy][info["outcome"]] += 1
            if self.locals["dones"][copy] and self._outcomes[copy].total() == info["rounds"]:
                self._record(self._outcomes[copy], info)
        return True

    def _record(self, outcomes: Counter[int], info: dict[str, Any]) -> None:
        q = np.array([outcomes[b] for b in range(self._game.n_outcomes)]) / info["rounds"]
        reward = info["average_true_reward"]
        scores = {"true_reward": reward, "pobe_regret": envelopes.pobe(self._game, q) - reward}
        self.episodes.append({"timesteps": self.num_timesteps, **scores})
        for name, score in scores.items():
            self.logger.record_mean(f"pobe/{name}", score)
