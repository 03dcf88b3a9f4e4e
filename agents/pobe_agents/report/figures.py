"""The figure of one case."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullLocator

from pobe_agents.experiments.results import GROUPS, Case
from pobe_agents.experiments.statistics import mean_and_margin
from pobe_agents.report.paths import can_draw_paths, draw_paths
from pobe_agents.report.style import SETTINGS, label
from pobe_gym import Game, envelopes

Styles = dict[str, dict[str, Any]]

_ENVELOPE_MARKS = {"Bayes": ("^", 7), "POBE": ("|", 13), "convex": ("v", 7)}


def case_figure(case: Case, game: Game, styles: Styles, slope: float | None) -> Figure:
    """Regret with bands, log-log regret, reward against the envelopes, and the path of π_t."""
    count = len(case.entrants)
    lower, legend = max(2.7, 0.9 + 0.21 * count), 0.2 + 0.2 * -(-count // 4)
    height = legend + 3.2 + lower + 0.5
    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(10.5, height))

        def panel(left: float, width: float, top_row: bool) -> Axes:
            bottom, tall = (lower + 1.0, 2.35) if top_row else (0.5, lower - 0.4)
            return figure.add_axes((left, bottom / height, width, tall / height))

        _draw_regret(panel(0.07, 0.41, True), case, styles)
        _draw_growth(panel(0.57, 0.41, True), case, styles, slope)
        with_paths = can_draw_paths(case, game)
        _draw_levels(panel(0.19, 0.29 if with_paths else 0.6, False), case, game, styles)
        if with_paths:
            draw_paths(panel(0.57, 0.41, False), case, game, styles)
        handles = [Line2D([], [], markersize=4, **styles[e.agent]) for e in case.entrants]
        names = [
            label(e.agent)
            + ("" if e.group == GROUPS[0] else f" ({e.group.removeprefix('online, ')})")
            for e in case.entrants
        ]
        figure.legend(handles, names, loc="upper center", ncols=4, handlelength=3.2)
    return figure


def _draw_regret(axes: Axes, case: Case, styles: Styles) -> None:
    for entrant in case.entrants:
        mean, margin = mean_and_margin(entrant.curves("pobe_regret"))
        style = styles[entrant.agent]
        axes.fill_between(
            entrant.t, mean - margin, mean + margin, color=style["color"], alpha=0.12, linewidth=0
        )
        axes.plot(entrant.t, mean, markevery=[-1], markersize=4, linewidth=1.3, **style)
    axes.axhline(0, color="grey", linewidth=0.6)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set(title="POBE regret, with 95% bands", xlabel="round")


def _draw_growth(axes: Axes, case: Case, styles: Styles, slope: float | None) -> None:
    axes.set(title="The same on log axes, where positive", xlabel="round")
    finals = []
    for entrant in case.entrants:
        mean = entrant.curves("pobe_regret").mean(axis=0)
        shown = (mean > 1e-6 * np.abs(mean).max()) & (entrant.t >= min(10, case.horizon / 10))
        if shown.any():
            curve = np.where(shown, mean, np.nan)
            style = styles[entrant.agent]
            axes.loglog(entrant.t, curve, markevery=[-1], markersize=4, linewidth=1.3, **style)
            finals.append(mean[shown][-1])
    if not finals:
        axes.text(0.5, 0.5, "no agent has positive regret", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    axes.xaxis.set_minor_locator(NullLocator())
    if slope:
        t = np.array([max(1, case.horizon / 100), case.horizon])
        guide = axes.plot(t, min(finals) * (t / t[1]) ** slope, color="grey", lw=4, alpha=0.35)
        axes.legend(guide, [f"slope {slope:.2g}, the best worst-case rate"], loc="upper left")


def _draw_levels(axes: Axes, case: Case, game: Game, styles: Styles) -> None:
    marks = {}
    for row, entrant in enumerate(case.entrants):
        rewards = entrant.curves("avg_reward")[:, -1]
        for name, (marker, size) in _ENVELOPE_MARKS.items():
            regret = entrant.curves(f"{name.lower()}_regret")[:, -1]
            level = (rewards + regret / case.horizon).mean()
            if np.isfinite(level):
                look: dict[str, Any] = {"marker": marker, "ms": size, "mfc": "none", "ls": ""}
                (marks[name],) = axes.plot(level, row, color="#444444", **look)
        mean, margin = mean_and_margin(rewards)
        axes.errorbar(mean, row, xerr=margin, fmt="o", color=styles[entrant.agent]["color"], ms=5)
    marks["value"] = axes.axvline(envelopes.value(game), color="grey", linestyle=":")
    count = len(case.entrants)
    axes.set_yticks(range(count), [label(entrant.agent, 26) for entrant in case.entrants])
    axes.set(title="Average reward (dots) and envelopes", xlabel="true reward per round")
    axes.set_ylim(count - 0.4, -1.1 - count / 14)
    spacing = {"columnspacing": 0.6, "handletextpad": 0.2, "handlelength": 1.4, "borderpad": 0}
    axes.legend(marks.values(), marks, loc="upper center", ncols=4, fontsize=8, **spacing)
