"""The agents by spec name. The list is data, so that reading it compiles and imports nothing."""

import sys
import tomllib
from importlib import resources
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from pobe_gym import InputError, load_game
from pobe_gym.checks import as_choice, shown
from pobe_gym.games import GameLike
from pobe_gym.seeding import as_seed
from pobe_gym.specs import Spec, parse_spec

AgentLike = str | type


class Entry(NamedTuple):
    """A built-in agent: its "module:Class", its parameters with their defaults, and one line."""

    target: str
    parameters: str
    summary: str


AGENTS = {
    name: Entry(**fields)
    for file in sorted(resources.files(__package__).joinpath("entries").iterdir(), key=str)
    for name, fields in tomllib.loads(file.read_text(encoding="utf-8")).items()
}


def agent_class(name: str, base: Path = Path()) -> type:
    """The class of a built-in agent, or of a user's "module:Class".

    A user's module may also lie in the folder `base`.
    """
    if ":" not in name:
        as_choice(name, "agent", [*AGENTS, "or your own as module:Class"])
        built_in: type = resolve_name(AGENTS[name].target)
        return built_in
    if (folder := str(base.resolve())) not in sys.path:
        sys.path.append(folder)
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot load the agent {shown(name)}: {error}") from None
    return _checked_class(found, name)


def make_agent(agent: AgentLike, game: GameLike, seed: int | None = None) -> Any:
    """A new agent for `game`, from a spec such as `algorithm1(exponent=1.5)` or from a class.

    Raises:
        UnfitGameError: if the agent does not fit the game.
    """
    if isinstance(agent, type):
        spec, kind = Spec(agent.__name__, {}), _checked_class(agent, agent.__name__)
    else:
        spec = parse_spec(agent)
        kind = agent_class(spec.name)
    return spec.build(kind, load_game(game), seed=as_seed(seed))


def _checked_class(found: object, name: str) -> type:
    plays = hasattr(found, "play_episode") or (hasattr(found, "act") and hasattr(found, "observe"))
    if not (isinstance(found, type) and plays):
        raise InputError(f"{shown(name)} is not an agent: a class with act() and observe()")
    return found
