"""`compare`: plan a grid of runs, and play it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pobe_agents.experiments.execution import run_plan
from pobe_agents.experiments.plan import make_plan
from pobe_agents.experiments.results import Results
from pobe_gym import PobeError
from pobe_gym.games import GameLike
from pobe_gym.inputs.files import FilePath


class JobsFailedError(PobeError):
    """Some jobs raised. `results` holds the others, and lists these in `results.failures`."""

    def __init__(self, results: Results) -> None:
        failures = results.record["failures"]
        lines = [
            "  {agent} on {game} against {opponent}, seed {seed}: ".format_map(failure)
            + (failure["error"].partition("\n")[0] if place else failure["error"])
            for place, failure in enumerate(failures[:20])
        ]
        super().__init__("\n".join([f"{len(failures)} of the runs failed:", *lines]))
        self.results = results


def compare(
    games: Iterable[GameLike] | None = None,
    agents: Iterable[Any] | None = None,
    opponents: Iterable[Any] | None = None,
    *,
    cases: Iterable[tuple[Any, ...]] | None = None,
    horizon: int | None = None,
    seeds: int | Iterable[int] | None = None,
    rl_seeds: int | None = None,
    delay: Any = 0,
    batch: int = 1,
    convex_regret: bool | None = None,
    full_information: bool | None = None,
    redraw: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: FilePath | None = None,
    report: bool = True,
    base: FilePath = ".",
    progress: bool = True,
) -> Results:
    """Play every agent on every game against every opponent, for each seed.

    Games, agents and opponents may be given as mappings from short labels to entries.

    With no games, agents, opponents or cases it plays the demo, which includes PPO, and so has
    only 6 seeds of 2,000 rounds by default.

    Args:
        games: Specs, game files or `Game`s; by default the paper's two.
        agents: Specs, classes, trained models, or functions from an observation to an action;
            by default ours and a few baselines.
        opponents: Specs, classes, objects or trained models; by default `stationary` (or
            `independent`, if outcomes have parts), `switching` and `coin_flip`.
        cases: (game, opponent) or (game, opponent, agents), in place of the cross product.
        horizon: Rounds per run; by default a replay's length, and otherwise 10,000.
        seeds: A count, or a list of seeds; by default 20.
        rl_seeds: How many of those the RL baselines run; by default all.
        delay: How many rounds late each signal reaches the agent: a number, a pair [low, high]
            to draw from, or a mapping from signals to either, as in `run`.
        batch: Signals reach the agent together, every so many rounds.
        convex_regret: Force that column on or off; by default the game's size decides.
        full_information: With contexts, whether to also run a model that sees every outcome,
            to be shown beside the ranking; by default, only if a report is drawn.
        redraw: Whether each seed has its own game. Each entry of `games` is then a function with
            a `seed` argument, its spec, or a list of games.
        jobs: Worker processes; by default one per core, unless the grid takes only a moment.
            Results do not depend on it.
        scheduler: The address of a Dask scheduler to run on.
        out: The folder for results and the report; `None` stores nothing.
        report: Whether to draw the report into `out`. The runs and `results.csv` are stored anyway.
        base: The folder that relative paths in games, opponents and agents start from.
        progress: Whether to show a progress bar on a terminal.

    Raises:
        JobsFailedError: after all other jobs have finished and been stored, if any job raised.
    """
    plan = make_plan(
        games,
        agents,
        opponents,
        cases=cases,
        horizon=horizon,
        seeds=seeds,
        rl_seeds=rl_seeds,
        delay=delay,
        batch=batch,
        convex_regret=convex_regret,
        full_information=(
            bool(out is not None and report) if full_information is None else full_information
        ),
        redraw=redraw,
        base=Path(base),
    )
    results = run_plan(
        plan, jobs=jobs, scheduler=scheduler, out=out, report=report, progress=progress
    )
    if results.record["failures"]:
        raise JobsFailedError(results)
    return results
