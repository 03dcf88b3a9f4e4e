"""An experiment's results, as tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pobe_agents.experiments.jobs import JobData
from pobe_agents.experiments.plan import job_key
from pobe_agents.experiments.statistics import growth_exponent, mean_and_margin, paired_interval
from pobe_agents.experiments.store import RECORD, Store
from pobe_gym import Game, InputError, load_game
from pobe_gym.arrays import Floats
from pobe_gym.checks import as_choice
from pobe_gym.files import FilePath

SCORES = ("avg_reward", "bayes_regret", "pobe_regret", "convex_regret", "pseudo_regret")
GROUPS = ("online", "online, privileged", "pretrained", "pretrained, privileged")
_LABELS = ["game", "opponent", "agent"]


@dataclass(frozen=True)
class Entrant:
    """One agent's finished runs in one case, by seed. Agents are ranked within a `group`."""

    agent: str
    group: str
    runs: dict[int, JobData]

    @property
    def t(self) -> Floats:
        """The checkpoints, (K,)."""
        return self.curves("t")[0]  # type: ignore[no-any-return]

    def curves(self, column: str) -> Floats:
        """A column of each run, (seeds, K); NaN where it is not defined."""
        runs = self.runs.values()
        return np.array([run.get(column, [np.nan] * len(run["t"])) for run in runs], dtype=float)

    def summary(self) -> dict[str, Any]:
        """This agent's row of the ranking."""
        regret, margin = mean_and_margin(self.curves("pobe_regret"))
        seconds = np.median([run["seconds"] for run in self.runs.values()])
        return {
            "agent": self.agent,
            "group": self.group,
            "seeds": len(self.runs),
            "t": int(self.t[-1]),
            **{score: self.curves(score)[:, -1].mean() for score in SCORES},
            "low": regret[-1] - margin[-1],
            "high": regret[-1] + margin[-1],
            "exponent": growth_exponent(self.t, regret),
            "seconds_per_round": seconds / self.t[-1],
        }

    def difference(self, other: "Entrant", column: str = "pobe_regret") -> dict[str, Any]:
        """This agent's final `column` minus the other's, paired on the seeds that both ran."""
        seeds = sorted(self.runs.keys() & other.runs.keys())
        last = [[e.runs[s].get(column, [np.nan])[-1] for s in seeds] for e in (self, other)]
        gaps = np.subtract(last[0], last[1])
        low, high = paired_interval(gaps) if np.isfinite(gaps).all() else (np.nan, np.nan)
        mean = gaps.mean() if seeds else np.nan
        return {"seeds": len(seeds), "difference": mean, "low": low, "high": high}


@dataclass(frozen=True)
class Case:
    """One game against one opponent, with its entrants in ranking order."""

    game: str
    opponent: str
    horizon: int
    entrants: list[Entrant]
    skipped: list[dict[str, str]]

    def rows(self) -> list[dict[str, Any]]:
        """The entrants' summaries, with their ranks."""
        rows = [entrant.summary() for entrant in self.entrants]
        for row in rows:
            peers = (other for other in rows if other["group"] == row["group"])
            row["rank"] = 1 + sum(other["pobe_regret"] < row["pobe_regret"] for other in peers)
        return rows


class Results:
    """What `compare` and `load_results` return.

    Attributes:
        record: The experiment: its cases, the games' matrices and library versions.
        folder: Where it is stored, or `None`.
        cases: The results by case.
        missing: How many planned runs have not finished.
    """

    def __init__(
        self, record: dict[str, Any], read_job: Callable[[str], JobData | None], folder: Path | None
    ) -> None:
        self.record, self.folder = record, folder
        self.cases: list[Case] = []
        self.missing = 0
        self._planned: list[tuple[Case, Entrant]] = []
        for stored in record["cases"]:
            case = Case(
                stored["game"], stored["opponent"], stored["horizon"], [], stored["skipped"]
            )
            for entry in stored["entrants"]:
                found = ((seed, read_job(job_key(entry, seed))) for seed in entry["seeds"])
                runs = {seed: data for seed, data in found if data is not None}
                self.missing += len(entry["seeds"]) - len(runs)
                if runs:
                    group = GROUPS[2 * entry["pretrained"] + entry["privileged"]]
                    case.entrants.append(Entrant(entry["agent"], group, runs))
            self._planned += [(case, entrant) for entrant in case.entrants]
            case.entrants.sort(
                key=lambda e: (GROUPS.index(e.group), e.curves("pobe_regret")[:, -1].mean())
            )
            self.cases.append(case)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per game, opponent, agent, seed and checkpoint."""
        parts = [
            pd.DataFrame(
                {
                    **dict(zip(_LABELS, (case.game, case.opponent, entrant.agent), strict=True)),
                    "seed": np.repeat(list(entrant.runs), len(entrant.t)),
                    "t": entrant.curves("t").ravel().astype(np.int64),
                    **{score: entrant.curves(score).ravel() for score in SCORES},
                }
            )
            for case, entrant in self._planned
        ]
        empty = pd.DataFrame(columns=[*_LABELS, "seed", "t", *SCORES])
        return pd.concat(parts, ignore_index=True) if parts else empty

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """One row per case and agent: final means, with `low` and `high` around POBE regret."""
        return pd.DataFrame(
            {"game": case.game, "opponent": case.opponent, **row}
            for case in self.cases
            for row in case.rows()
        )

    @cached_property
    def games(self) -> dict[str, Game]:
        """The games that were played, by label."""
        return {label: load_game(dict(keys)) for label, keys in self.record["games"].items()}

    @property
    def skipped(self) -> pd.DataFrame:
        """The agents that did not fit a game, each with its `reason`."""
        rows = [{**vars(case), **entry} for case in self.cases for entry in case.skipped]
        return pd.DataFrame(rows, columns=[*_LABELS, "reason"])

    @property
    def failures(self) -> pd.DataFrame:
        """The jobs that raised, each with its `seed`, `error` and `traceback`."""
        columns = [*_LABELS, "seed", "error", "traceback"]
        return pd.DataFrame(self.record["failures"], columns=columns)

    def difference(self, first: str, second: str, column: str = "pobe_regret") -> pd.DataFrame:
        """Per case, the first agent's final `column` minus the second's.

        `low` and `high` are a 95% bootstrap interval, paired by seed.
        """
        as_choice(column, "column", SCORES)
        for agent in (first, second):
            as_choice(agent, "agent", {entrant.agent: 0 for _, entrant in self._planned})
        rows = []
        for case in self.cases:
            named = {entrant.agent: entrant for entrant in case.entrants}
            if first in named and second in named:
                gap = named[first].difference(named[second], column)
                rows.append({"game": case.game, "opponent": case.opponent, **gap})
        return pd.DataFrame(rows)


def load_results(folder: FilePath) -> Results:
    """The results stored in `folder`. Only JSON is read: no spec is built and no code runs."""
    store = Store(folder)
    try:
        return Results(store.read_record(), store.read_job, store.folder)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{store.folder / RECORD} or its jobs are damaged: {error!r}") from None
