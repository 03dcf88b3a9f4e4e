"""What a vector environment tells of its copies: their `info`, and what `render` draws."""

from collections import deque
from functools import cache
from typing import Any

import numpy as np

from pobe_gym.arrays import Bools
from pobe_gym.envs import base


def masked(info: dict[str, Any], mask: Bools | None) -> dict[str, Any]:
    """Gymnasium's form: a mask `_key` beside each key, with zeros where it is False."""
    if mask is not None:
        if not mask.any():
            return {}
        info = {key: np.where(mask, value.T, 0).T for key, value in info.items()}
    masks = np.empty((len(info), len(info["signal"])), dtype=bool)
    masks[:] = True if mask is None else mask
    return info | dict(zip(_mask_keys(*info), masks, strict=False))


@cache
def _mask_keys(*keys: str) -> list[str]:
    return ["_" + key for key in keys]


class RenderLog:
    """What `render` needs to know of one copy's episode."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        recent: deque[tuple[int, int, int, float]] = deque(maxlen=base.RECENT_ROUNDS)
        self.state = np.zeros(shape[:2], np.int64), np.zeros(shape[2], np.int64), recent

    def add(self, action: int, outcome: int, signal: int, reward: float) -> None:
        """Count one round."""
        pair_counts, signal_counts, recent = self.state
        pair_counts[action, outcome] += 1
        signal_counts[signal] += 1
        recent.append((action, outcome, signal, reward))
