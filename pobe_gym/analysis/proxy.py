"""Whether the environment's default reward ranks a game's actions rightly."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, normalised
from pobe_gym.errors import InfeasibleError
from pobe_gym.games import Game
from pobe_gym.solvers.linear import LinearProgram

_TOLERANCE = 1e-7


class Misranking(NamedTuple):
    """Against `q` the estimate is highest for `preferred`, which earns `loss` less than `best`."""

    q: Floats
    preferred: int
    best: int
    loss: float


@lru_cache(maxsize=32)
def find_misranking(game: Game) -> Misranking | None:
    """A stationary opponent against which maximising the estimate is wrong, if there is one.

    For each pair (a, c), one LP maximises r(c, q) − r(a, q) over the q at which a has the
    highest mean estimate. The pure outcomes are tried first, as they settle most games.
    """
    rewards = game.unit_rewards
    proxy = np.einsum("abs,as->ab", game.signals, Game(rewards, game.signals).reward_estimates)

    def misranking_at(q: Floats) -> Misranking | None:
        estimated, true = proxy @ q, rewards @ q
        losses = (true.max() - true) * (estimated >= estimated.max() - _TOLERANCE / 10)
        if losses.max() <= 10 * _TOLERANCE:
            return None
        loss = game.reward_span * float(losses.max())
        return Misranking(q, int(losses.argmax()), int(true.argmax()), loss)

    if np.abs(proxy - rewards).max() <= _TOLERANCE:
        return None
    if found := [wrong for q in np.eye(game.n_outcomes) if (wrong := misranking_at(q))]:
        return max(found, key=lambda wrong: wrong.loss)
    lower = np.append(np.zeros(game.n_actions), 1.0)
    upper = np.append(np.full(game.n_actions, np.inf), 1.0)
    for preferred in range(game.n_actions):
        cell = np.vstack([proxy[preferred] - proxy, np.ones(game.n_outcomes)])
        try:
            for better in rewards[(rewards > rewards[preferred]).any(axis=1)]:
                q = LinearProgram(rewards[preferred] - better, cell, (lower, upper)).solve().x
                if wrong := misranking_at(normalised(q)):
                    return wrong
        except InfeasibleError:
            continue  # The estimate never prefers this action.
    return None
