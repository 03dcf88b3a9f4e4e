"""What the single and the vector environment share."""

import dataclasses
import inspect
from enum import Enum
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Discrete

from pobe_gym.analysis.proxy import find_misranking
from pobe_gym.arrays import Floats, plain
from pobe_gym.errors import UnknownKeywordError
from pobe_gym.games import GAMES, Game, GameLike, load_game
from pobe_gym.games.loading import is_game_file
from pobe_gym.inputs.checks import as_choice, shown
from pobe_gym.inputs.specs import Spec, parse_spec

REWARD_MODES = ("auto", "estimate", "inferred", "none", "true")
METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 8}
RECENT_ROUNDS = 12
_ARGUMENTS = "game, opponent, reward, render_mode and max_episode_steps"


def game_with(game: GameLike, parameters: dict[str, Any]) -> Game:
    """The game, with any further keywords of `gym.make` as its spec's arguments."""
    if not parameters:
        return load_game(game)
    if not isinstance(game, str) or is_game_file(game):
        raise _unexpected(next(iter(parameters)), [])
    spec = parse_spec(game)
    known = inspect.signature(GAMES.find(spec.name)).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in known.values())
    for keyword in parameters:
        if keyword not in known and not takes_any:
            raise _unexpected(keyword, list(known))
    return load_game(str(Spec(spec.name, spec.arguments | parameters)))


def _unexpected(keyword: str, of_game: list[str]) -> UnknownKeywordError:
    return UnknownKeywordError(
        f"unexpected keyword argument {shown(keyword)}: the environment takes {_ARGUMENTS}"
        + (f", and this game takes {', '.join(of_game)}" if of_game else "")
    )


def reward_mode(game: Game, reward: str) -> str:
    """The mode that `reward` stands for in this game: never "auto"."""
    if as_choice(reward, "reward", REWARD_MODES) != "auto":
        return reward
    return "inferred" if find_misranking(game) else "estimate"


def reward_table(game: Game, mode: str) -> Floats | None:
    """What `step` returns by action and signal, (A, S), in the modes where that is fixed."""
    if mode in ("true", "inferred"):
        return None
    return game.reward_estimates if mode == "estimate" else np.zeros_like(game.reward_estimates)


def action_space(game: Game) -> Any:
    """`Discrete(A)`, with a `game_digest` that tells a saved model what it was trained on."""
    space = Discrete(game.n_actions)
    vars(space)["game_digest"] = game.digest
    return space


def as_render_mode(mode: str | None) -> str | None:
    """A render mode that the environments have, or `None`."""
    return None if mode is None else as_choice(mode, "render_mode", METADATA["render_modes"])


class PlainSpec:
    """Keeps an environment's `spec` fit for JSON."""

    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        """The spec that made it, with its `Game`, paths, arrays and reset mode as plain data."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        kwargs = plain(spec.kwargs) if spec else {}
        if isinstance(kwargs.get("game"), Game):
            kwargs["game"] = kwargs["game"].to_dict()
        if isinstance(kwargs.get("autoreset_mode"), Enum):
            kwargs["autoreset_mode"] = kwargs["autoreset_mode"].value
        self._spec = spec and dataclasses.replace(spec, kwargs=kwargs)
