"""Keep finished runs in a folder, and draw its report."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from typing import Any

from pobe_agents.experiments.store import Store
from pobe_agents.report.exports import csv_text
from pobe_agents.scoring.findings import Findings
from pobe_agents.scoring.record import CaseRecord, JobData, Record, case_keys
from pobe_gym.inputs.files import write_whole

Drawer = Callable[[Findings], Any]
"""Makes the `Report` of a planned experiment, or something that stands for it."""

_EXPORT = re.compile(r"(figures|tables)/\d\d+-([a-z0-9-]*\.(?:svg|pdf|tex))")


def draw_here(planned: Findings) -> Any:
    """The `Drawer` that works in this process."""
    from pobe_agents.report.page import Report  # Matplotlib is slow to import.

    return Report(planned)


class Writer:
    """Fills a locked store. A case is drawn once its last run is in, while workers play on."""

    def __init__(
        self, store: Store, record: Record, drawer: Drawer | None, to_come: Collection[str] = ()
    ) -> None:
        self._store, self._record, self._drawer = store, record, drawer
        self._waiting: dict[str, tuple[CaseRecord, set[str]]] = {}
        for case in record["cases"]:
            missing = {key for key in case_keys(case) if key in to_come}
            self._waiting |= dict.fromkeys(missing, (case, missing))

    def add(self, key: str, data: JobData) -> None:
        """Store a run."""
        self._store.write_job(key, data)
        case, missing = self._waiting[key]
        missing.remove(key)
        if self._drawer and not missing:
            alone = Findings(self._record | {"cases": [case]}, self._store.read_job, None)
            with suppress(Exception):  # `finish` raises it again, when every run is safe.
                self._report.draw(alone.cases[0])

    def finish(self, findings: Findings) -> None:
        """Write `results.csv` and the report."""
        folder, written = self._store.folder, set()
        write_whole(folder / "results.csv", csv_text(findings.columns()))
        for name, content in self._report.files(findings) if self._drawer else ():
            write_whole(folder / name, content)
            written.add(name)
        # A case's exports under its former number go, once cases have been added before it.
        cases = {match.group(1, 2) for name in written if (match := _EXPORT.fullmatch(name))}
        for file in [*folder.glob("figures/*"), *folder.glob("tables/*")]:
            match = _EXPORT.fullmatch(name := file.relative_to(folder).as_posix())
            if match and match.group(1, 2) in cases and name not in written:
                file.unlink()

    @cached_property
    def _report(self) -> Any:
        return self._drawer and self._drawer(Findings(self._record, lambda _: None, None))
