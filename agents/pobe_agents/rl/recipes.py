"""What a baseline observes, what it is paid, and its tuned settings."""

import tomllib
from dataclasses import dataclass, replace
from importlib import resources
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from pobe_gym import Game, wrappers
from pobe_gym.analysis.proxy import find_misranking
from pobe_gym.checks import as_choice
from pobe_gym.envs.registration import EPISODE_STEPS
from pobe_gym.opponents import CoinFlip, Opponent, Stationary

ALGORITHMS = {
    "ppo": "stable_baselines3:PPO",
    "a2c": "stable_baselines3:A2C",
    "dqn": "stable_baselines3:DQN",
    "recurrent_ppo": "sb3_contrib:RecurrentPPO",
}
OBSERVATIONS = {"signal": None, "action_signal": "PreviousAction", "statistics": "SignalStatistics"}
REWARDS = ("estimate", "none", "true", "fictitious", "inferred")
_DEFAULTS = tomllib.loads(resources.files(__package__).joinpath("defaults.toml").read_text())


@dataclass(frozen=True)
class Recipe:
    """How one baseline learns one game. `copies` and `episode` matter only in pretraining."""

    algorithm: str
    observation: str
    reward: str
    copies: int
    episode: int
    hyperparameters: dict[str, Any]

    @classmethod
    def tuned(
        cls, algorithm: str, game: Game, protocol: str, observation: str | None, reward: str | None
    ) -> "Recipe":
        """The defaults for "online" or "pretrain", with the user's choices laid over them.

        The default reward is the estimate where that ranks the actions rightly, and otherwise
        the inferred reward. Neither is privileged.
        """
        table = _DEFAULTS[as_choice(algorithm, "algorithm", ALGORITHMS)]
        if reward is None:
            reward = "inferred" if find_misranking(game) else "estimate"
        as_choice(reward, "reward", REWARDS)
        layers = table | table[protocol]
        layers |= layers.get(reward, {})
        settings = {
            k: v for k, v in layers.items() if k not in ("online", "pretrain", "fictitious")
        }
        usual = settings.pop("observation")
        observation = as_choice(
            usual if observation is None else observation, "observation", OBSERVATIONS
        )
        copies, episode = settings.pop("copies", 1), settings.pop("episode", 0)
        return cls(algorithm, observation, reward, copies, episode, settings)

    def against(self, opponent: Opponent) -> "Recipe":
        """This recipe, with episodes of the usual length unless `opponent` holds one mix in each.

        Short episodes show more draws of such a mix, but could end before any switch.
        """
        short = isinstance(opponent, Stationary | CoinFlip)
        return self if short else replace(self, episode=EPISODE_STEPS)

    def prepared(self, env: Any, game: Game) -> Any:
        """A single or vector `env` with this observation and reward, rescaled to about [−½, ½]."""
        many = isinstance(env, VectorEnv)
        ours, theirs = (wrappers.vector, gym.wrappers.vector) if many else (wrappers, gym.wrappers)
        if self.reward == "fictitious":
            env = ours.FictitiousReward(env, rescaled=True)
        elif self.reward == "inferred":
            env = ours.InferredReward(env)
        env = observing(env, self.observation)
        floor, span = game.reward_floor, game.reward_span
        if self.reward == "none":
            return theirs.TransformReward(env, lambda reward: 0.0 * reward)
        if self.reward == "fictitious":
            return theirs.TransformReward(env, lambda reward: (reward - 0.5) / 10)
        return theirs.TransformReward(env, lambda reward: (reward - floor) / span - 0.5)

    def new_model(self, env: Any, seed: int) -> Any:
        """An untrained Stable-Baselines3 model on the CPU."""
        policy = "MlpLstmPolicy" if self.algorithm == "recurrent_ppo" else "MlpPolicy"
        settings = self.hyperparameters | {
            "policy_kwargs": dict(self.hyperparameters["policy_kwargs"])
        }
        return resolve_name(ALGORITHMS[self.algorithm])(
            policy, env, seed=seed, device="cpu", **settings
        )


def observing(env: Any, observation: str) -> Any:
    """A single or vector `env` under the wrapper that gives this observation."""
    name = OBSERVATIONS[observation]
    family = wrappers.vector if isinstance(env, VectorEnv) else wrappers
    return env if name is None else getattr(family, name)(env)
