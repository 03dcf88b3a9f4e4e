"""A trained Stable-Baselines3 model as the opponent."""

import copy
from bisect import bisect_right
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym
import numpy as np

from pobe_agents.rl.global_state import require_rl
from pobe_agents.rl.layers import is_sb3
from pobe_agents.rl.recipes import ALGORITHMS
from pobe_agents.rl.saved import load_model, model_file
from pobe_gym import Game, InputError, UnfitGameError
from pobe_gym.arrays import Floats, cumulative
from pobe_gym.inputs.checks import as_choice
from pobe_gym.inputs.files import FilePath
from pobe_gym.opponents import Source


def as_opponent(opponent: Any, game: Game) -> Any:
    """The opponent that plays a snapshot of a model; any other stays what it is.

    An object that holds models gets snapshots of them. Those have no environment and no log,
    which could not be copied to each run.
    """
    if _is_model(opponent):
        return ModelOpponent(game, model_file(opponent), type(opponent))
    held = [] if isinstance(opponent, type) else getattr(opponent, "__dict__", {}).items()
    snapshots = {name: load_model(type(it), model_file(it)) for name, it in held if _is_model(it)}
    if snapshots:
        opponent = copy.copy(opponent)
        vars(opponent).update(snapshots)
    return opponent


def _is_model(thing: object) -> bool:
    return is_sb3(thing, "base_class", "BaseAlgorithm")


class ModelOpponent(Source):
    """A model trained as the opponent. Loading it runs its pickled code (rl extra).

    It observes the player's last action, as in `pobe_gym.pettingzoo`, and samples the outcome.

    Args:
        path: The zip file from `model.save`, or its bytes.
        algorithm: "ppo", "a2c", "dqn" or "recurrent_ppo", or the model's class.
        transfer: Whether to play a game of the same size that the model was not trained on.
    """

    def __init__(
        self,
        game: Game,
        path: FilePath | bytes,
        algorithm: str | type = "ppo",
        transfer: bool = False,
    ) -> None:
        require_rl("the opponent sb3")
        where = "the model" if isinstance(path, bytes) else str(path)
        if not isinstance(algorithm, type):
            algorithm = resolve_name(ALGORITHMS[as_choice(algorithm, "algorithm", ALGORITHMS)])
        try:
            model = load_model(
                algorithm, path if isinstance(path, bytes) else Path(path).read_bytes()
            )
        except OSError as error:
            raise InputError(f"cannot read {where}: {error}") from None
        except Exception as error:
            raise InputError(f"cannot load {where} ({error!r}); is algorithm= right?") from None
        _check_side(model, game, where, transfer=transfer)
        self._no_action = game.n_actions
        # A policy without memory is a table by last action, which plays with no PyTorch.
        if hasattr(model.policy, "lstm_actor"):
            self._recurrent, self._thresholds = model.policy, []
        else:
            self._recurrent, self._thresholds = None, cumulative(_mixes(model)).tolist()

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        self._rng = rng
        self._memory: Any = None

    def play(self, last_action: int | None) -> int:
        seen = self._no_action if last_action is None else last_action
        thresholds = self._thresholds[seen] if self._recurrent is None else self._recall(seen)
        return bisect_right(thresholds, self._rng.random())

    def _recall(self, seen: int) -> Any:
        """Step the recurrent policy, and give the thresholds of its mix."""
        import torch

        policy: Any = self._recurrent
        if self._memory is None:
            layers, _, size = policy.lstm_hidden_state_shape
            self._memory = torch.zeros(layers, 1, size), torch.zeros(layers, 1, size)
        with torch.no_grad():
            law, self._memory = policy.get_distribution(
                torch.tensor([seen]), self._memory, torch.zeros(1)
            )
        return cumulative(law.distribution.probs[0].double().numpy()).tolist()


def _check_side(model: Any, game: Game, where: str, *, transfer: bool) -> None:
    needed = gym.spaces.Discrete(game.n_actions + 1), gym.spaces.Discrete(game.n_outcomes)
    if hasattr(model.action_space, "game_digest"):
        raise UnfitGameError(
            f"{where} was trained as the player; train an opponent with pobe_gym.pettingzoo"
        )
    if (model.observation_space, model.action_space) != needed:
        raise UnfitGameError(
            f"an opponent here observes the player's last action, {needed[0]}, and plays "
            f"{needed[1]}, but {where} has {model.observation_space} and {model.action_space}; "
            "hold it in a class with reset(game, rng) and play(last_action)"
        )
    if getattr(model.action_space, "opposes_digest", game.digest) != game.digest and not transfer:
        raise UnfitGameError(
            f"{where} was trained on a game with other rewards or signals; "
            "sb3(path=..., transfer=True) plays it here all the same"
        )


def _mixes(model: Any) -> Floats:
    """The mix of outcomes after each observation, (A + 1, B). DQN's includes its exploration."""
    import torch

    seen, size = np.arange(model.observation_space.n), model.action_space.n
    if (exploration := getattr(model, "exploration_rate", None)) is not None:
        greedy = model.predict(seen, deterministic=True)[0][:, None] == np.arange(size)
        return np.asarray((1 - exploration) * greedy + exploration / size)
    with torch.no_grad():
        chances = model.policy.get_distribution(torch.tensor(seen)).distribution.probs
    return np.asarray(chances, dtype=np.float64)
