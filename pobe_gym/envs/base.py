"""What the single and the vector environment share: their settings, spaces and spec."""

import dataclasses
import inspect
from collections.abc import Collection, Mapping
from copy import deepcopy
from enum import Enum
from functools import partial
from typing import Any

from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from pobe_gym.arrays import plain
from pobe_gym.envs.rewards import reward_mode
from pobe_gym.errors import InputError, UnknownKeywordError
from pobe_gym.games import GAMES, Game, load_game
from pobe_gym.games.families import FamilyLike, GameFamily
from pobe_gym.games.loading import is_game_file
from pobe_gym.inputs.checks import as_choice, shown
from pobe_gym.inputs.settings import refuse_assignment, set_once
from pobe_gym.inputs.specs import Spec, parse_spec

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 8}
RECENT_ROUNDS = 12
_ARGUMENTS = "game, opponent, reward, redraw, render_mode and max_episode_steps"


@set_once("reward", "reward_mode", "redraw")
class BaseEnv:
    """The settings of an environment. Only its opponent can be changed once it is made.

    Attributes:
        reward_mode: `reward`, with "auto" replaced by what it stands for in this game.
    """

    _spec: EnvSpec | None = None

    def __init__(
        self, game: FamilyLike, parameters: dict[str, Any], reward: str, redraw: bool
    ) -> None:
        if redraw not in (True, False):
            raise InputError(f"redraw must be True or False, not {shown(redraw)}")
        given = with_parameters(game, parameters)
        self._family = GameFamily(given) if redraw else None
        self._game = self._family.first if self._family else load_game(given)
        self.reward, self.redraw = reward, bool(redraw)
        self.reward_mode = reward_mode(self._game, reward, redraw)
        self.metadata = deepcopy(METADATA)  # Gymnasium's vectors and wrappers write into it.

    @property
    def game(self) -> Game:
        """The game; with `redraw`, that of the current episode."""
        return self._current_game()

    @game.setter
    def game(self, _: Any) -> None:
        refuse_assignment(self, "game", "make a new one, or give a list of games and redraw=True")

    def _current_game(self) -> Game:
        return self._game

    def _action_space(self) -> Any:
        """`Discrete(A)`, with a `game_digest` that tells a saved model what it was trained on."""
        space = spaces.Discrete(self._game.n_actions)
        if not self.redraw:
            vars(space)["game_digest"] = self._game.digest
        return space

    @property
    def spec(self) -> EnvSpec | None:
        """The spec that made it, with its games, paths, arrays and reset mode as plain data."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        kwargs = plain(spec.kwargs) if spec else {}
        if isinstance(given := kwargs.get("game"), Game):
            kwargs["game"] = given.to_dict()
        elif isinstance(given, list):
            kwargs["game"] = [one.to_dict() if isinstance(one, Game) else one for one in given]
        if isinstance(kwargs.get("autoreset_mode"), Enum):
            kwargs["autoreset_mode"] = kwargs["autoreset_mode"].value
        self._spec = spec and dataclasses.replace(spec, kwargs=kwargs)


def with_parameters(game: FamilyLike, parameters: dict[str, Any]) -> Any:
    """`game`, with any further keywords of `gym.make` as the arguments of its spec or function."""
    if not parameters:
        return game
    spec = parse_spec(game) if isinstance(game, str) and not is_game_file(game) else None
    function = GAMES.find(spec.name) if spec else game
    if not callable(function):
        raise _unexpected(next(iter(parameters)), [])
    known = inspect.signature(function).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in known.values())
    for keyword in parameters:
        if keyword not in known and not takes_any:
            raise _unexpected(keyword, list(known))
    if spec:
        return str(Spec(spec.name, spec.arguments | parameters))
    return partial(function, **parameters)


def _unexpected(keyword: str, of_game: list[str]) -> UnknownKeywordError:
    return UnknownKeywordError(
        f"unexpected keyword argument {shown(keyword)}: the environment takes {_ARGUMENTS}"
        + (f", and this game takes {', '.join(of_game)}" if of_game else "")
    )


def check_options(options: Any, known: Collection[str] = ()) -> None:
    """Refuse the `options` of a `reset` that would go unheeded."""
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"the options of reset must be a dict, not {shown(options)}")
    for key in options or ():
        as_choice(key, "option of reset", known)


def as_render_mode(mode: str | None) -> str | None:
    """A render mode that the environments have, or `None`."""
    return None if mode is None else as_choice(mode, "render_mode", METADATA["render_modes"])
