"""The games, opponents and agents of an experiment: each loaded once, labelled and hashed."""

import inspect
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.experiments.files import CommandLineSpec
from pobe_agents.experiments.grid import Labelled
from pobe_agents.experiments.identity import Fingerprint
from pobe_agents.experiments.source_code import is_library, package_of
from pobe_agents.registry import AGENTS
from pobe_agents.rl.adapters import as_entrant
from pobe_agents.rl.opponent import as_opponent
from pobe_gym import Game, InputError, load_game
from pobe_gym.games.families import GameFamily
from pobe_gym.games.loading import GAMES, is_game_file
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.specs import Spec, parse_spec
from pobe_gym.limits import check_copies_size
from pobe_gym.opponents import (
    OPPONENTS,
    Dataset,
    Opponent,
    Replay,
    as_source,
    make_opponent,
)

_OFFSET_DIGITS = 12
_LONGEST_LABEL = 200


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
    def is_recorded(self) -> bool:
        """Whether it plays the rows of a file or a table."""
        return isinstance(self.opponent, Replay | Dataset)

    @property
    def has_contexts(self) -> bool:
        """Whether its rounds have contexts."""
        return as_source(self.opponent).columns is not None


class Participants:
    """Resolves what the user gave. Paths start from `base`, except in a `CommandLineSpec`.

    Attributes:
        games: Those met so far, by label. For a family, that is the game of seed 0.
        families: Those met so far, by label.
        specs: By role and label, each spec that is not its own label.
        fingerprints: Of all that was met, as it was before any agent was built.
    """

    def __init__(self, base: Path) -> None:
        self._base = base
        self.games: dict[str, Game] = {}
        self.families: dict[str, GameFamily] = {}
        self.specs: dict[str, dict[str, str]] = {}
        self.fingerprints: list[Fingerprint] = []
        self._agents: dict[str, LoadedAgent] = {}
        self._labelled: dict[tuple[str, str], object] = {}

    def game(self, given: Any) -> str:
        """Load a game, and return its label."""
        chosen, given = _apart(given)
        if isinstance(given, str | os.PathLike):
            label = self._label("game", str(given), "", chosen)
        else:
            given = load_game(given)
            label = self._label("game", given, given.name, chosen)
        if label not in self.games:
            self.games[label] = load_game(self._located_game(given))
        return label

    def family(self, given: Any) -> str:
        """Load a family with a game for each seed, and return its label."""
        chosen, given = _apart(given)
        label = self._label("game", given, getattr(given, "__name__", "a list of games"), chosen)
        if label not in self.families:
            if isinstance(given, list | tuple):
                given = [*map(self._located_game, given)]
            elif isinstance(given, Game | Mapping) or (not callable(given) and is_game_file(given)):
                raise InputError(
                    f"with redraw, each entry of games is a function with a seed, such as random, "
                    f"or a list of games, as in games=[[first, second]]; {shown(given)} is one game"
                )
            self.families[label] = GameFamily(self._located_game(given))
            self.games[label] = self.families[label].first
        return label

    def drawn(self, label: str, seeds: list[int]) -> dict[int, Game]:
        """A family's game for each seed."""
        family = self.families[label]
        check_copies_size(len(seeds), 8 * family.first.signals.nbytes, "the game")
        games = {seed: family.game(seed) for seed in seeds}
        for seed, game in games.items():
            if game.signals.shape[:2] != family.first.signals.shape[:2]:
                raise InputError(
                    f"redraw needs the same numbers of actions and outcomes in every game, but "
                    f"seeds 0 and {seed} differ"
                )
        return games

    def _located_game(self, given: Any) -> Any:
        """The game as given, with its paths made whole and its module imported."""
        if not isinstance(given, str | os.PathLike):
            return given
        if is_game_file(given):
            return self._anchored(given, given)
        if ":" in (spec := self._spec(given)).name:
            GAMES.find(spec.name, self._folder(given))
        return str(spec)

    def opponent(self, given: Any, game: Game) -> LoadedOpponent:
        """An opponent for `game`."""
        chosen, given = _apart(given)
        name = getattr(given, "__name__", type(given).__name__)
        label = self._label("opponent", given, name, chosen)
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
        chosen, given = _apart(given)
        if isinstance(given, str | type):
            written = self._spec(given) if isinstance(given, str) else given
            spec, kind = AGENTS.choose(written, self._folder(given))
        elif entrant := as_entrant(given):
            kind, spec = entrant
        else:
            raise InputError(
                f"an agent is a spec, a class, a model or a function, not {shown(given)}; "
                "each run builds its own, so give an agent's class and not an instance"
            )
        label = self._label("agent", given, spec.name, chosen)
        if label not in self._agents:
            settings = _changed(kind, spec.arguments)
            default = inspect.signature(kind).parameters.get("path")
            path = spec.arguments.get("path", default and default.default)
            if isinstance(path, str | os.PathLike) and Path(path).is_file():
                settings["path"] = Path(path).read_bytes()
                if spec.name == "sb3":
                    spec.arguments["path"] = settings["path"]  # Workers then need no file.
            named = _named_in(list(spec.arguments.values()))
            digest = "".join(map(self._fingerprint, (kind, settings, *named)))
            self._agents[label] = LoadedAgent(label, kind, spec, digest)
        return self._agents[label]

    def _fingerprint(self, subject: Any) -> str:
        self.fingerprints.append(Fingerprint(subject))
        return self.fingerprints[-1].digest

    def _label(self, role: str, given: object, name: str, chosen: str | None) -> str:
        """The label chosen, a spec as given, or an object's name, numbered if another has it."""
        name = chosen or (_shortened(given) if isinstance(given, str) else name)
        label, number = name, 1
        while not _is_same(self._labelled.setdefault((role, label), given), given):
            if chosen:
                raise InputError(f"two {role}s have the label {shown(chosen)}")
            number += 1
            label = f"{name} ({number})"
        if isinstance(given, str) and label != given:
            self.specs.setdefault(role, {})[label] = str(given)
        return label

    def _folder(self, given: object) -> Path:
        return Path() if isinstance(given, CommandLineSpec) else self._base

    def _anchored(self, path: Any, given: object) -> Path:
        return self._folder(given) / Path(path).expanduser()

    def _spec(self, given: Any) -> Spec:
        spec = parse_spec(given)
        if isinstance(path := spec.arguments.get("path"), str):
            spec.arguments["path"] = str(self._anchored(path, given))
        return spec


def _apart(given: Any) -> tuple[str | None, Any]:
    return (given.label, given.given) if isinstance(given, Labelled) else (None, given)


def _shortened(spec: str) -> str:
    if len(spec) <= _LONGEST_LABEL:
        return str(spec)
    return f"{spec.partition('(')[0][-40:]}(…) #{Fingerprint(str(spec)).digest[:6]}"


def _named_in(argument: Any) -> Iterator[Any]:
    """The user's code and files that specs within an agent's arguments name."""
    if isinstance(argument, list | tuple):
        for item in argument:
            yield from _named_in(item)
    elif isinstance(argument, str):
        with suppress(InputError, ImportError, AttributeError, OSError):  # It is plain text.
            spec = parse_spec(argument)
            if ":" in spec.name and not is_library(package_of(spec.name.partition(":")[0])):
                yield resolve_name(spec.name)
            if isinstance(path := spec.arguments.get("path"), str):
                yield Path(path).expanduser().read_bytes()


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
