"""The ranking in a terminal."""

from itertools import groupby

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pobe_agents.experiments.results import GROUPS, Results
from pobe_agents.report.wording import case_title, notes, ranking_cells


def print_ranking(results: Results) -> None:
    """Print each case's agents by POBE regret, with 95% intervals."""
    console = Console(markup=False, highlight=False, emoji=False)
    for case in results.cases:
        for group, rows in groupby(case.rows(), key=lambda row: row["group"]):
            cells = [ranking_cells(row) for row in rows]
            suffix = "" if group == GROUPS[0] else f" ({group})"
            title = f"{case_title(case)}, {case.horizon:,} rounds{suffix}"
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for heading in cells[0]:
                side = "left" if heading == "agent" else "right"
                table.add_column(Text(heading), justify=side, overflow="fold")  # type: ignore[arg-type]
            for row in cells:
                table.add_row(*map(Text, row.values()))
            console.print(Text(title, style="bold"), table, "")
    for note in notes(results):
        console.print(note, soft_wrap=True)
    if results.folder is not None:
        console.print(f"Report: {results.folder / 'report.html'}", soft_wrap=True)
