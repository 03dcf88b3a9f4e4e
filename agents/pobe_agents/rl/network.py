"""The networks that read a `Belief` or a row. Saved models name them, so their form is fixed."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor
from torch import Tensor, nn

from pobe_agents.rl.shaping import each_in_stakes
from pobe_gym.arrays import Floats

_PER_ACTION = 7
_SHARED_WIDTH = 32
_ACTION_WIDTH = 16


class ScaledRows(CombinedExtractor):
    """A row's entries as sign(x)·ln(1 + |x|), since amounts of money would saturate the network.

    Each is then standardised by the running mean and variance of the batches that it has learnt on.
    """

    def __init__(self, observation_space: Any) -> None:
        super().__init__(observation_space)
        self.standardise = nn.BatchNorm1d(
            observation_space["context"].shape[0], momentum=None, affine=False
        )

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        rows = observations["context"].sign() * observations["context"].abs().log1p()
        if self.training and len(rows) > 1:
            self.standardise(rows)
        mean, variance = self.standardise.running_mean, self.standardise.running_var
        rows = nn.functional.batch_norm(rows, mean, variance).clip(-5, 5)
        return super().forward(observations | {"context": rows})


class BeliefFeatures(BaseFeaturesExtractor):
    """Fixed features of a belief: seven for each action, and then the belief itself, rescaled.

    An action's features give its gap to the best action on three scales; that gap over its
    standard deviation, on two; and how much its signal would tell, beside the most telling
    action's and as a logarithm. They treat the entries of q as uncorrelated.

    Args:
        rewards: From `in_stakes`, (A, B).
        signals: P(s | a, b), (A, B, S).
    """

    def __init__(self, observation_space: Any, rewards: Floats, signals: Floats) -> None:
        self.n_actions, outcomes = rewards.shape
        super().__init__(observation_space, _PER_ACTION * self.n_actions + 2 * outcomes)
        self._tables = _tables(rewards, signals)

    def forward(self, beliefs: Tensor) -> Tensor:
        # Nothing here is learnt, and NumPy is several times faster on a few rows.
        return torch.from_numpy(_features(beliefs.cpu().numpy(), self._tables)).to(beliefs.device)


class GameFeatures(BaseFeaturesExtractor):
    """`BeliefFeatures` where each observation holds its own game, as with `redraw=True`."""

    def __init__(self, observation_space: Any) -> None:
        self.n_actions, outcomes = observation_space["rewards"].shape
        super().__init__(observation_space, _PER_ACTION * self.n_actions + 2 * outcomes)

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        parts = {key: part.cpu().numpy() for key, part in observations.items()}
        tables = _tables(each_in_stakes(parts["rewards"]), parts["signals"])
        return torch.from_numpy(_features(parts["signal"], tables)).to(
            observations["signal"].device
        )


def _tables(rewards: Floats, signals: Floats) -> list[Any]:
    """What `_features` needs of one game or of N, in tables with the outcomes on the last axis."""
    laws = signals.swapaxes(-1, -2).reshape(*rewards.shape[:-2], -1, rewards.shape[-1])
    slopes, changes = (table - table.mean(axis=-1, keepdims=True) for table in (rewards, laws))
    return [table.astype(np.float32) for table in (rewards, slopes, slopes**2, laws, changes**2)]


def _products(table: Any, vectors: Any) -> Any:
    """Each of the N `vectors` times the one `table`, or times its own of N."""
    return vectors @ table.T if table.ndim == 2 else np.einsum("nrb,nb->nr", table, vectors)


def _features(beliefs: Any, tables: list[Any]) -> Any:
    rewards, slopes, squared_slopes, laws, squared_laws = tables
    count, (actions, size) = len(beliefs), rewards.shape[-2:]
    mean, spread = beliefs[:, :size], beliefs[:, size:]
    variance, means = spread * spread, _products(rewards, mean)
    best = np.arange(count), means.argmax(axis=1)
    gaps = means[best][:, None] - means
    shared = _products(slopes, variance * slopes[best if slopes.ndim == 3 else best[1]])
    gap_variances = _products(squared_slopes, variance) - 2 * shared + shared[best][:, None]
    z = gaps / np.sqrt(np.maximum(gap_variances, 1e-9))
    by_signal = _products(squared_laws, variance) / (_products(laws, mean) + 1e-3)
    telling = by_signal.reshape(count, actions, -1).sum(axis=2) + 1e-4
    near = np.exp(-np.minimum([20 * gaps, 2 * gaps, z, z / 4], 20, dtype=np.float32))
    far, most = 1 - np.log1p(gaps) / 2, telling.max(axis=1, keepdims=True)
    own = np.array([*near, far, telling / most, np.log(telling) / 4 + 1.5]).transpose(1, 2, 0)
    parts = [2 * own.reshape(count, -1) - 1, mean * size - 1, np.log(spread * size + 1e-3) + 1]
    return np.concatenate(parts, axis=1)


class _Heads(nn.Module):
    """Gives the logits and the critic's last layer. One small network scores every action."""

    def __init__(self, features: int, actions: int) -> None:
        super().__init__()
        self.latent_dim_pi, self.latent_dim_vf = actions, _SHARED_WIDTH
        self.situation = nn.Sequential(nn.Linear(features, _SHARED_WIDTH), nn.Tanh())
        self.from_situation = nn.Linear(_SHARED_WIDTH, _ACTION_WIDTH)
        self.from_action = nn.Linear(_PER_ACTION, _ACTION_WIDTH)
        self.identity = nn.Parameter(torch.zeros(actions, _ACTION_WIDTH))
        self.score = nn.Linear(_ACTION_WIDTH, 1)
        self.correction = nn.Linear(_SHARED_WIDTH, actions)
        self.critic = nn.Sequential(
            nn.Linear(features, _SHARED_WIDTH),
            nn.Tanh(),
            nn.Linear(_SHARED_WIDTH, _SHARED_WIDTH),
            nn.Tanh(),
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(features), self.forward_critic(features)

    def forward_actor(self, features: Tensor) -> Tensor:
        situation, actions = self.situation(features), self.latent_dim_pi
        own = features[:, : _PER_ACTION * actions].reshape(-1, actions, _PER_ACTION)
        hidden = self.from_action(own) + self.identity + self.from_situation(situation)[:, None]
        logits: Tensor = self.score(hidden.relu())[:, :, 0] + self.correction(situation)
        return logits

    def forward_critic(self, features: Tensor) -> Tensor:
        values: Tensor = self.critic(features)
        return values


class BeliefPolicy(ActorCriticPolicy):
    """An actor and critic over `BeliefFeatures`. What it learns of one action carries to all."""

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor: Any = _Heads(self.features_dim, self.features_extractor.n_actions)  # type: ignore[arg-type]

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        self.action_net = nn.Identity()
        for layer in (self.mlp_extractor.score, self.mlp_extractor.correction):
            self.init_weights(layer, gain=0.01)
        self.optimizer = self.optimizer_class(
            self.parameters(), **{"lr": lr_schedule(1), **self.optimizer_kwargs}
        )
