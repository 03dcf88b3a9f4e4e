"""The figure of one case."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pobe_agents.report.plots import REFERENCE_GREYS, draw_actions, draw_curves, legend_name
from pobe_agents.report.signal_paths import can_draw_paths, draw_paths
from pobe_agents.report.style import SETTINGS, Styles, in_full, in_powers, label
from pobe_agents.scoring.cases import SCORES, Case
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import Game, envelopes

_ENVELOPE_MARKS = {"Bayes": ("^", 7), "POBE": ("|", 13), "convex": ("v", 7)}
_WIDTH, _TITLE, _AXIS = 10.5, 0.4, 0.5  # Inches: the figure's, and above and below each row.


def case_figure(case: Case, game: Game, styles: Styles, slope: float | None) -> Figure:
    """The ranked score, its growth, reward against the envelopes, the path of π_t, and actions."""
    count = len(case.entrants)
    rows = [2.35, max(2.3, 0.5 + 0.21 * count)]
    if with_actions := all(entrant.has("action_counts") for entrant in case.entrants):
        rows.append(max(0.9, 0.2 + 0.26 * count))
    legend = 0.1 + 0.2 * -(-(count + len(case.references)) // 4)
    bottoms = legend + np.cumsum(np.add(rows, _TITLE + _AXIS)) - _AXIS
    height = bottoms[-1] + _AXIS
    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(_WIDTH, height))

        def panel(row: int, left: float, right: float) -> Axes:
            return figure.add_axes(
                (left, 1 - bottoms[row] / height, right - left, rows[row] / height)
            )

        lines = draw_curves(axes := panel(0, 0.08, 0.48), case, case.metric, styles)
        title = SCORES[case.metric]
        axes.set_title(f"{title[0].upper()}{title[1:]}, with 95% bands")
        if case.metric == "avg_reward":
            draw_curves(axes := panel(0, 0.58, 0.98), case, "bayes_regret", styles)
            axes.axhline(0, color="grey", linewidth=0.6)
            axes.set_title("Regret against the best constant action")
        else:
            _draw_growth(panel(0, 0.58, 0.98), case, styles, slope)
        with_paths = case.metric == "pobe_regret" and not case.redraw and can_draw_paths(case, game)
        _draw_levels(panel(1, 0.19, 0.48 if with_paths else 0.8), case, game, styles)
        if with_paths:
            draw_paths(panel(1, 0.58, 0.98), case, game, styles)
        if with_actions:
            names = {entrant.agent: label(entrant.agent, 26) for entrant in case.entrants}
            patches = draw_actions(axes := panel(2, 0.19, 0.8), case, game, names)
            axes.set_title("Share of each action between checkpoints, over all seeds")
            actions = [str(patch.get_label()) for patch in patches]
            beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
            axes.legend(patches, actions, fontsize=8, labelspacing=0.15, **beside)
        texts = [legend_name(entrant) for entrant in case.entrants] + [*lines][count:]
        figure.legend(lines.values(), texts, loc="upper center", ncols=4, handlelength=3.2)
    return figure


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
    if slope:
        t = np.array([max(1, case.horizon / 100), case.horizon])
        guide = axes.plot(t, min(finals) * (t / t[1]) ** slope, color="grey", lw=4, alpha=0.35)
        axes.legend(
            guide, [f"theory, against the worst opponent: slope {slope:.2g}"], loc="upper left"
        )
    in_powers(axes.xaxis)
    in_powers(axes.yaxis)


def _draw_levels(axes: Axes, case: Case, game: Game, styles: Styles) -> None:
    marks, has_envelopes = {}, case.metric == "pobe_regret"
    for row, entrant in enumerate(case.entrants):
        rewards = entrant.finals("avg_reward")
        for name, (marker, size) in _ENVELOPE_MARKS.items() if has_envelopes else ():
            level = (rewards + entrant.finals(f"{name.lower()}_regret") / case.horizon).mean()
            if np.isfinite(level):
                look: dict[str, Any] = {"marker": marker, "ms": size, "mfc": "none", "ls": ""}
                (marks[name],) = axes.plot(level, row, color="#444444", **look)
        mean, margin = mean_and_margin(rewards)
        axes.errorbar(mean, row, xerr=margin, fmt="o", color=styles[entrant.agent]["color"], ms=5)
    if has_envelopes and not case.redraw:
        marks["value"] = axes.axvline(envelopes.value(game), color="grey", linestyle=":")
    for name, curves in case.references.items():
        axes.axvline(curves[:, -1].mean(), color=REFERENCE_GREYS[name], lw=3)
    count = len(case.entrants)
    axes.set_yticks(range(count), [label(entrant.agent, 26) for entrant in case.entrants])
    axes.set(
        title="Average reward" + " (dots) and envelopes" * has_envelopes,
        xlabel="true reward per round",
    )
    in_full(axes.xaxis, ticks=4)
    axes.set_ylim(count - 0.4, -1.1 - count / 14 if marks else -0.6)
    spacing = {"columnspacing": 0.6, "handletextpad": 0.2, "handlelength": 1.4, "borderpad": 0}
    axes.legend(marks.values(), marks, loc="upper center", ncols=4, fontsize=8, **spacing)
