"""Train a model for an exact number of steps, online or on episodes of its own."""

import itertools
from collections.abc import Sequence
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.logger import Logger

from pobe_agents.rl.global_state import seeded_globals
from pobe_agents.rl.joined_vec_env import JoinedVecEnv
from pobe_agents.rl.recipes import Recipe
from pobe_agents.rl.vec_env import Sb3VecEnv
from pobe_gym import Game, InputError
from pobe_gym.envs import PartialMonitoringVectorEnv
from pobe_gym.games.families import FamilyLike
from pobe_gym.opponents import OpponentLike, as_source

_SHORTEST = 40  # rounds of an episode


class _ShortLastRollout(BaseCallback):
    """Cuts the last rollout to the steps that are left, so that it is still learnt from.

    Stable-Baselines3 would finish it, however far that goes, and learns nothing from a rollout
    that a callback stops.
    """

    model: Any

    def __init__(self, steps: int) -> None:
        super().__init__()
        self._steps = steps

    def _on_training_start(self) -> None:
        model = self.model
        self._end = model.num_timesteps + self._steps
        self._on_policy = hasattr(model, "rollout_buffer")
        self._usual = model.n_steps if self._on_policy else model.train_freq.frequency
        self._normalises = getattr(model, "normalize_advantage", False)
        self._on_rollout_end()

    def _on_rollout_end(self) -> None:
        left = -((self.model.num_timesteps - self._end) // self.model.n_envs)
        length = min(self._usual, left) if left > 0 else self._usual
        if self._on_policy:
            self.model.n_steps = length
        else:
            self.model.train_freq = self.model.train_freq._replace(frequency=length)

    def _on_rollout_start(self) -> None:
        model = self.model
        if self._on_policy and (buffer := model.rollout_buffer).buffer_size != model.n_steps:
            buffer.buffer_size = model.n_steps
            if hasattr(buffer, "hidden_state_shape"):
                buffer.hidden_state_shape = (model.n_steps, *buffer.hidden_state_shape[1:])
            buffer.reset()
            # A minibatch of one step has no standard deviation.
            lone = model.n_steps * model.n_envs % getattr(model, "batch_size", 1) == 1
            model.normalize_advantage = self._normalises and not lone

    def _on_training_end(self) -> None:
        if self._on_policy:
            self.model.normalize_advantage = self._normalises

    def _on_step(self) -> bool:
        return True


class _Cooling(BaseCallback):
    """Shrinks the entropy bonus by `factor` a step: a policy explores first, and commits later."""

    model: Any

    def __init__(self, factor: float) -> None:
        super().__init__()
        self._factor = factor

    def _on_step(self) -> bool:
        self.model.ent_coef *= self._factor**self.model.n_envs
        return True


def learn(model: Any, steps: int, callback: Any = None) -> None:
    """Learn from `steps` more steps, rounded up to one step of all copies, with no log folder."""
    model.set_logger(Logger(None, []))
    callbacks = [_ShortLastRollout(steps), *([] if callback is None else [callback])]
    model.learn(steps, callback=callbacks, log_interval=None, reset_num_timesteps=False)


def pretrain(
    recipe: Recipe,
    game: Game,
    opponents: Sequence[OpponentLike],
    steps: int,
    seed: int,
    callback: Any = None,
    family: FamilyLike | None = None,
) -> Any:
    """A model trained for `steps` steps against all `opponents` at once, from a well-mixed `seed`.

    Episodes of several lengths run side by side. The first rounds, where most is decided, then
    come up often, and no rollout holds one stage of an episode alone. With a `family` of games
    shaped like `game`, each episode has its own.
    """
    groups = list(itertools.product(opponents, recipe.episodes))
    worlds = [
        PartialMonitoringVectorEnv(
            recipe.copies // len(groups),
            family or game,
            opponent,
            reward=recipe.world_reward,
            max_episode_steps=max(round(share * recipe.horizon), min(_SHORTEST, recipe.horizon)),
            autoreset_mode="SameStep",
            redraw=family is not None,
        )
        for opponent, share in groups
    ]
    tables = [as_source(world.opponent).columns for world in worlds]
    if len({repr(columns and columns.layout) for columns in tables}) > 1:
        raise InputError(
            "the training opponents differ in their columns or in the order of their words: "
            "join their tables into one"
        )
    env = JoinedVecEnv([Sb3VecEnv(recipe.prepared(world, game)) for world in worlds])
    with seeded_globals(seed):
        model = recipe.new_model(env, game, seed)
        callbacks = [] if callback is None else [callback]
        if recipe.cooling < 1:
            callbacks.append(_Cooling(recipe.cooling ** (1 / steps)))
        learn(model, steps, CallbackList(callbacks))
    return model
