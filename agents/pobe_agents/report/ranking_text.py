"""The words and numbers that the terminal, the page and the LaTeX tables share."""

import math
from collections import Counter, defaultdict

import numpy as np

from pobe_agents.report.number_format import MOST_DIGITS, first_place, number
from pobe_agents.scoring.cases import REFERENCES, SCORES, Case, Entrant, loss_sign
from pobe_agents.scoring.finished_runs import FinishedRuns
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import Game
from pobe_gym.arrays import Floats
from pobe_gym.inputs.checks import printable
from pobe_gym.inputs.delays import delay_in_words
from pobe_gym.rounds import BUDGET_SLACK

BEHIND = "behind the first"


class ScoreFormat:
    """Writes one score of a case's agents, in enough digits to tell their means apart."""

    def __init__(self, case: Case, game: Game, metric: str) -> None:
        means = np.sort([entrant.finals(metric).mean() for entrant in case.entrants])
        self._noise = case.noise(metric)
        gaps = [gap for gap in np.diff(means) if gap > self._noise]
        self._step, self._decimals = sum(gaps), None
        if metric.endswith("reward"):  # These share their leading digits, so they are aligned.
            span = 0 if game.stakes else game.reward_span
            sizes = [span / 2000, np.abs(means).max() / 2000, *gaps]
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

    def mean(self, samples: Floats) -> str:
        """Their mean and its 95% margin, as "12.3 ± 2.2"; the mean alone, if all seeds agree."""
        middle, margin = map(float, mean_and_margin(samples))
        if not margin > self._noise:
            return self.number(middle)
        if self._decimals is not None:
            return f"{self.number(middle)} ± {self.number(margin)}"
        rounded = round(middle, max(0, 1 - first_place(margin)))  # To the margin's last digit.
        return f"{number(rounded, 1, margin / 10)} ± {self.margin(margin)}"


def counted(count: int, noun: str) -> str:
    """As "1 seed" or "10,000 rounds"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def case_title(case: Case, width: int = 70) -> str:
    """The game and the opponent, as a heading."""
    return f"{printable(case.game, width)} against {printable(case.opponent, width)}"


def conditions(case: Case) -> str:
    """How long a case's runs are, when their signals come, and how many seeds all agents ran."""
    parts = [counted(case.horizon, "round")]
    if case.delay:
        parts.append(delay_in_words(case.delay))
    if case.batch > 1:
        parts.append(f"signals in batches of {case.batch:,}")
    if case.redraw:
        parts.append("a new game for each seed")
    return ", ".join([*parts, f"on {counted(len(case.seeds), 'seed')}"])


def ranking_cells(case: Case, game: Game) -> dict[str, list[dict[str, str]]]:
    """A ranking as text: for each group of agents its rows, each by column heading."""
    case, metric = case.common, case.metric
    written = {score: ScoreFormat(case, game, score) for score in SCORES}
    leaders: dict[str, Entrant] = {}
    groups: dict[str, list[dict[str, str]]] = {}
    for entrant, row in zip(case.entrants, case.rows(), strict=True):
        leader, finals = leaders.setdefault(entrant.group, entrant), entrant.finals(metric)
        gaps = loss_sign(metric) * (finals - leader.finals(metric))
        cells = {
            "rank": str(row["rank"]),
            "agent": printable(entrant.agent),
            SCORES[metric]: written[metric].mean(finals),
            BEHIND: "–" if leader is entrant else written[metric].mean(gaps),
        }
        if all(other.has("pseudo_regret") for other in case.entrants):
            cells["pseudo-regret"] = written["pseudo_regret"].number(row["pseudo_regret"])
        if metric != "avg_reward":
            cells["reward"] = written["avg_reward"].number(row["avg_reward"])
        groups.setdefault(entrant.group, []).append(cells | _budget_cells(entrant, game))
    for name, curves in case.references.items():
        rows = next(iter(groups.values()))
        cells = {"agent": REFERENCES[name], SCORES[metric]: written[metric].mean(curves[:, -1])}
        rows.append(dict.fromkeys(rows[0], "") | cells)
    return groups


def _budget_cells(entrant: Entrant, game: Game) -> dict[str, str]:
    """For each action that has a budget, the share of the rounds in which it was taken."""
    if not game.has_budget:
        return {}
    used = entrant.curves("action_counts")[:, -1].mean(axis=0) / entrant.t[-1]
    return {
        f"{printable(name, 20)} (of {100 * share:.3g}%)": f"{100 * spent:.3g}%"
        for name, share, spent in zip(game.action_names, game.budget, used, strict=True)
        if np.isfinite(share)
    }


def conclusion(results: FinishedRuns) -> str:
    """A sentence on who is ahead, and whether the intervals bear that out."""
    cases = [case for case in results.ranked_cases if len(case.first_group) > 1]
    if not cases:
        return ""
    firsts = Counter(entrant.agent for case in cases for entrant in case.tied_for_first)
    agent, wins = firsts.most_common(1)[0]
    clear = sum(agent in [e.agent for e in case.clear_leaders(case.metric)] for case in cases)
    is_split = any(len(case.first_group) < len(case.common.entrants) for case in cases)
    best = "the best mean" + " of its group" * is_split
    if len(cases) > 1:
        return (
            f"{printable(agent)} has {best} in {wins} of the {len(cases)} cases. In {clear} of "
            "them its lead is clear, which is to say larger than the luck of the seeds explains."
        )
    names = " and ".join(map(printable, firsts))
    if len(firsts) > 1:
        return f"{names} share the best mean."
    if len(cases[0].seeds) == 1:
        return f"{names} did best, but one seed cannot show whether that is luck."
    if clear:
        return f"{names} has {best}, by more than the luck of the seeds explains."
    return f"{names} has {best}, but its lead may be luck."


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
    if any(game.stakes for game in results.games.values()):
        found.append(
            "Rewards use each row's own stakes. The POBE, the convex envelope and the game's value "
            "need one fixed table of rewards, so a game with stakes has none of them."
        )
    if any(game.has_budget for game in results.games.values()):
        found.append(
            "Under a budget, agents are ranked by reward, beside the share of the rounds in which "
            f"they took the limited action. A budget allows its share and {BUDGET_SLACK} rounds "
            "more. The constant action is taken in random rounds, as often as that allows."
        )
    if results.missing:
        found.append(f"{results.missing} planned runs have not finished; run again for them.")
    return [printable(note) for note in found]
