"""Tables for papers, in which users' names stay text."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pobe_agents.report.ranking_text import ScoreFormat
from pobe_agents.scoring.cases import GROUPS, SCORES, Case
from pobe_agents.scoring.finished_runs import FinishedRuns
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import Game
from pobe_gym.inputs.checks import printable

# In \footnotesize, on the 345 by 550 points of the article class.
_LETTERS_ACROSS, _LINES_DOWN = 82, 50
_COLUMN_GAP, _NAME_LETTERS, _EM_PER_LETTER = 2, 28, 0.48
_LONGEST_NAME = 100
_BREAK = re.compile(r"(?<=[(/= ])")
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
        "'": r"\textquotesingle{}",
        "–": "--",
        "±": r"$\pm$",
        "†": r"$^\dagger$",
    }
)


def escaped(text: str) -> str:
    """Text that LaTeX sets as it stands."""
    return printable(text).translate(_LATEX)


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def ranking_table(title: str, groups: dict[str, list[dict[str, str]]]) -> str:
    """A case's ranking as a `booktabs` tabular, with a block for each group of agents."""
    headings = list(next(iter(groups.values()))[0])[1:4]  # A paper has no room for the rest.
    lines = [
        f"% {title}. Means with 95% margins.",
        r"\begin{tabular}{lrr}",
        r"\toprule",
        _line([*map(escaped, headings)]),
    ]
    for group, rows in groups.items():
        lines.append(r"\midrule")
        if len(groups) > 1 or group != GROUPS[0]:
            lines.append(rf"\multicolumn{{3}}{{l}}{{\emph{{{group}}}}} \\")
        lines += [_line([escaped(row[heading]) for heading in headings]) for row in rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


class _Cell(NamedTuple):
    latex: str
    text: str


def across_cases(
    results: FinishedRuns, metric: str, labels: Mapping[str, str], escape: bool
) -> str:
    """One table of all cases and agents, cut into blocks of columns that fit across the page."""

    def shown(part: str) -> str:
        return labels.get(part, printable(part, _LONGEST_NAME))

    def name(*parts: str, mark: str = "") -> _Cell:
        latex = ", ".join(
            labels[part] if part in labels and not escape else escaped(shown(part))
            for part in parts
        )
        return _Cell(latex + escaped(mark), ", ".join(map(shown, parts)))

    cases = [case.common for case in results.ranked_cases]
    columns = [_case_cells(case, results.games[case.game], metric) for case in cases]
    agents = [agent for agent in results.agents if any(agent in column for column in columns)]
    apart = {e.agent for case in cases for e in case.entrants if e.group != GROUPS[0]}
    varying = [role for role in ("game", "opponent") if len({getattr(c, role) for c in cases}) > 1]
    grid = [[_Cell("", ""), *(name(agent, mark="†" * (agent in apart)) for agent in agents)]]
    for case, column in zip(cases, columns, strict=True):
        title = name(*(getattr(case, role) for role in varying or ("game", "opponent")))
        grid.append([title, *(column.get(agent, _Cell("--", "-")) for agent in agents)])
    flipped = [list(row) for row in zip(*grid, strict=True)]
    layout = min(_Layout(flipped), _Layout(grid), key=lambda layout: layout.height)
    seeds = " or ".join(map(str, sorted({len(case.seeds) for case in cases})))
    comment = f"% Final {SCORES[metric]}: means of {seeds} seeds, with 95% margins."
    comment += "\n% Bold: ahead of all others, by the paired 95% intervals of the differences."
    comment += "\n% A dagger marks a privileged or pretrained agent, ranked apart." * bool(apart)
    return "\n".join([comment, *layout.lines(), ""])


def _case_cells(case: Case, game: Game, metric: str) -> dict[str, _Cell]:
    scale, cells = ScoreFormat(case, game, metric), {}
    best = {entrant.agent for entrant in case.clear_leaders(metric)}
    for entrant in case.entrants:
        mean, margin = map(float, mean_and_margin(entrant.finals(metric)))
        figure = scale.number(mean)
        spread = f" ± {scale.margin(margin)}" if math.isfinite(margin) else ""
        latex = escaped(figure).replace("-", "$-$", figure.startswith("-"))
        latex = rf"\textbf{{{latex}}}" if entrant.agent in best else latex
        cells[entrant.agent] = _Cell(latex + escaped(spread), figure + spread)
    return cells


class _Layout:
    """A grid cut into blocks of columns, each with the first column again. Long names wrap."""

    def __init__(self, grid: list[list[_Cell]]) -> None:
        first = min(_NAME_LETTERS, max(len(row[0].text) for row in grid))
        needed = [
            max(*(len(cell.text) for cell in cells), *map(len, _BREAK.split(heading.text)))
            for heading, *cells in [*zip(*grid, strict=True)][1:]
        ]
        for count in range(1, len(needed) + 1):
            size = math.ceil(len(needed) / count)
            self._widths = [first, *(max(needed[place::size]) for place in range(size))]
            if sum(self._widths) + _COLUMN_GAP * (size + 1) <= _LETTERS_ACROSS:
                break
        spare = max(0, _LETTERS_ACROSS - sum(self._widths) - _COLUMN_GAP * (size + 1))
        self._widths = [width + spare // (size + 1) for width in self._widths]
        padded = [[*row, *[_Cell("", "")] * size] for row in grid]
        starts = range(1, len(grid[0]), size)
        self._blocks = [[[row[0], *row[s : s + size]] for row in padded] for s in starts]
        self.height = len(self._blocks) + sum(
            max(math.ceil(len(cell.text) / max(1, width)) for cell, width in self._sized(row))
            for block in self._blocks
            for row in block
        )

    def _sized(self, row: list[_Cell]) -> Iterator[tuple[_Cell, int]]:
        return zip(row, self._widths, strict=True)

    def _line(self, row: list[_Cell], *, is_heading: bool = False) -> str:
        cells, (edge, side) = [], ("b", "raggedleft") if is_heading else ("t", "raggedright")
        for cell, width in self._sized(row):
            broken = re.sub(r"[(/=]", r"\g<0>\\allowbreak{}", cell.latex)
            ems = f"{width * _EM_PER_LETTER:.1f}em"
            box = rf"\parbox[{edge}]{{{ems}}}{{\{side}\strut {broken}\strut}}"
            cells.append(cell.latex if len(cell.text) <= width else box)
        return _line(cells)

    def lines(self) -> Iterator[str]:
        """The table. One that fits on a page is also shrunk if its column is narrower."""
        is_long = self.height > _LINES_DOWN
        kind = "longtable" if is_long else "tabular"
        yield f"% Needs the packages booktabs and {'longtable' if is_long else 'graphicx'}."
        yield r"{\footnotesize\setlength{\tabcolsep}{4pt}%"
        if not is_long:
            yield r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        yield rf"\begin{{{kind}}}{{l{'r' * (len(self._widths) - 1)}}}"
        for heading, *rows in self._blocks:
            yield from [r"\toprule", self._line(heading, is_heading=True), r"\midrule"]
            yield from (self._line(row) for row in rows)
        yield from [r"\bottomrule", rf"\end{{{kind}}}" + "}" * (1 if is_long else 2)]
