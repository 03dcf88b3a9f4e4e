"""Drive any agent against any opponent through the Gymnasium environment."""

import inspect
from typing import Any

import gymnasium as gym

from pobe_agents.engine.history import History
from pobe_agents.players.contracts import Agent, EpisodeAgent
from pobe_gym import PartialMonitoringEnv
from pobe_gym.errors import PobeError


class BlindEpisode(gym.Env[int, int]):
    """One recorded, untruncated episode of `world`, without the hidden `info`.

    The run's seed is the only one: a learner's own `reset(seed=...)` changes nothing, and a
    later `reset` gives the current observation.
    """

    def __init__(self, world: PartialMonitoringEnv, seed: int, history: History) -> None:
        self.game = world.game
        self.action_space, self.observation_space = world.action_space, world.observation_space
        self._world, self._history = world, history
        self._signal, _ = world.reset(seed=seed)
        self._checkpoint = history.next_checkpoint

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        return self._signal, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._checkpoint is None:
            raise PobeError("the agent played past the horizon")
        world, history = self._world, self._history
        self._signal, reward, _, _, _ = world.step(action)
        if len(history.trajectory):
            history.trajectory[world.rounds - 1] = world.recent[-1][:3]
        if world.rounds == self._checkpoint:
            history.record(world.pair_counts, world.signal_counts)
            self._checkpoint = history.next_checkpoint
        return self._signal, reward, False, False, {}


def drive_stepped(
    agent: Agent | EpisodeAgent, world: PartialMonitoringEnv, seed: int, history: History
) -> None:
    """Fill `history` with the run of `agent` on `world.reset(seed=seed)`."""
    episode = BlindEpisode(world, seed, history)
    horizon = int(history.t[-1])
    if isinstance(agent, EpisodeAgent):
        agent.play_episode(episode, horizon)
        if history.next_checkpoint is not None:
            raise PobeError(f"the agent stopped after {world.rounds} of {horizon} rounds")
        return
    privileged = getattr(agent, "privileged", False)
    wanted = inspect.signature(agent.observe).parameters if privileged else ()
    for _ in range(horizon):
        episode.step(agent.act())
        action, outcome, signal, reward = world.recent[-1]
        hidden = {"reward": reward} if privileged else {}
        if "outcome" in wanted:
            hidden["outcome"] = outcome
        agent.observe(action, signal, **hidden)
