"""`report.html`, and each case's figure and table."""

import base64
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import jinja2

from pobe_agents.report.case_figure import case_figure
from pobe_agents.report.game_facts import best_pobe_exponent
from pobe_agents.report.latex import ranking_table
from pobe_agents.report.number_format import number
from pobe_agents.report.ranking_text import (
    ScoreFormat,
    case_title,
    conditions,
    notes,
    ranking_cells,
    seed_caption,
)
from pobe_agents.report.style import exported, line_styles
from pobe_agents.scoring.cases import GROUPS, REFERENCES, SCORES, Case
from pobe_agents.scoring.finished_runs import FinishedRuns
from pobe_agents.scoring.statistics import FIT_DECADES
from pobe_gym import Game
from pobe_gym.inputs.checks import printable

_CLASSIFIED_ACTIONS = 30


class _Drawing(NamedTuple):
    """One of a case's views, drawn."""

    view: Case
    suffix: str
    caption: str
    slope: float | None
    groups: dict[str, list[dict[str, str]]]
    svg: bytes
    pdf: bytes


class Report:
    """The report of an experiment, whose finished cases may be drawn ahead of the rest."""

    def __init__(self, planned: FinishedRuns) -> None:
        self._games, self._styles = planned.games, line_styles(planned.agents)
        self._drawn: dict[tuple[str, str], list[_Drawing]] = {}

    def draw(self, case: Case) -> list[_Drawing]:
        """Draw a case that will get no more runs, unless that is done."""
        if (case.game, case.opponent) not in self._drawn:
            game = self._games[case.game]
            slope = None if case.has_contexts else _best_rate(game)
            self._drawn[case.game, case.opponent] = [
                _Drawing(
                    view,
                    suffix="" if view is case.common else "-all-seeds",
                    caption=f"{conditions(case)}, {seed_caption(case, view)}",
                    slope=slope,
                    groups=_ranking_groups(view, game),
                    svg=exported(figure := case_figure(view, game, self._styles, slope), "svg"),
                    pdf=exported(figure, "pdf"),
                )
                for view in case.views
            ]
        return self._drawn[case.game, case.opponent]

    def files(self, results: FinishedRuns) -> Iterator[tuple[str, str | bytes]]:
        """The path and content of each export, and last of the self-contained page."""
        sections = {}
        for place, case in enumerate((case for case in results.cases if case.entrants), 1):
            words = re.sub(r"[^a-z0-9]+", "-", f"{case.game[-30:]} {case.opponent[:30]}".lower())
            for drawing in self.draw(case):
                sections[stem := f"{place:02}-{words.strip('-')}{drawing.suffix}"] = drawing
                title = f"{case_title(case)}: {drawing.caption}"
                yield f"figures/{stem}.svg", drawing.svg
                yield f"figures/{stem}.pdf", drawing.pdf
                yield f"tables/{stem}.tex", ranking_table(title, drawing.groups)
        yield "report.html", _page(results, sections)


def _page(results: FinishedRuns, sections: dict[str, _Drawing]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"printable": printable, "number": number, "case_title": case_title}
    templates.filters["base64"] = lambda picture: base64.b64encode(picture).decode()
    views = {stem: drawing.view for stem, drawing in sections.items()}
    metrics = dict.fromkeys(view.metric for view in views.values())
    return templates.get_template("report.html.jinja").render(
        results=results,
        sections=sections,
        overviews=[_overview(results, views, metric) for metric in metrics],
        notes=notes(results),
        fit_decades=FIT_DECADES,
    )


@lru_cache(maxsize=1)
def _best_rate(game: Game) -> float | None:
    """The theory's exponent, for games small enough to classify in a moment."""
    return best_pobe_exponent(game) if game.n_actions <= _CLASSIFIED_ACTIONS else None


def _ranking_groups(view: Case, game: Game) -> dict[str, list[dict[str, str]]]:
    """The terminal's columns, and those that only the page has room for."""
    groups = ranking_cells(view, game)
    rows = iter(view.rows())
    for cells in (cells for lines in groups.values() for cells in lines):
        row = next(rows) if cells["rank"] else None
        if not view.has_contexts:
            cells["exponent"] = number(row["exponent"], 2) if row else ""
        cells["µs per round"] = number(1e6 * row["seconds_per_round"], 2) if row else ""
    return groups


def _overview(results: FinishedRuns, views: dict[str, Case], metric: str) -> dict[str, Any]:
    """The final `metric` of the cases that it ranks, by case and agent."""
    views = {stem: view for stem, view in views.items() if view.metric == metric}
    played = {entrant.agent for view in views.values() for entrant in view.entrants}
    agents = [agent for agent in results.agents if agent in played]
    agents += {REFERENCES[name]: 0 for view in views.values() for name in view.references}

    def cells(view: Case) -> list[dict[str, str]]:
        scale, found = ScoreFormat(view, results.games[view.game], metric), {}
        leaders = {entrant.agent for entrant in view.clear_leaders(metric)}
        for row in view.rows():
            look = "apart" if row["group"] != GROUPS[0] else "best" * (row["agent"] in leaders)
            found[row["agent"]] = {"text": scale.number(row[metric]), "look": look}
        for name, curves in view.references.items():
            found[REFERENCES[name]] = {"text": scale.number(curves[:, -1].mean()), "look": "apart"}
        return [found.get(agent, {"text": "", "look": ""}) for agent in agents]

    rows = [(stem, view, cells(view)) for stem, view in views.items()]
    return {"title": f"Final {SCORES[metric]}", "agents": agents, "rows": rows}
