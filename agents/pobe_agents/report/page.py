"""`report.html`, and each case's figure and table."""

import base64
import math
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
    conclusion,
    conditions,
    notes,
    ranking_cells,
)
from pobe_agents.report.style import exported, line_styles
from pobe_agents.scoring.cases import GROUPS, REFERENCES, SCORES, Case
from pobe_agents.scoring.finished_runs import FinishedRuns
from pobe_agents.scoring.statistics import FIT_DECADES
from pobe_gym import Game
from pobe_gym.inputs.checks import printable

_CLASSIFIED_ACTIONS = 30
_AGENTS_WITH_MARGINS = 7


class _Section(NamedTuple):
    """One case of the page."""

    case: Case
    groups: dict[str, list[dict[str, str]]]
    svg: bytes


def report_files(results: FinishedRuns) -> Iterator[tuple[str, str | bytes]]:
    """The path and content of each export, and last of the self-contained page."""
    sections, styles = {}, line_styles(results.agents)
    for place, case in enumerate(results.ranked_cases, 1):
        words = re.sub(r"[^a-z0-9]+", "-", f"{case.game[-30:]} {case.opponent[:30]}".lower())
        stem, game = f"{place:02}-{words.strip('-')}", results.games[case.game]
        has_rate = case.metric == "pobe_regret" and not case.redraw
        figure = case_figure(case.common, game, styles, _best_rate(game) if has_rate else None)
        section = _Section(case.common, _ranking_groups(case, game), exported(figure, "svg"))
        sections[stem], title = section, f"{case_title(case)}: {conditions(case)}"
        yield f"figures/{stem}.svg", section.svg
        yield f"figures/{stem}.pdf", exported(figure, "pdf")
        yield f"tables/{stem}.tex", ranking_table(title, section.groups)
    yield "report.html", _page(results, sections)


def _page(results: FinishedRuns, sections: dict[str, _Section]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {
        "printable": printable,
        "conditions": conditions,
        "case_title": case_title,
    }
    templates.filters["base64"] = lambda picture: base64.b64encode(picture).decode()
    views = {stem: section.case for stem, section in sections.items()}
    metrics = dict.fromkeys(view.metric for view in views.values())
    return templates.get_template("report.html.jinja").render(
        results=results,
        sections=sections,
        overviews=[_overview(results, views, metric) for metric in metrics],
        conclusion=conclusion(results),
        notes=notes(results),
        fit_decades=FIT_DECADES,
    )


@lru_cache(maxsize=1)
def _best_rate(game: Game) -> float | None:
    """The theory's exponent, for games small enough to classify in a moment."""
    return best_pobe_exponent(game) if game.n_actions <= _CLASSIFIED_ACTIONS else None


def _ranking_groups(case: Case, game: Game) -> dict[str, list[dict[str, str]]]:
    """The terminal's columns, and those that only the page has room for."""
    groups, written = ranking_cells(case, game), ScoreFormat(case.common, game, case.metric)
    ranked = zip(case.common.entrants, case.rows(), strict=True)
    in_full = {entrant.agent: entrant.finals(case.metric) for entrant in case.entrants}
    has_more_seeds = max(map(len, in_full.values())) > len(case.seeds)
    headings = ["on all its seeds"] * has_more_seeds + ["growth"] * (case.metric == "pobe_regret")
    for cells in (cells for lines in groups.values() for cells in lines):
        extra = {}
        if cells["rank"]:
            entrant, row = next(ranked)
            finals = in_full[entrant.agent]
            extra = {
                "on all its seeds": f"{written.mean(finals)} ({len(finals)})",
                "growth": _growth(**entrant.exponent("pobe_regret")),
                "µs per round": number(1e6 * row["seconds_per_round"], 2),
            }
        cells |= {heading: extra.get(heading, "") for heading in [*headings, "µs per round"]}
    return groups


def _growth(exponent: float, low: float, high: float) -> str:
    if math.isnan(exponent):
        return "–"
    return f"{exponent:z.2f}" + (f" [{low:z.2f}, {high:z.2f}]" if high - low > 0.005 else "")


def _overview(results: FinishedRuns, views: dict[str, Case], metric: str) -> dict[str, Any]:
    """The final `metric` of the cases that it ranks, by case and agent."""
    views = {stem: view for stem, view in views.items() if view.metric == metric}
    played = {entrant.agent for view in views.values() for entrant in view.entrants}
    agents = [agent for agent in results.agents if agent in played]
    agents += {REFERENCES[name]: 0 for view in views.values() for name in view.references}

    def cells(view: Case) -> list[dict[str, str]]:
        scale, found = ScoreFormat(view, results.games[view.game], metric), {}
        leaders = {entrant.agent for entrant in view.clear_leaders(metric)}
        for entrant in view.entrants:
            look = "apart" if entrant.group != GROUPS[0] else "best" * (entrant.agent in leaders)
            finals = entrant.finals(metric)
            has_room = len(agents) <= _AGENTS_WITH_MARGINS
            text = scale.mean(finals) if has_room else scale.number(finals.mean())
            found[entrant.agent] = {"text": text, "look": look}
        for name, curves in view.references.items():
            found[REFERENCES[name]] = {"text": scale.number(curves[:, -1].mean()), "look": "apart"}
        return [found.get(agent, {"text": "", "look": ""}) for agent in agents]

    rows = [(stem, view, cells(view)) for stem, view in views.items()]
    return {"title": f"Final {SCORES[metric]}", "agents": agents, "rows": rows}
