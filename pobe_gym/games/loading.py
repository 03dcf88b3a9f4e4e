"""Get a game from a spec, a file or plain data."""

import os
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from pobe_gym.errors import InputError
from pobe_gym.games import awkward, business, classic, generated, markets, paper
from pobe_gym.games.game import Game
from pobe_gym.games.spreadsheets import read_sheet
from pobe_gym.inputs.checks import as_choice, located, shown
from pobe_gym.inputs.files import FilePath, read_document
from pobe_gym.inputs.registry import Registry
from pobe_gym.inputs.specs import parse_spec

GameLike = Game | FilePath | Mapping[str, Any]

_BUILT_IN = (
    paper.treatment,
    paper.routing,
    paper.probe_routing,
    classic.apple_tasting,
    classic.label_efficient,
    classic.dynamic_pricing,
    classic.dynamic_pricing_revenue,
    classic.costly_pennies,
    classic.blind_pennies,
    classic.bartok,
    classic.bernoulli_bandit,
    classic.dueling_bandit,
    classic.feedback_graph,
    classic.monitoring,
    classic.full_information,
    markets.first_price_auction,
    markets.bilateral_trade,
    business.loan,
    business.audit,
    business.newsvendor,
    generated.random,
    awkward.awkward,
)
GAMES = Registry(
    "game",
    {factory.__name__: factory for factory in _BUILT_IN},
    "a game: a function or class that makes a Game",
    callable,
)
"""The built-in games by spec name. Each also has a Gymnasium id."""

_KEYS = (
    "name",
    "actions",
    "outcomes",
    "rewards",
    "losses",
    "signals",
    "signal_names",
    "reward_noise",
    "budget",
)
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_SPREADSHEETS = (".csv", ".tsv", *_WORKBOOKS)
_HOW_TO_USE_A_TABLE = """\
a game needs two tables. Save each as a CSV file, with the outcomes' names in the first row and \
the actions' in the first column. Then give a file such as game.toml that names them:
  rewards = "rewards.csv"
  signals = "signals.csv\""""


def is_game_file(game: object) -> bool:
    """Whether `game` names a file: a path object, or text that is not shaped like a spec."""
    if isinstance(game, str):
        looks_like_spec = re.fullmatch(r"\s*(\w+|[\w.]{2,}:\w+)\s*(\(.*)?", game, re.DOTALL)
        return not looks_like_spec or game.lower().endswith((".toml", ".json"))
    return isinstance(game, os.PathLike)


def load_game(game: GameLike) -> Game:
    """The game that a spec, a TOML or JSON file, or a dict with a file's keys describes."""
    if isinstance(game, Game):
        return game
    if isinstance(game, Mapping):
        return _from_keys(game, Path())
    if isinstance(game, list | tuple) or callable(game):
        raise InputError(f"one game is needed here, not {shown(game)}; several need redraw=True")
    if is_game_file(game):
        with located(game):
            if Path(game).suffix.lower() in _SPREADSHEETS:
                raise InputError(_HOW_TO_USE_A_TABLE)
            keys = read_document(game, parse_float=Decimal)
            return _from_keys({"name": Path(game).stem, **keys}, Path(game).expanduser().parent)
    spec = parse_spec(str(game))
    if ":" not in spec.name:
        as_choice(spec.name, "game", [*GAMES, "or the path of a game file"])
    built = spec.build(GAMES.find(spec.name))
    if not isinstance(built, Game):
        raise InputError(f"{spec.name} must make a Game, not {shown(built)}")
    return built


def _from_keys(keys: Mapping[str, Any], folder: Path) -> Game:
    details = {as_choice(key, "key", _KEYS): value for key, value in keys.items()}
    if "signals" not in details:
        raise InputError("the key signals is missing")
    for key in ("rewards", "losses", "signals"):
        if isinstance(details.get(key), str | os.PathLike):
            with located(key):
                if Path(details[key]).suffix.lower() in _WORKBOOKS:
                    raise InputError(f"save each sheet of {shown(details[key])} as a CSV file")
                details[key] = read_sheet(details[key], folder, of_numbers=key != "signals")
    return Game.from_feedback(details.pop("signals"), **details)
