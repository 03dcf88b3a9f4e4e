"""Write an experiment's table and report into its folder."""

import re
from pathlib import Path

from pobe_agents.report.csv_export import csv_text
from pobe_agents.scoring.finished_runs import FinishedRuns
from pobe_gym.inputs.files import write_whole

_EXPORT = re.compile(r"(figures|tables)/\d\d+-([a-z0-9-]*\.(?:svg|pdf|tex))")


def write_outputs(folder: Path, findings: FinishedRuns, *, report: bool) -> None:
    """Write `results.csv`, and with `report` the page, figures and tables."""
    write_whole(folder / "results.csv", csv_text(findings.columns()))
    if not report:
        return
    from pobe_agents.report.page import report_files  # Matplotlib is slow to import.

    written = set()
    for name, content in report_files(findings):
        write_whole(folder / name, content)
        written.add(name)
    # A case's exports under its former number go, once cases have been added before it.
    cases = {match.group(1, 2) for name in written if (match := _EXPORT.fullmatch(name))}
    for file in [*folder.glob("figures/*"), *folder.glob("tables/*")]:
        match = _EXPORT.fullmatch(name := file.relative_to(folder).as_posix())
        if match and match.group(1, 2) in cases and name not in written:
            file.unlink()
