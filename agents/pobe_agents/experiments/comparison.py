"""Run a comparison, resuming whatever its folder already holds."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pobe_agents.experiments.dispatch import dispatch
from pobe_agents.experiments.jobs import Failure
from pobe_agents.experiments.plan import Plan, make_plan
from pobe_agents.experiments.results import Results
from pobe_agents.experiments.store import Store
from pobe_agents.experiments.writing import Drawer, Writer, draw_here
from pobe_agents.scoring.record import FailureRecord, JobData, job_key, players_of
from pobe_gym import InputError, PobeError
from pobe_gym.checks import as_count, shown
from pobe_gym.errors import RankWarning
from pobe_gym.files import FilePath
from pobe_gym.games import GameLike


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
    seeds: int | Iterable[int] = 20,
    rl_seeds: int | None = None,
    delay: int = 0,
    batch: int = 1,
    convex_regret: bool | None = None,
    full_information: bool | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: FilePath | None = None,
    report: bool = True,
    base: FilePath = ".",
    progress: bool = True,
) -> Results:
    """Play every agent on every game against every opponent, for each seed.

    Args:
        games: Specs, game files or `Game`s; by default the paper's two.
        agents: Specs, classes, trained models, or functions from an observation to an action;
            by default a small field that suits each game.
        opponents: Specs, classes, objects or trained models; by default stationary, switching
            and coin flip.
        cases: (game, opponent) or (game, opponent, agents), in place of the cross product.
        horizon: Rounds per run; by default a replay's length, and otherwise 10,000.
        seeds: A count, or a list of seeds.
        rl_seeds: How many of those the RL baselines run: all, or 3 in the default field.
        delay: Each signal reaches the agent this many rounds late.
        batch: Signals reach the agent together, every so many rounds.
        convex_regret: Force that column on or off; by default the game's size decides.
        full_information: With contexts, whether to also run a model that sees every outcome,
            to be shown beside the ranking; by default, only if a report is drawn.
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
    if scheduler is None and jobs not in (None, 1):
        from pobe_agents.experiments import pool

        pool.start(jobs)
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
        base=Path(base),
    )
    return run_plan(plan, jobs=jobs, scheduler=scheduler, out=out, report=report, progress=progress)


def run_plan(
    plan: Plan,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: FilePath | None = None,
    report: bool = True,
    progress: bool = True,
    drawer: Drawer = draw_here,
) -> Results:
    """Finish the plan's missing jobs, and write the table and the report if there is a folder."""
    workers = None if jobs in (None, -1) else as_count(jobs, "jobs", high=4096)
    if not isinstance(report, bool):
        raise InputError(f"report must be true or false, not {shown(report)}")
    done: dict[str, JobData] = {}
    if out is None:
        _play(plan, done, None, workers, scheduler, progress)
        results = Results(plan.record, done.get, None)
    else:
        store = Store(out)
        with store.locked():
            store.adopt(plan.record)
            done = {key: data for key in plan.jobs if (data := store.read_job(key))}
            to_come = plan.jobs.keys() - done.keys()
            writer = Writer(store, plan.record, drawer if report else None, to_come)
            _play(plan, done, writer, workers, scheduler, progress)
            store.write_record(plan.record)
            writer.finish(results := Results(plan.record, done.get, store.folder))
    for label, game in plan.games.items():
        if game.rank_warning:
            warnings.warn(f"{label}: {game.rank_warning}", RankWarning, stacklevel=3)
    if plan.record["failures"]:
        raise JobsFailedError(results)
    return results


def _play(
    plan: Plan,
    done: dict[str, JobData],
    writer: Writer | None,
    workers: int | None,
    scheduler: str | None,
    progress: bool,
) -> None:
    """Add the missing runs to `done`, and those that raise to the record's failures."""
    pending = [job for key, job in plan.jobs.items() if key not in done]
    failed: dict[str, Failure] = {}
    with (
        _progress_bar(len(done), len(plan.jobs), progress) as advance,
        closing(dispatch(pending, workers, scheduler, plan.fingerprints)) as finished,
    ):
        for key, result in finished:
            if isinstance(result, Failure):
                failed[key] = result
            else:
                done[key] = result
                if writer is not None:
                    writer.add(key, result)
            advance()
    plan.record["failures"] = [
        FailureRecord(
            game=case["game"],
            opponent=case["opponent"],
            agent=entrant["agent"],
            seed=seed,
            error=failure.error,
            traceback=failure.traceback,
        )
        for case in plan.record["cases"]
        for entrant in players_of(case)
        for seed in entrant["seeds"]
        if (failure := failed.get(job_key(entrant, seed)))
    ]


@contextmanager
def _progress_bar(done: int, total: int, wanted: bool) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each run. The bar shows on a terminal or in a notebook."""
    if not (wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Playing", total=total, completed=done)
        yield lambda: bar.advance(task)
