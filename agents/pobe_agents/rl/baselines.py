"""Stable-Baselines3 algorithms as agents of a comparison."""

from typing import Any, ClassVar

import gymnasium as gym

from pobe_agents.rl.isolation import borrowed_generators, require_rl
from pobe_agents.rl.policies import play_frozen
from pobe_agents.rl.recipes import Recipe, observing
from pobe_gym import load_game, make_opponent
from pobe_gym.checks import as_count
from pobe_gym.games import GameLike
from pobe_gym.opponents import Opponent, OpponentLike, length_of
from pobe_gym.seeding import Stream, generator


class Baseline:
    """A Stable-Baselines3 algorithm that learns during the run, or before it.

    Args:
        observation: "signal", "action_signal" or "statistics".
        reward: "estimate", "inferred", "fictitious", "none", or "true", which is privileged.
        pretrain: Steps of training on separate episodes, after which the policy is frozen.
            With 0 it learns online, in the run's one episode.
        train_opponent: The opponent in pretraining. By default it is the run's, except that a
            replay, whose outcomes must stay unseen, is replaced by `stationary`.

    Attributes:
        model: The Stable-Baselines3 model, after a run.
    """

    algorithm: ClassVar[str]
    source: ClassVar[str]
    guarantee = "none"
    fits = "any game"

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        observation: str | None = None,
        reward: str | None = None,
        pretrain: int = 0,
        train_opponent: str | None = None,
    ) -> None:
        require_rl(self.algorithm)
        self.game = load_game(game)
        self.steps = as_count(pretrain, "pretrain", low=0)
        self.pretrained = self.steps > 0
        protocol = "pretrain" if self.pretrained else "online"
        self._tuned = Recipe.tuned(self.algorithm, self.game, protocol, observation, reward)
        self.recipe = self._tuned
        self.privileged = self.recipe.reward == "true"
        self.model: Any = None
        self._rng = generator(seed, Stream.TRAINING)
        self._train_opponent = train_opponent and make_opponent(train_opponent, self.game)

    def train(self, opponent: OpponentLike = "stationary", callback: Any = None) -> None:
        """Pretrain against `opponent`."""
        from pobe_agents.rl.training import pretrain

        seed, rival = self._next_seed(), make_opponent(opponent, self.game)
        self.recipe = self._tuned.against(rival)
        self.model = pretrain(self.recipe, self.game, rival, self.steps, seed, callback)

    def prepare(self, opponent: Opponent) -> None:
        """Pretrain, if asked to, for a run against `opponent`."""
        if self.pretrained and self.model is None:
            self.train(self._train_opponent or ("stationary" if length_of(opponent) else opponent))

    def play_episode(self, env: gym.Env[Any, Any], horizon: int) -> None:
        """Play `horizon` rounds, sampling the actions."""
        from pobe_agents.rl.training import learn

        if self.pretrained and self.model is None:
            self.train(self._train_opponent or "stationary")
        seed = self._next_seed()
        with borrowed_generators(seed):
            if self.pretrained:
                play_frozen(self.model, observing(env, self.recipe.observation), horizon, self._rng)
            else:
                self.model = self.recipe.new_model(self.recipe.prepared(env, self.game), seed)
                learn(self.model, horizon)

    def _next_seed(self) -> int:
        """Copy i is seeded with seed + i, so neighbouring runs need seeds far apart."""
        return int(self._rng.integers(2**32))


class PPOBaseline(Baseline):
    """Proximal policy optimisation."""

    algorithm, source = "ppo", "Schulman et al. (2017), in Stable-Baselines3"


class A2CBaseline(Baseline):
    """Advantage actor-critic."""

    algorithm, source = "a2c", "Mnih et al. (2016), in Stable-Baselines3"


class DQNBaseline(Baseline):
    """Deep Q-learning."""

    algorithm, source = "dqn", "Mnih et al. (2015), in Stable-Baselines3"


class RecurrentPPOBaseline(Baseline):
    """Proximal policy optimisation with an LSTM."""

    algorithm, source = "recurrent_ppo", "Schulman et al. (2017), in sb3-contrib"
