"""The lists of cases, agents and seeds that `compare`'s arguments stand for."""

import numbers
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

from pobe_agents.experiments import defaults
from pobe_gym import InputError
from pobe_gym.inputs.checks import as_count, as_list, is_frame, shown

MAX_JOBS = 1_000_000
_GAME_KEYS = {"signals", "rewards", "losses"}


@dataclass(frozen=True)
class Labelled:
    """A game, an opponent or an agent, with the name under which the results show it."""

    label: str
    given: Any


class Cell(NamedTuple):
    """A game with its opponents and agents, as the user gave them. None given means the default."""

    game: Any
    opponents: list[Any]
    agents: list[Any]


def check_grid_size(jobs: int) -> None:
    """Refuse a grid that is too large to hold."""
    if jobs > MAX_JOBS:
        raise InputError(f"the grid has at least {jobs:,} runs; the limit is {MAX_JOBS:,}")


def seed_list(seeds: Any) -> list[int]:
    """The seeds, from a count or a list."""
    if isinstance(seeds, numbers.Real | str):
        seeds = range(as_count(seeds, "seeds"))
    if isinstance(seeds, Sized):
        check_grid_size(len(seeds))
    listed = [as_count(seed, "a seed", low=0) for seed in as_list(seeds, "seeds")]
    if not listed or len(set(listed)) < len(listed):
        raise InputError("seeds must be a count, or a list of different seeds")
    return listed


def cell_list(games: Any, agents: Any, opponents: Any, cases: Any) -> list[Cell]:
    """The given cases, or else every game against every opponent."""
    field = _entries(agents, "agents")
    if cases is None:
        games = _entries(games, "games") or defaults.GAMES
        opponents = _entries(opponents, "opponents")
        check_grid_size(len(games) * len(opponents))
        return [Cell(game, opponents, field) for game in games]
    if games is not None or opponents is not None:
        raise InputError("give either cases, or games and opponents")
    listed = [as_list(case, "a case") for case in several(cases, "cases")]
    if any(len(case) not in (2, 3) for case in listed):
        raise InputError("a case is (game, opponent) or (game, opponent, agents)")
    return [
        Cell(game, _unfolded(opponent, "opponents"), _entries(own[0], "agents") if own else field)
        for named, opponent, *own in listed
        for game in _unfolded(named, "games")
    ]


def _entries(value: Any, name: str) -> list[Any]:
    return [entry for item in several(value, name) for entry in _unfolded(item, name)]


def _unfolded(item: Any, name: str) -> list[Any]:
    """The entries of a mapping {label: entry}, or else the item alone. A game may be a dict too."""
    if not isinstance(item, Mapping) or (name == "games" and item.keys() & _GAME_KEYS):
        return [item]
    if not item:
        raise InputError(f"{name} is empty")
    return [Labelled(as_label(label), given) for label, given in item.items()]


def as_label(label: Any) -> str:
    """A label that the user chose."""
    if not (isinstance(label, str) and label.strip()):
        raise InputError(f"a label must be some text, not {shown(label)}")
    return label


def several(value: Any, name: str) -> list[Any]:
    """A list of the items given, or of the one item; empty for `None`."""
    if value is None:
        return []
    if (
        isinstance(value, str | type | Mapping)
        or not isinstance(value, Iterable)
        or hasattr(value, "play")
        or is_frame(value)
    ):
        return [value]
    if not (items := as_list(value, name)):
        raise InputError(f"{name} is empty")
    return items
