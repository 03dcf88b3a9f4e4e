"""Tables as CSV and LaTeX, in which users' names stay text."""

import pandas as pd

# The page has more columns than a paper has room for.
_PAPER_COLUMNS = ["agent", "seeds", "POBE regret [95%]", "behind the first [95%]"]
_LATEX = str.maketrans(
    {
        **{letter: "\\" + letter for letter in "&%$#_{}"},
        **{letter: f"{{{letter}}}" for letter in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "µ": r"$\mu$",
    }
)


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV. A name that a spreadsheet would run as a formula gets a leading '."""
    safe = {
        column: table[column].astype(str).str.replace(r"^(?=\s*[=+\-@])", "'", regex=True)
        for column in ("game", "opponent", "agent")
    }
    return table.assign(**safe).to_csv(index=False, lineterminator="\n")


def latex_table(title: str, groups: dict[str, list[dict[str, str]]]) -> str:
    """A ranking as a `booktabs` tabular, with a block for each group of agents."""

    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    alignment = "l" + "r" * (len(_PAPER_COLUMNS) - 1)
    lines = [f"% {title}", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
    lines.append(line(_PAPER_COLUMNS))
    for group, rows in groups.items():
        lines.append(r"\midrule")
        if len(groups) > 1 or group != "online":
            lines.append(rf"\multicolumn{{{len(_PAPER_COLUMNS)}}}{{l}}{{\emph{{{group}}}}} \\")
        lines += [line([row[heading] for heading in _PAPER_COLUMNS]) for row in rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
