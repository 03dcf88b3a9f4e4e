"""Experiment files: a grid in TOML, with sweeps."""

import itertools
import math
from pathlib import Path
from typing import Any

from pobe_agents.experiments.grid import Labelled, as_label, check_grid_size
from pobe_gym import InputError
from pobe_gym.inputs.checks import as_choice, as_list, located, shown
from pobe_gym.inputs.files import FilePath, read_document
from pobe_gym.inputs.specs import Spec, parse_spec

_LISTS = ("games", "opponents", "agents")
_NUMBERS = ("horizon", "seeds", "rl_seeds", "delay", "batch", "jobs")
_KEYS = (
    *_LISTS,
    "cases",
    *_NUMBERS,
    "convex_regret",
    "full_information",
    "redraw",
    "report",
    "out",
)
_CASE_KEYS = ("game", "opponent", "agents")


class CommandLineSpec(str):
    """A spec from the command line. Its paths start from the working folder, not the file's."""


def read_experiment(path: FilePath) -> dict[str, Any]:
    """The arguments for `compare` that a file holds. Its paths are relative to the file."""
    base = Path(path).parent
    with located(path):
        settings = {as_choice(key, "key", _KEYS): v for key, v in read_document(path).items()}
        if not settings:
            raise InputError(f"the file has no settings; valid keys: {', '.join(_KEYS)}")
        for key in _LISTS:
            if key in settings:
                with located(key):
                    settings[key] = _specs(settings[key])
        if "cases" in settings:
            entries, settings["cases"] = as_list(settings["cases"], "cases"), []
            for number, entry in enumerate(entries, 1):
                with located(f"cases, entry {number}"):
                    settings["cases"] += _cases(entry)
                    check_grid_size(len(settings["cases"]))
        if "out" in settings:
            settings["out"] = base / Path(_text(settings["out"], "out")).expanduser()
    return {**settings, "base": base}


def overridden(settings: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """A file's settings, with the command line's options in their place, in `cases` too."""
    given = {key: value for key, value in options.items() if value is not None}
    given |= {key: [*map(CommandLineSpec, given[key])] for key in _LISTS if key in given}
    if "cases" in settings:
        games, opponents = given.pop("games", None), given.pop("opponents", None)
        given["cases"] = [
            (*pair, *(() if "agents" in given else agents))
            for game, opponent, *agents in settings["cases"]
            for pair in itertools.product(games or [game], opponents or [opponent])
        ]
    return settings | given


def _text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be quoted text, not {shown(value)}")
    return value.strip()


def _specs(entries: Any) -> list[str | Labelled]:
    """The specs of one entry or a list of them, with each sweep written out."""
    specs: list[str | Labelled] = []
    for entry in entries if isinstance(entries, list) else [entries]:
        specs += _sweep(entry) if isinstance(entry, dict) else [_text(entry, "a spec")]
        check_grid_size(len(specs))
    return specs


def _sweep(entry: dict[str, Any]) -> list[str | Labelled]:
    for key in entry:
        as_choice(key, "key", ("spec", "sweep", "label"))
    text = _text(entry.get("spec"), "spec")
    if entry.keys() == {"spec", "label"}:  # It may be a game file's path, which is no spec.
        return [Labelled(as_label(entry["label"]), text)]
    spec, sweep = parse_spec(text), entry.get("sweep", {})
    if not isinstance(sweep, dict):
        raise InputError("sweep must be a table such as { alpha = [1, 2] }")
    axes = [as_list(values, f"sweep.{name}") for name, values in sweep.items()]
    if not all(axes):
        raise InputError("a sweep needs at least one value for each parameter")
    if both := sorted(sweep.keys() & spec.arguments.keys()):
        raise InputError(f"{both[0]} is set in both spec and sweep")
    check_grid_size(math.prod(map(len, axes)))
    points = (dict(zip(sweep, values, strict=True)) for values in itertools.product(*axes))
    specs = [(str(Spec(spec.name, spec.arguments | point)), point) for point in points]
    if "label" not in entry:
        return [text for text, _ in specs]
    return [Labelled(str(Spec(as_label(entry["label"]), point)), text) for text, point in specs]


def _cases(entry: Any) -> list[tuple[Any, ...]]:
    if isinstance(entry, list) and len(entry) <= len(_CASE_KEYS):
        entry = dict(zip(_CASE_KEYS, entry, strict=False))
    if isinstance(entry, dict):
        for key in entry:
            as_choice(key, "key", _CASE_KEYS)
    if not (isinstance(entry, dict) and "game" in entry and "opponent" in entry):
        raise InputError("a case needs a game and an opponent, and may have agents")
    games, opponents = _specs(entry["game"]), _specs(entry["opponent"])
    check_grid_size(len(games) * len(opponents))
    agents = [_specs(entry["agents"])] if "agents" in entry else []
    return [(*pair, *agents) for pair in itertools.product(games, opponents)]
