"""`contextual` on tables: its loss and its speed, beside those of the bandit tools."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from benchmarks.bandit_tools import as_lines, linucb, standardised, vowpal_wabbit
from benchmarks.measuring import ANY_GAME, Bench, figure, judged, stepping, stepping_together
from manual_tables import table
from pobe_agents import compare, make_agent, run
from pobe_gym import Game, load_game
from pobe_gym.arrays import Ints
from pobe_gym.opponents import Dataset

ORDERS = 5  # How many shuffles of each real table are played.
RIVAL = "randcbpside(scale=0.1)"  # At its published width it only explores on so few rows.
ROWS, COPIES = 10_000, 64


def guessing(classes: int) -> Game:
    """Guess the class, lose 1 for a miss, and hear only whether it was one."""
    misses = 1 - np.eye(classes, dtype=int)
    return Game.from_feedback(misses, losses=misses)


def _real_cases() -> Iterator[tuple[str, Game, pd.DataFrame, Ints]]:
    from sklearn import datasets

    rows, benign = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    yield "breast cancer, `apple_tasting`", load_game("apple_tasting"), rows, benign.to_numpy()
    rows, progress = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    fifths = np.asarray(pd.qcut(progress, 5, labels=False))
    yield "diabetes in fifths, `dynamic_pricing`", load_game("dynamic_pricing"), rows, fifths
    for name, load in (("wine", datasets.load_wine), ("digits", datasets.load_digits)):
        rows, classes = load(return_X_y=True, as_frame=True)
        yield f"{name}, guessing the class", guessing(classes.max() + 1), rows, classes.to_numpy()


def _losses(game: Game, rows: pd.DataFrame, outcomes: Ints) -> list[float]:
    source, numbers = Dataset(game, rows.assign(outcome=outcomes)), standardised(rows)
    played = [
        np.full(len(rows), game.rewards[:, outcomes].sum(axis=1).argmax()),
        *(vowpal_wabbit(game, as_lines(numbers), outcomes, squarecb=s) for s in (False, True)),
        linucb(game, numbers, outcomes),
        *(
            run(game, agent, source).trajectory[:, 0]
            for agent in (RIVAL, "contextual", "contextual_full")
        ),
    ]
    return [-game.rewards[actions, outcomes].mean() for actions in played]


def losses(bench: Bench) -> str:
    """The average loss on the tables that scikit-learn brings."""
    lines, rng = [], np.random.default_rng(0)
    for name, game, rows, outcomes in _real_cases():
        orders = [rng.permutation(len(rows)) for _ in range(bench.size(ORDERS))]
        means = np.mean([_losses(game, rows.iloc[order], outcomes[order]) for order in orders], 0)
        lines.append([name, f"{len(rows):,}", *(f"{mean:.3f}" for mean in means)])
    tools = ["best constant", "VW epsilon-greedy", "VW SquareCB", "LinUCB", f"`{RIVAL}`"]
    return table(["table and game", "rows", *tools, "`contextual`", "sees all"], lines)


def made_up(rows: int, columns: int, outcomes: int) -> pd.DataFrame:
    """Normal columns, and an outcome that follows a softmax of them."""
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(rows, columns))
    scores = 2 * cells @ rng.normal(size=(columns, outcomes)) / columns**0.5
    drawn = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return pd.DataFrame(cells.round(4)).add_prefix("x").assign(outcome=drawn)


def _compared(game: Game, frame: pd.DataFrame, rounds: int) -> None:
    source = Dataset(game, frame[:rounds])
    compare([game], ["contextual"], [source], seeds=1, jobs=1, progress=False)


def _by_hand(game: Game, rows: list[Any], outcomes: list[int], rounds: int) -> None:
    agent, signals = make_agent("contextual", game), game.signals.argmax(axis=2).tolist()
    for row, outcome in zip(rows[:rounds], outcomes, strict=False):
        action = agent.act(row)
        agent.observe(action, signals[action][outcome])


def _against_tools(bench: Bench, game: Game, columns: int) -> Iterator[list[str]]:
    frame = made_up(ROWS, columns, game.n_outcomes)
    rows, outcomes = frame.drop(columns="outcome"), frame["outcome"].to_numpy()
    numbers = standardised(rows)
    lines = as_lines(numbers)
    theirs = bench.rate(lambda n: vowpal_wabbit(game, lines[:n], outcomes[:n], squarecb=True), ROWS)
    what = f"{game.n_outcomes} outcomes, {columns} columns"
    for way, work, least in (
        ("`contextual` under `compare`", partial(_compared, game, frame), 3),
        ("by hand", partial(_by_hand, game, rows.to_dict("records"), outcomes.tolist()), 1),
        ("LinUCB in NumPy", lambda n: linucb(game, numbers[:n], outcomes[:n]), 0),
    ):
        ratio = bench.rate(work, ROWS) / theirs
        yield [f"{what}: {way}", *judged(ratio, "Vowpal Wabbit", least=least), ""]


def _at_scale(bench: Bench) -> Iterator[list[str]]:
    game = load_game("loan")
    for rows, columns in ((10**5, 10), (10**6, 10), (2000, 500), (20_000, 500)):
        work = partial(_compared, game, made_up(bench.size(rows), columns, 2))
        speed, memory = bench.in_f(work, rows), figure(bench.peak_mib(work, rows))
        yield [f"`compare` on {rows:,} rows of {columns} columns", *judged(speed, "F"), memory]
    with TemporaryDirectory() as folder:
        made_up(bench.size(10**5), 10, 2).to_csv(path := Path(folder, "table.csv"), index=False)
        speed = bench.in_f(lambda _: Dataset(game, path), 10**5)
        yield ["reading a file of 100,000 rows", *judged(speed, "F, for each row"), ""]
    settings: dict[str, Any] = {"game": game, "opponent": Dataset(game, made_up(ROWS, 10, 2))}
    speed = bench.in_f(stepping(gym.make(ANY_GAME, **settings)), ROWS)
    yield ["a step of the environment", *judged(speed, "F"), ""]
    speed = COPIES * bench.in_f(stepping_together(gym.make_vec(ANY_GAME, COPIES, **settings)), 900)
    yield [f"{COPIES} copies of it", *judged(speed, "F, for each copy's step"), ""]


def speeds(bench: Bench) -> str:
    """Rounds a second on made-up tables."""
    rows = [
        *_against_tools(bench, load_game("apple_tasting"), 20),
        *_against_tools(bench, load_game("dynamic_pricing"), 20),
        *_at_scale(bench),
    ]
    return table(["what", "measured", "times", "goal", "peak MiB"], rows)
