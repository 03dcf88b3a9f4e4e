"""The result table as CSV, in which users' names stay text."""

import csv
import io
import re
from typing import Any

_FORMULA = re.compile(r"^(?=\s*[=+\-@])")


def csv_text(columns: dict[str, list[Any]]) -> str:
    """The table as CSV. A name that a spreadsheet would run as a formula gets a leading '."""
    cells = []
    for column in columns.values():
        safe = {text: _FORMULA.sub("'", text) for text in set(column) if isinstance(text, str)}
        cells.append([safe.get(value, value) if value == value else "" for value in column])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*cells, strict=True)])
    return text.getvalue()
