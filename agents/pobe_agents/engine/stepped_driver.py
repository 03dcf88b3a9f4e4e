"""Drive any agent against any opponent through the Gymnasium environment."""

from heapq import heappop, heappush
from typing import Any

import gymnasium as gym
import numpy as np

from pobe_agents.engine.history import History
from pobe_agents.engine.timing import Timing, arrival
from pobe_agents.engine.traits import traits_of
from pobe_gym import PartialMonitoringEnv
from pobe_gym.errors import PobeError
from pobe_gym.inputs.delays import delay_ranges, drawn_delay
from pobe_gym.opponents import Opponent, Source
from pobe_gym.seeding import Stream, generator
from pobe_gym.wrappers import DelayedSignals


class BlindEpisode(gym.Env[Any, int]):
    """One recorded, untruncated episode of `world`, without the hidden `info`.

    The run's seed is the only one: a learner's own `reset(seed=...)` changes nothing, and a
    later `reset` gives the current observation. Signals and rewards come `delay` rounds late.
    """

    def __init__(
        self, world: PartialMonitoringEnv, seed: int, history: History, delay: int
    ) -> None:
        self.game = world.game
        self.action_space, self.observation_space = world.action_space, world.observation_space
        self._world, self._history = world, history
        self._heard = DelayedSignals(world, delay) if delay else world
        self._signal: Any = self._heard.reset(seed=seed)[0]
        self._checkpoint = history.next_checkpoint

    @property
    def last_heard(self) -> tuple[int, int]:
        """The action and the signal that the wrappers learn from."""
        return self._heard.last_heard

    @property
    def context(self) -> Any:
        """The coming round's row, or `None`."""
        return self._world.context

    @property
    def stakes(self) -> Any:
        """The coming round's stakes, (K,)."""
        return self._world.stakes

    def action_masks(self) -> Any:
        """Which actions the budget allows in the coming round, (A,)."""
        return self._world.action_masks()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return self._signal, {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._checkpoint is None:
            raise PobeError("the agent played past the horizon")
        world, history = self._world, self._history
        if history.stakes.size:
            history.stakes[world.rounds] = world.stakes
        self._signal, reward, _, _, _ = self._heard.step(action)
        if len(history.trajectory):
            history.trajectory[world.rounds - 1] = world.recent[-1][:3]
        if world.rounds == self._checkpoint:
            history.record(world.pair_counts, world.signal_counts)
            self._checkpoint = history.next_checkpoint
        return self._signal, reward, False, False, {}


def drive_stepped(
    agent: Any, opponent: Opponent, seed: int, timing: Timing, history: History
) -> Source:
    """Fill `history` with the run of `agent` after `reset(seed=seed)`; return the source played."""
    traits, horizon = traits_of(agent), int(history.t[-1])
    reward = "true" if traits.privileged else "auto" if traits.owns_loop else "none"
    world = PartialMonitoringEnv(history.game, opponent, reward)
    ranges = delay_ranges(timing.delay, history.game.signal_names)
    # A step holds one signal, so in an agent's own loop each waits as long as the slowest.
    delay = int(ranges.max()) + timing.batch - 1 if traits.owns_loop else 0
    episode, source = BlindEpisode(world, seed, history, delay), world.source
    if traits.owns_loop:
        agent.play_episode(episode, horizon)
        if history.next_checkpoint is not None:
            raise PobeError(f"the agent stopped after {world.rounds} of {horizon} rounds")
        return source
    shows_mix, has_budget = source.reads == "mix" and traits.shares_mix, history.game.has_budget
    shows_context = (traits.takes_context or traits.takes_stakes) and source.columns is not None
    # An agent with ids gets each signal as it comes, for its own gate. Any other can tell signals
    # apart only by their order, so each of them waits for all earlier ones.
    waiting: list[tuple[int, int, int, tuple[int, int, int, float]]] = []
    rng, delays, due, number = generator(seed, Stream.DELAYS), ranges.tolist(), 0, 0
    is_prompt, is_random = timing.is_prompt, bool(np.ptp(ranges, axis=1).any())
    for played in range(1, horizon + 1):
        if shows_mix:
            source.mix = agent.policy()
        context = (world.context,) if shows_context else ()
        if traits.keeps_ids:
            limits = {"allowed": world.action_masks()} if has_budget else {}
            number, action, _ = agent.decide(*context, **limits)
        else:
            action = agent.act(*context)
        episode.step(action)
        last = world.recent[-1]
        if not is_prompt:
            low, high = delays[last[2]]
            delay = drawn_delay(low, high, rng.random() if is_random else 0.0)
            due = max(arrival(played, delay, timing.batch), 0 if traits.keeps_ids else due)
        heappush(waiting, (due, played, number, last))
        while waiting and waiting[0][0] <= played:
            *_, answered, (action, outcome, signal, earned) = heappop(waiting)
            hidden = {"reward": earned} if traits.privileged else {}
            if traits.privileged and traits.needs_outcome:
                hidden["outcome"] = outcome
            if traits.keeps_ids:
                agent.learn(answered, signal, **hidden)
            else:
                agent.observe(action, signal, **hidden)
    return source
