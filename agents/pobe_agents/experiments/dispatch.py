"""Run jobs in this process, on local workers or on a Dask cluster."""

import time
from collections.abc import Generator

from threadpoolctl import threadpool_limits

from pobe_agents.experiments.identity import Fingerprint
from pobe_agents.experiments.jobs import Finished, Job, execute

_WORKER_START_SECONDS = 1.5
_SHORT_HORIZON = 10_000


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
            from pobe_agents.experiments import cluster, pool, serialization

            packed = serialization.pack(waiting[::-1], fingerprints)
            if scheduler is not None:
                yield from cluster.play(packed, scheduler)
            else:
                has_user_code = any(fingerprint.has_user_code for fingerprint in fingerprints)
                yield from pool.play(packed, workers, reuse=not has_user_code)
    finally:
        for fingerprint in fingerprints:
            fingerprint.accept_changes()


def _here(waiting: list[Job], workers: int | None) -> Generator[Finished, None, None]:
    """Play jobs off the end of the list, for as long as that is quicker than starting workers."""
    seconds_each, met = 0.0, set()
    with threadpool_limits(1):
        while waiting:
            job = waiting[-1]
            is_short = job.contest.horizon <= _SHORT_HORIZON and not job.owns_loop
            is_soon_done = is_short and seconds_each * len(waiting) < 2 * _WORKER_START_SECONDS
            if not (workers == 1 or len(waiting) == 1 or (workers is None and is_soon_done)):
                return
            started = time.perf_counter()
            result = execute(job.contest, waiting.pop().seed)
            seconds, agent = time.perf_counter() - started, job.contest.agent
            # An agent's first run also loads code, and takes long only if it compiles or is slow.
            if agent in met or (
                seconds > _WORKER_START_SECONDS and not hasattr(agent, "is_compiled")
            ):
                seconds_each = seconds
            met.add(agent)
            yield job.key, result
