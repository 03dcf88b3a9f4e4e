"""Measure every agent on every game of experiments/leaderboard.toml, and write the leaderboard.

Each pair of a game and an agent is one job, kept in runs/leaderboard under a hash of its settings
and of pobe-gym's source. Running again therefore measures only what is missing.
"""

import argparse
import hashlib
import json
import time
import tomllib
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from rich.progress import track

from leaderboard_page import OURS, write_figures, write_page
from pobe_agents import make_agent, read_experiment, run, worst_case
from pobe_agents.experiments.source_code import LOADED_SOURCE
from pobe_gym import UnfitGameError
from pobe_gym.inputs.files import write_whole

ROOT = Path(__file__).parent.parent
SEARCH_SECONDS = 8  # Of CPU time, turned into runs, so that a busy machine searches no less.
SEARCH_RUNS = (150, 1000)  # The least and the most.
CHALLENGED = 4  # In each game, the best agents that also meet the others' worst opponents.
HEATS = ((3, 4), (12, 1))  # The seeds of each heat among those opponents, and how many go on.


def regrets(game: str, agent: str, opponent: str, horizon: int, seeds: range) -> list[float]:
    """The final POBE regret on each seed."""
    histories = (run(game, agent, opponent, horizon, seed) for seed in seeds)
    return [history.scores(False)["pobe_regret"][-1] for history in histories]


def measure(game: str, agent: str, horizon: int, seeds: int, folder: Path) -> dict[str, Any] | None:
    """The agent's regrets against stationary opponents and its worst one; `None` if it is unfit."""
    try:
        if make_agent(agent, game).privileged:
            return None
    except UnfitGameError:
        return None
    settings = [game, agent, horizon, seeds, SEARCH_SECONDS, SEARCH_RUNS, LOADED_SOURCE]
    key = hashlib.sha256(repr(settings).encode()).hexdigest()
    file = folder / f"{key[:24]}.json"
    if not file.exists():
        started = time.process_time()
        usual = regrets(game, agent, "stationary", horizon, range(seeds))
        runs = int(np.clip(SEARCH_SECONDS * seeds / (time.process_time() - started), *SEARCH_RUNS))
        found = worst_case(game, agent, horizon, seconds=1e9, runs=runs, progress=False)
        worst = [timeline.regret[-1] for timeline in found.timelines.values()]
        figures = {"stationary": usual, "worst": worst, "opponent": found.opponent}
        write_whole(file, json.dumps(figures | {"tried": found.tried}))
    return {"game": game, "agent": agent, **json.loads(file.read_bytes())}


def challenged(rows: list[dict[str, Any]], horizon: int, seeds: int) -> list[dict[str, Any]]:
    """One game's rows, once ours and the best agents have met every opponent found in it."""
    opponents, met = sorted({row["opponent"] for row in rows}), set[str]()

    def looks(row: dict[str, Any]) -> float:
        return float(max(np.mean(row["worst"]), np.mean(row["stationary"])))

    while True:
        due = [*sorted(rows, key=looks)[:CHALLENGED], *(r for r in rows if r["agent"] == OURS)]
        row = next((row for row in due if row["agent"] not in met), None)
        if row is None:
            return rows
        met.add(row["agent"])
        game, agent = row["game"], row["agent"]
        shows_mix = make_agent(agent, game).shares_mix
        field = [spec for spec in opponents if shows_mix or spec != "best_response"]
        for count, places in HEATS:
            heat = range(1000 * count, 1000 * count + count)
            means = {spec: np.mean(regrets(game, agent, spec, horizon, heat)) for spec in field}
            field = sorted(field, key=lambda spec: -means[spec])[:places]
        if field[0] != row["opponent"]:
            fresh = regrets(game, agent, field[0], horizon, range(10**6, 10**6 + seeds))
            if np.mean(fresh) > np.mean(row["worst"]):
                row |= {"worst": fresh, "opponent": field[0]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=-1, help="worker processes: one per core")
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "leaderboard")
    options = parser.parse_args()
    grid = read_experiment(ROOT / "experiments" / "leaderboard.toml")
    tuned = tomllib.loads((ROOT / "experiments" / "tuned_rivals.toml").read_text(encoding="utf-8"))
    agents = dict.fromkeys([*grid["agents"], *tuned.values()])
    settings = int(grid["horizon"]), grid["seeds"], options.out
    calls = [joblib.delayed(measure)(g, a, *settings) for a in agents for g in grid["games"]]
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        finished = joblib.Parallel(options.jobs, return_as="generator")(calls)
        rows = [row for row in track(finished, "Measuring", len(calls)) if row]
        games = ([row for row in rows if row["game"] == game] for game in grid["games"])
        calls = [joblib.delayed(challenged)(own, *settings[:2]) for own in games]
        rows = [row for own in joblib.Parallel(options.jobs)(calls) for row in own]
    write_figures(pd.DataFrame(rows))
    write_page(settings[0])
