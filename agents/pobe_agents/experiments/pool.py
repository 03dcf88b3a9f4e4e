"""Worker processes on this machine."""

import os
import signal
import sys
import threading
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from joblib.externals import loky

from pobe_agents.experiments.jobs import Finished
from pobe_agents.experiments.serialization import PickledJob, work
from pobe_gym import PobeError
from pobe_gym.compiler.waiting import share_notice

_IDLE_SECONDS = 300
_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1"
    for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR", "RAYON")
} | {"VECLIB_MAXIMUM_THREADS": "1"}


class _Pool:
    """Workers that exit when a pipe from this process closes, as it does if this process dies."""

    def __init__(self, size: int) -> None:
        self.size = size
        their_end, self._our_end = Pipe(duplex=False)
        share_notice(notice := loky.backend.get_context().Lock())
        self.executor = loky.ProcessPoolExecutor(
            size,
            timeout=_IDLE_SECONDS,
            initializer=_set_up_worker,
            initargs=(their_end, notice),
            env=_ONE_THREAD,
        )

    def stop(self) -> None:
        self._our_end.close()
        self.executor.shutdown()


def _set_up_worker(pipe: Any, notice: Any) -> None:
    def exit_when_closed() -> None:
        with suppress(EOFError, OSError):
            pipe.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The main process decides what Ctrl-C stops.
    threading.Thread(target=exit_when_closed, daemon=True).start()
    share_notice(notice)


def _work(import_paths: list[str], job: PickledJob) -> Finished:
    sys.path[:] = import_paths  # The user's folders may have joined since the worker started.
    return work(*job)


_idle: list[_Pool] = []


def play(
    jobs: list[PickledJob], workers: int | None, *, reuse: bool
) -> Generator[Finished, None, None]:
    """Play the jobs. With `reuse`, the workers may be those of an earlier call, and stay on.

    A user's code gets new workers, since old ones may hold an outdated import of it.
    """
    size = min(workers or loky.cpu_count(), len(jobs))
    if _idle and not (reuse and _idle[0].size == size):
        _idle.pop().stop()
    pool = _idle.pop() if _idle else _Pool(size)
    try:
        for future in as_completed([pool.executor.submit(_work, sys.path, job) for job in jobs]):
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
