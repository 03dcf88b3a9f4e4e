"""The words and numbers that the terminal, the page and the LaTeX tables share."""

import math
from collections import defaultdict
from typing import Any

from pobe_agents.experiments.results import Case, Results
from pobe_gym.checks import printable


def number(value: float, digits: int = 3) -> str:
    """A figure with about `digits` significant digits, or a dash if there is none."""
    if not math.isfinite(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def interval(middle: float, low: float, high: float) -> str:
    """A figure and its interval, as "12.3 [10.1, 14.5]"."""
    bounds = f" [{number(low)}, {number(high)}]" if math.isfinite(low) else ""
    return number(middle) + bounds


def case_title(case: Case, width: int = 70) -> str:
    """The game and the opponent, as a heading."""
    return f"{printable(case.game, width)} against {printable(case.opponent, width)}"


def ranking_cells(row: dict[str, Any]) -> dict[str, str]:
    """A row of the ranking as text, by column heading."""
    return {
        "rank": str(row["rank"]),
        "agent": printable(row["agent"]),
        "POBE regret [95%]": interval(row["pobe_regret"], row["low"], row["high"]),
        "per round": number(row["pobe_regret"] / row["t"], 2),
        "true reward": number(row["avg_reward"], 4),
        "seeds": str(row["seeds"]),
    }


def notes(results: Results) -> list[str]:
    """What a reader must know before trusting the ranking. Agents with the same note share it."""
    agents_of: defaultdict[str, dict[str, None]] = defaultdict(dict)
    games_of: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for case in results.record["cases"]:
        most = max((len(entrant["seeds"]) for entrant in case["entrants"]), default=0)
        for entrant in case["entrants"]:
            if (count := len(entrant["seeds"])) < most:
                effect = "so met fewer draws of the opponent; fewer seeds also widen an interval"
                agents_of[f"ran {count} of the {most} seeds, {effect}."][entrant["agent"]] = None
        for entry in case["skipped"]:
            name = entry["agent"].partition("(")[0]
            games_of[entry["agent"], entry["reason"].removeprefix(f"{name}: ")][case["game"]] = None
    for (agent, reason), games in games_of.items():
        agents_of[f"did not play {', '.join(games)}: {reason}"][agent] = None
    found = [f"{', '.join(agents)} {note}" for note, agents in agents_of.items()]
    found += [f"In {key}, {g.rank_warning}." for key, g in results.games.items() if g.rank_warning]
    if results.missing:
        found.append(f"{results.missing} planned runs have not finished; run again for them.")
    return [printable(note) for note in found]
