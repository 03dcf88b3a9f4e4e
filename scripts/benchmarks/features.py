"""Each feature through each interface, at one size and at ten times that."""

from collections import deque
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measuring import Bench, Work, figure
from manual_tables import table
from pobe_agents import compare, load_agent, make_agent, open_agent, run, worst_case
from pobe_gym import load_game

GAME = load_game("random(actions=4, outcomes=4, seed=11, kind='deterministic')")
AGENT = "certificate"
_SIGNALS = GAME.signals.argmax(axis=2)


class Feature(NamedTuple):
    """`work(size)` plays or reads `rounds_each` rounds for each unit of its size."""

    what: str
    work: Work
    size: int
    unit: str = "rounds"
    rounds_each: int = 1


def _decide_and_learn(rounds: int) -> None:
    agent, waiting, signals = make_agent(AGENT, GAME, seed=0), deque[Any](), _SIGNALS.tolist()
    for now in range(rounds):
        waiting.append(agent.decide())
        if len(waiting) > rounds // 50:
            decision = waiting.popleft()
            agent.learn(decision.id, signals[decision.action][now % 7 % GAME.n_outcomes])


def _warm_start(rows: int) -> None:
    actions, outcomes = np.random.default_rng(0).integers(GAME.rewards.shape, size=(rows, 2)).T
    signals = np.array(GAME.signal_names)[_SIGNALS[actions, outcomes]]
    log = pd.DataFrame({"action": np.array(GAME.action_names)[actions], "signal": signals})
    make_agent(AGENT, GAME, seed=0).warm_start(log)


def _save_and_load(open_decisions: int) -> None:
    agent = make_agent(AGENT, GAME, seed=0)
    for _ in range(open_decisions):
        agent.decide()
    with TemporaryDirectory() as folder:
        agent.save(Path(folder, "agent.pobe"))
        load_agent(Path(folder, "agent.pobe"))


def _shared_record(rounds: int) -> None:
    with TemporaryDirectory() as folder, open_agent(Path(folder, "agent.db"), AGENT, GAME) as agent:
        for now in range(rounds):
            decision = agent.decide()
            agent.learn(decision.id, int(_SIGNALS[decision.action, now % 7 % GAME.n_outcomes]))


def _compare(horizon: int, seeds: int = 1, opponent: str = "stationary", **more: Any) -> None:
    compare(
        [GAME], [AGENT], [opponent], horizon=horizon, seeds=seeds, jobs=1, progress=False, **more
    )


def _stored(seeds: int) -> None:
    with TemporaryDirectory() as folder:
        _compare(10_000, seeds, out=folder, report=False)


def _worst_case(horizon: int) -> None:
    worst_case(GAME, "exp3", max(horizon, 10), runs=300, seconds=600, progress=False)


FEATURES = [
    Feature("`decide` and `learn`, a fiftieth of the decisions open", _decide_and_learn, 3000),
    Feature("`warm_start` from a DataFrame", _warm_start, 5000, "rows"),
    Feature("`decide`, then `save` and `load_agent`", _save_and_load, 2000, "open decisions"),
    Feature("`decide` and `learn` through `open_agent`", _shared_record, 300),
    Feature("`run(delay=300)`", partial(run, GAME, AGENT, "stationary", delay=300), 10**5),
    Feature(
        "`run` with one signal 300 to 600 rounds late",
        partial(run, GAME, AGENT, "stationary", delay={GAME.signal_names[0]: [300, 600]}),
        10**5,
    ),
    Feature("`run(batch=500)`", partial(run, GAME, AGENT, "stationary", batch=500), 10**5),
    Feature("`compare(delay=300)`", partial(_compare, delay=300), 10**5),
    *(
        Feature(f"`run` against `{opponent}`", partial(run, GAME, AGENT, opponent), 10**5)
        for opponent in ("drifting", "learner", "best_response")
    ),
    Feature("`compare` against `learner`", partial(_compare, opponent="learner"), 10**5),
    Feature("`compare(out=, report=False)`", _stored, 10, "seeds of 10,000 rounds", 10_000),
    Feature("`worst_case` of `exp3`, 300 runs", _worst_case, 1000, "rounds", 300),
]


def growth(bench: Bench) -> str:
    """The features of an agent that reads no rows."""
    return growth_table(bench, FEATURES)


def growth_table(bench: Bench, features: list[Feature]) -> str:
    """Time and memory should grow tenfold at most."""
    rows = []
    for what, work, size, unit, rounds_each in features:
        small, large = (rounds_each * bench.in_f(work, times * size) for times in (1, 10))
        memory = [figure(bench.peak_mib(work, times * size)) for times in (1, 10)]
        slowing = figure(10 * small / large, most=12)
        rows.append([what, f"{size:,} {unit}", figure(small), figure(large), slowing, *memory])
    headings = ["size", "F", "F at ten times", "growth in time", "peak MiB", "at ten times"]
    return table(["what", *headings], rows)
