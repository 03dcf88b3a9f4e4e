"""A final score against a swept argument."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from pobe_agents.report.style import SETTINGS, in_full, in_powers, label, line_styles
from pobe_agents.scoring.cases import SCORES
from pobe_agents.scoring.finished_runs import LABELS, FinishedRuns
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_agents.scoring.sweeps import Sweep

_LOG_RANGE = 30  # Values that span this factor get a log axis.


def plot_sweep(
    results: FinishedRuns, x: str, metric: str, labels: Mapping[str, str], axes: Axes | None
) -> Axes:
    """A line with 95% margins through each set of runs that differ only in `x`.

    Runs that do not have the argument are drawn as a level line.
    """
    lines = _lines(results, results.sweeps[x], metric)
    varying = [place for place in range(len(LABELS)) if len({key[place] for key in lines}) > 1]
    parts = {key: [key[place] for place in varying or [-1]] for key in lines}
    names = {key: ", ".join(labels.get(p) or label(p, 40) for p in parts[key]) for key in lines}
    styles = line_styles(names.values())
    with matplotlib.rc_context(SETTINGS if axes is None else {}):
        if axes is None:
            from matplotlib import pyplot  # So that the figure shows in a notebook or a window.

            axes = pyplot.figure(figsize=(4.5, 3.2), layout="constrained").add_subplot()
        values = [value for points in lines.values() for value in points if value is not None]
        is_numeric = all(type(value) in (int, float) for value in values)
        for key, points in lines.items():
            look: dict[str, Any] = styles[names[key]] | {"label": names[key], "linewidth": 1.2}
            if None in points:
                look["marker"] = ""
                axes.axhline(points[None][0], **look)
                continue
            order = sorted(points) if is_numeric else list(points)
            places = order if is_numeric else [label(str(value), 20) for value in order]
            means, margins = np.transpose([points[value] for value in order])
            axes.plot(places, means, markersize=4, **look)
            axes.vlines(places, means - margins, means + margins, color=look["color"], lw=1)
        if is_numeric and 0 < _LOG_RANGE * min(values) <= max(values):
            axes.set_xscale("log")
            in_powers(axes.xaxis)
        in_full(axes.yaxis)
        axes.set(xlabel=label(labels.get(x, x)), ylabel=f"final {SCORES[metric]}")
        axes.legend(fontsize="small", handlelength=3)
    return axes


def _lines(results: FinishedRuns, sweep: Sweep, metric: str) -> dict[tuple[str, ...], Any]:
    """By game, opponent and agent without the argument: the mean and margin at each value."""
    lines: defaultdict[tuple[str, ...], dict[Any, Any]] = defaultdict(dict)
    for case, entrant in results.in_given_order():
        if entrant.runs.keys() >= {*case.seeds}:
            roles = dict(zip(LABELS, (case.game, case.opponent, entrant.agent), strict=True))
            swept = roles[sweep.role]
            roles[sweep.role] = sweep.rest.get(swept, swept)
            finals = entrant.on(case.seeds).finals(metric)
            if swept not in sweep.rest and swept in sweep.rest.values():
                roles[sweep.role] += " (default)"
            lines[*roles.values(),][sweep.values.get(swept)] = mean_and_margin(finals)
    return lines
