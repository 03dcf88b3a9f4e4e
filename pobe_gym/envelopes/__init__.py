"""What a player can hope to earn per round, by Mannor and Shimkin (2003).

Each function takes a game (or its spec) and one point or a batch: q has shape (..., B) and
π has shape (..., S). One point gives a number. Results are in the game's own units.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pobe_gym.arrays import Floats
from pobe_gym.checks import as_mix, as_mixes
from pobe_gym.envelopes.channels import separate_channel_values
from pobe_gym.envelopes.programs import WorstCaseProgram, least_reward, signal_columns
from pobe_gym.errors import RankWarning
from pobe_gym.games import Game, GameLike, load_game
from pobe_gym.solvers.hull import nearest_mixes
from pobe_gym.solvers.linear import solve_matrix_game

__all__ = ["bayes", "convex", "empirical", "maximin", "pobe", "project", "value", "worst_opponent"]


def value(game: GameLike) -> float:
    """The value max_p min_q r(p, q): what the player can secure without any signal."""
    game = load_game(game)
    return game.reward_floor + game.reward_span * solve_matrix_game(game.unit_rewards)[1]


def bayes(game: GameLike, q: ArrayLike) -> Any:
    """The Bayes envelope max_a r(a, q): the best reply to a known q."""
    game = load_game(game)
    mixes, shape = _rows(q, "q", game.n_outcomes)
    return _in_game_units(game, (game.unit_rewards @ mixes.T).max(axis=0), shape)


def pobe(game: GameLike, q: ArrayLike) -> Any:
    """The POBE max_p min r(p, q') over the q' with Hq' = Hq (equation 2)."""
    game = load_game(game)

    def values(mixes: Floats) -> Floats:
        if len(game.visible_basis) == game.n_outcomes:
            return np.asarray((game.unit_rewards @ mixes.T).max(axis=0))
        return WorstCaseProgram.pobe(game).values(mixes)

    return _solved(game, values, *_rows(q, "q", game.n_outcomes))


def empirical(game: GameLike, pi: ArrayLike) -> Any:
    """The envelope r*(π) of signal frequencies (equation 3, and r*_E of section 4).

    Raises:
        UnfitGameError: if different channels share a signal; see `Game.with_tagged_signals`.
    """
    game = load_game(game)
    if len(game.channels) == 1:
        return convex(game, pi)
    return _solved(game, partial(separate_channel_values, game), *_rows(pi, "pi", game.n_signals))


def convex(game: GameLike, pi: ArrayLike) -> Any:
    """The convex Bayes envelope r^c(π) of section 4, at π's projection.

    It is the least Σ_c max_a r(a, y_c) over y_c ≥ 0 with Σ_c H_c y_c = `project(game, pi)`.
    """
    game = load_game(game)

    def values(frequencies: Floats) -> Floats:
        starts = nearest_mixes(signal_columns(game), frequencies)
        return WorstCaseProgram.convex(game).values(starts)

    return _solved(game, values, *_rows(pi, "pi", game.n_signals))


def project(game: GameLike, pi: ArrayLike) -> Floats:
    """The nearest frequencies (..., S) in the convex hull of the game's signal laws.

    This is the paper's J with one channel, and its J^c with several.
    """
    game = load_game(game)
    frequencies, shape = _rows(pi, "pi", game.n_signals)
    columns = signal_columns(game)
    return (nearest_mixes(columns, frequencies) @ columns.T).reshape(*shape, game.n_signals)


def maximin(game: GameLike, q: ArrayLike | None = None) -> Floats:
    """The mix (..., A) that secures the POBE at q, or with no q the game's value."""
    game = load_game(game)
    if q is None:
        return solve_matrix_game(game.unit_rewards)[0]
    mixes, shape = _rows(q, "q", game.n_outcomes)
    program = WorstCaseProgram.pobe(game)
    return np.reshape([program.solve(mix).player for mix in mixes], (*shape, game.n_actions))


def worst_opponent(game: GameLike, q: ArrayLike, p: ArrayLike | None = None) -> Floats:
    """The worst mix (..., B) among those that give the same signals as q.

    It is the worst for the player's mix `p`, or with no `p` the one whose Bayes envelope is
    the POBE at q.
    """
    game = load_game(game)
    mixes, shape = _rows(q, "q", game.n_outcomes)
    if p is None:
        program = WorstCaseProgram.pobe(game)
        worst = [program.solve(mix).opponent for mix in mixes]
    else:
        rewards = as_mix(p, "p", game.n_actions) @ game.unit_rewards
        worst = [least_reward(rewards, game.visible_basis, mix) for mix in mixes]
    return np.reshape(worst, (*shape, game.n_outcomes))


def _rows(points: ArrayLike, name: str, size: int) -> tuple[Floats, tuple[int, ...]]:
    checked = as_mixes(points, name, size)
    return checked.reshape(-1, size), checked.shape[:-1]


def _solved(
    game: Game, values: Callable[[Floats], Floats], points: Floats, shape: tuple[int, ...]
) -> Any:
    """Near the rank tolerance, warn, and share no basis, so that a batch equals its points."""
    if game.rank_warning is None:
        return _in_game_units(game, values(points), shape)
    warnings.warn(game.rank_warning, RankWarning, stacklevel=3)
    return _in_game_units(game, np.array([values(point[None])[0] for point in points]), shape)


def _in_game_units(game: Game, values: Floats, shape: tuple[int, ...]) -> Any:
    scaled = game.reward_floor + game.reward_span * values
    return scaled.reshape(shape) if shape else float(scaled[0])
