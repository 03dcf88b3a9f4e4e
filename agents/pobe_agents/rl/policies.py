"""Draw actions from a frozen policy."""

import inspect
from typing import Any

import numpy as np
from gymnasium import spaces

from pobe_agents.rl.layers import action_masks, is_sb3
from pobe_gym.arrays import Ints


class Sampler:
    """Samples one episode's actions from a Stable-Baselines3 model, for a batch of copies.

    It carries a recurrent policy's state. DQN's own `predict` tosses one exploration coin for
    the whole batch; here each copy tosses its own. A model that was trained without contexts
    plays a table without them. One that takes `action_masks` gets those of `env`.
    """

    def __init__(self, model: Any, rng: np.random.Generator, env: Any) -> None:
        self._model, self._rng, self._env = model, rng, env
        self._is_masked = "action_masks" in inspect.signature(model.predict).parameters
        self._state: Any = None
        self._is_plain = _is_plain(model)
        space = getattr(model, "observation_space", None)
        self._ignores_context = space is not None and not isinstance(space, spaces.Dict)

    def __call__(self, observations: Any) -> Ints:
        model = self._model
        if self._ignores_context and isinstance(observations, dict):
            observations = observations["signal"]
        if self._is_plain:
            return _drawn(model.policy, observations)
        parts = observations.values() if isinstance(observations, dict) else [observations]
        count = len(next(iter(parts)))
        exploration = getattr(model, "exploration_rate", None)
        starts = np.full(count, self._state is None)
        actions, self._state = model.predict(
            observations,
            state=self._state,
            episode_start=starts,
            deterministic=exploration is not None,
            **({"action_masks": action_masks(self._env)} if self._is_masked else {}),
        )
        if exploration is not None:
            wandering = self._rng.integers(model.action_space.n, size=count)
            actions = np.where(self._rng.random(count) < exploration, wandering, actions)
        return np.asarray(actions)

    def one(self, observation: Any) -> Any:
        """The action for a single environment's observation."""
        if isinstance(observation, dict):
            return self({key: np.asarray(part)[None] for key, part in observation.items()})[0]
        return self(np.asarray(observation)[None])[0]


def _is_plain(model: Any) -> bool:
    """Whether `model` is a stock feed-forward actor, or ours, on the CPU and over flat features."""
    if not is_sb3(model, "base_class", "BaseAlgorithm"):
        return False
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.policies import ActorCriticPolicy
    from stable_baselines3.common.torch_layers import FlattenExtractor

    from pobe_agents.rl.network import BeliefPolicy

    policy = model.policy
    stock = (
        type(policy) is ActorCriticPolicy and policy.features_extractor_class is FlattenExtractor
    )
    return (
        (stock or type(policy) is BeliefPolicy)
        and type(model).predict is BaseAlgorithm.predict
        and model.device.type == "cpu"
        and isinstance(model.action_space, spaces.Discrete)
        and isinstance(model.observation_space, spaces.Box)
        and len(model.observation_space.shape) == 1
    )


def _drawn(policy: Any, observations: Any) -> Ints:
    """The draws of `predict`, without its checks, which cost several times the network."""
    import torch

    with torch.inference_mode():
        features = policy.pi_features_extractor(torch.tensor(observations, dtype=torch.float32))
        logits = policy.action_net(policy.mlp_extractor.forward_actor(features))
        return torch.multinomial(logits.softmax(dim=1), 1, replacement=True).numpy()[:, 0]


def play_frozen(model: Any, env: Any, horizon: int, rng: np.random.Generator) -> None:
    """Take `horizon` sampled steps in one environment."""
    sample = Sampler(model, rng, env)
    observation, _ = env.reset()
    for _ in range(horizon):
        observation = env.step(int(sample.one(observation)))[0]
