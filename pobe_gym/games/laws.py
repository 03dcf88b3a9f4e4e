"""Read a game's signal probabilities, and say which cell is wrong."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.errors import InputError
from pobe_gym.games.names import cell_name, symbol_name, unique_names
from pobe_gym.inputs import checks, rounding
from pobe_gym.inputs.checks import as_choice, as_number, as_rows, is_labelled, shown
from pobe_gym.inputs.parsing import fold
from pobe_gym.limits import check_game_size

_WORD_LETTERS = 3


class Laws(NamedTuple):
    """Probabilities (A, B, S) that have been read, so that `Game` takes them as they are.

    Attributes:
        if_rounded: What they would be if two decimals such as 0.33 stood for fractions too.
        has_exact_rates: Whether some rate, such as 0.02, rounds no simple fraction.
    """

    chances: Floats
    if_rounded: Floats | None = None
    has_exact_rates: bool = False


def from_probabilities(table: Any, names: Sequence[str] | None) -> Laws:
    """The laws in an A×B×S array or nested list; a cell with labels is read by `names`."""
    if isinstance(table, Laws):
        laws = np.array(table.chances, dtype=np.float64, order="C")
        _read(laws, lambda a, b: laws[a, b].tolist(), "", verbatim=True)
        return table._replace(chances=laws)
    if isinstance(table, np.ndarray) and table.ndim == 3 and table.dtype.kind in "biuf":
        check_game_size(*table.shape)
        laws = np.array(table, dtype=np.float64, order="C") + 0.0
        if table.dtype.kind == "f" and table.itemsize < 8:
            laws = _to_digits(laws, np.finfo(table.dtype).precision + (table.itemsize == 4))
        return _read(laws, lambda a, b: laws[a, b].tolist(), "")
    rows = as_rows(table, "signals")
    if is_labelled(rows[0][0]) and names is None:
        raise InputError("signals with labels need signal_names, or else Game.from_feedback")
    if names is None or not is_labelled(rows[0][0]):
        size = len(checks.as_list(rows[0][0], cell_name("signals", 0, 0)))
    else:
        size = len(names)
    check_game_size(len(rows), len(rows[0]), size)
    labels = unique_names(names, "signal_names", size)
    laws = np.empty((len(rows), len(rows[0]), size))
    for a, b in np.ndindex(*laws.shape[:2]):
        rows[a][b] = checks.in_order(rows[a][b], cell_name("signals", a, b), labels)
        laws[a, b] = _numbers(rows[a][b], cell_name("signals", a, b))
    return _read(laws, lambda a, b: rows[a][b], "")


def from_cells(
    feedback: Any, names: Sequence[str] | None, *, verbatim: bool = False
) -> tuple[Laws, list[str]]:
    """The laws and the signals' names, from cells of symbols or {symbol: probability}.

    Signals are numbered as in `names`, or else by first appearance, row by row.
    """
    rows = as_rows(feedback, "signals")
    shape = len(rows), len(rows[0])
    check_game_size(*shape, 1)
    cells = {}
    for a, b in np.ndindex(*shape):
        law = rows[a][b].items() if is_labelled(rows[a][b]) else [(rows[a][b], 1)]
        cells[a, b] = [(symbol_name(symbol, cell_name("signals", a, b)), p) for symbol, p in law]
    uses = Counter(symbol for cell in cells.values() for symbol, _ in cell)
    listed = None if names is None else unique_names(names, "signal_names", None)
    meant = _spellings(uses, listed)
    order = listed or list(dict.fromkeys(meant.values()))
    check_game_size(*shape, len(order))
    number_of = {name: number for number, name in enumerate(order)}
    laws = np.zeros((*shape, len(order)))
    for (a, b), cell in cells.items():
        where = cell_name("signals", a, b)
        named = [as_choice(meant[symbol], f"signal in {where}:", number_of) for symbol, _ in cell]
        if len(set(named)) < len(named):
            raise InputError(f"{where} names a signal twice")
        chances = _numbers([chance for _, chance in cell], f"{where}: the probabilities")
        laws[a, b, [number_of[name] for name in named]] = chances

    def typed(a: int, b: int) -> list[Any]:
        entries = {meant[symbol]: chance for symbol, chance in cells[a, b]}
        return [entries.get(name, 0) for name in order]

    return _read(laws, typed, ": the probabilities", verbatim=verbatim), list(order)


def group_channels(laws: Floats) -> tuple[Ints, Floats]:
    """Each action's channel (A,), a group with the same laws, and H_c[s, b] of each, (C, S, B)."""
    seen: dict[bytes, int] = {}
    channel_of = np.array([seen.setdefault(own.round(14).tobytes(), len(seen)) for own in laws])
    first = np.unique(channel_of, return_index=True)[1]
    return channel_of, laws[first].transpose(0, 2, 1).copy()


def _word(symbol: str) -> str:
    return re.sub(r"(?<=\w{3})\.$", "", fold(symbol))


def _spellings(uses: Counter[str], listed: Sequence[str] | None) -> dict[str, str]:
    """The signal that each symbol means. Case, spacing and a full stop make no new signal."""
    if listed is not None:
        counts = Counter(map(_word, listed))
        loose = {_word(name): name for name in listed if counts[_word(name)] == 1}
        exact = set(listed)
        return {s: s if s in exact else loose.get(_word(s), s) for s in uses}
    usual: dict[str, str] = {}
    for symbol, _ in uses.most_common():
        other = usual.setdefault(_word(symbol), symbol)
        if other != symbol and 1 < len(symbol) < _WORD_LETTERS:
            raise InputError(
                f"the signals {shown(other)} and {shown(symbol)} differ only in case; spell them "
                "alike, or list both in signal_names"
            )
    # Single letters are symbols, as in mathematics, so their case counts.
    return {symbol: usual[_word(symbol)] if len(symbol) > 1 else symbol for symbol in uses}


def _numbers(entries: list[Any], where: str) -> list[float]:
    return [as_number(p, f"{where}, entry {i}", low=0) for i, p in enumerate(entries, 1)]


def _read(
    laws: Floats, typed: Callable[[int, int], list[Any]], noun: str, *, verbatim: bool = False
) -> Laws:
    """Apply the rule of `rounding` to `laws`, whose cell (a, b) was typed as `typed(a, b)`."""
    misses = np.abs(laws.sum(axis=2) - 1)
    if verbatim and misses.max() <= 1e-12 and laws.min() >= 0:
        return Laws(laws)
    unclear = ~(misses <= checks.SUM_TOLERANCE) | (laws < 0).any(axis=2)
    if not verbatim:
        unclear |= rounding.may_be_rounded(laws).any(axis=2)
    inexact = ~unclear & (misses > 1e-12)
    laws[inexact] /= laws[inexact].sum(axis=1, keepdims=True)
    readings: dict[str, list[Floats]] = {}
    doubts = []
    for a, b in np.argwhere(unclear).tolist():
        if (key := repr(entries := typed(a, b))) not in readings:
            law, places = checks.as_typed_mix(entries, cell_name("signals", a, b) + noun)
            readings[key] = [
                checks.summing_to_one(rounding.with_fractions(law, places, fewest))
                for fewest in (rounding.SURE_PLACES, 2)
            ]
        laws[a, b], other = readings[key]
        if np.abs(laws[a, b] - other).max() > 1e-12:
            doubts.append((a, b, other))
    if not doubts:
        return Laws(laws)
    if_rounded = laws.copy()
    for a, b, other in doubts:
        if_rounded[a, b] = other
    far = np.abs(if_rounded - rounding.nearest_fractions(if_rounded)) > 1e-12
    return Laws(laws, if_rounded, bool(far.any()))


def _to_digits(laws: Floats, digits: int) -> Floats:
    """Single precision's 0.1 and 0.33333334 as the 0.1 and 0.3333333 that they stand for."""
    with np.errstate(all="ignore"):
        scales = 10.0 ** (digits - 1 - np.floor(np.log10(laws)))
        return np.where(laws > 0, np.rint(laws * scales) / scales, laws)
