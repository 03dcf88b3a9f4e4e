"""Random numbers for many copies of an environment, each from a seed of its own."""

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.seeding import Stream, generator

_BLOCK = 1000
_BUFFER_ENTRIES = 2**22


class CopyStreams:
    """Per copy, one generator for its episodes and one for `lanes` uniforms a step.

    A copy's numbers depend on its seed alone, not on the other copies or on the block size.
    """

    def __init__(self, count: int, lanes: int) -> None:
        self.episodes: dict[int, np.random.Generator] = {}
        self._steps: dict[int, np.random.Generator] = {}
        block = int(np.clip(_BUFFER_ENTRIES // (count * lanes), 16, _BLOCK))
        self._buffer = np.zeros((count, block, lanes))
        self._place = block

    def seed(self, copy: int, seed: int | None) -> None:
        """Restart a copy's generators; `None` leaves running ones as they are."""
        if seed is not None or copy not in self._steps:
            self.episodes[copy] = generator(seed, Stream.OPPONENT)
            self._steps[copy] = generator(seed, Stream.SIGNALS)
            self._steps[copy].random(out=self._buffer[copy, self._place :])

    def next_uniforms(self) -> Floats:
        """One step's uniforms, (N, lanes)."""
        if self._place == self._buffer.shape[1]:
            self._place = 0
            for copy, rng in self._steps.items():
                rng.random(out=self._buffer[copy])
        self._place += 1
        return self._buffer[:, self._place - 1]
