"""Workers on a Dask cluster."""

import queue
import sys
import time
from collections.abc import Generator
from typing import Any

from threadpoolctl import threadpool_limits

from pobe_agents.experiments.jobs import Failure, Finished
from pobe_agents.experiments.serialization import PickledJob, work
from pobe_agents.experiments.source_code import LOADED_SOURCE
from pobe_gym import InputError, PobeError
from pobe_gym.errors import MissingExtraError

PATIENCE_SECONDS = 45


def play(jobs: list[PickledJob], scheduler: str) -> Generator[Finished, None, None]:
    """Play the jobs on the workers of the scheduler at this address."""
    try:
        import distributed
    except ImportError:
        raise MissingExtraError.of("a scheduler", "cluster") from None
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        # Submitted, not scattered: the scheduler can then send a contest again if a worker dies.
        sent = {data: client.submit(bytes, data) for data in {job.contest for job in jobs}}
        arguments = ((p.key, sent[p.contest], p.seed, LOADED_SOURCE) for p in jobs)
        futures = client.map(_work, *zip(*arguments, strict=True), pure=False)
        waiting = {future.key: job.key for future, job in zip(futures, jobs, strict=True)}
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(done.put)
        while waiting:
            try:
                future = done.get(timeout=1)
            except queue.Empty:
                _wait_for_a_worker(client, scheduler)
                continue
            key = waiting.pop(future.key)
            try:
                finished = future.result()
            except Exception as error:  # The job killed its workers, or the scheduler is gone.
                finished = key, Failure(f"{type(error).__name__}: {error}", "")
            future.release()
            yield finished


def _work(key: str, contest: bytes, seed: int, source: str) -> Finished:
    if source != LOADED_SOURCE:
        return key, Failure("the worker runs another pobe-gym; install this one and restart it", "")
    with threadpool_limits(1):
        return work(key, contest, seed)


def _wait_for_a_worker(client: Any, scheduler: str) -> None:
    def is_deserted() -> bool:
        return client.status == "running" and not client.nthreads()

    if is_deserted():
        problem = f"The Dask scheduler at {scheduler} has no workers"
        print(
            f"{problem}; waiting up to {PATIENCE_SECONDS} s for one.", file=sys.stderr, flush=True
        )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while is_deserted():
            if time.monotonic() > deadline:
                raise PobeError(f"{problem}. Start some with: dask worker {scheduler}")
            time.sleep(0.2)
