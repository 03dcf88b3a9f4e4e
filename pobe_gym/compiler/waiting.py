"""The wait for the compiler: telling the user about it, and leaving it out of timings."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core import event

NOTICE = "Compiling to machine code, which can take half a minute. Built-in agents need it once."
_PATIENCE_SECONDS = 1.0  # Of compiling in all, before the notice is worth a line.


class _Clock(threading.local):
    depth, started, seconds = 0, 0.0, 0.0


class _Timer(event.Listener):  # type: ignore[misc]
    """Adds up each thread's CPU time in an event that may be nested."""

    def __init__(self, on_tick: Callable[[float], None] = lambda _: None) -> None:
        self.clock, self._on_tick = _Clock(), on_tick

    def on_start(self, _: Any) -> None:
        self._step(1)

    def on_end(self, _: Any) -> None:
        self._step(-1)

    def _step(self, deeper: int) -> None:
        clock, now = self.clock, time.thread_time()
        if clock.depth:
            clock.seconds += now - clock.started
        clock.depth, clock.started = max(clock.depth + deeper, 0), now
        self._on_tick(clock.seconds)


_turn: Any = threading.Lock()  # Whoever takes it prints the notice, and never gives it back.


def share_notice(lock: Any) -> None:
    """Of the processes that are given this lock, let only one print the notice."""
    global _turn
    if not _turn.acquire(False):
        lock.acquire(False)
    _turn = lock


def _tell_once(seconds: float) -> None:
    if seconds > _PATIENCE_SECONDS and sys.stderr and _turn.acquire(False):
        with suppress(OSError, ValueError):  # A closed stream must not stop the compiler.
            print(NOTICE, file=sys.stderr, flush=True)


_in_numba = _Timer()
event.register("numba:compiler_lock", _in_numba)
event.register("numba:compile", _Timer(_tell_once))


def compile_seconds() -> float:
    """The CPU time that this thread has spent so far on compiling or loading machine code."""
    return _in_numba.clock.seconds
