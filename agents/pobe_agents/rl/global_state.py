"""Keep Stable-Baselines3 optional, and its global generators away from everything else."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np

from pobe_gym.errors import MissingExtraError

_GLOBAL_GENERATORS = threading.RLock()


def require_rl(feature: str) -> None:
    """Raise, saying how to install it, if the `rl` extra is missing."""
    if not all(find_spec(module) for module in ("stable_baselines3", "sb3_contrib", "torch")):
        raise MissingExtraError.of(feature, "rl")


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators and use one PyTorch thread; put all of it back afterwards."""
    import torch

    with _GLOBAL_GENERATORS, torch.random.fork_rng(devices=[]):
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        threads = torch.get_num_threads()
        try:
            torch.set_num_threads(1)
            torch.default_generator.manual_seed(seed)
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            yield
        finally:
            torch.set_num_threads(threads)
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
