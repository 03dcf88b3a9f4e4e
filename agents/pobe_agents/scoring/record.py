"""What an experiment's folder stores. docs/experiments.md describes each field."""

from typing import Any, NotRequired, TypedDict

FORMAT = 3
"""Each format only adds fields to the one before, so one reader serves all."""

JobData = dict[str, Any]
"""One run: its checkpoints `t`, a list for each score and count, and its CPU `seconds`."""


class EntrantRecord(TypedDict):
    """An agent in a case. `key` is the hash of all that decides its runs, but the seed.

    Where each seed has its own game, `game_keys` holds that game's hash, by seed.
    """

    agent: str
    key: str
    seeds: list[int]
    privileged: bool
    pretrained: bool
    game_keys: NotRequired[dict[str, str]]


class SkipRecord(TypedDict):
    """An agent that does not fit a case."""

    agent: str
    reason: str


class CaseRecord(TypedDict):
    """One game against one opponent. Format 1 has none of the optional fields.

    `informed` is the model that sees every outcome, which a case with contexts may have.
    `redraw` says that each seed has its own game, and `table` sums up a recorded opponent's rows.
    """

    game: str
    opponent: str
    horizon: int
    seed_offset: NotRequired[int]
    delay: NotRequired[int | str]
    batch: NotRequired[int]
    has_contexts: NotRequired[bool]
    redraw: NotRequired[bool]
    table: NotRequired[str]
    informed: NotRequired[EntrantRecord]
    entrants: list[EntrantRecord]
    skipped: list[SkipRecord]


class FailureRecord(TypedDict):
    """A run that raised."""

    game: str
    opponent: str
    agent: str
    seed: int
    error: str
    traceback: str


class Record(TypedDict):
    """The whole of `experiment.json`.

    `drawn_games` has each seed's game, by label and seed. `specs` has the spec behind a short
    label, by role ("game", "opponent" or "agent") and label.
    """

    format: int
    versions: dict[str, str]
    games: dict[str, dict[str, Any]]
    drawn_games: NotRequired[dict[str, dict[str, dict[str, Any]]]]
    specs: NotRequired[dict[str, dict[str, str]]]
    cases: list[CaseRecord]
    failures: list[FailureRecord]


def job_key(entrant: EntrantRecord, seed: int) -> str:
    """The key of one seed's run of an entrant."""
    return f"{entrant['key']}{entrant.get('game_keys', {}).get(str(seed), '')}-{seed}"


def players_of(case: CaseRecord) -> list[EntrantRecord]:
    """All that play in a case, ranked or not."""
    return [*case["entrants"], *([case["informed"]] if "informed" in case else [])]


def case_keys(case: CaseRecord) -> list[str]:
    """The keys of all of a case's runs."""
    return [job_key(entrant, seed) for entrant in players_of(case) for seed in entrant["seeds"]]
