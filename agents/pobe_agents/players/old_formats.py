"""Check the integers of an agent that was saved in formats 1 to 4, which have no checksums.

Compiled code does not test its indices, so one that is out of range would crash the interpreter.
Every integer is a count from 0, unless its name gives it a narrower range here. These names are
those of the old files, and so never change.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pobe_gym import Game

_LARGEST_COUNT, _ANY = 10**15, (-(2**63), 2**63 - 1)
_FEATURE_KINDS = {"numbers": 1, "words": 2, "shaped": 3, "landmarks": 6}


def check_integers(name: str, array: Any, stored: Mapping[str, Any], game: Game) -> None:
    """Raise `ValueError` if an integer in this entry of the file is out of its range."""
    for field in array.dtype.names or [None]:
        values, title = (array, name) if field is None else (array[field], f"{name}.{field}")
        if values.dtype.kind in "iu":
            low, high = _range(title, values, _Neighbours(name, stored), game)
            if not np.all((values >= low) & (values <= high)):
                raise ValueError(f"{title} is out of range")


class _Neighbours:
    """The other entries in an entry's folder."""

    def __init__(self, name: str, stored: Mapping[str, Any]) -> None:
        self._folder, self.stored = name.rpartition("/")[0], stored

    def __getitem__(self, name: str) -> Any:
        return self.stored[f"{self._folder}/{name}"]

    def last(self, name: str) -> int:
        return len(self[name]) - 1


def _range(title: str, values: Any, near: _Neighbours, game: Game) -> tuple[Any, Any]:
    """The least and the greatest value of each integer."""
    *_, folder, entry = title.split("/")
    if folder.endswith("features"):
        return _feature_range(entry, near)
    match folder, entry:
        case (_, "pareto" | "dominated" | "contenders" | "explorers" | "actions"):
            return 0, game.n_actions - 1
        case (_, "witness" | "members" | "outcomes"):
            return 0, game.n_outcomes - 1
        case (_, "shown"):
            return -1, game.n_outcomes - 1
        case (_, "of_action" | "channel_of"):
            return 0, len(game.channels) - 1
        case (_, "status.unplayed" | "status.unheard"):
            return 0, game.n_actions
        case (_, "starts"):
            items = near["members" if folder == "classes" else "outcomes"]
            return np.append(0, values[:-1] + 1), len(items)
        case (_, "pair_of"):
            return -1, near.last("actions")
        case ("nearest" | "beneath", "size"):
            return 1, near.last("points")
        case ("model", "status.size"):
            return 1, len(near["features/slots"])
        case ("forecast", "size"):
            return 0, len(near["filled/values"])
        case (_, "variables"):
            return 0, len(values) - 1
        case (_, "status.labels" | "status.fitted"):
            return 0, len(near["labels/outcomes"])
        case (_, "status.slot" | "status.filled"):
            return 0, near.last("answers/keys")
        case (_, "status.draws"):
            return 1, 2**20
        case (_, "status.seed"):
            return 0, 2**32 - 1
        case (_, "signs"):
            return -1, 1
        case (_, "status.foreseen"):
            return -1, _LARGEST_COUNT
        case ("answers", _):
            return _ANY
        case ("duels", _):
            return -1, len(near.stored["state/chances"]) - 1
    return 0, _LARGEST_COUNT


def _feature_range(entry: str, near: _Neighbours) -> tuple[Any, Any]:
    match entry.partition("."):
        case ("landmark_slots", _, _):
            return 0, near.last("slots")
        case ("columns", _, "newest_word"):  # Any other slot could close its list into a ring.
            words = np.flatnonzero(near["slots"]["kind"] == _FEATURE_KINDS["words"])
            newest = np.zeros(len(near["columns"]), dtype=np.int64)
            np.maximum.at(newest, near["slots"]["column"][words], words)
            return newest, newest
        case ("slots", _, "kind"):
            return 0, 6
        case ("slots", _, "column"):
            return 0, max(near.last("columns"), 0)
        case ("slots", _, "older_word"):
            return 0, np.maximum(np.arange(near.last("slots") + 1) - 1, 0)
        case ("status", _, "rows"):
            return int(near["slots"]["kind"].any()), _LARGEST_COUNT
        case ("status", _, "size"):
            return (1 + np.count_nonzero(near["slots"]["kind"]),) * 2
        case ("status", _, field) if field in _FEATURE_KINDS:
            return (np.count_nonzero(near["slots"]["kind"] == _FEATURE_KINDS[field]),) * 2
    return 0, _LARGEST_COUNT
