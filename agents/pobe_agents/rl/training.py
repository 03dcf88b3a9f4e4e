"""Train a baseline on episodes of its own, and save it with its settings."""

import io
import json
import zipfile
from dataclasses import asdict
from typing import Any

from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger

from pobe_agents.rl.isolation import borrowed_generators
from pobe_agents.rl.recipes import Recipe
from pobe_agents.rl.saved import SETTINGS_ENTRY
from pobe_agents.rl.vec_env import Sb3VecEnv
from pobe_gym import Game
from pobe_gym.envs import PartialMonitoringVectorEnv
from pobe_gym.opponents import OpponentLike


def learn(model: Any, steps: int, callback: Any = None) -> None:
    """Train for exactly `steps` steps, rounded up to one step of all copies, with no log folder."""
    model.set_logger(Logger(None, []))
    # Stable-Baselines3 would finish its rollout, however far past `steps` that goes.
    stop = ConvertCallback(lambda *_: bool(model.num_timesteps < steps))
    model.learn(steps, callback=[stop] if callback is None else [callback, stop], log_interval=None)


def pretrain(
    recipe: Recipe, game: Game, opponent: OpponentLike, steps: int, seed: int, callback: Any = None
) -> Any:
    """A model trained for `steps` steps on the vector environment, from a well-mixed `seed`."""
    world = PartialMonitoringVectorEnv(
        recipe.copies,
        game,
        opponent,
        reward="true" if recipe.reward == "true" else "estimate",
        max_episode_steps=recipe.episode,
        autoreset_mode="SameStep",
    )
    with borrowed_generators(seed):
        model = recipe.new_model(Sb3VecEnv(recipe.prepared(world, game)), seed)
        learn(model, steps, callback)
    return model


def model_file(model: Any, recipe: Recipe, **provenance: Any) -> bytes:
    """The model as Stable-Baselines3's zip file, with the recipe inside as JSON."""
    buffer = io.BytesIO()
    model.save(buffer)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(SETTINGS_ENTRY, json.dumps(asdict(recipe) | provenance, indent=1))
    return buffer.getvalue()
