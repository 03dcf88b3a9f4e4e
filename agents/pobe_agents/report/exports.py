"""Tables as CSV and LaTeX, in which users' names stay text."""

import pandas as pd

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
    headings = list(next(iter(groups.values()))[0])

    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    lines = [f"% {title}", rf"\begin{{tabular}}{{rl{'r' * (len(headings) - 2)}}}", r"\toprule"]
    lines.append(line(headings))
    for group, rows in groups.items():
        lines.append(r"\midrule")
        if len(groups) > 1 or group != "online":
            lines.append(rf"\multicolumn{{{len(headings)}}}{{l}}{{\emph{{{group}}}}} \\")
        lines += [line(list(row.values())) for row in rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
