"""Algorithm 1, the convex Bayes envelope player and Blackwell's player: one loop of stages."""

from typing import NamedTuple

import numpy as np

from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.approachability.target import Target
from pobe_agents.players.base import CompiledAgent
from pobe_gym.arrays import Floats, Ints
from pobe_gym.checks import as_number
from pobe_gym.envelopes.fictitious import fictitious_reward
from pobe_gym.games import GameLike


class StageState(NamedTuple):
    mix: Floats
    signal_counts: Ints  # in this stage
    rounds_left: Ints  # (1,)
    last_reward: Floats  # (1,): kept only if privileged


@kernel
def _update(state: StageState, action: int, signal: int, reward: float, outcome: int) -> bool:
    state.signal_counts[signal] += 1
    state.last_reward[0] = 0.0 if np.isnan(reward) else reward
    state.rounds_left[0] -= 1
    return bool(state.rounds_left[0] == 0)


@kernel
def _play(state: StageState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class Algorithm1(CompiledAgent):
    """Algorithm 1 of Mannor and Shimkin (2003): approachability with a fictitious reward.

    Stage i repeats one mix for ⌈i^exponent⌉ rounds, and is credited with the least reward that
    its signals allow. The next mix steers the average (reward, π) towards the set B, or
    towards C if the player's action affects the signals.

    Attributes:
        stages: How many stages have ended.
    """

    source = "Mannor and Shimkin (2003), Algorithm 1"
    guarantee = (
        "attains the POBE if actions do not affect signals (Theorem 2), "
        "and otherwise the convex Bayes envelope (Theorem 3)"
    )
    update, play = _update, _play

    def __init__(self, game: GameLike, seed: int | None = None, exponent: float = 2) -> None:
        super().__init__(game, seed)
        actions, signals = self.game.n_actions, self.game.n_signals
        self.exponent = as_number(exponent, "exponent", low=0, high=16)
        self.stages = 0
        self._target = Target(self.game)
        self._totals = np.zeros(1 + signals)
        self.state = StageState(
            mix=np.full(actions, 1 / actions),
            signal_counts=np.zeros(signals, dtype=np.int64),
            rounds_left=np.ones(1, dtype=np.int64),
            last_reward=np.zeros(1),
        )

    @property
    def fictitious_reward(self) -> float:
        """The average r̃ over the stages that have ended, in the game's units; NaN before any."""
        if not self.stages:
            return np.nan
        return float(self.game.reward_floor + self.game.reward_span * self._average()[0])

    @property
    def distance(self) -> float:
        """From (r̃, π) to the target after the last stage, with rewards rescaled to [0, 1]."""
        if not self.stages:
            return np.nan
        return float(np.linalg.norm(self._target.closest(self._average()) - self._average()))

    def solve(self) -> None:
        """End the stage (step 7) and choose the next one's mix (steps 3 to 5)."""
        counts = self.state.signal_counts
        self._totals[0] += counts.sum() * self._stage_reward()
        self._totals[1:] += counts
        self.stages += 1
        counts[:] = 0
        self.state.mix[:] = self._target.next_mix(self._average())
        self.state.rounds_left[0] = min(np.ceil((self.stages + 1) ** self.exponent), 2**62)

    def _average(self) -> Floats:
        return np.asarray(self._totals / self._totals[1:].sum())

    def _stage_reward(self) -> float:
        return fictitious_reward(self.game, self.state.mix, self.state.signal_counts)


class ConvexEnvelopePlayer(Algorithm1):
    """The player of Theorem 3: the same code as `Algorithm1`, under its name in section 4."""

    source = "Mannor and Shimkin (2003), Theorem 3"
    guarantee = "attains the convex Bayes envelope, which can lie well below the POBE"


class BlackwellPlayer(Algorithm1):
    """The player of Theorem 1: Algorithm 1 with the true reward and stages of one round."""

    source = "Mannor and Shimkin (2003), Theorem 1, after Blackwell (1956)"
    guarantee = "attains the same envelope as Algorithm 1, with regret of order √T"
    privileged = True

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        super().__init__(game, seed, exponent=0)

    def _stage_reward(self) -> float:
        return float(self.state.last_reward[0] - self.game.reward_floor) / self.game.reward_span
