"""Tie a helper process to the one that started it."""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress


def end_with_owner(wait_for_its_end: Callable[[], object]) -> None:
    """In a helper: exit once that call ends, and leave it to the owner what Ctrl-C stops."""

    def wait() -> None:
        with suppress(EOFError, OSError):
            wait_for_its_end()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
