"""Run jobs in this process, on local workers or on a Dask cluster."""

import time
from collections.abc import Generator

from threadpoolctl import threadpool_limits

from pobe_agents.experiments import cluster, pool
from pobe_agents.experiments.identity import Fingerprint
from pobe_agents.experiments.jobs import Finished, Job, execute
from pobe_agents.experiments.serialization import pickle_jobs

_SECONDS_HERE, _SHORT_HORIZON = 2, 10_000


def dispatch(
    jobs: list[Job], workers: int | None, scheduler: str | None, fingerprints: list[Fingerprint]
) -> Generator[Finished, None, None]:
    """Each job's key and result, in the order in which they finish. `None` takes every core."""
    # The slow RL runs go first, so that no worker is left alone with one at the end.
    waiting = sorted(jobs, key=lambda job: not job.owns_loop)[::-1]
    try:
        if scheduler is None:
            yield from _here(waiting, workers)
        if waiting:
            pickled = pickle_jobs(waiting[::-1], fingerprints)
            if scheduler is not None:
                yield from cluster.play(pickled, scheduler)
            else:
                has_user_code = any(fingerprint.has_user_code for fingerprint in fingerprints)
                yield from pool.play(pickled, workers, reuse=not has_user_code)
    finally:
        for fingerprint in fingerprints:
            fingerprint.accept_changes()


def _here(waiting: list[Job], workers: int | None) -> Generator[Finished, None, None]:
    """Play jobs off the end of the list, and leave on it those that are for workers.

    Unless `workers` is given, short runs are played here for the first two seconds. A small grid
    then starts no process.
    """
    deadline = time.monotonic() + _SECONDS_HERE
    with threadpool_limits(1):
        while waiting:
            job = waiting[-1]
            is_short = job.contest.horizon <= _SHORT_HORIZON and not job.owns_loop
            is_early = workers is None and is_short and time.monotonic() < deadline
            if not (workers == 1 or len(waiting) == 1 or is_early):
                return
            yield job.key, execute(job.contest, waiting.pop().seed)
