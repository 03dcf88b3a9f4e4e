"""The opponent that plays recorded outcomes, and the files that hold them."""

import csv
import io
import os
from collections import Counter
from difflib import get_close_matches
from typing import Any

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.checks import as_count, as_list, located, shown
from pobe_gym.errors import InputError
from pobe_gym.files import FilePath, read_text, tidy_name
from pobe_gym.games import Game
from pobe_gym.opponents.base import ObliviousOpponent


class Replay(ObliviousOpponent):
    """A recorded sequence of outcome names or indices; the episode or run ends with it."""

    def __init__(self, game: Game, outcomes: Any = None, path: FilePath | None = None) -> None:
        if (outcomes is None) == (path is None):
            raise InputError("give either outcomes or path")
        if path is None:
            self.sequence = _listed_outcomes(game, as_list(outcomes, "outcomes"))
        elif isinstance(path, str | os.PathLike):
            with located(path):
                self.sequence = read_outcomes(game, path)
        else:
            raise InputError(f"path must be quoted text, not {shown(path)}")
        self.length = len(self.sequence)

    def draw_mixes(self, uniforms: Floats) -> Floats:
        episodes, size = uniforms.shape
        return np.broadcast_to(np.eye(size), (episodes, size, size))

    def schedule(self, rounds: Ints) -> Ints:
        return self.sequence.take(rounds, mode="clip")


class _OutcomeNames:
    """Finds the outcome that a piece of text means."""

    def __init__(self, game: Game) -> None:
        self._names = game.outcome_names
        self._exact = {name: index for index, name in enumerate(self._names)}
        folded = [_fold(name) for name in self._names]
        counts = Counter(folded)
        self._loose = {name: index for index, name in enumerate(folded) if counts[name] == 1}
        # Among outcomes named 1, 2, 3 a stray 0 is a mistake, not an index.
        if not any(name.replace(".", "", 1).isdecimal() for name in folded):
            self._loose |= {str(index): index for index in range(len(folded))}

    def find(self, text: str) -> int | None:
        return self._exact.get(tidy_name(text), self._loose.get(_fold(text)))

    def index(self, text: str, where: str) -> int:
        index = self.find(text)
        if index is None:
            raise InputError(
                f"{where}: {shown(text)} is not an outcome; valid: {shown(list(self._names))}"
            )
        return index

    def could_be_header(self, text: str) -> bool:
        """Whether a first line is a column's title, and not a mistyped outcome."""
        folded = _fold(text)
        near = get_close_matches(folded, [_fold(name) for name in self._names], cutoff=0.75)
        is_number = folded.lstrip("-").replace(".", "", 1).isdecimal()
        return self.find(text) is None and not near and not is_number


def _fold(text: str) -> str:
    """Text without differences of case or spacing, and with 1.0 as 1."""
    folded = " ".join(tidy_name(text).casefold().split())
    whole, _, decimals = folded.partition(".")
    return whole if whole.isdecimal() and not decimals.strip("0") else folded


def _listed_outcomes(game: Game, outcomes: list[Any]) -> Ints:
    if not outcomes:
        raise InputError("outcomes is empty")
    names = _OutcomeNames(game)
    return np.array(
        [
            names.index(item, f"outcomes, entry {number}")
            if isinstance(item, str)
            else as_count(item, f"outcomes, entry {number}", 0, game.n_outcomes - 1)
            for number, item in enumerate(outcomes, 1)
        ]
    )


def read_outcomes(game: Game, path: FilePath) -> Ints:
    """The outcomes in a file of one name or index a line, or a one-column CSV with a header."""
    names = _OutcomeNames(game)
    known: dict[str, int] = {}
    outcomes: list[int] = []
    header: str | None = None
    blank = 0
    for number, line in enumerate(io.StringIO(read_text(path)), 1):
        if line not in known:
            text = line if names.find(line) is not None else _only_cell(line, number)
            if not text.strip():
                blank = blank or (number if outcomes else 0)
                continue
            if not outcomes and header is None and names.could_be_header(text):
                header = text
                continue
            known[line] = names.index(text, f"line {number}")
        if blank:
            raise InputError(f"line {blank} is empty: fill in its outcome or remove the line")
        outcomes.append(known[line])
    if not outcomes:
        if header is not None:
            names.index(header, "line 1")
        raise InputError("the file holds no outcomes")
    return np.array(outcomes)


def _only_cell(line: str, number: int) -> str:
    try:
        cells = next(csv.reader([line.strip().rstrip(";")]), [])
    except csv.Error as error:
        raise InputError(f"line {number}: {error}") from None
    filled = [cell for cell in cells if cell.strip()]
    if len(filled) > 1:
        raise InputError(f"line {number} has {len(filled)} columns; an outcome file has one")
    return filled[0].strip() if filled else ""
