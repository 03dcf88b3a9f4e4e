"""An experiment's record joined with its finished runs."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pobe_agents.scoring.cases import GROUPS, SCORES, Case, Entrant
from pobe_agents.scoring.record import (
    CaseRecord,
    EntrantRecord,
    JobData,
    Record,
    case_keys,
    job_key,
)
from pobe_agents.scoring.sweeps import Sweep, find_sweeps
from pobe_gym import Game

LABELS = ("game", "opponent", "agent")
_OTHER_COLUMNS = "seed t rank group seeds low high exponent action count mean std median wins"


class FinishedRuns:
    """All that a report needs; `Results` adds the tables and plots for users."""

    def __init__(
        self, record: Record, read_job: Callable[[str], JobData | None], folder: Path | None
    ) -> None:
        self.record, self.folder = record, folder
        keys = [key for case in record["cases"] for key in case_keys(case)]
        self._runs = {key: data for key in keys if (data := read_job(key)) is not None}
        self.missing = sum(key not in self._runs for key in keys)
        self.cases = [self._case(stored) for stored in record["cases"]]

    def _case(self, stored: CaseRecord) -> Case:
        entrants = [entrant for entry in stored["entrants"] if (entrant := self._entrant(entry))]
        informed = self._entrant(stored["informed"]) if "informed" in stored else None
        fields: dict[str, Any] = {**stored, "entrants": entrants, "informed": informed}
        case = Case(**fields)
        place = {entrant.agent: place for place, entrant in enumerate(case.common.entrants)}
        ranked = sorted(entrants, key=lambda entrant: place.get(entrant.agent, len(place)))
        return replace(case, entrants=ranked)

    def _entrant(self, entry: EntrantRecord) -> Entrant | None:
        keys = {seed: job_key(entry, seed) for seed in entry["seeds"]}
        runs = {seed: self._runs[key] for seed, key in keys.items() if key in self._runs}
        group = GROUPS[2 * entry["pretrained"] + entry["privileged"]]
        return Entrant(entry["agent"], group, runs) if runs else None

    @cached_property
    def agents(self) -> list[str]:
        """The agents' labels, in the order in which they were given."""
        return list({e["agent"]: 0 for case in self.record["cases"] for e in case["entrants"]})

    @cached_property
    def games(self) -> dict[str, Game]:
        """The games that were played, by label."""
        return {label: Game.from_dict(keys) for label, keys in self.record["games"].items()}

    @property
    def ranked_cases(self) -> list[Case]:
        """The cases that have any finished run."""
        return [case for case in self.cases if case.entrants]

    @cached_property
    def sweeps(self) -> dict[str, Sweep]:
        """The arguments that vary among the games, the opponents or the agents, by column."""
        opponents = [case.opponent for case in self.cases]
        labels = zip(LABELS, (self.record["games"], opponents, self.agents), strict=True)
        stored = self.record.get("specs", {})
        specs = {role: {x: stored.get(role, {}).get(x, x) for x in own} for role, own in labels}
        return find_sweeps(specs, taken=[*LABELS, *SCORES, *_OTHER_COLUMNS.split()])

    def swept_columns(self, table: Any) -> dict[str, list[Any]]:
        """The swept arguments for each row of a table that has the columns of `LABELS`."""
        return {
            name: [sweep.values.get(label, np.nan) for label in table[sweep.role]]
            for name, sweep in self.sweeps.items()
            if sweep.role in table
        }

    def game_of(self, label: str, seed: int) -> Game:
        """The game that a seed played. With `redraw`, each has its own."""
        drawn = self.record.get("drawn_games", {}).get(label)
        return self.games[label] if drawn is None else Game.from_dict(drawn[str(seed)])

    def in_given_order(self) -> list[tuple[Case, Entrant]]:
        """Each entrant with its case, as planned and not as ranked."""
        return [
            (case, entrant)
            for case, stored in zip(self.cases, self.record["cases"], strict=True)
            for entry in stored["entrants"]
            for entrant in case.entrants
            if entrant.agent == entry["agent"]
        ]

    def columns(self) -> dict[str, list[Any]]:
        """The result table by column: a row for each case, agent, seed and checkpoint."""
        table: dict[str, list[Any]] = {name: [] for name in (*LABELS, "seed", "t", *SCORES)}
        for case, entrant in self.in_given_order():
            for seed, run in entrant.runs.items():
                same = {"game": case.game, "opponent": case.opponent, "agent": entrant.agent}
                for name, column in table.items():
                    constant = seed if name == "seed" else same.get(name, np.nan)
                    column += run.get(name) or [constant] * len(run["t"])
        return table | self.swept_columns(table)
