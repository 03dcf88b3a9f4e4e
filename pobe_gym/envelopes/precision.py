"""When an envelope is left to floating point, and when it is settled in fractions.

HiGHS works to 1e-9 of the rewards' range. That loses cents beside a ruinous loss, and a few
rates of 1e-5 multiply to less. Such games go straight to exact arithmetic. In all others each
answer must come with a residual near rounding, or it is settled exactly too.
"""

from contextlib import suppress
from typing import NamedTuple

from pobe_gym.arrays import Floats, normalised
from pobe_gym.envelopes import exact
from pobe_gym.envelopes.programs import WorstCase, WorstCaseProgram
from pobe_gym.errors import SolverError
from pobe_gym.games import Game
from pobe_gym.geometry.span import Span
from pobe_gym.solvers.linear import solve_matrix_game

_FINE_REWARDS = 1e4
_FINE_TYPED = 9e-4
_FINE_COMPUTED = 1e-6
_QUICK_ENTRIES = 5000
_SLOW_ENTRIES = 40_000


class Secured(NamedTuple):
    """A reward that the `mix` of actions earns against every opponent."""

    value: float
    mix: Floats


def has_fine_rewards(game: Game, entries: int = 0) -> bool:
    """Whether rewards differ by too little for their range. Floats get a try on a large program."""
    return game.reward_table.fineness > (_FINE_REWARDS if entries <= _QUICK_ENTRIES else 1e9)


def needs_fractions(game: Game, span: Span) -> bool:
    """Whether the game's numbers lie at different scales, for the program on this span."""
    entries = _entries(game, span)
    if has_fine_rewards(game, entries):
        return True
    if entries > _SLOW_ENTRIES:
        return False
    is_cheap = entries <= _QUICK_ENTRIES
    if span.is_typed:
        return span.least_contrast < (_FINE_TYPED if is_cheap else _FINE_TYPED / 10)
    return is_cheap and span.least_contrast < _FINE_COMPUTED


def tolerated_residual(game: Game, span: Span) -> float:
    """The largest `LinearProgram.residual` that stands."""
    return _rounding(game, _entries(game, span))


def values_in_floats(game: Game, span: Span, starts: Floats) -> Floats:
    """The worst-case values (M,) in the game's units, with NaN where there is doubt."""
    program = WorstCaseProgram(game.unit_rewards, span.basis, tolerated_residual(game, span))
    return game.reward_floor + game.reward_span * program.values(starts)


def saddle_points(game: Game, mixes: Floats, player: Floats | None = None) -> list[WorstCase]:
    """Both sides' optimal mixes for the POBE at each of mixes (M, B), or against `player` alone."""
    if not needs_fractions(game, game.span):
        rewards = game.unit_rewards if player is None else (player @ game.unit_rewards)[None]
        program = WorstCaseProgram(rewards, game.visible_basis, tolerated_residual(game, game.span))
        with suppress(SolverError):
            return [program.solve(mix) for mix in mixes]
    return exact.saddle_points(game, mixes, player)


def blind(game: Game) -> Secured:
    """The value of the game in its own units, and a mix that secures it."""
    floors = game.rewards.min(axis=1)
    if floors.max() == game.rewards.max(axis=0).min():
        return Secured(float(floors.max()), normalised(1.0 * (floors == floors.max())))
    if not has_fine_rewards(game, game.rewards.size):
        with suppress(SolverError):
            mix, value = solve_matrix_game(game.unit_rewards, _rounding(game, game.rewards.size))
            return Secured(game.reward_floor + game.reward_span * value, mix)
    value, _, mix = exact.blind(game)
    return Secured(value, mix)


def _rounding(game: Game, entries: int) -> float:
    """What rounding alone leaves in a program of this size, if that blurs no two rewards."""
    return min(1e-12 * max(1.0, entries / 100) ** 2, 1e-7, 1e-4 / game.reward_table.fineness)


def _entries(game: Game, span: Span) -> int:
    """About the size of the exact program."""
    rank = len(span.basis)
    return (span.size // game.n_outcomes * game.n_actions + 2 * rank) * (span.size + rank)
