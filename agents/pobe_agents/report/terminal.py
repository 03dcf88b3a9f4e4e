"""The ranking in a terminal: a table for each case, or one summary of them all."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator

from rich.cells import cell_len

from pobe_agents.report.encoding import SPELL_OUT
from pobe_agents.report.ranking_text import (
    ScoreFormat,
    case_title,
    conclusion,
    conditions,
    notes,
    ranking_cells,
)
from pobe_agents.scoring.cases import GROUPS, Case
from pobe_agents.scoring.finished_runs import FinishedRuns
from pobe_gym.inputs.checks import printable

_GAP = "  "
_SCREEN_LINES = 24


def print_ranking(results: FinishedRuns) -> None:
    """Print each case's agents, best first, with the margins of their 95% intervals.

    Each table rests on the seeds that all of its agents ran.
    """
    width = shutil.get_terminal_size().columns
    _print([*_case_tables(results, width), *_closing(results, width)])


def print_summary(results: FinishedRuns) -> None:
    """Print the rankings and what they show, as one table if they would not fit on a screen."""
    width = shutil.get_terminal_size().columns
    lines, shown = list(_case_tables(results, width)), conclusion(results)
    if len(lines) > _SCREEN_LINES and (summary := _summary(results, width)):
        lines = summary
    _print([*lines, *_wrapped(shown, width), *_closing(results, width)])


def _print(lines: Iterable[str]) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for line in lines:
        print(line.encode(encoding, SPELL_OUT).decode(encoding))


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _case_tables(results: FinishedRuns, width: int) -> Iterator[str]:
    for case in results.ranked_cases:
        title, rest = f"{case_title(case, 200)},", conditions(case)
        for part in [f"{title} {rest}"] if len(f"{title} {rest}") <= width else [title, rest]:
            yield from _wrapped(part, width)
        yield from _wrapped(printable(case.table), width)
        for group, rows in ranking_cells(case, results.games[case.game]).items():
            yield from [f"({group})"] * (group != GROUPS[0])
            yield from _table(rows, width)
            yield ""


def _closing(results: FinishedRuns, width: int) -> Iterator[str]:
    for note in notes(results):
        yield from _wrapped(note, width)
    if results.folder is not None and (page := results.folder / "report.html").exists():
        yield f"Report: {page}"


def _summary(results: FinishedRuns, width: int) -> list[str]:
    """A row for each case and a column for each agent; nothing if that would hide too much."""
    cases = results.ranked_cases
    if len({conditions(case) for case in cases}) > 1 or len(cases) == 1:
        return []
    if any(case.table or case.metric != "pobe_regret" for case in cases):
        return []
    columns = [_summary_cells(case, results) for case in cases]
    agents = [agent for agent in results.agents if any(agent in column for column in columns)]
    grid = [["game", "opponent", *(f"{printable(agent)} " for agent in agents)]]
    for case, column in zip(cases, columns, strict=True):
        names = printable(case.game), printable(case.opponent)
        grid.append([*names, *(column.get(agent, "– ") for agent in agents)])
    sizes = [max(map(cell_len, cells)) for cells in zip(*grid, strict=True)]
    if (needed := sum(sizes) + len(_GAP) * (len(sizes) - 1)) > width:
        return []
    heading, *rows = (
        _GAP.join(map(_padded, row, sizes, (place > 1 for place in range(len(row))))).rstrip()
        for row in grid
    )
    title = (
        f"POBE regret after {conditions(cases[0])}, with 95% margins. It is how far an agent's "
        "total reward fell short of what the signals let a player be sure of. Lower is better, and "
        "a kind opponent can make it negative. A star marks a clear lead."
    )
    apart = any(entrant.group != GROUPS[0] for case in cases for entrant in case.entrants)
    title += " Brackets mark a privileged or pretrained agent, which is ranked apart." * apart
    return [*_wrapped(title, width), "", heading, "-" * needed, *rows, ""]


def _summary_cells(case: Case, results: FinishedRuns) -> dict[str, str]:
    written = ScoreFormat(case.common, results.games[case.game], case.metric)
    leaders, cells = {entrant.agent for entrant in case.clear_leaders(case.metric)}, {}
    for entrant in case.common.entrants:
        text, mark = written.mean(entrant.finals(case.metric)), " *"[entrant.agent in leaders]
        cells[entrant.agent] = (text if entrant.group == GROUPS[0] else f"({text})") + mark
    return cells


def _padded(text: str, size: int, to_the_right: bool) -> str:
    padding = " " * (size - cell_len(text))
    return padding + text if to_the_right else text + padding


def _table(rows: list[dict[str, str]], width: int) -> Iterator[str]:
    """Aligned lines. A name is never folded: one that is too long has its figures beneath it."""
    lines = [{heading: heading for heading in rows[0]}, *rows]
    widths = {heading: max(cell_len(line[heading]) for line in lines) for heading in rows[0]}
    rank, _, *figures = widths
    taken = sum(widths[heading] + len(_GAP) for heading in (rank, *figures))
    room = min(widths["agent"], max(len("agent"), width - taken))
    for line in lines:
        start = line[rank].rjust(widths[rank]) + _GAP + line["agent"]
        if cell_len(line["agent"]) > room:
            yield start
            start = ""
        start = _padded(start, widths[rank] + len(_GAP) + room, to_the_right=False)
        yield _GAP.join([start, *(line[name].rjust(widths[name]) for name in figures)]).rstrip()
        if line is lines[0]:
            yield "-" * (taken + room)
