"""What a baseline observes, what it is paid, and its tuned settings."""

import tomllib
from dataclasses import dataclass, replace
from importlib import resources
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from pobe_agents.rl.observations import observing, plain_world, shows_game
from pobe_agents.rl.shaping import ShapedReward, in_stakes
from pobe_gym import Game, InputError, UnfitGameError, wrappers
from pobe_gym.envs.registration import EPISODE_STEPS
from pobe_gym.inputs.checks import as_choice

ALGORITHMS = {
    "ppo": "stable_baselines3:PPO",
    "a2c": "stable_baselines3:A2C",
    "dqn": "stable_baselines3:DQN",
    "recurrent_ppo": "sb3_contrib:RecurrentPPO",
}
REWARDS = ("auto", "estimate", "none", "true", "fictitious", "inferred", "shaped")
_PROTOCOLS = ("online", "belief", "pretrain")
_STEPS_PER_COPY = 1000
_KNEE_PER_ROOT_STEP = 0.07
_LAST_RATE = 0.1  # of the first, in pretraining
_DEFAULTS = tomllib.loads(resources.files(__package__).joinpath("defaults.toml").read_text())


class _Estimates(gym.Wrapper[Any, Any, Any, Any]):
    """Pays the fixed table of estimates, and 0 while no signal has come."""

    def __init__(self, env: gym.Env[Any, Any], game: Game) -> None:
        super().__init__(env)
        self._table = game.reward_estimates

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = self.env.step(action)
        heard = self.env.get_wrapper_attr("last_heard")
        return observation, self._table[heard] if heard[0] >= 0 else 0, terminated, truncated, info


@dataclass(frozen=True)
class Recipe:
    """How one baseline learns one game.

    Attributes:
        hyperparameters: For Stable-Baselines3.
        copies: Of the environment, in pretraining.
        episodes: Their lengths in pretraining, as shares of `horizon`; empty for an online learner.
        horizon: The rounds that the policy is meant to play.
        knee: That of `ShapedReward`.
        cooling: The share of the entropy bonus that is left at the end of pretraining.
    """

    algorithm: str
    observation: str
    reward: str
    hyperparameters: dict[str, Any]
    copies: int = 1
    episodes: tuple[float, ...] = ()
    horizon: int = EPISODE_STEPS
    knee: float = 30.0
    cooling: float = 1.0

    @classmethod
    def tuned(
        cls, algorithm: str, game: Game, protocol: str, observation: str | None, reward: str | None
    ) -> "Recipe":
        """The defaults of a protocol of defaults.toml, with the user's choices laid over them.

        Where those choices or the algorithm rule "belief" out, "pretrain" takes its place.
        """
        table = _DEFAULTS[as_choice(algorithm, "algorithm", ALGORITHMS)]
        if game.stakes and reward not in (None, "auto", "true", "none"):
            raise UnfitGameError(
                f"reward={reward!r} needs one fixed table; with stakes, use 'auto'"
            )
        on_belief = "belief" in table and observation in (None, "belief") and protocol != "online"
        if reward is not None and as_choice(reward, "reward", REWARDS) == "shaped":
            if not on_belief:
                raise InputError("reward='shaped' is for pretraining on observation='belief'")
            protocol = "belief"
        elif protocol == "belief" and not (on_belief and reward is None):
            protocol = "pretrain"
        layers = table | table[protocol]
        layers |= layers.get(reward, {})
        settings = {k: v for k, v in layers.items() if k not in (*_PROTOCOLS, "fictitious")}
        usual, paid = settings.pop("observation"), settings.pop("reward", "auto")
        observation = usual if observation is None else observation
        observing(plain_world(game), observation)  # Refuses a bad spec.
        ours = {key: settings.pop(key) for key in ("copies", "cooling") if key in settings}
        episodes = tuple(settings.pop("episodes", ()))
        return cls(algorithm, observation, reward or paid, settings, episodes=episodes, **ours)

    def within(self, steps: int, opponents: int = 1) -> "Recipe":
        """This recipe for so many steps: a short training has fewer copies, and starts at once.

        A long one can average more noise, so its shaped reward is tamed less, and is less biased.
        Each pair of an opponent and an episode length gets the same number of copies.
        """
        settings, groups = dict(self.hyperparameters), opponents * max(len(self.episodes), 1)
        copies = groups * max(1, min(self.copies, steps // _STEPS_PER_COPY) // groups)
        if self.algorithm == "dqn":
            settings["learning_starts"] = min(settings["learning_starts"], steps // 2)
        elif "batch_size" in settings:
            settings["batch_size"] = settings["batch_size"] * copies // self.copies
        knee = max(self.knee, _KNEE_PER_ROOT_STEP * steps**0.5)
        return replace(self, copies=copies, knee=knee, hyperparameters=settings)

    @property
    def world_reward(self) -> str:
        """The `reward` argument of the environment that `prepared` wraps."""
        return "none" if self.reward in ("fictitious", "shaped") else self.reward

    def prepared(self, env: Any, game: Game) -> Any:
        """A single or vector `env` with this observation and reward, rescaled to about [−½, ½]."""
        many = isinstance(env, VectorEnv)
        ours, theirs = (wrappers.vector, gym.wrappers.vector) if many else (wrappers, gym.wrappers)
        if self.reward == "fictitious":
            env = ours.FictitiousReward(env, rescaled=True)
        elif not many and self.reward in ("inferred", "estimate"):  # A run pays the default.
            env = ours.InferredReward(env) if self.reward == "inferred" else _Estimates(env, game)
        env = observing(env, self.observation)
        if self.reward == "shaped":
            return ShapedReward(env, self.horizon, self.knee)
        if self.reward == "none":
            return theirs.TransformReward(env, lambda reward: 0.0 * reward)
        if self.reward == "fictitious":
            return theirs.TransformReward(env, lambda reward: (reward - 0.5) / 10)
        if game.stakes:  # Their range is not known beforehand, so it is measured on the way.
            return theirs.NormalizeReward(env, gamma=0.0)
        floor, span = game.reward_floor, game.reward_span
        return theirs.TransformReward(env, lambda reward: (reward - floor) / span - 0.5)

    def new_model(self, env: Any, game: Game, seed: int) -> Any:
        """An untrained Stable-Baselines3 model on the CPU. In pretraining its rate falls."""
        from stable_baselines3.common.utils import LinearSchedule

        from pobe_agents.rl.network import BeliefFeatures, BeliefPolicy, GameFeatures, ScaledRows

        inputs = "MultiInput" if isinstance(env.observation_space, gym.spaces.Dict) else "Mlp"
        policy: Any = f"{inputs}{'Lstm' if self.algorithm == 'recurrent_ppo' else ''}Policy"
        settings = dict(self.hyperparameters)
        network = settings["policy_kwargs"] = dict(settings["policy_kwargs"])
        if self.reward == "shaped":
            policy = policy if self.algorithm == "dqn" else BeliefPolicy
            if shows_game(env.observation_space):
                network["features_extractor_class"] = GameFeatures
            else:
                network["features_extractor_class"] = BeliefFeatures
                tables = {"rewards": in_stakes(game), "signals": game.signals}
                network["features_extractor_kwargs"] = tables
        if game.stakes:
            network["features_extractor_class"] = ScaledRows
        if self.episodes:
            rate = settings["learning_rate"]
            settings["learning_rate"] = LinearSchedule(rate, _LAST_RATE * rate, 1)
        kind = resolve_name(ALGORITHMS[self.algorithm])
        return kind(policy, env, seed=seed, device="cpu", **settings)
