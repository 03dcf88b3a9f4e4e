"""The arguments that vary among an experiment's specs, as columns of its tables."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from pobe_gym import InputError
from pobe_gym.inputs.specs import Spec, parse_spec

_LONGEST_VALUE = 60


class Sweep(NamedTuple):
    """An argument that takes several values among the games, the opponents or the agents.

    Attributes:
        role: "game", "opponent" or "agent".
        values: By label, for those that state the argument. A list is given as its text.
        rest: By label, the spec without the argument.
    """

    role: str
    values: dict[str, Any]
    rest: dict[str, str]


def find_sweeps(specs: Mapping[str, Mapping[str, str]], taken: Collection[str]) -> dict[str, Sweep]:
    """The sweeps by column, from each role's specs by label.

    A column has the argument's name, unless that is `taken` or is swept in two roles: then the
    role goes in front, as in `game_seed`.
    """
    found = {}
    for role, texts in specs.items():
        parsed = {label: spec for label, text in texts.items() if (spec := _parsed(text))}
        seen: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for spec in parsed.values():
            for name, value in spec.arguments.items():
                seen[spec.name, name].add(repr(value))
        for (_, name), values in seen.items():
            if len(values) > 1 and max(map(len, values)) <= _LONGEST_VALUE:
                found[role, name] = _sweep(role, name, parsed)
    uses = Counter(name for _, name in found)
    return {
        name if uses[name] == 1 and name not in taken else f"{role}_{name}": sweep
        for (role, name), sweep in found.items()
    }


def _parsed(text: str) -> Spec | None:
    try:
        return parse_spec(text)
    except InputError:  # A file's path, or an object's name.
        return None


def _sweep(role: str, name: str, parsed: dict[str, Spec]) -> Sweep:
    sweep = Sweep(role, {}, {})
    for label, spec in parsed.items():
        if name in (others := dict(spec.arguments)):
            value = others.pop(name)
            sweep.values[label] = value if isinstance(value, int | float) else str(value)
            sweep.rest[label] = str(Spec(spec.name, others))
    return sweep
