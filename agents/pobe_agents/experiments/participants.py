"""The games, opponents and agents of an experiment: each loaded once, labelled and hashed."""

import inspect
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.experiments.files import Typed
from pobe_agents.experiments.identity import Fingerprint
from pobe_agents.registry import AGENTS
from pobe_agents.rl.adapters import as_entrant
from pobe_agents.rl.opponent import as_opponent
from pobe_gym import Game, InputError, load_game
from pobe_gym.games.loading import GAMES, is_game_file
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.specs import Spec, parse_spec
from pobe_gym.opponents import (
    OPPONENTS,
    Dataset,
    Opponent,
    Replay,
    as_source,
    make_opponent,
)

_OFFSET_DIGITS = 12


class LoadedAgent(NamedTuple):
    """An agent, ready to be built for any game."""

    label: str
    kind: type
    spec: Spec
    digest: str


class LoadedOpponent(NamedTuple):
    """An opponent, built for one game. `seed_offset` keeps the case's draws apart from others'."""

    label: str
    opponent: Opponent
    digest: str
    seed_offset: int

    @property
    def has_contexts(self) -> bool:
        """Whether its rounds have contexts."""
        return as_source(self.opponent).columns is not None


class Participants:
    """Resolves what the user gave. Relative paths start from `base`, unless they are `Typed`.

    Attributes:
        games: Those met so far, by label.
        fingerprints: Of all that was met, as it was before any agent was built.
    """

    def __init__(self, base: Path) -> None:
        self._base = base
        self.games: dict[str, Game] = {}
        self.fingerprints: list[Fingerprint] = []
        self._agents: dict[str, LoadedAgent] = {}
        self._labelled: dict[tuple[str, str], object] = {}

    def game(self, given: Any) -> str:
        """Load a game, and return its label."""
        if not isinstance(given, str | os.PathLike):
            game = load_game(given)
            self.games.setdefault(label := self._label("game", game, game.name), game)
        elif (label := self._label("game", str(given), "")) not in self.games:
            if is_game_file(given):
                self.games[label] = load_game(self._anchored(given, given))
            else:
                spec = self._spec(given)
                if ":" in spec.name:
                    GAMES.find(spec.name, self._folder(given))
                self.games[label] = load_game(str(spec))
        return label

    def opponent(self, given: Any, game: Game) -> LoadedOpponent:
        """An opponent for `game`."""
        label = self._label("opponent", given, getattr(given, "__name__", type(given).__name__))
        if isinstance(given, str):
            spec, kind = OPPONENTS.choose(self._spec(given), self._folder(given))
            opponent = make_opponent(spec, game)
            settings = _changed(kind, parse_spec(given).arguments)
        else:
            opponent = make_opponent(given := as_opponent(given, game), game)
            settings = {} if isinstance(given, type) else _plain_attributes(given)
        # The offset must outlast edits, upgrades and a table's move to another file or format.
        is_recorded = isinstance(opponent, Replay | Dataset)
        case = Fingerprint(
            (game.digest, *(() if is_recorded else (type(opponent).__name__, settings)))
        )
        digest = self._fingerprint(opponent)
        return LoadedOpponent(label, opponent, digest, int(case.digest[:_OFFSET_DIGITS], 16))

    def agent(self, given: Any) -> LoadedAgent:
        """An agent. A `path` argument counts by its file's content."""
        if isinstance(given, str) and given in self._agents:
            return self._agents[given]
        if isinstance(given, str | type):
            chosen = self._spec(given) if isinstance(given, str) else given
            spec, kind = AGENTS.choose(chosen, self._folder(given))
        elif entrant := as_entrant(given):
            kind, spec = entrant
        else:
            raise InputError(
                f"an agent is a spec, a class, a model or a function, not {shown(given)}; "
                "each run builds its own, so give an agent's class and not an instance"
            )
        label = self._label("agent", given, spec.name)
        if label not in self._agents:
            settings = _changed(kind, spec.arguments)
            default = inspect.signature(kind).parameters.get("path")
            path = spec.arguments.get("path", default and default.default)
            if isinstance(path, str | os.PathLike) and Path(path).is_file():
                settings["path"] = Path(path).read_bytes()
                if spec.name == "sb3":
                    spec.arguments["path"] = settings["path"]  # Workers then need no file.
            digest = self._fingerprint(kind) + self._fingerprint(settings)
            self._agents[label] = LoadedAgent(label, kind, spec, digest)
        return self._agents[label]

    def _fingerprint(self, subject: Any) -> str:
        self.fingerprints.append(Fingerprint(subject))
        return self.fingerprints[-1].digest

    def _label(self, role: str, given: object, name: str) -> str:
        """A spec as given, or an object's name; numbered if another already has that label."""
        name = str(given) if isinstance(given, str) else name
        label, number = name, 1
        while not _is_same(self._labelled.setdefault((role, label), given), given):
            number += 1
            label = f"{name} ({number})"
        return label

    def _folder(self, given: object) -> Path:
        return Path() if isinstance(given, Typed) else self._base

    def _anchored(self, path: Any, given: object) -> Path:
        return self._folder(given) / Path(path).expanduser()

    def _spec(self, given: Any) -> Spec:
        spec = parse_spec(given)
        if isinstance(path := spec.arguments.get("path"), str):
            spec.arguments["path"] = str(self._anchored(path, given))
        return spec


def _is_same(first: object, second: object) -> bool:
    return first is second or (isinstance(first, str | Game) and first == second)


def _changed(factory: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that are not at their defaults, by name, so that spelling does not matter."""
    parameters = inspect.signature(factory).parameters
    return {
        name: value
        for name, value in sorted(arguments.items())
        if not (
            name in parameters
            and isinstance(value, str | int | float | None)
            and isinstance(default := parameters[name].default, str | int | float | None)
            and value == default
        )
    }


def _plain_attributes(opponent: object) -> dict[str, Any]:
    """The numbers and words that an object was set up with."""
    attributes = sorted(getattr(opponent, "__dict__", {}).items())
    return {name: value for name, value in attributes if _is_plain(value)}


def _is_plain(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray):
        return not value.dtype.hasobject
    return isinstance(value, str | int | float)
