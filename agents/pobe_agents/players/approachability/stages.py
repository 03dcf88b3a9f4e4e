"""Algorithm 1, the convex Bayes envelope player, and Blackwell's player."""

import copy
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pobe_agents.engine.loop import Arena, commit_nothing, play_decisions, play_rounds
from pobe_agents.players.approachability.target import (
    MOST_ERROR,
    Target,
    make_target,
    project,
    steer,
)
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.fit import Limit, Requirement, one_table
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import kernel, routine
from pobe_gym.errors import SolverError
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number


def _channels(game: Game) -> int:
    return int(game.channel_of.max()) + 1


def _projection_work(game: Game) -> int:
    """Channels × actions × outcomes × the lesser of those two."""
    return _channels(game) * game.rewards.size * min(game.n_actions, game.n_outcomes)


def _dimensions(game: Game) -> int:
    return min(game.n_signals, _channels(game) * game.n_outcomes)


_WORK = Limit("steps in solving a matrix game for each channel", _projection_work, 6 * 10**9)
_SIGNALS = Limit("signals", _dimensions, 1024)


class Ticket(NamedTuple):
    stage: Floats  # (1,): how many stages had ended when the decision was made


class Stage(NamedTuple):
    """What has been heard of one stage."""

    mix: Floats  # (A,): as it was played
    signal_counts: Ints  # (S,)
    logged_actions: Ints  # (A,): of the rounds among those that the agent did not choose
    credited: Floats  # (1 + S,): its part of `totals`


class StageState(NamedTuple):
    mix: Floats
    ticket: Ticket
    status: Any  # the `stages` ended, and the `signals_left` in this one
    current: Stage
    previous: Stage  # Its late signals still count.
    totals: Floats  # (1 + S,): the reward in [0, 1] and each signal, over the stages ended


@kernel
def _commit(state: StageState, action: int) -> None:
    state.ticket.stage[0] = state.status[0].stages


@kernel
def _update(state: StageState, action: int, signal: int, reward: float, outcome: int) -> bool:
    status = state.status[0]
    age = status.stages - state.ticket.stage[0]
    if age >= 1:
        state.previous.signal_counts[signal] += age == 1
        return False
    state.current.signal_counts[signal] += 1
    state.current.logged_actions[action] += np.isnan(age)
    status.signals_left -= 1
    return bool(status.signals_left == 0)


@kernel
def _play(state: StageState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(_commit, _update, state, arena, start, stop)


class Algorithm1(CompiledAgent):
    """Algorithm 1 of Mannor and Shimkin (2003): approachability with a fictitious reward.

    Stage i repeats one mix until it has ⌈i^exponent⌉ signals, and is credited with the least
    reward that they allow. The next mix steers the average (reward, π) towards the set B, or
    towards C if the player's action affects the signals.

    A signal counts for the stage of its decision, unless two stages have ended since. A logged
    round counts for the current stage.
    """

    source = "Mannor and Shimkin (2003), Algorithm 1"
    guarantee = (
        "attains the POBE if actions do not affect signals (Theorem 2), "
        "and otherwise the convex Bayes envelope (Theorem 3)"
    )
    commit, update, play = _commit, _update, _play
    requirements: ClassVar[tuple[Requirement, ...]] = one_table, _WORK, _SIGNALS

    def __init__(self, game: GameLike, seed: int | None = None, exponent: float = 2) -> None:
        super().__init__(game, seed)
        game = self.game
        actions, signals = game.n_actions, game.n_signals
        self.exponent = as_number(exponent, "exponent", low=0, high=16)
        uniform = np.full(actions, 1 / actions)
        counts = (np.zeros(size, dtype=np.int64) for size in (signals, actions))
        stage = Stage(uniform.copy(), next(counts), next(counts), np.zeros(1 + signals))
        self.state = StageState(
            mix=uniform,
            ticket=Ticket(np.zeros(1)),
            status=record(stages=0, signals_left=1),
            current=stage,
            previous=copy.deepcopy(stage),
            totals=np.zeros(1 + signals),
        )

    @property
    def stages(self) -> int:
        """How many stages have ended."""
        return int(self.state.status[0].stages)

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
        target = make_target(self.game)
        project(target, target.nearest, np.minimum(self._average(), 1.0))
        return float(np.linalg.norm(target.nearest.offset))

    def solve(self) -> None:
        """End the stage (step 7) and choose the next one's mix (steps 3 to 5)."""
        state, status = self.state, self.state.status[0]
        state.current.mix[:] = state.mix
        for stage in (state.previous, state.current):
            if (stage.signal_counts != stage.credited[1:]).any():
                state.totals[:] -= stage.credited
                stage.credited[:] = np.r_[self._stage_reward(stage), stage.signal_counts]
                state.totals[:] += stage.credited
        for older, newer in zip(state.previous, state.current, strict=True):
            older[:], newer[:] = newer, 0
        status.stages += 1
        status.signals_left = min(np.ceil(float(status.stages + 1) ** self.exponent), 2**62)
        target = make_target(self.game)
        steer(target, np.minimum(self._average(), 1.0), state.mix)
        self._check(target.error[0])

    def _average(self) -> Floats:
        return np.asarray(self.state.totals / self.state.totals[1:].sum())

    def _stage_reward(self, stage: Stage) -> float:
        """The least that the stage can have earned in all."""
        from pobe_gym.envelopes.fictitious import fictitious_reward  # Blackwell needs no SciPy.

        rounds, mix = stage.signal_counts.sum(), stage.mix
        if len(self.game.channels) > 1:  # The signals then depend on what was really played.
            mix = mix + (stage.logged_actions - stage.logged_actions.sum() * mix) / rounds
        return float(rounds * fictitious_reward(self.game, mix, stage.signal_counts))

    def _check(self, error: float) -> None:
        if error > MOST_ERROR:
            raise SolverError("the projection onto the target did not pass its check")


class ConvexEnvelopePlayer(Algorithm1):
    """The convex envelope player of Theorem 3: Algorithm 1, under its name in section 4."""

    source = "Mannor and Shimkin (2003), Theorem 3"
    guarantee = "attains the convex Bayes envelope, which can lie well below the POBE"


class BlackwellState(NamedTuple):
    mix: Floats
    status: Any  # the `stages`, of one round each, and the `reward_floor` and `reward_span`
    totals: Floats  # (1 + S,): the reward in [0, 1], and each signal
    average: Floats  # (1 + S,)
    target: Target


@routine
def _steer_by_reward(
    state: BlackwellState, action: int, signal: int, reward: float, outcome: int
) -> bool:
    status = state.status[0]
    state.totals[0] += (reward - status.reward_floor) / status.reward_span
    state.totals[1 + signal] += 1
    status.stages += 1
    for index in range(len(state.totals)):
        state.average[index] = min(state.totals[index] / status.stages, 1.0)
    steer(state.target, state.average, state.mix)
    return bool(state.target.error[0] > MOST_ERROR)


@kernel
def _play_by_reward(state: BlackwellState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_steer_by_reward, state, arena, start, stop)


class BlackwellPlayer(Algorithm1):
    """Blackwell's player of Theorem 1: Algorithm 1 with the true reward and one-round stages."""

    source = "Mannor and Shimkin (2003), Theorem 1, after Blackwell (1956)"
    guarantee = "attains the same envelope as Algorithm 1, with regret of order √T"
    privileged = True
    commit, update, play = commit_nothing, _steer_by_reward, _play_by_reward
    requirements = one_table, _WORK._replace(most=2 * 10**7), _SIGNALS

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        super().__init__(game, seed, exponent=0)
        game, totals = self.game, self.state.totals
        status = record(stages=0, reward_floor=game.reward_floor, reward_span=game.reward_span)
        self.state = BlackwellState(self.state.mix, status, totals, 0 * totals, make_target(game))

    def solve(self) -> None:
        """Compiled code does all the work, and asks for Python only if a check fails."""
        self._check(self.state.target.error[0])
