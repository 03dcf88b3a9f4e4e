"""The words and numbers that the terminal, the page and the LaTeX tables share."""

import math
from collections import defaultdict

import numpy as np

from pobe_agents.report.number_format import MOST_DIGITS, first_place, number
from pobe_agents.scoring.cases import REFERENCES, SCORES, Case, Entrant, loss_sign
from pobe_agents.scoring.finished_runs import FinishedRuns
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import Game
from pobe_gym.inputs.checks import printable
from pobe_gym.inputs.delays import delay_in_words

BEHIND = "behind the first [95%]"


class ScoreFormat:
    """Writes one score of a case's agents, in enough digits to tell their means apart."""

    def __init__(self, case: Case, game: Game, metric: str) -> None:
        means = np.sort([entrant.finals(metric).mean() for entrant in case.entrants])
        self._noise = case.noise(metric)
        gaps = [gap for gap in np.diff(means) if gap > self._noise]
        self._step, self._decimals = sum(gaps), None
        if metric.endswith("reward"):  # These share their leading digits, so they are aligned.
            sizes = [game.reward_span / 2000, np.abs(means).max() / 2000, *gaps]
            self._step = min((size for size in sizes if size > self._noise), default=1)
            if self._step > 1e-9 and np.abs(means).max() < 10**MOST_DIGITS:
                self._decimals = max(0, -first_place(self._step))

    def number(self, value: float, step: float = math.inf) -> str:
        """A figure. What is only a rounding error reads 0."""
        if self._decimals is not None and math.isfinite(value):
            return f"{value:z,.{self._decimals}f}"
        step = min((size for size in (self._step, step) if size > self._noise), default=math.inf)
        return number(0 if abs(value) <= self._noise else value, 3, step)

    def margin(self, margin: float) -> str:
        """The half-width of an interval."""
        return number(0 if margin <= self._noise else margin, 2)

    def interval(self, middle: float, margin: float) -> str:
        """A figure and its interval, as "12.3 [10.1, 14.5]"; alone, if all seeds agree."""
        low, text, high = (self.number(middle + side * margin, margin) for side in (-1, 0, 1))
        return f"{text} [{low}, {high}]" if margin > self._noise else self.number(middle)


def counted(count: int, noun: str) -> str:
    """As "1 seed" or "10,000 rounds"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def case_title(case: Case, width: int = 70) -> str:
    """The game and the opponent, as a heading."""
    return f"{printable(case.game, width)} against {printable(case.opponent, width)}"


def conditions(case: Case) -> str:
    """How long a case's runs are, and when their signals come."""
    parts = [counted(case.horizon, "round")]
    if case.delay:
        parts.append(delay_in_words(case.delay))
    if case.batch > 1:
        parts.append(f"signals in batches of {case.batch:,}")
    if case.redraw:
        parts.append("a new game for each seed")
    return ", ".join(parts)


def seed_caption(case: Case, view: Case) -> str:
    """Which seeds one of a case's views rests on."""
    if view is case.common and len(case.views) > 1:
        return f"on the {counted(len(view.seeds), 'seed')} that all agents ran"
    return f"on {counted(len(view.seeds), 'seed')}"


def ranking_cells(view: Case, game: Game) -> dict[str, list[dict[str, str]]]:
    """A ranking as text: for each group of agents its rows, each by column heading."""
    scale, rewards = ScoreFormat(view, game, view.metric), ScoreFormat(view, game, "avg_reward")
    leaders: dict[str, Entrant] = {}
    groups: dict[str, list[dict[str, str]]] = {}
    for entrant, row in zip(view.common.entrants, view.rows(), strict=True):
        leader, finals = leaders.setdefault(entrant.group, entrant), entrant.finals(view.metric)
        gaps = loss_sign(view.metric) * (finals - leader.finals(view.metric))
        cells = {
            "rank": str(row["rank"]),
            "agent": printable(entrant.agent),
            f"{SCORES[view.metric]} [95%]": scale.interval(*map(float, mean_and_margin(finals))),
            BEHIND: "–"
            if leader is entrant
            else scale.interval(*map(float, mean_and_margin(gaps))),
        }
        if view.metric != "avg_reward":
            cells["true reward"] = rewards.number(row["avg_reward"])
        groups.setdefault(entrant.group, []).append(cells)
    for name, curves in view.references.items():
        figure = scale.interval(*map(float, mean_and_margin(curves[:, -1])))
        rows = next(iter(groups.values()))
        rows.append(dict(zip(rows[0], ("", REFERENCES[name], figure, ""), strict=True)))
    return groups


def notes(results: FinishedRuns) -> list[str]:
    """What a reader must know before trusting the ranking. Agents with the same note share it."""
    agents_of: defaultdict[str, dict[str, None]] = defaultdict(dict)
    games_of: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for case in results.cases:
        most = max((len(entrant.runs) for entrant in case.entrants), default=0)
        for entrant in case.entrants:
            if not entrant.runs.keys() >= {*case.seeds}:
                note = f"is not ranked in {case_title(case)}: it lacks the others' seeds."
                agents_of[note][entrant.agent] = None
            elif (count := len(entrant.runs)) < most:
                effect = "so the others are cut to the same seeds wherever they are compared"
                agents_of[f"ran {count} of the {most} seeds, {effect}."][entrant.agent] = None
        for entry in case.skipped:
            name = entry["agent"].partition("(")[0]
            games_of[entry["agent"], entry["reason"].removeprefix(f"{name}: ")][case.game] = None
    for (agent, reason), games in games_of.items():
        agents_of[f"did not play {', '.join(games)}: {reason}"][agent] = None
    found = [f"{', '.join(agents)} {note}" for note, agents in agents_of.items()]
    found += [f"In {key}, {g.rank_warning}." for key, g in results.games.items() if g.rank_warning]
    if any(case.has_contexts for case in results.cases):
        found.append(
            "With contexts, agents are ranked by reward. The envelopes ignore the context, so a "
            "negative Bayes regret means that an agent beat every constant action."
        )
    if results.missing:
        found.append(f"{results.missing} planned runs have not finished; run again for them.")
    return [printable(note) for note in found]
