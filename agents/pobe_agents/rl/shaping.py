"""A reward that pays for information at once, so that a short discount can learn to buy it."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from pobe_agents.rl.layers import autoreset_mode, episode_lengths
from pobe_agents.rl.observations import observation_of, shows_game
from pobe_gym import Game, InputError, wrappers
from pobe_gym.arrays import Floats
from pobe_gym.inputs.checks import as_count, as_number
from pobe_gym.seeding import Stream, generator

_DRAWS, _FEW_DRAWS = 2000, 64
_LARGEST = 1e6  # Keeps squares finite in float32; a larger loss is avoided no less.
_GAP_KNEE = 10.0
_PAY_UNIT = 10.0  # Keeps the values that the critic learns near 1.


def in_stakes(game: Game) -> Floats:
    """The rewards (A, B) less those of the best constant action, in units of what is at stake.

    The stake is what knowing q adds to that action's reward, on average over a uniform q. Unlike
    the range of the rewards, it ignores a ruinous action that nobody would play.
    """
    return np.asarray(each_in_stakes(game.rewards[None], _DRAWS)[0])


def each_in_stakes(rewards: Floats, draws: int = _FEW_DRAWS) -> Floats:
    """`in_stakes` for the rewards (N, A, B) of N games, with the mean over so many draws of q."""
    best = rewards[np.arange(len(rewards)), rewards.mean(axis=2).argmax(axis=1)]
    excess = rewards - best[:, None]
    mixes = generator(0, Stream.TRAINING).dirichlet(np.ones(rewards.shape[2]), draws)
    gains, gaps = (excess @ mixes.T).max(axis=1).mean(axis=1), -excess.mean(axis=2)
    spans = np.ptp(rewards, axis=(1, 2))[:, None]
    least_gaps = np.where(gaps > 0, gaps, np.where(spans > 0, spans, 1.0)).min(axis=1)
    stakes = np.where(gains > 0, gains, least_gaps)[:, None, None]
    return np.asarray((excess / stakes).clip(-_LARGEST, _LARGEST))


class ShapedReward(VectorWrapper):
    """Pays what an action's signal teaches, less what the action gives up, over `Belief`.

    Let m_t(a) be action a's mean reward under the belief before round t, and g the action
    that is then best. In an episode of T rounds, round t pays

        (T − t) · (max m_{t+1} − m_{t+1}(g)) − (m_t(g) − m_t(a)).

    The posterior mean is a martingale, so under the prior these terms have the same expected
    sum as the true rewards, but for a constant. The first is a sample of the knowledge gradient
    (Ryzhov, Powell and Frazier 2012). To tame their noise, each term x is paid as
    knee·ln(1 + x/knee), in the units of `in_stakes`.

    Args:
        env: A vector `Belief` that resets in the same step. Its games may be redrawn.
        horizon: T; by default the time limit. Episodes that are cut sooner are paid as if they
            would go on.
        knee: That of the first term.
    """

    def __init__(
        self, env: VectorEnv[Any, Any, Any], horizon: int | None = None, knee: float = 30
    ) -> None:
        space = env.single_observation_space
        same_step = autoreset_mode(env) is AutoresetMode.SAME_STEP
        if not (
            same_step
            and (isinstance(space, Box) or shows_game(space))
            and observation_of(space) == "belief"
        ):
            raise InputError(
                "ShapedReward wraps a vector Belief, with no contexts, of an environment made "
                'with autoreset_mode="SameStep"'
            )
        super().__init__(env)
        self._horizon = episode_lengths(env)[0] if horizon is None else as_count(horizon, "horizon")
        self._table = None if shows_game(space) else in_stakes(wrappers.vector.game_of(env)).T
        self._knee = as_number(knee, "knee", low=1e-9)
        self._copies = np.arange(self.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        beliefs, info = self.env.reset(seed=seed, options=options)
        self._means, self._left = self._means_under(beliefs), np.full(self.num_envs, self._horizon)
        return beliefs, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        beliefs, _, terminated, truncated, info = self.env.step(actions)
        before, self._means = self._means, self._means_under(beliefs)
        after, ended = self._means.copy(), terminated | truncated
        if ended.any():
            after[ended] = self._means_under(_stacked(info["final_obs"][ended]))
        greedy = (self._copies, before.argmax(axis=1))
        taught = np.maximum(self._left - 1, 0) * (after.max(axis=1) - after[greedy])
        given_up = before[greedy] - before[self._copies, actions]
        self._left = np.where(ended, self._horizon, self._left - 1)
        paid = self._knee * np.log1p(taught / self._knee) - _GAP_KNEE * np.log1p(
            given_up / _GAP_KNEE
        )
        return beliefs, paid / _PAY_UNIT, terminated, truncated, info

    def _means_under(self, beliefs: Any) -> Floats:
        if self._table is not None:
            return np.asarray(beliefs[:, : len(self._table)] @ self._table)
        tables = each_in_stakes(beliefs["rewards"])
        return np.asarray(np.einsum("nab,nb->na", tables, beliefs["signal"][:, : tables.shape[2]]))


def _stacked(observations: Any) -> Any:
    if isinstance(observations[0], dict):
        return {key: np.stack([own[key] for own in observations]) for key in observations[0]}
    return np.stack(observations)
