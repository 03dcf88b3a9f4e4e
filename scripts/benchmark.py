"""Measure speed as ratios to baselines taken in the same run; print the table of docs/speed.md.

Times are CPU time on one thread after warm-up, and the best of three, except where a row says
wall time. Each baseline is measured right beside its row.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.optimize import linprog
from threadpoolctl import threadpool_limits

from manual_tables import table
from pobe_agents import compare
from pobe_gym import Game, envelopes, load_game
from pobe_gym.arrays import Floats

Row = tuple[str, str, float, str]
"""What was measured, the unit, the ratio, and its goal."""

SMALL_GAMES = ["apple_tasting", "dynamic_pricing", "random(actions=5, outcomes=5)"]
RUNNER_ROWS = [
    (["algorithm1", "convex"], ["treatment", "routing"], 10**7, 150),
    (["certificate", "feedexp3", "exp3", "cbp", "randcbp"], SMALL_GAMES, 10**6, 20),
    (["bpm_ts", "tspm", "ids"], SMALL_GAMES, 10**5, 2),
    (["pm_dmed", "exo"], SMALL_GAMES, 10**5, 0.5),
]


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """The least of three timings, after one run to warm up."""
    timings = []
    for _ in range(4):
        started = clock()
        work()
        timings.append(clock() - started)
    return min(timings[1:])


def step_rate(env_id: str, steps: int = 30_000) -> float:
    """Steps a second through `gym.make`, resets included."""
    env = gym.make(env_id)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(2, size=steps).tolist()

    def play() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return steps / seconds(play)


def vector_rate(env_id: str, mode: str, steps: int) -> float:
    """Vector steps a second with 1,024 copies, autoresets included."""
    env = gym.make_vec(env_id, 1024, vectorization_mode=mode)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(2, size=(steps, 1024))

    def play() -> None:
        for batch in actions:
            env.step(batch)

    return steps / seconds(play)


def environments() -> Iterator[Row]:
    """The single and the vector environment."""
    ours = "pobe/Treatment-v0"
    yield "one step of Treatment", "F", step_rate(ours) / step_rate("FrozenLake-v1"), "≥ 4"
    native = vector_rate(ours, "vector_entry_point", 3003)
    what = "native vector environment, 1,024 copies"
    yield what, "`SyncVectorEnv`", native / vector_rate(ours, "sync", 30), "≥ 100"
    yield (
        what,
        "native CartPole",
        native / vector_rate("CartPole-v1", "vector_entry_point", 3003),
        "≥ 2",
    )


def runner() -> Iterator[Row]:
    """Whole calls of `compare` with one seed, in the slowest of each row's cases."""
    for agents, games, horizon, goal in RUNNER_ROWS:
        call = partial(compare, horizon=horizon, seeds=1, jobs=1, progress=False)
        for agent in agents:
            cases = [(game, rival) for game in games for rival in ("stationary", "reactive")]
            slowest = max(seconds(partial(call, agents=[agent], cases=[case])) for case in cases)
            what = f"`compare`: `{agent}`, T = 10^{np.log10(horizon):.0f}"
            yield what, "F", horizon / slowest / step_rate("FrozenLake-v1"), f"≥ {goal}"


def linprog_envelope(game: Game, point: Floats, *, convex: bool) -> None:
    """The POBE or the convex envelope at one point, by one `linprog` call."""
    blocks = len(game.channels) if convex else 1
    laws = np.hstack(list(game.channels)) if convex else game.visible_basis
    ceilings = [
        np.kron(np.eye(blocks), part) for part in (game.rewards, -np.ones((game.n_actions, 1)))
    ]
    answer = linprog(
        np.r_[np.zeros(laws.shape[1]), np.ones(blocks)],
        A_ub=np.hstack(ceilings),
        b_ub=np.zeros(blocks * game.n_actions),
        A_eq=np.hstack([laws, np.zeros((len(laws), blocks))]),
        b_eq=point if convex else laws @ point,
    )
    assert answer.status == 0


def envelope_ratio(game: Game, count: int, *, convex: bool) -> float:
    """Points a second in a batch, over points a second by `linprog`."""
    size = game.n_signals if convex else game.n_outcomes
    points = np.random.default_rng(0).dirichlet(np.ones(size), count)

    def one_by_one() -> None:
        for point in points[:100]:
            linprog_envelope(game, point, convex=convex)

    batch = partial(envelopes.convex if convex else envelopes.pobe, game, points)
    return (seconds(one_by_one) / 100) / (seconds(batch) / count)


def envelope_batches() -> Iterator[Row]:
    """Batches of points."""
    unit = "one `linprog` a point"
    for name in ("pobe", "convex"):
        games = map(load_game, ("treatment", "routing"))
        ratio = min(envelope_ratio(game, 10**5, convex=name == "convex") for game in games)
        yield f"`{name}` on 10^5 points, the slower of the paper's games", unit, ratio, "≥ 1,000"
    game = load_game("random(actions=30, outcomes=30, signals=8, kind='one_channel')")
    ratio = envelope_ratio(game, 1000, convex=False)
    yield "`pobe` on 1,000 points, 30×30 of rank 8", unit, ratio, "≥ 8"


def wall_time(command: list[str]) -> float:
    """The seconds that a command takes. It may cache bytecode, as installed packages have."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, env=environment, check=True)
    return time.perf_counter() - started


def peak_memory(command: list[str]) -> int:
    """A command's peak memory. A child inherits its parent's peak, so a small parent starts it."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", parent, *command]))


def comparison(**arguments: Any) -> list[str]:
    """The command that runs `certificate` on Routing in a new process."""
    call = f"compare(['routing'], ['certificate'], ['stationary'], progress=False, **{arguments!r})"
    return [sys.executable, "-c", f"from pobe_agents import compare; {call}"]


def scaling() -> Iterator[Row]:
    """Whole processes."""
    pobe = str(Path(sys.executable).with_name("pobe"))
    for argument in ("--help", "list"):
        commands = [pobe, argument], [sys.executable, "-c", "import gymnasium"]
        ours, baseline = (seconds(partial(wall_time, c), time.perf_counter) for c in commands)
        yield f"wall time of `pobe {argument}`", "`import gymnasium`", ours / baseline, "≤ 2"
    for size in (60, 240):
        one, two = (wall_time(comparison(horizon=10**7, seeds=size, jobs=n)) for n in (1, 2))
        yield f"wall speed of {size} equal jobs on two workers", "one worker", one / two, "≥ 1.7"
    call = partial(compare, ["routing"], ["certificate"], ["stationary"], jobs=1, progress=False)
    ratio = seconds(partial(call, seeds=200)) / seconds(partial(call, seeds=20))
    yield "time for 200 seeds", "that for 20", ratio, "≤ 11"
    short, long = (peak_memory(comparison(horizon=10**n, seeds=1, jobs=1)) for n in (6, 9))
    yield "peak memory at T = 10^9", "that at 10^6", long / short, "≤ 1.2"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (environments, runner, envelope_batches, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    chosen = parser.parse_args().only or parts
    with threadpool_limits(1):
        print(f"F = {step_rate('FrozenLake-v1'):,.0f} steps a second\n")
        measured = [row for name in chosen for row in parts[name]()]
    cells = [
        [what, f"{ratio:,.{2 * (ratio < 100)}f}", unit, goal]
        for what, unit, ratio, goal in measured
    ]
    print(table(["what", "measured", "times", "goal"], cells))
