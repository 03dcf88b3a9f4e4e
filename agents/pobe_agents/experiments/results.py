"""An experiment's results, as tables and plots."""

import copy
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_agents.experiments.grid import several
from pobe_agents.experiments.store import RECORD, Store
from pobe_agents.report.latex import across_cases
from pobe_agents.scoring.cases import SCORES, Case
from pobe_agents.scoring.finished_runs import LABELS, FinishedRuns
from pobe_agents.scoring.summary import COLUMNS, summary_rows
from pobe_gym import InputError
from pobe_gym.inputs.checks import as_choice, as_list, shown
from pobe_gym.inputs.files import FilePath

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

Labels = Mapping[str, str] | Iterable[str] | None
Names = str | Iterable[str] | None

_POOLS = {"games": {"game"}, "opponents": {"opponent"}}


class Results(FinishedRuns):
    """What `compare` and `load_results` return.

    Rankings, summaries and plots use the seeds that all agents of a case ran. A `metric` is a
    score's column in `table`, and by default the one that decides the ranking. An argument
    that varies among the specs is a column of each table too.

    Attributes:
        record: The experiment: its cases, the games' matrices and library versions.
        folder: Where it is stored, or `None`.
        cases: The results by case.
        games: The games that were played, by label.
        missing: How many planned runs have not finished.
    """

    @cached_property
    def table(self) -> "DataFrame":
        """One row per game, opponent, agent, seed and checkpoint."""
        return _frame(self.columns())

    @cached_property
    def ranking(self) -> "DataFrame":
        """One row per case and agent: final means, with `low` and `high` around the ranked one."""
        rows = [_case_labels(case) | row for case in self.cases for row in case.rows()]
        return self._with_sweeps(_frame(rows))

    @cached_property
    def actions(self) -> "DataFrame":
        """One row per run, checkpoint and `action`, with the `count` of its plays so far."""
        rows = [
            (case.game, case.opponent, entrant.agent, seed, t, action, count)
            for case, entrant in self.in_given_order()
            for seed, run in entrant.runs.items()
            for t, counts in zip(run["t"], run.get("action_counts", ()), strict=False)
            for action, count in zip(self.games[case.game].action_names, counts, strict=True)
        ]
        return _frame(rows, [*LABELS, "seed", "t", "action", "count"])

    @property
    def skipped(self) -> "DataFrame":
        """The agents that did not fit a game, each with its `reason`."""
        rows = [{**_case_labels(case), **entry} for case in self.cases for entry in case.skipped]
        return _frame(rows, [*LABELS, "reason"])

    @property
    def failures(self) -> "DataFrame":
        """The jobs that raised, each with its `seed`, `error` and `traceback`."""
        return _frame(self.record["failures"], [*LABELS, "seed", "error", "traceback"])

    def only(
        self, *, games: Names = None, opponents: Names = None, agents: Names = None
    ) -> "Results":
        """The results of some of the games, opponents or agents, ranked among themselves."""
        record = copy.deepcopy(self.record | {"games": {}})
        games = _chosen(games, "game", self.record["games"])
        opponents = _chosen(opponents, "opponent", {case.opponent: 0 for case in self.cases})
        agents = _chosen(agents, "agent", self.agents)
        cases = [c for c in record["cases"] if c["game"] in games and c["opponent"] in opponents]
        for case in cases:
            case["entrants"] = [entry for entry in case["entrants"] if entry["agent"] in agents]
        kept = {(c["game"], c["opponent"], e["agent"]) for c in cases for e in c["entrants"]}
        record["cases"] = cases
        record["games"] = {case["game"]: self.record["games"][case["game"]] for case in cases}
        drawn = record.get("drawn_games", {})
        record["drawn_games"] = {label: drawn[label] for label in record["games"] if label in drawn}
        record["failures"] = [
            f for f in record["failures"] if (f["game"], f["opponent"], f["agent"]) in kept
        ]
        return Results(record, self._runs.get, None)

    def difference(self, first: str, second: str, column: str = "pobe_regret") -> "DataFrame":
        """Per case, the first agent's final `column` minus the second's.

        `low` and `high` are the 95% paired Student interval, on the seeds that both ran.
        """
        as_choice(column, "column", SCORES)
        for agent in (first, second):
            as_choice(agent, "agent", self.agents)
        rows = []
        for case in self.cases:
            named = {entrant.agent: entrant for entrant in case.entrants}
            if first in named and second in named:
                rows.append(_case_labels(case) | named[first].difference(named[second], column))
        return self._with_sweeps(_frame(rows))

    def summary(self, metric: str | None = None, *, pool: bool | str = False) -> "DataFrame":
        """A row for each case and agent, best first, with the statistics of the final `metric`.

        `wins` counts the seeds on which an agent was the best of its group, ties included.
        `p_value` is that of the two-sided paired t-test against the agent with the best mean.

        Args:
            metric: The score.
            pool: `True` joins all cases into one sample, "games" those of each opponent, and
                "opponents" those of each game. Only agents that played a whole pool are in it.
        """
        if isinstance(pool, bool):
            pooled = {"game", "opponent"} if pool else set()
        else:
            pooled = _POOLS[as_choice(pool, "pool", _POOLS)]
        rows = summary_rows(self.cases, self._metric(metric, self.cases), pooled)
        return self._with_sweeps(_frame(rows, COLUMNS))

    def exponents(self, metric: str = "pobe_regret") -> "DataFrame":
        """For each case and agent, the `exponent` α with which the mean regret grew like t^α.

        It is the slope of log regret on log t from a hundredth of the run to its end, and NaN
        unless the mean regret is positive throughout. `low` and `high` are a 95% bootstrap interval
        over the seeds. It describes these runs, and is no estimate of the worst-case rate.
        """
        regrets = [score for score in SCORES if score.endswith("regret")]
        metric = self._metric(as_choice(metric, "metric", regrets), self.cases)
        rows = [
            _case_labels(case) | {"agent": entrant.agent} | entrant.exponent(metric)
            for case in self.cases
            for entrant in case.common.entrants
        ]
        return self._with_sweeps(_frame(rows))

    def latex(
        self, metric: str | None = None, labels: Labels = None, *, escape: bool = True
    ) -> str:
        """One table of every case's final means and 95% margins, with a clear leader in bold.

        A mean is bold only if the paired 95% intervals show that it is ahead of all others.
        It needs the LaTeX packages `booktabs` and `graphicx`, and `longtable` if it is longer than
        a page. `labels` renames agents, games and opponents; with `escape=False` they may be LaTeX.
        """
        metric = self._metric(metric, self.cases)
        return across_cases(self, metric, self._labels(labels), escape)

    def plot(
        self,
        metric: str | None = None,
        labels: Labels = None,
        *,
        x: str | None = None,
        game: str | None = None,
        opponent: str | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw each agent's mean `metric` over the rounds of one case, with a 95% band.

        Args:
            metric: A score, or "actions" for how often each agent played each action.
            labels: The agents' names in the legend: a mapping, or a list in the order given.
            x: A swept argument. The plot then shows the final `metric` against it, in all cases.
            game: With `opponent`, which case to draw, if there are several.
            opponent: See `game`.
            ax: The axes to draw on; by default a new figure, one column of a paper wide.
        """
        from pobe_agents.report.plots import plot_case  # Matplotlib is slow to import.
        from pobe_agents.report.sweep_plot import plot_sweep

        chosen = self.only(games=game, opponents=opponent)
        cases = chosen.ranked_cases
        if x is not None:
            if not chosen.sweeps:
                raise InputError(f"x={shown(x)} needs an argument that varies among these specs")
            x, metric = as_choice(x, "swept argument", chosen.sweeps), self._metric(metric, cases)
            return plot_sweep(chosen, x, metric, self._labels(labels), ax)
        if len(cases) != 1:
            choices = shown([(case.game, case.opponent) for case in cases or self.cases])
            raise InputError(f"a plot shows one case: choose game= and opponent= from {choices}")
        metric = metric if metric == "actions" else self._metric(metric, cases)
        return plot_case(self, cases[0].common, metric, self._labels(labels), ax)

    def _with_sweeps(self, table: "DataFrame") -> "DataFrame":
        return table.assign(**self.swept_columns(table))

    def _metric(self, metric: str | None, cases: list[Case]) -> str:
        if metric is None:
            ranked = {case.metric for case in cases}
            return ranked.pop() if len(ranked) == 1 else "avg_reward"
        as_choice(metric, "metric", SCORES)
        if not any(np.isfinite(e.finals(metric)).any() for case in cases for e in case.entrants):
            raise InputError(f"these runs have no {metric}; the manual says when it is defined")
        return metric

    def _labels(self, labels: Labels) -> dict[str, str]:
        if labels is None or isinstance(labels, Mapping):
            return {name: str(label) for name, label in (labels or {}).items()}
        if len(listed := as_list(labels, "labels")) != len(self.agents):
            raise InputError(f"labels needs one name for each of {shown(self.agents)}")
        return dict(zip(self.agents, map(str, listed), strict=True))


def _frame(data: Any, columns: list[str] | None = None) -> "DataFrame":
    import pandas as pd  # A slow import, which the command does not need.

    return pd.DataFrame(data, columns=columns)


def _case_labels(case: Case) -> dict[str, Any]:
    return {"game": case.game, "opponent": case.opponent}


def _chosen(given: Names, role: str, labels: Collection[str]) -> list[str]:
    return [as_choice(label, role, labels) for label in several(given, f"{role}s") or labels]


def load_results(folder: FilePath) -> Results:
    """The results stored in `folder`. Only JSON is read: no spec is built and no code runs."""
    store = Store(folder)
    try:
        return Results(store.read_record(), store.read_job, store.folder)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{store.folder / RECORD} or its jobs are damaged: {error!r}") from None
