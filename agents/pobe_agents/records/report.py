"""`pobe report` for a record: a few sentences, and one page that holds its own figures."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np

from pobe_agents.records.audit import CONFIDENCE, Audit
from pobe_agents.records.figures import budget_figure, reward_figure, signal_figure
from pobe_agents.report.number_format import number
from pobe_agents.report.style import SETTINGS, exported
from pobe_gym.inputs.checks import printable
from pobe_gym.inputs.files import write_whole

_MOST_CELLS = 64


def write_report(path: Path) -> list[str]:
    """Write the page beside the record, and return the sentences to print."""
    audit, page = Audit(path), path.with_name(f"{path.name}.html")
    makers = {"reward": reward_figure, "signals": signal_figure, "budget": budget_figure}
    with matplotlib.rc_context(SETTINGS):
        figures = {name: len(audit.actions) and make(audit) for name, make in makers.items()}
    pictures = {
        name: figure and base64.b64encode(exported(figure, "svg")).decode()
        for name, figure in figures.items()
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"number": number, "moment": _moment}
    sentences = _sentences(audit)
    text = templates.get_template("report.html.jinja").render(
        title=path.name,
        audit=audit,
        sentences=sentences,
        pictures=pictures,
        waiting=_waiting(audit),
        most_cells=_MOST_CELLS,
    )
    write_whole(page, text)
    return [*map(printable, sentences.values()), f"The report is {page}"]


def _moment(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def _sentences(audit: Audit) -> dict[str, str]:
    count, times = len(audit.actions), audit.table["time"]
    logged = f" It was also given {audit.logged:,} logged rounds." * bool(audit.logged)
    if not count:
        return {"made": f"The agent {audit.name} has made no decisions yet.{logged}"}
    least, most, expected = audit.least.sum(), audit.most.sum(), audit.expected.sum()
    reward = f"from {number(least)} to {number(most)}" if least < most else number(least)
    sentences = {
        "made": f"The agent {audit.name} has made {count:,} decision{'s' * (count > 1)}, from "
        f"{_moment(times.iloc[0])} to {_moment(times.iloc[-1])}. People overrode "
        f"{audit.is_overridden.sum():,} of them.{logged}",
        "reward": f"By the signals so far, the total reward is {reward}."
        + f" The agent expects {number(expected)}." * bool(least < most and np.isfinite(expected))
        + f" Its floor, at {CONFIDENCE:.0%} confidence, is {number(audit.floor)}, or "
        f"{number(audit.floor / count)} a decision.",
        "open": f"Decisions that wait for a signal: {np.count_nonzero(audit.signals < 0):,}.",
    }
    uses = {a: audit.budget_use(a) for a in np.flatnonzero(np.isfinite(audit.game.budget)).tolist()}
    if audit.periods[-1].stop > audit.periods[-1].start and uses:
        sentences["budget"] = " ".join(
            f"Under its present budget, {audit.game.action_names[action]} has been taken "
            f"{spent[-1]:,.0f} times, of the {limit[-1]:,.0f} allowed."
            for action, (spent, limit) in uses.items()
        )
    return sentences


def _waiting(audit: Audit) -> list[dict[str, Any]]:
    """For each action, its open decisions."""
    lines = []
    for action in np.unique(audit.actions[audit.signals < 0]):
        rows = np.flatnonzero((audit.actions == action) & (audit.signals < 0))
        lines.append(
            {
                "action": audit.game.action_names[action],
                "count": f"{len(rows):,} of {np.count_nonzero(audit.actions == action):,}",
                "oldest": audit.table.iloc[rows[0]],
                "least": audit.least[rows].sum(),
                "most": audit.most[rows].sum(),
            }
        )
    return lines
