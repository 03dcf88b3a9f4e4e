"""What a wrapper needs to know of the layers inside it."""

from typing import Any

import numpy as np
from gymnasium import spaces

from pobe_gym.errors import UnfitGameError
from pobe_gym.games import Game
from pobe_gym.inputs.settings import never_set

leaves_settings_alone = never_set(
    "game", "opponent", "reward", "reward_mode", "redraw", remedy="it belongs to env.unwrapped"
)
"""A wrapper would take these as new attributes of its own, and the environment would never know."""


def nearest_with(attribute: str, env: Any) -> Any:
    """The outermost layer of `env` that has `attribute`, or else the innermost layer."""
    while not hasattr(env, attribute) and env is not env.unwrapped:
        env = env.env
    return env


def check_one_table(game: Game) -> None:
    """Refuse a game with stakes for `InferredReward`, which knows nothing of the rows."""
    if game.stakes:
        raise UnfitGameError(
            'InferredReward needs one fixed table of rewards; with stakes, pass reward="inferred" '
            "to gym.make"
        )


def has_parts(space: spaces.Space[Any]) -> bool:
    """Whether observations are dicts with a "signal". Wrappers leave a context or a game in it."""
    return isinstance(space, spaces.Dict) and "signal" in space.spaces


def observation_space(inner: Any, size: int, made_by: tuple[str, Any]) -> spaces.Space[Any]:
    """`inner` with `size` features from 0 to 1 in the signal's place.

    The space remembers the name and the arguments of the wrapper that it is `made_by`. A saved
    Stable-Baselines3 model keeps its spaces, so it can be given the same observations again.
    """
    space: spaces.Space[Any] = spaces.Box(0, 1, (size,), np.float32)
    if has_parts(inner):
        space = spaces.Dict(inner.spaces | {"signal": space})
    vars(space)["made_by"] = made_by
    return space
