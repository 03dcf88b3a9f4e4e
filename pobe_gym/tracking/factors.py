"""The posterior over the opponent's mix q, as a product of factors.

Signal s of action a has the chance h·q, where h = P(s | a, ·). Up to a constant, that is
offset + direction·q with a direction from 0 to 1, and signals that agree in both share a factor.
The first factors are the entries of q themselves, which keep it within the simplex.
"""

from typing import NamedTuple

import numpy as np

from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.errors import InputError
from pobe_gym.games import Game

MAX_GROUPS = 128
"""A round costs the square of the number of outcomes, so beyond this many they are grouped."""

_ROUNDING = 1e-12


class Factors(NamedTuple):
    """The factors of G games over K groups of outcomes, in arrays with room for F in each game."""

    sites: Ints  # (G,): the game's factors; 0 if each is one entry of q, which needs no direction
    factor_of: Ints  # (G, A, S); −1 for a signal that says nothing
    directions: Floats  # (G, F, K), or (G, 0, K) if no game has sites
    offsets: Floats  # (G, F)
    rewards: Floats  # (G, A, K): the mean over the group
    group_of: Ints  # (B,)
    shares: Floats  # (B,): 1 / the size of the outcome's group


def factors_of(game: Game) -> Factors:
    """The factors of `game`. Outcomes with like signals are grouped only if they must be."""
    laws = game.channels.reshape(1, -1, game.n_outcomes)
    rewards, group_of = np.array(game.reward_terms[:1], order="C"), np.arange(game.n_outcomes)
    if game.n_outcomes > MAX_GROUPS and not _show_outcomes(laws)[0]:
        group_of = _groups(laws[0])
        members = 1.0 * (group_of[:, None] == np.arange(group_of.max() + 1))
        members /= members.sum(axis=0)
        laws, rewards = laws @ members, rewards @ members
    if _show_outcomes(laws)[0]:  # Spares a large game the K×K directions that it would not use.
        sites, factor_of = np.zeros(1, dtype=np.int64), _shown_outcomes(laws)
        directions, offsets = np.zeros((1, 0, laws.shape[2])), np.zeros((1, laws.shape[2]))
    else:
        sites, factor_of, rows = _distinct_factors(laws)
        directions, offsets = rows[:, : sites[0], :-1].copy(), rows[:, : sites[0], -1].copy()
    by_action = factor_of.reshape(-1, game.n_signals)[game.channel_of][None]
    shares = 1 / np.bincount(group_of)[group_of]
    return Factors(sites, by_action, directions, offsets, rewards, group_of, shares)


def stacked_factors(rewards: Floats, signals: Floats) -> Factors:
    """The factors of G games, (G, A, B) and (G, A, B, S), with room for any game of that shape."""
    games, actions, outcomes, _ = signals.shape
    if outcomes > MAX_GROUPS:
        raise InputError(
            f"where the game varies, the posterior over q takes at most {MAX_GROUPS} outcomes "
            '(reward="estimate" needs none)'
        )
    laws = signals.transpose(0, 1, 3, 2).reshape(games, -1, outcomes)
    sites, factor_of, rows = _distinct_factors(laws)
    plain = _show_outcomes(laws)
    sites[plain], factor_of[plain] = 0, _shown_outcomes(laws[plain])
    by_action, own = factor_of.reshape(games, actions, -1), np.arange(outcomes)
    return Factors(sites, by_action, rows[..., :-1], rows[..., -1], rewards, own, np.ones(outcomes))


def _distinct_factors(laws: Floats) -> tuple[Ints, Ints, Floats]:
    """For laws (G, R, K): each game's number of factors, and each law's factor (G, R).

    The third array, (G, K + R, K + 1), has each factor's direction and then its offset.
    """
    games, _, size = laws.shape
    least, telling = laws.min(axis=2, keepdims=True), _are_telling(laws)
    ranges = np.where(telling, laws.max(axis=2) - least[..., 0], 1.0)[..., None]
    entries = np.broadcast_to(np.eye(size, size + 1), (games, size, size + 1))
    scaled = np.concatenate([laws - least, least], axis=2) / ranges
    # A law that says nothing is made a twin of the first factor, so that it adds none.
    rows = np.concatenate([entries, np.where(telling[..., None], scaled, entries[:, :1])], axis=1)
    keys = np.ascontiguousarray(rows).view(f"V{rows[0, 0].nbytes}")[..., 0].tolist()
    numbers = np.array(list(map(_numbered, keys)))
    distinct = np.zeros_like(rows)
    distinct[np.arange(games)[:, None], numbers] = rows
    return numbers.max(axis=1) + 1, np.where(telling, numbers[:, size:], -1), distinct


def _numbered(keys: list[bytes]) -> list[int]:
    seen: dict[bytes, int] = {}
    return [seen.setdefault(key, len(seen)) for key in keys]


def _are_telling(laws: Floats) -> Bools:
    """Whether each law's chance, along the last axis, depends on the outcome."""
    return np.asarray(np.ptp(laws, axis=-1) > _ROUNDING * laws.max(axis=-1))


def _show_outcomes(laws: Floats) -> Bools:
    """For each game's laws (G, R, K), whether every signal names the outcome or says nothing."""
    return np.asarray(((np.count_nonzero(laws, axis=2) == 1) | ~_are_telling(laws)).all(axis=1))


def _shown_outcomes(laws: Floats) -> Ints:
    return np.where(_are_telling(laws), laws.argmax(axis=2), -1)


def _groups(laws: Floats) -> Ints:
    """Each outcome's group, by Ward's clustering of the signals' chances."""
    from scipy.cluster.hierarchy import fcluster, linkage  # Only large games pay for the import.
    from scipy.spatial.distance import squareform

    telling = laws[_are_telling(laws)]
    scaled = telling / telling.max(axis=1, keepdims=True)
    products = scaled.T @ scaled
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    tree = linkage(np.sqrt(np.maximum(squareform(squares, checks=False), 0)), "ward")
    return np.asarray(fcluster(tree, MAX_GROUPS, "maxclust") - 1, dtype=np.int64)
