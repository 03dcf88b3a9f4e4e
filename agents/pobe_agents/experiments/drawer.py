"""A process that loads Matplotlib and draws the report, while this one loads agents and plays."""

from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from multiprocessing import parent_process
from typing import TYPE_CHECKING, Any

from pobe_agents.experiments.watchdog import end_with_owner
from pobe_gym import PobeError

if TYPE_CHECKING:
    from pobe_agents.report.page import Report
    from pobe_agents.scoring.cases import Case
    from pobe_agents.scoring.findings import Findings

_report: "Report"  # In the drawing process.


class DistantReport:
    """A `Report` that lives in the drawing process."""

    def __init__(self, process: ProcessPoolExecutor, planned: "Findings") -> None:
        self._process, self._begun = process, process.submit(_begin, planned)

    def draw(self, case: "Case") -> None:
        """Start to draw a finished case."""
        self._process.submit(_draw, case)

    def files(self, results: "Findings") -> list[tuple[str, str | bytes]]:
        """Wait for the path and content of each file."""
        self._begun.result()
        return self._process.submit(_files, results).result()


@contextmanager
def drawer() -> Iterator[Callable[["Findings"], DistantReport]]:
    """Start the process, and give what to call in place of `Report`. It ends with this one."""
    process = ProcessPoolExecutor(1, initializer=_prepare)
    process.submit(int)
    try:
        yield lambda planned: DistantReport(process, planned)
    except BrokenExecutor:
        raise PobeError("drawing the report failed. The runs are stored: try pobe report") from None
    finally:
        process.shutdown(cancel_futures=True)


def _prepare() -> None:
    parent: Any = parent_process()
    end_with_owner(parent.join)
    import_module("pobe_agents.report.page")
    import_module("scipy.optimize")  # For the picture of the convex envelope.
    import_module("pobe_agents.report.style").warm_up()


def _begin(planned: "Findings") -> None:
    from pobe_agents.report.page import Report

    global _report
    _report = Report(planned)


def _draw(case: "Case") -> None:
    _report.draw(case)


def _files(results: "Findings") -> list[tuple[str, str | bytes]]:
    return list(_report.files(results))
