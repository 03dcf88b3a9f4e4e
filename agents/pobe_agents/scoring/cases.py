"""The runs of one case, and its ranking. Agents are only ever compared on the same seeds."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pobe_agents.scoring.record import JobData, SkipRecord
from pobe_agents.scoring.statistics import exponent_interval, growth_exponent, mean_and_margin
from pobe_gym.arrays import Floats

SCORES = {
    "avg_reward": "average reward",
    "bayes_regret": "Bayes regret",
    "pobe_regret": "POBE regret",
    "convex_regret": "convex regret",
    "pseudo_regret": "pseudo-regret",
}
"""The columns of every result table, with their names in words."""

REFERENCES = {
    "best_constant_reward": "(best constant action)",
    "full_information_reward": "(sees every outcome)",
}
"""The further columns of a ranking with contexts, and how they are shown among the agents."""

GROUPS = ("online", "online, privileged", "pretrained", "pretrained, privileged")
_ROUNDING = 1e-14


def loss_sign(metric: str) -> int:
    """The factor that makes lower values of `metric` the better ones."""
    return -1 if metric.endswith("reward") else 1


@dataclass(frozen=True)
class Entrant:
    """One agent's finished runs in one case, by seed. Agents are ranked within a `group`."""

    agent: str
    group: str
    runs: dict[int, JobData]

    @property
    def t(self) -> Floats:
        """The checkpoints, (K,)."""
        return np.array(next(iter(self.runs.values()))["t"], dtype=float)

    def has(self, column: str) -> bool:
        """Whether every run holds this column."""
        return all(column in run for run in self.runs.values())

    def curves(self, column: str) -> Floats:
        """A column of each run, (seeds, K); NaN where it is not defined."""
        runs = self.runs.values()
        return np.array([run.get(column, [np.nan] * len(run["t"])) for run in runs], dtype=float)

    def finals(self, column: str) -> Floats:
        """A column at the last round, (seeds,)."""
        return np.array([run.get(column, [np.nan])[-1] for run in self.runs.values()], dtype=float)

    def exponent(self, column: str) -> dict[str, float]:
        """How fast the mean of `column` grows with the rounds, with its bootstrap interval."""
        found = exponent_interval(self.t, self.curves(column))
        return dict(zip(("exponent", "low", "high"), found, strict=True))

    def on(self, seeds: Collection[int]) -> "Entrant":
        """The same agent with the runs of these seeds alone, in ascending order."""
        return replace(self, runs={seed: self.runs[seed] for seed in sorted(seeds)})

    def difference(self, other: "Entrant", column: str = "pobe_regret") -> dict[str, Any]:
        """This agent's final `column` minus the other's, with the paired Student interval."""
        seeds = self.runs.keys() & other.runs.keys()
        gaps = self.on(seeds).finals(column) - other.on(seeds).finals(column)
        mean, margin = mean_and_margin(gaps) if seeds else (np.nan, np.nan)
        return {
            "seeds": len(seeds),
            "difference": mean,
            "low": mean - margin,
            "high": mean + margin,
        }


@dataclass(frozen=True)
class Case:
    """One game against one opponent.

    Attributes:
        entrants: Each agent with all of its runs.
        seed_offset: What is added to a run's seed to seed the opponent and the signals.
        has_contexts: Whether rounds have contexts, which the envelopes know nothing of.
        informed: With contexts, the runs of a model that sees every outcome. It is not ranked.
        redraw: Whether each seed has its own game.
        table: What a recorded opponent's rows hold, in one line.
    """

    game: str
    opponent: str
    horizon: int
    entrants: list[Entrant]
    skipped: list[SkipRecord]
    seed_offset: int = 0
    delay: int | str = 0
    batch: int = 1
    has_contexts: bool = False
    informed: Entrant | None = None
    redraw: bool = False
    table: str = ""

    @property
    def metric(self) -> str:
        """The score that decides the ranking. The POBE knows of no context, stake or budget."""
        has_pobe = all(entrant.has("pobe_regret") for entrant in self.entrants)
        return "pobe_regret" if has_pobe and not self.has_contexts else "avg_reward"

    @cached_property
    def references(self) -> dict[str, Floats]:
        """Where reward decides, the average rewards (seeds, K) that agents are measured against."""
        if self.metric != "avg_reward" or not self.entrants:
            return {}
        first = self.common.entrants[0]
        best_constant = first.curves("avg_reward") + first.curves("bayes_regret") / first.t
        found = {"best_constant_reward": best_constant}
        if self.informed is not None and self.informed.runs.keys() >= {*self.seeds}:
            found["full_information_reward"] = self.informed.on(self.seeds).curves("avg_reward")
        return found

    @cached_property
    def seeds(self) -> list[int]:
        """The seeds that all agents ran. An agent that would leave none is passed over."""
        shared: set[int] = set()
        for entrant in sorted(self.entrants, key=lambda e: (-len(e.runs), e.agent)):
            shared = shared & entrant.runs.keys() or shared or set(entrant.runs)
        return sorted(shared)

    @cached_property
    def common(self) -> "Case":
        """The case cut to `seeds`, with its entrants in ranking order."""
        seeds = self.seeds
        field = [entrant.on(seeds) for entrant in self.entrants if entrant.runs.keys() >= {*seeds}]
        field.sort(key=lambda entrant: (GROUPS.index(entrant.group), self._loss(entrant)))
        return replace(self, entrants=field)

    def _loss(self, entrant: Entrant) -> float:
        return loss_sign(self.metric) * float(entrant.finals(self.metric).mean())

    @property
    def first_group(self) -> list[Entrant]:
        """The agents that are ranked at the top, best first: the online ones, if there are any."""
        return [e for e in self.common.entrants if e.group == self.common.entrants[0].group]

    @property
    def tied_for_first(self) -> list[Entrant]:
        """Those of them whose mean none beats."""
        lowest = self._loss(self.first_group[0]) + self.noise(self.metric)
        return [entrant for entrant in self.first_group if self._loss(entrant) <= lowest]

    def clear_leaders(self, metric: str) -> list[Entrant]:
        """The first group's best agent by `metric`, if the data show that it is ahead.

        The paired 95% interval of its lead over every other agent there must lie above 0. Agents
        whose results are the same on every seed lead together.
        """
        field = self.first_group
        losses = loss_sign(metric) * np.array([entrant.finals(metric) for entrant in field])
        gaps, noise = losses - losses[losses.mean(axis=1).argmin()], self.noise(metric)
        is_same = np.abs(gaps).max(axis=1) <= noise
        lead, margin = mean_and_margin(gaps[~is_same].T)
        is_clear = not is_same.all() and (lead - margin > noise).all()
        return [entrant for entrant, same in zip(field, is_same, strict=True) if same and is_clear]

    def noise(self, metric: str) -> float:
        """How far rounding errors may move a final `metric`. A regret sums those of all rounds."""
        rewards = [np.abs(entrant.finals("avg_reward")).max() for entrant in self.entrants]
        rounds = 1 if metric.endswith("reward") else self.horizon
        return _ROUNDING * rounds * float(min(rewards, default=0))

    def rows(self) -> list[dict[str, Any]]:
        """The ranking, on the common seeds. `low` and `high` surround the mean of `metric`."""
        field = self.common.entrants
        losses = np.array([self._loss(entrant) for entrant in field])
        groups, noise = np.array([entrant.group for entrant in field]), self.noise(self.metric)
        return [
            self._row(entrant) | {"rank": 1 + int((losses[groups == group] < loss - noise).sum())}
            for entrant, group, loss in zip(field, groups, losses, strict=True)
        ]

    def _row(self, entrant: Entrant) -> dict[str, Any]:
        mean, margin = mean_and_margin(entrant.finals(self.metric))
        seconds = np.median([run.get("seconds", np.nan) for run in entrant.runs.values()])
        return {
            "agent": entrant.agent,
            "group": entrant.group,
            "seeds": len(entrant.runs),
            "t": int(entrant.t[-1]),
            **{score: entrant.finals(score).mean() for score in SCORES},
            "low": mean - margin,
            "high": mean + margin,
            "exponent": float(
                growth_exponent(entrant.t, entrant.curves("pobe_regret").mean(axis=0))
            ),
            "seconds_per_round": seconds / entrant.t[-1],
            **{name: curves[:, -1].mean() for name, curves in self.references.items()},
        }
