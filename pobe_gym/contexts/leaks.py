"""Find the columns that give the answer away: copies of it, and counts of the rows."""

import math

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts.cells import WORD
from pobe_gym.contexts.kinds import IGNORED, TEXT, Column
from pobe_gym.contexts.schema import Schema

_LEAST_ROWS_APART = 10  # With fewer rows outside the commonest answer, a match may be chance.
_SLIPS = 0.02  # Of those rows: how many a copy may get wrong.
_WORDS_AN_ANSWER = 10
_FIRST_LOOK = 400


def is_copy(column: Floats, answers: Ints, is_binned: bool = False) -> bool:
    """Whether cells (N,) are the answers (N,) in other words, or the number that was binned.

    A copy may have gaps, several words for one answer, or a few slips. So may be a column that is
    empty or zero for exactly one of two answers, such as the day of a default.
    """
    counts = np.bincount(answers)
    if len(answers) - counts.max(initial=0) < _LEAST_ROWS_APART:
        return False
    if len(answers) > _FIRST_LOOK:
        rows = _first_look(answers)
        if not _matches(column[rows], answers[rows], is_binned, 10 * _SLIPS):
            return False
    return _matches(column, answers, is_binned, _SLIPS)


def _first_look(answers: Ints) -> Ints:
    """Some rows, with many of the rarer answers, in which most columns are seen to be harmless."""
    rows = np.linspace(0, len(answers) - 1, _FIRST_LOOK).astype(int)
    rare = np.flatnonzero(answers != np.bincount(answers).argmax())
    return np.union1d(rows, rare[:: 1 + len(rare) // _FIRST_LOOK])


def _matches(column: Floats, answers: Ints, is_binned: bool, slips: float) -> bool:
    is_filled, present = ~np.isnan(column), len(np.unique(answers))
    values, groups, sizes = np.unique(column, return_inverse=True, return_counts=True)
    if present == 2 and _tells(groups == sizes.argmax(), answers, slips):
        return True
    if is_filled.mean() > 0.5 and len(np.unique(answers[is_filled])) == present:
        groups, answers = groups[is_filled], answers[is_filled]
    are_apart = is_binned and values[0] < WORD and _tells(groups, answers, 0)
    if are_apart and np.count_nonzero(np.diff(answers[groups.argsort()])) < present:
        return True
    most = _WORDS_AN_ANSWER * present if values[0] >= WORD else 2 * present
    return len(np.unique(groups)) <= min(most, len(groups) / 5) and _tells(groups, answers, slips)


def _tells(groups: Ints, answers: Ints, slips: float) -> bool:
    """Whether each group's commonest answer is right for nearly all of its rows."""
    size = answers.max() + 1
    counts = np.bincount(groups * size + answers, minlength=(groups.max() + 1) * size)
    wrong = len(answers) - counts.reshape(-1, size).max(axis=1).sum()
    return bool(wrong <= slips * (len(answers) - np.bincount(answers).max()))


def is_too_good(column: Floats, answers: Ints) -> bool:
    """Whether cells (N,) tell the answers (N,) as only hindsight does, or else an exact rule.

    That is so if rows of one word, or neighbours by number, nearly never differ in their answer.
    """
    if len(answers) - np.bincount(answers).max(initial=0) < 3 * _LEAST_ROWS_APART:
        return False
    rows = _first_look(answers)
    return _splits(column[rows], answers[rows], 10 * _SLIPS, 1) and _splits(
        column, answers, _SLIPS, 5
    )


def _splits(column: Floats, answers: Ints, slips: float, rows_a_word: int) -> bool:
    is_filled = ~np.isnan(column)
    column, answers = column[is_filled], answers[is_filled]
    counts = np.bincount(answers)
    if (apart := len(answers) - counts.max(initial=0)) < 3 * _LEAST_ROWS_APART:
        return False
    values, groups = np.unique(column, return_inverse=True)
    if values[0] >= WORD:
        is_coarse = len(values) * rows_a_word <= len(column)
    else:
        changes = np.count_nonzero(np.diff(answers[groups.argsort()]))
        is_coarse = bool(changes < len(counts) + slips * apart)
    return is_coarse and _tells(groups, answers, slips)


def warn_of(schema: Schema, titles: list[str], answer: str) -> None:
    """Warn of columns that are too good. They stay, since an exact rule may be real."""
    for column in map(schema.__getitem__, titles):
        if column.kind not in (IGNORED, TEXT):
            column.warn(
                f"it alone tells the {answer} of nearly every row. If it was filled in after the "
                f"decision, give kinds={{{column.title!r}: 'ignored'}}; if it was known before, "
                f"give the kind {column.kind!r}"
            )


def is_counter(column: Floats) -> bool:
    """Whether cells (N,) number the rows, in any order and perhaps with holes.

    Such whole numbers never repeat, although they lie so close that chance would have repeated
    ten or more of them.
    """
    column = column[column < WORD] if 2 * np.count_nonzero(column < WORD) > len(column) else column
    for part in (column[:_FIRST_LOOK], column):
        if len(part) < 30 or not (np.abs(part) < 2**62).all() or (part % 1).any():
            return False
        steps = np.diff(np.sort(part)).astype(np.int64)
        if not steps.all():
            return False
    return bool(len(column) >= 30 * np.median(steps) / np.gcd.reduce(steps))


def ignore_counter(schema: Schema, title: str, column: Floats, warn: bool) -> None:
    """Empty a column's cells (N,), and let the schema ignore it from now on."""
    if warn:
        schema[title].warn(
            "it is ignored, since it seems only to number rows that are grouped by their result; "
            f"if it is a real feature, give kinds={{{title!r}: 'number'}}"
        )
    schema.replace(Column.new(title, IGNORED))
    column[:] = np.nan


def follows_blocks(column: Floats, answers: Ints) -> bool:
    """Whether the rows are sorted by answer, and the cells rise with them or count each block."""
    if not is_sorted(answers):
        return False
    restarts = np.count_nonzero(np.diff(column) != 1)
    return only_rises(column) or bool(restarts <= np.count_nonzero(np.diff(answers)))


def is_sorted(answers: Ints) -> bool:
    """Whether the answers (N,) come in a few long blocks."""
    present = int(np.count_nonzero(np.bincount(answers)))
    changes = int(np.count_nonzero(np.diff(answers)))
    return 0 < changes < max(present, len(answers) / 200) and len(answers) >= 10 * present


def only_rises(column: Floats) -> bool:
    """Whether the numbers among cells (N,) follow the order of the rows, up or down."""
    steps = np.diff(column[column < WORD])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def is_grouped(answers: Ints) -> bool:
    """Whether neighbouring answers agree more often than chance allows, by five deviations."""
    chance = np.square(np.bincount(answers) / len(answers)).sum()
    changes, expected = np.count_nonzero(np.diff(answers)), (1 - chance) * (len(answers) - 1)
    return bool(changes < expected - 5 * (1 - chance) * math.sqrt(len(answers)))
