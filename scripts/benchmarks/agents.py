"""Rounds of each compiled agent, through each interface."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.measuring import Bench, figure
from manual_tables import table
from pobe_agents import compare, make_agent, run
from pobe_gym import Game, UnfitGameError, load_game

PAPER_GAMES = ["treatment", "routing"]
SMALL_GAMES = ["apple_tasting", "dynamic_pricing", "random(actions=5, outcomes=5)"]
MEDIUM_GAME = "dynamic_pricing(prices=15)"
PYTHON_ROUNDS = 20_000
MEDIUM_ROUNDS = 1000
# The agents, their games, the horizon in `compare`, and the goal there in F.
FIELD = [
    (["algorithm1", "convex"], PAPER_GAMES, 10**7, 150),
    (["blackwell"], PAPER_GAMES, 10**5, 1),
    (["certificate", "feedexp3", "exp3", "cbp", "randcbp"], SMALL_GAMES, 10**6, 20),
    (["lms", "hedge", "generalist"], SMALL_GAMES, 10**6, 0),
    (["rex3"], ["dueling_bandit"], 10**6, 0),
    (["bpm_ts", "tspm", "ids"], SMALL_GAMES, 10**5, 2),
    (["pm_dmed", "exo", "bobw"], SMALL_GAMES, 10**5, 0.5),
]


class Cycler:
    """An opponent as a user would write one."""

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        self.outcomes, self.round = game.n_outcomes, 0

    def play(self, last_action: int | None) -> int:
        self.round += 1
        return (self.round // 7 + (last_action or 0)) % self.outcomes


def by_hand(spec: str, game: Game, rounds: int) -> None:
    """Call `act` and `observe`, with signals that were drawn beforehand."""
    agent, rng = make_agent(spec, game, seed=0), np.random.default_rng(0)
    outcomes = rng.choice(game.n_outcomes, rounds, p=rng.dirichlet(np.ones(game.n_outcomes)))
    passed = game.signals.cumsum(axis=2)[:, outcomes, :-1] <= rng.random((rounds, 1))
    signals, rewards = passed.sum(axis=2).tolist(), game.rewards.tolist()
    privileged, hidden = agent.privileged, dict[str, Any]()
    for now, outcome in enumerate(outcomes.tolist()):
        action = agent.act()
        if privileged:
            hidden = {"reward": rewards[action][outcome], "outcome": outcome}
        agent.observe(action, signals[action][now], **hidden)


def _compared(agent: str, game: Game, opponent: str, horizon: int) -> None:
    compare([game], [agent], [opponent], horizon=horizon, seeds=1, jobs=1, progress=False)


def _row(bench: Bench, agent: str, games: list[Game], horizon: int, goal: float) -> list[str]:
    def slowest(works: list[Any], size: int, least: float = 0) -> str:
        rate = min(bench.rate(work, size) for work in works)
        return figure(rate / bench.frozen_lake(), least=least)

    cases = [(game, opponent) for game in games for opponent in ("stationary", "reactive")]
    cells = [
        slowest([partial(by_hand, agent, game) for game in games], PYTHON_ROUNDS, 1),
        slowest([partial(run, game, agent, Cycler) for game in games], PYTHON_ROUNDS, 0.5),
        slowest([partial(run, games[-1], agent, "stationary", delay=100)], horizon // 10),
        slowest([partial(_compared, agent, *case) for case in cases], horizon, goal),
    ]
    try:
        medium = slowest([partial(run, MEDIUM_GAME, agent, "stationary")], MEDIUM_ROUNDS)
    except UnfitGameError:
        medium = "refuses"
    target = f"10^{np.log10(horizon):.0f}" + (f", ≥ {goal:g}" if goal else "")
    return [f"`{agent}`", *cells, target, medium]


def _fits(agent: str, game: Game) -> bool:
    try:
        make_agent(agent, game)
    except UnfitGameError:
        return False
    return True


def rounds(bench: Bench) -> str:
    """A row for each agent, in F."""
    rows = []
    for agents, specs, horizon, goal in FIELD:
        for agent in agents:
            games = [game for game in map(load_game, specs) if _fits(agent, game)]
            rows.append(_row(bench, agent, games, horizon, goal))
    headings = ["by hand", "Python opponent", "`delay=100`", "`compare`"]
    return table(["agent", *headings, "its rounds and goal", "15 prices"], rows)
