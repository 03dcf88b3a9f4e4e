"""How long each signal takes to arrive, as a user writes it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pobe_gym.arrays import Ints
from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import as_count, positions, shown

MAX_DELAY = 10**13

Delay = int | str
"""A number of rounds, or else the JSON text of a pair or of a table by signal.

Both kinds can be hashed, compared and stored in a cell of a table.
"""


def as_delay(given: Any) -> Delay:
    """A number of rounds, a pair [low, high], a mapping from signals to either, or its JSON."""
    if isinstance(given, str) and given.lstrip().startswith(("{", "[")):
        try:
            given = json.loads(given.replace("'", '"') if '"' not in given else given)
        except (ValueError, RecursionError):
            raise InputError(
                f'delay must be written like {{"repaid": [600, 1200], "default": 100}}, '
                f"not {shown(given)}"
            ) from None
    if isinstance(given, Mapping):
        table = {str(key): _rounds(given[key], f"the delay of {shown(key)}") for key in given}
        return json.dumps(table, sort_keys=True, ensure_ascii=False) if table else 0
    rounds = _rounds(given, "delay")
    return rounds if isinstance(rounds, int) else json.dumps(rounds)


def _rounds(given: Any, name: str) -> int | list[int]:
    if not (isinstance(given, list | tuple) or np.ndim(given) == 1):
        return as_count(given, name, 0, MAX_DELAY)
    ends = [as_count(end, name, 0, MAX_DELAY) for end in given]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise InputError(f"{name} must be a number or a pair [low, high], not {shown(given)}")
    return ends if ends[0] < ends[1] else ends[0]


def delay_ranges(delay: Delay, signals: Sequence[str]) -> Ints:
    """The least and the greatest delay (S, 2) of each signal. One that is not named has none."""
    ranges, read = np.zeros((len(signals), 2), dtype=np.int64), json.loads(str(delay))
    if not isinstance(read, dict):
        ranges[:] = read
        return ranges
    for place, rounds in zip(positions(read, "delay", signals), read.values(), strict=True):
        ranges[place] = rounds
    return ranges


def drawn_delay(low: int, high: int, uniform: float) -> int:
    """The delay from `low` to `high` that `uniform` picks. It serves compiled code too."""
    return low + int(uniform * (high - low + 1))


def delay_in_words(delay: Delay) -> str:
    """Such as "signals 5 rounds late" or "'repaid' 600 to 1,200 rounds late"."""
    read = json.loads(str(delay))
    table = {shown(key): read[key] for key in read} if isinstance(read, dict) else {"signals": read}
    return ", ".join(
        f"{what} {' to '.join(f'{end:,}' for end in np.atleast_1d(rounds))} "
        f"{'round' if rounds == 1 else 'rounds'} late"
        for what, rounds in table.items()
    )
