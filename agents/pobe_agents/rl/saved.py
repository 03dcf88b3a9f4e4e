"""Stable-Baselines3's model files: writing one with its settings, and playing one as an agent."""

import io
import json
import zipfile
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym

from pobe_agents.rl.global_state import require_rl, seeded_globals
from pobe_agents.rl.layers import was_normalised
from pobe_agents.rl.observations import (
    observation_of,
    observing,
    plain_world,
    showing_game,
    shows_game,
)
from pobe_agents.rl.policies import play_frozen
from pobe_agents.rl.recipes import ALGORITHMS
from pobe_agents.rl.table_layout import context_space, in_layout
from pobe_gym import Game, InputError, UnfitGameError, load_game
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_choice
from pobe_gym.inputs.files import FilePath
from pobe_gym.seeding import Stream, generator

SETTINGS_ENTRY = "pobe.json"


def model_file(model: Any, **settings: Any) -> bytes:
    """The model as Stable-Baselines3's zip file, with `settings` inside as JSON."""
    saved, buffer = io.BytesIO(), io.BytesIO()
    model.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(buffer, "w") as archive:
        entries = {name: source.read(name) for name in source.namelist()}
        entries[SETTINGS_ENTRY] = json.dumps(settings, indent=1).encode()
        for name, content in entries.items():
            # Undated, so that a comparison knows the same model when it meets it again.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def load_model(kind: Any, content: bytes) -> Any:
    """The model of the class `kind` that a zip file holds, on the CPU."""
    with seeded_globals(0):
        return kind.load(io.BytesIO(content), device="cpu")


class SavedModel:
    """A saved model, frozen. Loading it runs its pickled code (rl extra).

    It samples its actions, on the game and under the observation wrapper that it was trained
    with. Both are read from the file. So is the order of its table's columns and words, into which
    another table's rows are rearranged. A model that was trained with `redraw=True` plays any game
    of the same shape.

    Args:
        path: The zip file, from `pobe train` or from `model.save`; or its bytes.
        algorithm: "ppo", "a2c", "dqn" or "recurrent_ppo", or the model's class. `pobe train`
            stores it in the file.
        privileged: Whether a model that `pobe train` did not make learnt from the true reward.
        observation: For a file that does not say, what the model observed: "signal",
            "action_signal", or for instance "statistics(memory=30)".
        transfer: Whether to play a game of the same size that the model was not trained on.
    """

    source = "a user's Stable-Baselines3 model"
    guarantee = "none"
    fits = "the game that the model was trained on"
    pretrained = True

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        *,
        path: FilePath | bytes,
        algorithm: str | type = "ppo",
        privileged: bool = False,
        observation: str | None = None,
        transfer: bool = False,
    ) -> None:
        require_rl("sb3")
        self.game, self._rng = load_game(game), generator(seed, Stream.TRAINING)
        self._where = "the model" if isinstance(path, bytes) else str(path)
        try:
            content = path if isinstance(path, bytes) else Path(path).read_bytes()
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                stored = SETTINGS_ENTRY in archive.namelist()
                settings = dict(json.loads(archive.read(SETTINGS_ENTRY))) if stored else {}
        except (OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot read {self._where}: {error}") from None
        kind = settings.get("algorithm", algorithm)
        if not isinstance(kind, type):
            kind = resolve_name(ALGORITHMS[as_choice(kind, "algorithm", ALGORITHMS)])
        try:
            self.model = load_model(kind, content)
        except Exception as error:
            raise InputError(
                f"cannot load {self._where} as {kind.__name__} ({error!r}); is algorithm= right?"
            ) from None
        self.privileged = bool(privileged) or settings.get("reward") == "true"
        self._check_game(settings.get("game"), transfer)
        self._check_normaliser()
        self.observation = self._observation(settings.get("observation"), observation)
        space = self.model.observation_space
        if shows_game(space) or not isinstance(space, gym.spaces.Dict):
            self._wrapped(plain_world(self.game))

    def play_episode(self, env: gym.Env[Any, Any], horizon: int) -> None:
        """Play `horizon` rounds."""
        wrapped = self._wrapped(env)
        with seeded_globals(int(self._rng.integers(2**32))):
            play_frozen(self.model, wrapped, horizon, self._rng)

    def _check_game(self, stored: dict[str, Any] | None, transfer: bool) -> None:
        if self.model.action_space != gym.spaces.Discrete(self.game.n_actions):
            raise UnfitGameError(f"{self._where} was trained on other actions; ppo fits any game")
        trained: Game | None = None if stored is None else Game.from_dict(stored)
        digest = getattr(self.model.action_space, "game_digest", self.game.digest)
        if (trained.digest if trained else digest) != self.game.digest and not transfer:
            raise UnfitGameError(
                f"{self._where} was trained on a game with other rewards or signals"
                f"{f' ({trained.name})' if trained else ''}; "
                "sb3(path=..., transfer=True) plays it here all the same"
            )

    def _check_normaliser(self) -> None:
        if was_normalised(self.model):
            raise InputError(
                f"{self._where} was trained under VecNormalize, whose statistics are not in the "
                "file; give compare() or run() the model object, with its environment set"
            )

    def _observation(self, stored: str | None, stated: str | None) -> str:
        space = self.model.observation_space
        known = stored or observation_of(space)
        if known and stated:
            world = plain_world(self.game)
            ours, theirs = (observing(world, spec).observation_space for spec in (known, stated))
            if observation_of(ours) != observation_of(theirs):
                raise InputError(f"{self._where} was trained on {known}, not on {stated}")
        if found := known or stated:
            return found
        if not isinstance(space, gym.spaces.Box):
            return "signal"
        # PreviousAction has no settings, so its space tells all; that of the others does not.
        if space == observing(plain_world(self.game), "action_signal").observation_space:
            return "action_signal"
        raise InputError(
            f"{self._where} does not say which wrapper made its observations; "
            "name it, as in observation='statistics(memory=30)', or score it with evaluate()"
        )

    def _wrapped(self, env: gym.Env[Any, Any]) -> Any:
        if shows_game(space := self.model.observation_space):
            if (shape := space["signals"].shape) != self.game.signals.shape:
                raise UnfitGameError(
                    f"{self._where} was trained on games of {shape[0]} actions, {shape[1]} "
                    f"outcomes and {shape[2]} signals; generalist fits any game"
                )
            env = showing_game(env, self.game)
        wrapped = self._as_trained(observing(in_layout(env, self._contexts()), self.observation))
        if wrapped.observation_space != self.model.observation_space:
            raise UnfitGameError(
                f"{self._where} was trained on other observations than {self.observation} gives "
                "here; ppo fits any game"
            )
        return wrapped

    def _contexts(self) -> Any:
        """The space of the contexts that the model was trained on, if any."""
        return context_space(self.model)

    def _as_trained(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        """`env` with whatever else stood between the observation wrapper and the model."""
        return env
