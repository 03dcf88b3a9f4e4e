"""Stable-Baselines3 algorithms as agents of a comparison."""

from dataclasses import asdict, replace
from typing import Any, ClassVar

import gymnasium as gym

from pobe_agents.rl.global_state import require_rl, seeded_globals
from pobe_agents.rl.observations import observing
from pobe_agents.rl.policies import play_frozen
from pobe_agents.rl.recipes import Recipe
from pobe_agents.rl.robust import robust_mix
from pobe_agents.rl.saved import load_model, model_file
from pobe_agents.rl.table_layout import context_space, in_layout
from pobe_gym import InputError, UnfitGameError, load_game, make_opponent
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_count
from pobe_gym.opponents import CoinFlip, Independent, Opponent, Stationary, length_of
from pobe_gym.seeding import Stream, generator


class Baseline:
    """A Stable-Baselines3 algorithm that learns during the run, or before it.

    Args:
        observation: "signal", "action_signal", "statistics" or "belief", with the wrapper's
            arguments if it has any, as in "statistics(memory=100)".
        reward: "auto", "estimate", "inferred", "shaped", "fictitious", "none", or "true", which
            is privileged.
        pretrain: Steps of training on separate episodes, after which the policy is frozen.
            With 0 it learns online, in the run's one episode.
        train_opponent: The opponent in pretraining, or a list that all play at once. By default
            it is the run's, except that a replay, whose outcomes must stay unseen, is replaced
            by `stationary`.
        horizon: The rounds that a pretrained policy is meant to play. It can play any number.
        robust: Whether to pretrain against opponents that stay, switch, react and learn, beside
            any `train_opponent`. The reward is then "true" by default, since no estimate from
            one round's signal holds against them all.

    Attributes:
        model: The Stable-Baselines3 model, after `train` or a run. It pickles with the baseline.
    """

    algorithm: ClassVar[str]
    source: ClassVar[str]
    guarantee = "none"
    fits = "any game"
    requirements = (lambda game: require_rl("this agent"),)

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        observation: str | None = None,
        reward: str | None = None,
        pretrain: int = 0,
        train_opponent: Any = None,
        horizon: int = 1000,
        robust: bool = False,
    ) -> None:
        require_rl(self.algorithm)
        self.game = load_game(game)
        self.steps = as_count(pretrain, "pretrain", low=0)
        self.pretrained = self.steps > 0
        if robust and not self.pretrained:
            raise InputError("robust=True needs pretrain=, the steps of training")
        self._horizon, self._robust = as_count(horizon, "horizon"), bool(robust)
        self._choices = observation, "true" if robust and reward is None else reward
        self._train_opponents = self._opponents(train_opponent)
        if self.pretrained and self.game.stakes and (robust or not self._train_opponents):
            raise UnfitGameError(
                'with stakes, pretraining needs rows of its own: give train_opponent="dataset(...)"'
            )
        self.recipe = self._recipe(self._field(None))
        self.privileged = self.recipe.reward == "true"
        self.model: Any = None
        self._rng = generator(seed, Stream.TRAINING)

    def train(self, opponent: Any = None, callback: Any = None) -> None:
        """Pretrain against an opponent or a list: by default `train_opponent`, or `stationary`."""
        from pobe_agents.rl.training import pretrain

        if not self.pretrained:
            raise InputError(f"to train before a run, make {self.algorithm}(pretrain=steps)")
        seed, field = self._next_seed(), self._field(opponent)
        self.recipe = self._recipe(field)
        self.model = pretrain(self.recipe, self.game, field, self.steps, seed, callback)

    def prepare(self, opponent: Opponent) -> None:
        """Pretrain, if asked to, for a run against `opponent`."""
        if self.pretrained and self.model is None:
            unmet = self._train_opponents or self._robust or length_of(opponent)
            self.train(None if unmet else opponent)

    def play_episode(self, env: gym.Env[Any, Any], horizon: int) -> None:
        """Play `horizon` rounds, sampling the actions."""
        from pobe_agents.rl.training import learn

        if (played := getattr(env.unwrapped, "game", self.game)).digest != self.game.digest:
            raise InputError(f"the agent was made for {self.game}, not for {played}")
        if self.pretrained and self.model is None:
            self.train()
        seed, env = self._next_seed(), in_layout(env, context_space(self.model))
        with seeded_globals(seed):
            if self.pretrained:
                play_frozen(self.model, observing(env, self.recipe.observation), horizon, self._rng)
            else:
                prepared = self.recipe.prepared(env, self.game)
                if self.model is None:
                    self.model = self.recipe.within(horizon).new_model(prepared, self.game, seed)
                else:
                    self.model.set_env(prepared)
                learn(self.model, horizon)

    def file(self, **provenance: Any) -> bytes:
        """The trained model as a zip file for `sb3(path=...)`, with its recipe and game."""
        return model_file(self.model, **asdict(self.recipe), game=self.game.to_dict(), **provenance)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"model": self.model and (type(self.model), model_file(self.model))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, model=state["model"] and load_model(*state["model"]))

    def _opponents(self, given: Any) -> list[Opponent]:
        listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
        return [make_opponent(opponent, self.game) for opponent in listed]

    def _field(self, given: Any) -> list[Opponent]:
        """All the opponents of a training."""
        chosen = self._opponents(given) or self._train_opponents
        if self._robust:
            return self._opponents(robust_mix(self._horizon)) + chosen
        return chosen or self._opponents("stationary")

    def _recipe(self, field: list[Opponent]) -> Recipe:
        if not self.pretrained:
            return Recipe.tuned(self.algorithm, self.game, "online", *self._choices)
        steady = all(
            isinstance(opponent, Stationary | CoinFlip | Independent) for opponent in field
        )
        protocol = "belief" if steady else "pretrain"
        tuned = Recipe.tuned(self.algorithm, self.game, protocol, *self._choices)
        return replace(tuned, horizon=self._horizon).within(self.steps, len(field))

    def _next_seed(self) -> int:
        """Copy i is seeded with seed + i, so neighbouring runs need seeds far apart."""
        return int(self._rng.integers(2**32))


class PPOBaseline(Baseline):
    """Proximal policy optimisation (rl extra)."""

    algorithm, source = "ppo", "Schulman et al. (2017), in Stable-Baselines3"


class A2CBaseline(Baseline):
    """Advantage actor-critic (rl extra)."""

    algorithm, source = "a2c", "Mnih et al. (2016), in Stable-Baselines3"


class DQNBaseline(Baseline):
    """Deep Q-learning (rl extra)."""

    algorithm, source = "dqn", "Mnih et al. (2015), in Stable-Baselines3"


class RecurrentPPOBaseline(Baseline):
    """Proximal policy optimisation with an LSTM (rl extra)."""

    algorithm, source = "recurrent_ppo", "Schulman et al. (2017), in sb3-contrib"
