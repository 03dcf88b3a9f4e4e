"""Seeded random games."""

import numpy as np

from pobe_gym.games.game import Game
from pobe_gym.games.laws import Laws
from pobe_gym.inputs.checks import as_choice, as_count
from pobe_gym.limits import check_game_size
from pobe_gym.seeding import Stream, generator

KINDS = ("one_channel", "deterministic", "noisy", "low_rank")


def random(
    actions: int = 5, outcomes: int = 5, signals: int = 3, seed: int = 0, kind: str = "noisy"
) -> Game:
    """Uniform rewards, and signals of a kind: one_channel, deterministic, noisy or low_rank.

    Random signal laws are uniform on the simplex. With `one_channel` all actions share them.
    With `low_rank` each outcome is a mix of max(2, outcomes // 3) hidden types, and each action
    has a law for each type, so H has at most that rank.

    Source: this project.
    """
    sizes = {"actions": actions, "outcomes": outcomes, "signals": signals}
    actions, outcomes, signals = (as_count(size, name) for name, size in sizes.items())
    check_game_size(actions, outcomes, signals)
    as_choice(kind, "kind", KINDS)
    rng = generator(as_count(seed, "seed", low=0), Stream.GAME)
    rewards, flat = rng.random((actions, outcomes)), np.ones(signals)
    if kind == "one_channel":
        laws = np.tile(rng.dirichlet(flat, outcomes), (actions, 1, 1))
    elif kind == "deterministic":
        laws = 1.0 * (rng.integers(signals, size=(actions, outcomes, 1)) == np.arange(signals))
    elif kind == "noisy":
        laws = rng.dirichlet(flat, (actions, outcomes))
    else:
        types = max(2, outcomes // 3)
        laws = rng.dirichlet(np.full(types, 0.5), outcomes) @ rng.dirichlet(flat, (actions, types))
    return Game(rewards, Laws(laws), name=f"Random ({kind}, seed {seed})")
