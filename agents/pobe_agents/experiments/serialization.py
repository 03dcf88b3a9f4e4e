"""Jobs as bytes with the user's code inside, so that workers need none of its files."""

import pickle
from functools import lru_cache
from typing import NamedTuple

import cloudpickle

from pobe_agents.experiments.identity import Fingerprint
from pobe_agents.experiments.jobs import Contest, Finished, Job, execute
from pobe_gym import InputError


class PickledJob(NamedTuple):
    """A job whose contest is pickled. The jobs of one contest share those bytes."""

    key: str
    contest: bytes
    seed: int


def pickle_jobs(jobs: list[Job], fingerprints: list[Fingerprint]) -> list[PickledJob]:
    """The jobs, with the user's modules that `fingerprints` found."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = {m for found in fingerprints for m in found.modules if m.__name__ not in registered}
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled = {contest: cloudpickle.dumps(contest) for contest in {job.contest for job in jobs}}
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"an agent or opponent cannot be sent to workers ({error}); run with one job"
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return [PickledJob(job.key, pickled[job.contest], job.seed) for job in jobs]


@lru_cache(maxsize=4)
def _unpack(pickled: bytes) -> Contest:
    contest: Contest = pickle.loads(pickled)
    return contest


def work(key: str, contest: bytes, seed: int) -> Finished:
    """What a worker does with a pickled job."""
    return key, execute(_unpack(contest), seed)
