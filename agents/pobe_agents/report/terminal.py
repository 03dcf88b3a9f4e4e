"""The ranking in a terminal."""

import shutil
import sys
import textwrap
from collections.abc import Iterator

from rich.cells import cell_len

from pobe_agents.report.encoding import SPELL_OUT
from pobe_agents.report.ranking_text import (
    case_title,
    conditions,
    notes,
    ranking_cells,
    seed_caption,
)
from pobe_agents.scoring.cases import GROUPS
from pobe_agents.scoring.finished_runs import FinishedRuns

_GAP = "  "


def print_ranking(results: FinishedRuns) -> None:
    """Print each case's agents, best first, with 95% intervals.

    Each table rests on one set of seeds. If some agents ran fewer, there is one table without
    them and one with them.
    """
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for line in _lines(results, shutil.get_terminal_size().columns):
        print(line.encode(encoding, SPELL_OUT).decode(encoding))


def _lines(results: FinishedRuns, width: int) -> Iterator[str]:
    def wrapped(text: str) -> list[str]:
        return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)

    for case in results.cases:
        for view in case.views:
            for group, rows in ranking_cells(view, results.games[case.game]).items():
                parts = [f"{case_title(case, 200)},", f"{conditions(case)},"]
                parts += [seed_caption(case, view)] + [f"({group})"] * (group != GROUPS[0])
                fits = len(title := " ".join(parts)) <= width
                yield from [title] if fits else [parts[0], *wrapped(" ".join(parts[1:]))]
                yield from _table(rows, width)
                yield ""
    for note in notes(results):
        yield from wrapped(note)
    if results.folder is not None and (page := results.folder / "report.html").exists():
        yield f"Report: {page}"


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
        padding = " " * (widths[rank] + len(_GAP) + room - cell_len(start))
        cells = [start + padding, *(line[name].rjust(widths[name]) for name in figures)]
        yield _GAP.join(cells).rstrip()
        if line is lines[0]:
            yield "-" * (taken + room)
