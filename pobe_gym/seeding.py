"""Independent random streams from one seed."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pobe_gym.inputs.checks import as_count


class Stream(IntEnum):
    """Spawn keys, far from the 0, 1, … that `SeedSequence.spawn` hands out."""

    OPPONENT = 0x504F4201
    SIGNALS = 0x504F4202
    REWARDS = 0x504F4203
    ACTIONS = 0x504F4204
    AGENT = 0x504F4205
    GAME = 0x504F4206
    TRAINING = 0x504F4207
    DELAYS = 0x504F4208
    SEARCH = 0x504F4210


def as_seed(seed: int | None) -> int | None:
    """A seed as the Python integer that Gymnasium insists on."""
    return None if seed is None else as_count(seed, "seed", low=0, high=2**128)


def generator(seed: int | None, stream: Stream) -> np.random.Generator:
    """The generator of one stream of `seed`; `None` takes fresh entropy."""
    return np.random.default_rng(np.random.SeedSequence(as_seed(seed), spawn_key=(int(stream),)))


class EpisodeStreams(NamedTuple):
    """What the world draws from during one episode."""

    opponent: np.random.Generator
    signals: np.random.Generator
    rewards: np.random.Generator


def episode_streams(source: np.random.Generator) -> EpisodeStreams:
    """The next episode's streams, from an environment's `np_random`."""
    seed = int(source.integers(2**63))
    keys = (Stream.OPPONENT, Stream.SIGNALS, Stream.REWARDS)
    return EpisodeStreams(*(generator(seed, key) for key in keys))
