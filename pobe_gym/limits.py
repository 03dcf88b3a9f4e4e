"""Sizes past which input is refused before anything is allocated."""

from pobe_gym.errors import InputError

MAX_ACTIONS = 1024
MAX_OUTCOMES = 4096
MAX_SIGNALS = 4096
MAX_SIGNAL_ENTRIES = 20_000_000
MAX_REWARD = 1e100
MAX_STAKE = 1e30
MAX_STAKES = 256
MAX_FILE_BYTES = 128 * 2**20
MAX_TABLE_BYTES = 4 * 2**30
MAX_MODEL_BYTES = 2**30
MAX_NESTING = 32
MAX_SPEC_CHARACTERS = 1_000_000
MAX_WINDOW = 1_000_000
MAX_COPIES = 100_000
MAX_COPIES_BYTES = 2 * 2**30


def check_game_size(actions: int, outcomes: int, signals: int) -> None:
    """Refuse a game of this shape if it is empty or too large."""
    for noun, size, limit in (
        ("actions", actions, MAX_ACTIONS),
        ("outcomes", outcomes, MAX_OUTCOMES),
        ("signals", signals, MAX_SIGNALS),
        ("actions × outcomes × signals", actions * outcomes * signals, MAX_SIGNAL_ENTRIES),
    ):
        if size < 1:
            raise InputError(f"the game has no {noun}")
        if size > limit:
            raise InputError(f"the game has {size:,} {noun}; the limit is {limit:,}")


def check_stakes_size(stakes: int, actions: int, outcomes: int) -> None:
    """Refuse rewards that depend on this many columns, if that is too many."""
    most = min(MAX_STAKES, MAX_SIGNAL_ENTRIES // (actions * outcomes))
    if stakes > most:
        raise InputError(f"the rewards of a game of this size may depend on {most} columns at most")


def check_copies_size(copies: int, bytes_each: int, what: str) -> None:
    """Refuse `copies` copies of something if together they are too large."""
    if copies * bytes_each > MAX_COPIES_BYTES:
        raise InputError(
            f"{copies:,} copies of {what} need {copies * bytes_each / 2**30:,.1f} GiB; the limit "
            f"is {MAX_COPIES_BYTES // 2**30} GiB, so use at most {MAX_COPIES_BYTES // bytes_each:,}"
        )


def check_model_size(size: int, columns: int) -> None:
    """Refuse a model of contexts that needs `size` bytes, if that is too many."""
    if size > MAX_MODEL_BYTES:
        raise InputError(
            f"in this game, a model of {columns:,} columns needs {size // 2**20:,} MiB, and the "
            f"limit is {MAX_MODEL_BYTES // 2**20:,}; use fewer features"
        )
