"""The result table as CSV, in which users' names stay text."""

import csv
import io
import math
import re
from typing import Any

from pobe_agents.scoring.finished_runs import LABELS

_FORMULA = re.compile(r"^(?=\s*[=+\-@])")


def csv_text(columns: dict[str, list[Any]]) -> str:
    """The table as CSV. A name that a spreadsheet would run as a formula gets a leading '."""
    cells = []
    for name, column in columns.items():
        if name in LABELS:
            safe = {label: _FORMULA.sub("'", label) for label in set(column)}
            cells.append([safe[label] for label in column])
        else:
            cells.append(["" if math.isnan(value) else value for value in column])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*cells, strict=True)])
    return text.getvalue()
