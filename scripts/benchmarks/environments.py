"""Steps of the environments, bare and wrapped."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from benchmarks.measuring import ANY_GAME, Bench, figure, judged, stepping, stepping_together
from manual_tables import table
from pobe_gym import wrappers
from pobe_gym.games import GAMES

COPIES = 1024
STEPS = 5000
EPISODE = 1001  # steps of a vector environment, with the one that resets it
SMALL = ["treatment", "random(actions=6, outcomes=7, seed=11)"]
LARGE = "dynamic_pricing(prices=100)"
OPPONENTS = ["drifting", "reactive", "learner"]
WRAPPERS: dict[str, dict[str, Any]] = {
    "PreviousAction": {},
    "SignalStatistics": {},
    "Belief": {},
    "DelayedSignals": {"delay": 100},
    "FictitiousReward": {},
    "InferredReward": {},
    "RecordRegret": {},
}

one = partial(gym.make, ANY_GAME)
many = partial(gym.make_vec, ANY_GAME, COPIES)


def steps(bench: Bench) -> str:
    """The environments with the default reward."""
    rows = [*_single(bench), *_vector(bench), *_stakes_and_redraw(bench)]
    return table(["what", "measured", "times", "goal"], rows)


def _single(bench: Bench) -> Iterator[list[str]]:
    def speed(**settings: Any) -> float:
        return bench.in_f(stepping(one(**settings)), STEPS)

    speeds = {name: speed(game=name) for name in GAMES}
    yield ["a step of Treatment", *judged(speeds["treatment"], "F", least=4)]
    yield ["a step of the slowest built-in game", *judged(min(speeds.values()), "F", least=2)]
    for prices in (100, 1000):
        game = f"dynamic_pricing(prices={prices})"
        yield [f"a step with {prices:,} prices", *judged(speed(game=game), "F")]
    for opponent in OPPONENTS:
        yield [f"a step of Treatment against `{opponent}`", *judged(speed(opponent=opponent), "F")]
    yield ["a step of Treatment in PettingZoo", *judged(bench.in_f(_two_sided, STEPS), "F")]


def _stakes_and_redraw(bench: Bench) -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(100 * rng.random((STEPS, 3)), columns=["age", "amount", "interest"])
    rows["outcome"] = rng.choice(["repaid", "default"], STEPS)
    games = "loan(gain='interest', loss='0.8 * amount')", "loan"
    for what, works, size in (
        ("a step", [stepping(one(game=game, opponent=rows)) for game in games], STEPS),
        (
            f"{COPIES:,} copies",
            [stepping_together(many(game=game, opponent=rows)) for game in games],
            EPISODE,
        ),
    ):
        staked, fixed = (bench.rate(work, size) for work in works)
        yield [
            f"{what} of a table with stakes",
            *judged(staked / fixed, "fixed rewards", least=0.75),
        ]
    for reward in ("estimate", "inferred"):
        make = partial(many, game="random(actions=4, outcomes=4)", reward=reward)
        drawn, fixed = (
            bench.rate(stepping_together(make(redraw=r)), EPISODE) for r in (True, False)
        )
        what = f'{COPIES:,} redrawn games, `reward="{reward}"`'
        yield [what, *judged(drawn / fixed, "one game", least=0.25)]


def _two_sided(steps: int) -> None:
    from pobe_gym.pettingzoo import parallel_env  # The other parts run without its extra.

    env = parallel_env("treatment", max_cycles=steps)
    env.reset(seed=0)
    for step in range(steps):
        env.step({"player": step % 2, "opponent": step // 2 % 2})


def _vector(bench: Bench) -> Iterator[list[str]]:
    what, native = f"{COPIES:,} copies of", bench.rate(stepping_together(many()), EPISODE)
    for name, env, size, least in (
        ("`SyncVectorEnv`", many(vectorization_mode="sync"), 20, 100),
        ("native CartPole", gym.make_vec("CartPole-v1", COPIES), EPISODE, 2),
    ):
        ratio = native / bench.rate(stepping_together(env), size)
        yield [f"{what} Treatment", *judged(ratio, name, least=least)]
    for name, env, size in (
        *((f"Treatment against `{spec}`", many(opponent=spec), EPISODE) for spec in OPPONENTS),
        ("Routing", many(game="routing"), EPISODE),
        ("100 prices", many(game=LARGE), 20),
    ):
        speed = COPIES * bench.in_f(stepping_together(env), size)
        yield [f"{what} {name}", *judged(speed, "F, for each copy's step")]


def wrapped_steps(bench: Bench) -> str:
    """Each wrapper, single and vector."""
    bare = {game: bench.rate(stepping_together(many(game=game)), EPISODE) for game in SMALL}
    rows = []
    for name, arguments in WRAPPERS.items():
        single, vector = (
            partial(getattr(kind, name), **arguments) for kind in (wrappers, wrappers.vector)
        )
        row = [f"`{name}`"]
        for game in [*SMALL, LARGE]:
            speed = bench.in_f(stepping(single(one(game=game))), STEPS)
            row.append(figure(speed, least=game in SMALL))
        for game in SMALL:
            share = bench.rate(stepping_together(vector(many(game=game))), EPISODE) / bare[game]
            row.append(figure(share, least=0.2))
        rows.append([*row, figure(bench.peak_mib(partial(_wrapped_large, vector), 10))])
    headings = ["Treatment, F", "random 6×7, F", "100 prices, F", "Treatment, share"]
    return table(["wrapper", *headings, "random 6×7, share", "100 prices, MiB"], rows)


def _wrapped_large(vector: Any, steps: int) -> None:
    stepping_together(vector(many(game=LARGE, reward="none")))(steps)
