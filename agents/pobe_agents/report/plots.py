"""A score, or the actions played, over the rounds of one case."""

from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from pobe_agents.report.style import SETTINGS, Styles, in_full, in_powers, label, line_styles
from pobe_agents.scoring.cases import GROUPS, REFERENCES, SCORES, Case, Entrant
from pobe_agents.scoring.finished_runs import FinishedRuns
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import Game, InputError

_COLUMN_INCHES, _AXES_INCHES, _LEGEND_ROW_INCHES = 3.25, 2.2, 0.145
_LEGEND_LETTERS = 58
_NAMED_ACTIONS = 6
_STRIP = 0.8
REFERENCE_GREYS = dict(zip(REFERENCES, ("#d0d0d0", "#909090"), strict=True))


def plot_case(
    results: FinishedRuns, case: Case, metric: str, labels: Mapping[str, str], axes: Axes | None
) -> Axes:
    """Draw on `axes`, or on a new figure with the legend beneath."""
    names = {e.agent: labels.get(e.agent) or legend_name(e, 50) for e in case.entrants}
    if metric == "actions" and not all(entrant.has("action_counts") for entrant in case.entrants):
        raise InputError("these runs were stored in format 1, which has no counts of actions")
    is_new = axes is None
    with matplotlib.rc_context(SETTINGS | {"font.size": 8} if is_new else {}):
        if axes is None:
            from matplotlib import pyplot  # So that the figure shows in a notebook or a window.

            axes = pyplot.figure(layout="constrained").add_subplot()
        if metric == "actions":
            handles: list[Any] = draw_actions(axes, case, results.games[case.game], names)
        else:
            lines = draw_curves(axes, case, metric, line_styles(results.agents))
            handles = [
                lines[agent] for agent in [*results.agents, *REFERENCES.values()] if agent in lines
            ]
            for agent, line in lines.items():
                line.set_label(names.get(agent) or labels.get(agent, agent))
            axes.set_ylabel(SCORES[metric])
        texts = [handle.get_label() for handle in handles]
        if not is_new:
            axes.legend(handles, texts, fontsize="small", ncols=1 + len(texts) // 8)
            return axes
        tall = 0.6 + 0.22 * len(names) if metric == "actions" else _AXES_INCHES
        _legend_beneath(axes, handles, texts, tall)
    return axes


def _legend_beneath(axes: Axes, handles: list[Any], texts: list[str], inches_above: float) -> None:
    """Size the figure to a column, with room under the axes for a legend as wide as itself."""
    columns = max(1, min(4, _LEGEND_LETTERS // (8 + max(map(len, texts)))))
    height = inches_above + 0.05 + _LEGEND_ROW_INCHES * -(-len(texts) // columns)
    figure: Any = axes.figure
    figure.set_size_inches(_COLUMN_INCHES, height)
    figure.get_layout_engine().set(rect=(0, 1 - inches_above / height, 1, inches_above / height))
    axes.legend(
        handles,
        texts,
        loc="lower center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=figure.transFigure,
        ncols=columns,
        fontsize=7,
        handlelength=3,
        columnspacing=1,
        labelspacing=0.35,
        borderaxespad=0,
    ).set_in_layout(False)


def legend_name(entrant: Entrant, width: int = 34) -> str:
    """An agent's label, with its group if it is ranked apart."""
    apart = f" ({entrant.group.removeprefix('online, ')})" if entrant.group != GROUPS[0] else ""
    return label(entrant.agent, width) + apart


def draw_curves(axes: Axes, case: Case, metric: str, styles: Styles) -> dict[str, Line2D]:
    """Each agent's mean `metric` with its 95% band. Returns the lines, by agent or reference."""
    lines, settled = {}, []
    is_average, start = metric.endswith("reward"), max(1, min(100, case.horizon // 100))
    for entrant in case.entrants:
        t, style = entrant.t, styles[entrant.agent]
        mean, margin = mean_and_margin(entrant.curves(metric))
        axes.fill_between(t, mean - margin, mean + margin, color=style["color"], alpha=0.12, lw=0)
        marked = np.flatnonzero(t >= t[-1] / (1e3 if is_average else 6)).tolist()
        marked = marked[:: -6 if is_average else -2]
        if is_average:
            settled += [edge[t >= start] for edge in (mean, mean - margin, mean + margin)]
        (lines[entrant.agent],) = axes.plot(
            t, mean, linewidth=1.2, markevery=marked, markersize=4, markeredgewidth=0.8, **style
        )
    for name, curves in case.references.items() if is_average else ():
        t, mean, grey = case.entrants[0].t, curves.mean(axis=0), REFERENCE_GREYS[name]
        (lines[REFERENCES[name]],) = axes.plot(t, mean, lw=3, color=grey, zorder=1.5)
        settled.append(mean[t >= start])
    if is_average:  # It settles, so early rounds need the room; but not the first, which are noise.
        low, high = np.nanmin(np.hstack(settled)), np.nanmax(np.hstack(settled))
        axes.set_xscale("log")
        if low < high:
            room = (high - low) / 20
            axes.set(xlim=(start, 1.2 * case.horizon), ylim=(low - room, high + room))
        in_powers(axes.xaxis)
    else:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    in_full(axes.yaxis)
    axes.set_xlabel("round")
    return lines


def draw_actions(axes: Axes, case: Case, game: Game, names: Mapping[str, str]) -> list[Patch]:
    """A strip for each agent, shared out among the actions played between two checkpoints.

    Returns the legend's patches. Of many actions, all but those played most share one grey.
    """
    totals = np.array([entrant.curves("action_counts").sum(axis=0) for entrant in case.entrants])
    named = np.sort(np.argsort(-totals[:, -1].sum(axis=0), kind="stable")[:_NAMED_ACTIONS])
    others = totals.sum(axis=2) - totals[..., named].sum(axis=2)
    counts = np.diff(np.dstack([totals[..., named], others]), axis=1, prepend=0)
    colours: list[Any] = [*matplotlib.colormaps["viridis"](np.linspace(0, 1, len(named))), "silver"]
    edges = np.repeat(np.append(0.5, case.entrants[0].t), 2)[1:-1]
    shapes, faces = [], []
    for row, shares in enumerate(np.repeat(counts / counts.sum(axis=2, keepdims=True), 2, axis=1)):
        tops = row + _STRIP * (0.5 - shares.cumsum(axis=1))
        for part in np.flatnonzero(shares.any(axis=0)):
            outline = np.append(tops[:, part], (tops[:, part] + _STRIP * shares[:, part])[::-1])
            shapes.append(np.column_stack([np.append(edges, edges[::-1]), outline]))
            faces.append(colours[part])
    axes.add_collection(PolyCollection(shapes, facecolors=faces, edgecolors="face", linewidths=0.2))
    axes.set_xscale("log")
    axes.set_yticks(range(len(case.entrants)), [names[entrant.agent] for entrant in case.entrants])
    axes.set(xlim=(edges[0] if edges[-1] < 10 else 1, edges[-1]), xlabel="round")
    axes.set(ylim=(len(case.entrants) - 0.5, -0.5))
    in_powers(axes.xaxis)
    texts = [label(game.action_names[action], 20) for action in named]
    texts += ["others"] * (game.n_actions > len(named))
    return [Patch(color=colour, label=text) for colour, text in zip(colours, texts, strict=False)]
