"""The words and numbers that the terminal, the page and the LaTeX tables share."""

import math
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
    """What a reader must know before trusting the ranking."""
    found: dict[str, None] = {}
    for case in results.record["cases"]:
        most = max((len(entrant["seeds"]) for entrant in case["entrants"]), default=0)
        for entrant in case["entrants"]:
            if (count := len(entrant["seeds"])) < most:
                found[
                    f"{entrant['agent']} ran {count} of the {most} seeds, so its interval is "
                    "wider and it met fewer draws of the opponent."
                ] = None
        for entry in case["skipped"]:
            found[f"{entry['agent']} did not play {case['game']}: {entry['reason']}"] = None
    for label, game in results.games.items():
        if game.rank_warning:
            found[f"In {label}, {game.rank_warning}."] = None
    if results.missing:
        found[f"{results.missing} planned runs have not finished; run again for them."] = None
    return [printable(note) for note in found]
