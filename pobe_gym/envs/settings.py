"""What the single and the vector environment share."""

import dataclasses
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from pobe_gym.arrays import Floats, plain
from pobe_gym.checks import as_choice
from pobe_gym.errors import InputError
from pobe_gym.games import Game, GameLike, load_game
from pobe_gym.games.loading import is_game_file
from pobe_gym.specs import Spec, parse_spec

REWARD_MODES = ("estimate", "none", "true")
METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 8}
RECENT_ROUNDS = 12
_ARGUMENTS = "game, opponent, reward, render_mode and max_episode_steps"


def game_with(game: GameLike, parameters: dict[str, Any]) -> Game:
    """The game, with any further keywords of `gym.make` as its spec's arguments."""
    if not parameters:
        return load_game(game)
    if not isinstance(game, str) or is_game_file(game):
        raise InputError(f"unknown argument {next(iter(parameters))!r}; valid: {_ARGUMENTS}")
    spec = parse_spec(game)
    try:
        return load_game(str(Spec(spec.name, spec.arguments | parameters)))
    except InputError as error:
        raise InputError(f"{error}. The environment itself takes {_ARGUMENTS}") from None


def shown_rewards(game: Game, mode: str) -> Floats | None:
    """What `step` returns by action and signal, (A, S); `None` for the true reward."""
    if as_choice(mode, "reward", REWARD_MODES) == "true":
        return None
    return game.reward_estimates if mode == "estimate" else np.zeros_like(game.reward_estimates)


def as_render_mode(mode: str | None) -> str | None:
    """A render mode that the environments have, or `None`."""
    return None if mode is None else as_choice(mode, "render_mode", METADATA["render_modes"])


def spec_for_json(spec: EnvSpec | None) -> EnvSpec | None:
    """The spec with its `Game`, paths and arrays as plain data."""
    if spec is None:
        return None
    kwargs = plain(spec.kwargs)
    if isinstance(kwargs.get("game"), Game):
        kwargs["game"] = kwargs["game"].to_dict()
    return dataclasses.replace(spec, kwargs=kwargs)
