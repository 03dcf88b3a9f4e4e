"""Show a model a table's rows as it saw those that it was trained on.

An observation's entries follow a table's own order of columns and words. That layout stays on the
observation space, which Stable-Baselines3 saves with the model.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from pobe_agents.rl.layers import layers
from pobe_gym import UnfitGameError
from pobe_gym.arrays import Floats
from pobe_gym.contexts.columns import Columns, Row


def context_space(model: Any) -> Any:
    """The space of the contexts that a model was trained on, with its `layout`; else `None`."""
    env = getattr(model, "env", None)
    spaces = [getattr(part, "observation_space", None) for part in (model, *layers(env))]
    contexts = [
        s["context"] for s in spaces if isinstance(s, gym.spaces.Dict) and "context" in s.spaces
    ]
    known = [space for space in contexts if hasattr(space, "layout")]
    if contexts and not known:
        warnings.warn(
            "the model does not record its table's columns and words, so it is right only on a "
            "table that has them in the same order; train it again to lift that limit",
            stacklevel=2,
        )
    return next(iter(known), None)


class Rearranger:
    """Observes the coming rows of N episodes in the layout of `space`."""

    def __init__(self, space: Any, tables: Sequence[Columns]) -> None:
        try:
            self._tables = [columns.laid_out(space.layout) for columns in tables]
        except UnfitGameError as error:
            raise UnfitGameError(f"the model was trained on another table: {error}") from None
        self._before = np.zeros((len(tables), *space.shape))

    def __call__(self, rows: Sequence[Row]) -> Floats:
        """The contexts (N, size)."""
        parts = zip(self._tables, rows, self._before, strict=True)
        seen = [table.observe(row.cells[None], last[None]) for table, row, last in parts]
        self._before = np.concatenate(seen)
        return self._before.copy()


def in_layout(env: gym.Env[Any, Any], space: Any) -> gym.Env[Any, Any]:
    """A run's environment with its contexts laid out as `context_space` says, if they are not."""
    row = getattr(env.unwrapped, "context", None)
    if space is None or row is None or row.columns.layout == space.layout:
        return env
    world: Any = env.unwrapped
    rearranged, own = Rearranger(space, [row.columns]), env.observation_space
    return gym.wrappers.TransformObservation(
        env,
        lambda observation: observation | {"context": rearranged([world.context])[0]},
        gym.spaces.Dict(context=space, signal=own["signal"]),  # type: ignore[index]
    )
