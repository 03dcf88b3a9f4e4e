"""Worker processes on this machine."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, as_completed
from multiprocessing import Pipe
from typing import TYPE_CHECKING, Any

from joblib.externals import loky

from pobe_agents.experiments.watchdog import end_with_owner
from pobe_gym import PobeError

if TYPE_CHECKING:
    from pobe_agents.experiments.jobs import Finished
    from pobe_agents.experiments.serialization import Parcel

_IDLE_SECONDS = 300
_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1"
    for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR", "RAYON")
} | {"VECLIB_MAXIMUM_THREADS": "1"}


class _Pool:
    """Workers that end with this process, however it ends."""

    def __init__(self, size: int) -> None:
        self.size, self.is_new = size, True
        lifeline, self._held_open = Pipe(duplex=False)
        self.executor = loky.ProcessPoolExecutor(
            size, timeout=_IDLE_SECONDS, initializer=_watch, initargs=(lifeline,), env=_ONE_THREAD
        )

    def stop(self) -> None:
        # Loky would forget the waiting jobs but not their numbers, and print a KeyError.
        self.executor._work_ids.queue.clear()
        self.executor.shutdown(kill_workers=True)


def _watch(lifeline: Any) -> None:
    """In a worker: exit when the other end of the pipe closes, as it does when its owner dies."""
    end_with_owner(lifeline.recv)
    gc.set_threshold(300_000)  # Imports make many objects and little garbage.
    importlib.import_module("pobe_agents.experiments.serialization")
    gc.freeze()  # So that no collection goes through the libraries again,
    atexit.register(gc.freeze)  # not even the one that would delay the exit.


def _work(import_paths: list[str], parcel: "Parcel") -> "Finished":
    from pobe_agents.experiments.serialization import work  # Slow, so `start` must not wait for it.

    sys.path[:] = import_paths  # The user's folders may have joined since the worker started.
    return work(*parcel)


_idle: list[_Pool] = []


def start(workers: Any) -> None:
    """Start workers for `play` ahead of time, so that they load while the grid is planned."""
    if not _idle and workers in range(2, (os.cpu_count() or 1) + 1):
        _idle.append(_Pool(int(workers)))
        _idle[0].executor.submit(int)


def play(
    parcels: list["Parcel"], workers: int | None, *, reuse: bool
) -> Generator["Finished", None, None]:
    """Play the parcels. With `reuse`, the workers may be those of an earlier call, and stay on.

    A user's code gets new workers, since old ones may hold an outdated import of it.
    """
    size = min(workers or loky.cpu_count(), len(parcels))
    if _idle and not ((reuse or _idle[0].is_new) and _idle[0].size == size):
        _idle.pop().stop()
    pool = _idle.pop() if _idle else _Pool(size)
    pool.is_new = False
    try:
        for future in as_completed([pool.executor.submit(_work, sys.path, p) for p in parcels]):
            yield future.result()
        if reuse:
            _idle.append(pool)
    except BrokenExecutor:
        raise PobeError(
            "a worker process died, perhaps for lack of memory. "
            "Stored runs are kept: run again to finish the rest"
        ) from None
    finally:
        if pool not in _idle:
            pool.stop()
