"""What a player can hope to earn per round, by Mannor and Shimkin (2003).

Each function takes a game (or its spec) and one point or a batch: q has shape (..., B) and
π has shape (..., S). One point gives a number. Results are in the game's own units.
A mapping, a Series or a DataFrame is read by its labels. Where floating point cannot vouch for an
answer, it is settled in fractions.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pobe_gym.arrays import Floats
from pobe_gym.envelopes import exact
from pobe_gym.envelopes.channels import separate_channel_values
from pobe_gym.envelopes.precision import (
    blind,
    has_fine_rewards,
    needs_fractions,
    saddle_points,
    values_in_floats,
)
from pobe_gym.envelopes.programs import signal_columns
from pobe_gym.errors import RankWarning
from pobe_gym.games import Game, GameLike, load_game
from pobe_gym.inputs.checks import as_mix, as_mixes
from pobe_gym.solvers.hull import nearest_mixes

__all__ = ["bayes", "convex", "empirical", "maximin", "pobe", "project", "value", "worst_opponent"]


def value(game: GameLike) -> float:
    """The value max_p min_q r(p, q): what the player can secure without any signal."""
    return blind(load_game(game)).value


def bayes(game: GameLike, q: ArrayLike) -> Any:
    """The Bayes envelope max_a r(a, q): the best reply to a known q."""
    game = load_game(game)
    mixes, shape = _rows(q, "q", game.outcome_names)
    return _shaped(_bayes(game, mixes), shape)


def pobe(game: GameLike, q: ArrayLike) -> Any:
    """The POBE max_p min r(p, q') over the q' with Hq' = Hq (equation 2)."""
    game = load_game(game)

    def values(mixes: Floats) -> Floats:
        if len(game.visible_basis) == game.n_outcomes:
            return _bayes(game, mixes)
        if needs_fractions(game, game.span):
            return exact.pobe(game, mixes)
        return _settled(game, values_in_floats(game, game.span, mixes), exact.pobe, mixes)

    return _solved(game, values, *_rows(q, "q", game.outcome_names))


def empirical(game: GameLike, pi: ArrayLike) -> Any:
    """The envelope r*(π) of signal frequencies (equation 3, and r*_E of section 4).

    Raises:
        UnfitGameError: if different channels share a signal; see `Game.with_tagged_signals`.
    """
    game = load_game(game)
    if len(game.channels) == 1:
        return convex(game, pi)
    return _solved(
        game, partial(separate_channel_values, game), *_rows(pi, "pi", game.signal_names)
    )


def convex(game: GameLike, pi: ArrayLike) -> Any:
    """The convex Bayes envelope r^c(π) of section 4, at π's projection.

    It is the least Σ_c max_a r(a, y_c) over y_c ≥ 0 with Σ_c H_c y_c = `project(game, pi)`.
    """
    game = load_game(game)

    def values(frequencies: Floats) -> Floats:
        if needs_fractions(game, game.joint_span):
            return exact.convex(game, frequencies)
        starts = nearest_mixes(signal_columns(game), frequencies)
        found = values_in_floats(game, game.joint_span, starts)
        return _settled(game, found, exact.convex, frequencies)

    return _solved(game, values, *_rows(pi, "pi", game.signal_names))


def project(game: GameLike, pi: ArrayLike) -> Floats:
    """The nearest frequencies (..., S) in the convex hull of the game's signal laws.

    This is the paper's J with one channel, and its J^c with several.
    """
    game = load_game(game)
    frequencies, shape = _rows(pi, "pi", game.signal_names)
    if needs_fractions(game, game.joint_span):
        return exact.project(game, frequencies).reshape(*shape, game.n_signals)
    columns = signal_columns(game)
    return (nearest_mixes(columns, frequencies) @ columns.T).reshape(*shape, game.n_signals)


def maximin(game: GameLike, q: ArrayLike | None = None) -> Floats:
    """The mix (..., A) that secures the POBE at q, or with no q the game's value."""
    game = load_game(game)
    if q is None:
        return blind(game).mix
    mixes, shape = _rows(q, "q", game.outcome_names)
    best = [saddle.player for saddle in saddle_points(game, mixes)]
    return np.reshape(best, (*shape, game.n_actions))


def worst_opponent(game: GameLike, q: ArrayLike, p: ArrayLike | None = None) -> Floats:
    """The worst mix (..., B) among those that give the same signals as q.

    It is the worst for the player's mix `p`, or with no `p` the one whose Bayes envelope is
    the POBE at q.
    """
    game = load_game(game)
    mixes, shape = _rows(q, "q", game.outcome_names)
    player = None if p is None else as_mix(p, "p", game.action_names)
    worst = [saddle.opponent for saddle in saddle_points(game, mixes, player)]
    return np.reshape(worst, (*shape, game.n_outcomes))


def _rows(points: ArrayLike, name: str, names: Sequence[str]) -> tuple[Floats, tuple[int, ...]]:
    checked = as_mixes(points, name, names)
    return checked.reshape(-1, len(names)), checked.shape[:-1]


def _bayes(game: Game, mixes: Floats) -> Floats:
    if not has_fine_rewards(game):
        return np.asarray((game.rewards @ mixes.T).max(axis=0))
    return exact.bayes(game, mixes)


def _settled(
    game: Game, values: Floats, settle: Callable[[Game, Floats], Floats], points: Floats
) -> Floats:
    """`values`, with those in doubt, which are NaN, settled in fractions."""
    if (doubtful := np.isnan(values)).any():
        values[doubtful] = settle(game, points[doubtful])
    return values


def _solved(
    game: Game, values: Callable[[Floats], Floats], points: Floats, shape: tuple[int, ...]
) -> Any:
    """Near the rank tolerance, warn, and share no basis, so that a batch equals its points."""
    if game.rank_warning is None:
        return _shaped(values(points), shape)
    warnings.warn(game.rank_warning, RankWarning, stacklevel=3)
    return _shaped(np.array([values(point[None])[0] for point in points]), shape)


def _shaped(values: Floats, shape: tuple[int, ...]) -> Any:
    return values.reshape(shape) if shape else float(values[0])
