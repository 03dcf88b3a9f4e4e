"""Run a comparison, resuming whatever its folder already holds."""

import warnings
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import joblib
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from pobe_agents.experiments.dispatch import dispatch
from pobe_agents.experiments.jobs import Failure, JobData
from pobe_agents.experiments.plan import Plan, job_key, make_plan
from pobe_agents.experiments.results import Results
from pobe_agents.experiments.store import Store
from pobe_agents.players.catalogue import AgentLike
from pobe_agents.players.contracts import EpisodeAgent
from pobe_gym import PobeError
from pobe_gym.checks import as_count
from pobe_gym.errors import RankWarning
from pobe_gym.files import FilePath
from pobe_gym.games import GameLike
from pobe_gym.opponents import OpponentLike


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
    agents: Iterable[AgentLike] | None = None,
    opponents: Iterable[OpponentLike] | None = None,
    *,
    cases: Iterable[tuple[Any, ...]] | None = None,
    horizon: int | None = None,
    seeds: int | Iterable[int] = 20,
    rl_seeds: int | None = None,
    convex_regret: bool | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: FilePath | None = None,
    base: FilePath = ".",
    progress: bool = True,
) -> Results:
    """Play every agent on every game against every opponent, for each seed.

    Args:
        games: Specs, game files or `Game`s; by default the paper's two.
        agents: Specs or classes; by default a small field that suits each game.
        opponents: Specs or objects; by default stationary, switching and coin flip.
        cases: (game, opponent) or (game, opponent, agents), in place of the cross product.
        horizon: Rounds per run; by default a replay's length, and otherwise 10,000.
        seeds: A count, or a list of seeds.
        rl_seeds: How many of those the RL baselines run: all, or 3 in the default field.
        convex_regret: Force that column on or off; by default the game's size decides.
        jobs: Worker processes; by default one per core. Results do not depend on it.
        scheduler: The address of a Dask scheduler to run on.
        out: The folder for results and the report; `None` stores nothing.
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
        convex_regret=convex_regret,
        base=Path(base),
    )
    return run_plan(plan, jobs=jobs, scheduler=scheduler, out=out, progress=progress)


def run_plan(
    plan: Plan, *, jobs: int | None, scheduler: str | None, out: FilePath | None, progress: bool
) -> Results:
    """Finish the plan's missing jobs, and write the report if there is a folder."""
    workers = joblib.cpu_count() if jobs in (None, -1) else as_count(jobs, "jobs", high=4096)
    if out is None:
        results = _finish(plan, None, workers, scheduler, progress)
    else:
        from pobe_agents.report import write_report  # Matplotlib is slow to import.

        store = Store(out)
        with store.locked():
            store.adopt(plan)
            results = _finish(plan, store, workers, scheduler, progress)
            store.write_record(plan.record)
            write_report(results, store.folder)
    for warning in plan.warnings:
        warnings.warn(warning, RankWarning, stacklevel=3)
    if plan.record["failures"]:
        raise JobsFailedError(results)
    return results


def _finish(
    plan: Plan, store: Store | None, workers: int, scheduler: str | None, progress: bool
) -> Results:
    done: dict[str, JobData] = {}
    if store is not None:
        done = {key: data for key in plan.jobs if (data := store.read_job(key))}
    pending = [job for key, job in plan.jobs.items() if key not in done]
    # The slow RL runs go first, so that no worker is left alone with one at the end.
    pending.sort(key=lambda job: not issubclass(job.contest.agent, EpisodeAgent))
    failed: dict[str, Failure] = {}
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not progress)
    bar.disable |= not (console.is_terminal or console.is_jupyter)
    with bar, closing(dispatch(pending, workers, scheduler, plan.user_modules)) as finished:
        task = bar.add_task("Playing", total=len(plan.jobs), completed=len(done))
        for key, result in finished:
            if isinstance(result, Failure):
                failed[key] = result
            else:
                done[key] = result
                if store is not None:
                    store.write_job(key, result)
            bar.advance(task)
    plan.record["failures"] = [
        {
            "game": case["game"],
            "opponent": case["opponent"],
            "agent": entrant["agent"],
            "seed": seed,
        }
        | failed[key]._asdict()
        for case in plan.record["cases"]
        for entrant in case["entrants"]
        for seed in entrant["seeds"]
        if (key := job_key(entrant, seed)) in failed
    ]
    return Results(plan.record, done.get, store.folder if store else None)
