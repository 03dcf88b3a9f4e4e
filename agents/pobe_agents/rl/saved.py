"""A saved Stable-Baselines3 model as an agent of a comparison."""

import io
import json
import zipfile
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym

from pobe_agents.rl.isolation import borrowed_generators, require_rl
from pobe_agents.rl.policies import play_frozen
from pobe_agents.rl.recipes import ALGORITHMS, OBSERVATIONS, observing
from pobe_gym import InputError, PartialMonitoringEnv, UnfitGameError, load_game
from pobe_gym.checks import as_choice
from pobe_gym.files import FilePath
from pobe_gym.games import GameLike
from pobe_gym.seeding import Stream, generator

SETTINGS_ENTRY = "pobe.json"


class SavedModel:
    """Plays a saved model frozen, sampling its actions. Loading it runs its pickled code.

    Args:
        path: The zip file, from `pobe train` or from `model.save`; or its bytes.
        algorithm: "ppo", "a2c", "dqn" or "recurrent_ppo". `pobe train` stores it in the file.
        privileged: Whether a model that `pobe train` did not make learnt from the true reward.
    """

    source = "a user's Stable-Baselines3 model"
    guarantee = "none"
    fits = "games with the model's numbers of actions and signals"
    pretrained = True

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        *,
        path: FilePath | bytes,
        algorithm: str = "ppo",
        privileged: bool = False,
    ) -> None:
        require_rl("sb3")
        game, self._rng = load_game(game), generator(seed, Stream.TRAINING)
        where = "the model" if isinstance(path, bytes) else str(path)
        try:
            content = path if isinstance(path, bytes) else Path(path).read_bytes()
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                stored = SETTINGS_ENTRY in archive.namelist()
                settings = json.loads(archive.read(SETTINGS_ENTRY)) if stored else {}
        except (OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot read {where}: {error}") from None
        algorithm = as_choice(settings.get("algorithm", algorithm), "algorithm", ALGORITHMS)
        self.privileged = bool(privileged) or settings.get("reward") == "true"
        with borrowed_generators(0):
            try:
                kind = resolve_name(ALGORITHMS[algorithm])
                self.model = kind.load(io.BytesIO(content), device="cpu")
            except Exception as error:
                raise InputError(
                    f"cannot load {where} as {algorithm} ({error!r}); is algorithm= right?"
                ) from None
        world = PartialMonitoringEnv(game)
        spaces = {name: observing(world, name).observation_space for name in OBSERVATIONS}
        matches = [name for name, space in spaces.items() if space == self.model.observation_space]
        if not matches or self.model.action_space != world.action_space:
            raise UnfitGameError(
                f"{where} was trained on other actions or observations; ppo fits any game"
            )
        stated = settings.get("observation")
        self._observation = stated if stated in matches else matches[0]

    def play_episode(self, env: gym.Env[Any, Any], horizon: int) -> None:
        """Play `horizon` rounds."""
        with borrowed_generators(int(self._rng.integers(2**32))):
            play_frozen(self.model, observing(env, self._observation), horizon, self._rng)
