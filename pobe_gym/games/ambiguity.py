"""Refuse a game whose answers hang on whether two decimals, such as 0.33, stand for a fraction."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.errors import InputError, UnfitGameError
from pobe_gym.games.laws import Laws, group_channels
from pobe_gym.geometry.rewards import Rewards
from pobe_gym.geometry.span import Span

_CELLS_NAMED = 6
_MAX_COMPARED = 1000  # Actions × outcomes, past which only the ranks are compared.
_JUMP = 0.1


class _Answers(NamedTuple):
    """The class, the POBE at some mixes, and counts of the laws' exact coincidences."""

    kind: str
    heights: Any
    coincidences: tuple[int, ...]


class _Reading(NamedTuple):
    """The signals under one reading of the decimals."""

    channel_of: Ints
    channels: Floats
    span: Span


def check_readings_agree(rewards: Floats | None, laws: Laws) -> None:
    """Raise if the class or the POBE jumps between the laws as typed and as rounded fractions.

    Laws that have exact rates were not made by rounding fractions throughout. They are then only
    suspect if the fractions line up in a way that the decimals do not. With no fixed table of
    `rewards`, only the ranks of the signals are compared.
    """
    typed, rounded, has_exact_rates = laws
    if rounded is None:
        return
    readings = [_Reading(*both, Span(both[1])) for both in map(group_channels, (typed, rounded))]
    if rewards is None or rewards.size > _MAX_COMPARED or not readings[0].span.is_typed:
        ours, theirs = (_Answers("", 0, (-len(one.span.basis),)) for one in readings)
        differ = ours.coincidences != theirs.coincidences
    else:
        ours, theirs = _answers(Rewards(rewards), readings)
        # With the same coincidences the POBE only slides, by about the rounding.
        is_sliding = ours.coincidences[:2] == theirs.coincidences[:2]
        slide = _JUMP * (float(np.ptp(rewards)) or 1.0) if is_sliding else 0.0
        differ = ours.kind != theirs.kind or np.abs(ours.heights - theirs.heights).max() > slide
    if differ and (theirs.coincidences > ours.coincidences or not has_exact_rates):
        changed = np.argwhere(typed != rounded)
        cells = np.unique(changed[:, :2], axis=0) + 1
        named = "; ".join(f"row {a}, column {b}" for a, b in cells[:_CELLS_NAMED])
        more = f" and {len(cells) - _CELLS_NAMED} more" if len(cells) > _CELLS_NAMED else ""
        decimal, fraction = (one[tuple(changed[0])] for one in (typed, rounded))
        raise InputError(
            f"signals, {named}{more}: the class or the POBE depends on whether the last digit "
            f"typed is rounded. For fractions, write {_as_text(fraction, 12)} or three decimals; "
            f"for an exact rate, write {_as_text(decimal, 1000)}"
        )


def _answers(rewards: Rewards, readings: list[_Reading]) -> list[_Answers]:
    from pobe_gym.geometry.cells import Cells
    from pobe_gym.geometry.observability import Observability

    cells, answers = Cells(rewards), []
    for channel_of, channels, span in readings:
        signals = Observability(rewards, span, channel_of)
        try:
            kind = signals.kind(cells)
        except UnfitGameError:
            kind = "observable"
        rank, outcomes = len(span.echelon), channels.shape[2]
        ties = outcomes - len({tuple(column) for column in span.echelon.T})
        zeros = ties + int((span.echelon == 0).sum())
        own_ranks = sum(len(Span(channel[None]).echelon) for channel in channels)
        easiness = ["hopeless", "observable", "hard", "easy", "trivial"].index(kind)
        heights = _heights(rewards.exact, span.exact_rows)
        answers.append(_Answers(kind, heights, (-rank, zeros, -own_ranks, easiness)))
    return answers


def _heights(rewards: Any, rows: Any) -> Any:
    """The POBE at each outcome, at their even mix, and halfway between that and each."""
    from pobe_gym.solvers.rational import floats, rational_mixes
    from pobe_gym.solvers.simplex import ExactWorstCase

    size = rewards.shape[1]
    corners = np.eye(size)[:: 1 + size // 32]
    mixes = rational_mixes(np.vstack([corners, np.full(size, 1 / size), (corners + 1 / size) / 2]))
    if len(rows) == size:
        return floats((mixes @ rewards.T).max(axis=1))
    program = ExactWorstCase(rewards, rows)
    return floats(np.array([program.solve(rows @ mix) for mix in mixes]))


def _as_text(probability: float, denominator: int) -> str:
    return f'"{Fraction(probability).limit_denominator(denominator)}"'
