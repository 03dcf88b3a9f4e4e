"""Run jobs in this process, on local workers or on a Dask cluster."""

import pickle
from collections.abc import Generator
from concurrent.futures import BrokenExecutor
from functools import lru_cache
from types import ModuleType

import cloudpickle
import joblib
from threadpoolctl import threadpool_limits

from pobe_agents.experiments.jobs import Contest, Failure, JobData, execute
from pobe_agents.experiments.plan import Job
from pobe_gym import InputError, PobeError
from pobe_gym.errors import MissingExtraError

Finished = Generator[tuple[str, JobData | Failure], None, None]


def dispatch(
    jobs: list[Job], workers: int, scheduler: str | None, user_modules: list[ModuleType]
) -> Finished:
    """Each job's key and result, in the order in which they finish."""
    if scheduler is not None and jobs:
        return _on_cluster(jobs, _parcels(jobs, user_modules), scheduler)
    if min(workers, len(jobs)) > 1:
        return _on_workers(jobs, _parcels(jobs, user_modules), min(workers, len(jobs)))
    return _here(jobs)


def _here(jobs: list[Job]) -> Finished:
    with threadpool_limits(1):
        for job in jobs:
            yield job.key, execute(job.contest, job.seed)


def _parcels(jobs: list[Job], user_modules: list[ModuleType]) -> dict[Contest, bytes]:
    """Each contest as bytes with the user's code inside, so that workers need none of its files."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in user_modules if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return {contest: cloudpickle.dumps(contest) for contest in {job.contest for job in jobs}}
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"an agent or opponent cannot be sent to workers ({error}); run with one job"
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@lru_cache(maxsize=4)
def _unpack(parcel: bytes) -> Contest:
    contest: Contest = pickle.loads(parcel)
    return contest


def _work(key: str, parcel: bytes, seed: int) -> tuple[str, JobData | Failure]:
    return key, execute(_unpack(parcel), seed)


def _on_workers(jobs: list[Job], parcels: dict[Contest, bytes], workers: int) -> Finished:
    calls = (joblib.delayed(_work)(job.key, parcels[job.contest], job.seed) for job in jobs)
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        pool = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
        try:
            yield from pool(calls)
        except BrokenExecutor:
            raise PobeError(
                "a worker process died, perhaps for lack of memory. "
                "Stored runs are kept: run again to finish the rest"
            ) from None


def _on_cluster(jobs: list[Job], parcels: dict[Contest, bytes], scheduler: str) -> Finished:
    try:
        import distributed
    except ImportError:
        raise MissingExtraError.of("a scheduler", "cluster") from None
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        # Submitted, not scattered: the scheduler can then send a parcel again if a worker dies.
        sent = {contest: client.submit(bytes, parcel) for contest, parcel in parcels.items()}
        arguments = ((job.key, sent[job.contest], job.seed) for job in jobs)
        futures = client.map(_work, *zip(*arguments, strict=True), pure=False)
        key_of = {future.key: job.key for future, job in zip(futures, jobs, strict=True)}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                finished = future.result()
            except Exception as error:  # The job killed its workers, or the scheduler is gone.
                finished = key_of[future.key], Failure(f"{type(error).__name__}: {error}", "")
            future.release()
            yield finished
