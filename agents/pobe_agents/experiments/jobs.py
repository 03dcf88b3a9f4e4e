"""One run as a unit of work."""

import copy
import time
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.runner import run
from pobe_agents.engine.timing import Timing
from pobe_agents.scoring.record import JobData
from pobe_gym import Game, PobeError
from pobe_gym.compiler import compile_seconds
from pobe_gym.errors import RankWarning
from pobe_gym.inputs.specs import Spec
from pobe_gym.opponents import Opponent

PATH_SIGNALS = 3
"""With at most this many signals, a job also keeps π_t, for the report's picture."""


@dataclass(frozen=True, eq=False)
class Contest:
    """Everything that a worker needs for a run, but the seed."""

    game: Game
    opponent: Opponent
    agent: type
    spec: Spec
    horizon: int
    convex_regret: bool | None
    seed_offset: int
    timing: Timing

    def new_agent(self, seed: int) -> Any:
        """The agent of the run with this seed. It shares no argument with another run's."""
        return copy.deepcopy(self.spec).build(self.agent, self.game, seed=seed)


class Job(NamedTuple):
    """One run. `key` names its content, and `owns_loop` marks the slow RL baselines."""

    key: str
    contest: Contest
    seed: int
    owns_loop: bool


class Failure(NamedTuple):
    """What a job raised."""

    error: str
    traceback: str


Finished = tuple[str, JobData | Failure]
"""A job's key and its result."""


def execute(contest: Contest, seed: int) -> JobData | Failure:
    """Play the run, and return its checkpoints as plain data, or what it raised."""
    try:
        agent = contest.new_agent(seed)
        started = _playing_seconds()
        world_seed = (contest.seed_offset + seed) % 2**63
        history = run(
            contest.game,
            agent,
            contest.opponent,
            contest.horizon,
            world_seed,
            **contest.timing._asdict(),
        )
        seconds = _playing_seconds() - started
        with warnings.catch_warnings(action="ignore", category=RankWarning):  # Reports say it once.
            scores = history.scores(contest.convex_regret)
    except (Exception, SystemExit) as error:
        return Failure(_cause(error), traceback.format_exc())
    data: JobData = {"t": history.t.tolist(), "seconds": seconds}
    data |= {name: column.tolist() for name, column in scores.items() if np.isfinite(column).all()}
    data["action_counts"] = history.action_counts.tolist()
    if contest.game.n_signals <= PATH_SIGNALS:
        data["signal_counts"] = history.signal_counts.tolist()
    return data


def _playing_seconds() -> float:
    """This thread's CPU time so far, less what it spent on compiling or loading machine code."""
    return time.thread_time() - compile_seconds()


def _cause(error: BaseException) -> str:
    if isinstance(error, PobeError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
