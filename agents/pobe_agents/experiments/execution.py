"""Play a plan, resuming whatever its folder already holds."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from pobe_agents.experiments.dispatch import dispatch
from pobe_agents.experiments.jobs import Failure
from pobe_agents.experiments.plan import Plan
from pobe_agents.experiments.results import Results
from pobe_agents.experiments.store import Store
from pobe_agents.experiments.writing import write_outputs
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
) -> Results:
    """Finish the plan's missing jobs, and write the table and the report if there is a folder.

    A job that raises does not stop the others. It is listed in the record's `failures`.
    """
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
            _play(plan, done, store, workers, scheduler, progress)
            store.write_record(plan.record)
            results = Results(plan.record, done.get, store.folder)
            write_outputs(store.folder, results, report=report)
    for label, game in plan.games.items():
        if game.rank_warning:
            warnings.warn(f"{label}: {game.rank_warning}", RankWarning, stacklevel=3)
    return results


def _play(
    plan: Plan,
    done: dict[str, JobData],
    store: Store | None,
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
                if store is not None:
                    store.write_job(key, result)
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
