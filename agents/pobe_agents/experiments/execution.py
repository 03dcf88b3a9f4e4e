"""Play a plan, resuming whatever its folder already holds."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from pobe_agents.experiments.comparison import JobsFailedError
from pobe_agents.experiments.dispatch import dispatch
from pobe_agents.experiments.jobs import Failure
from pobe_agents.experiments.plan import Plan
from pobe_agents.experiments.results import Results
from pobe_agents.experiments.store import Store
from pobe_agents.experiments.writing import Drawer, Writer, draw_here
from pobe_agents.scoring.record import FailureRecord, JobData, job_key, players_of
from pobe_gym import InputError
from pobe_gym.errors import RankWarning
from pobe_gym.inputs.checks import as_count, shown
from pobe_gym.inputs.files import FilePath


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
