"""The picture of an estimate: its bounds against the factor assumed for the odds."""

import math
from collections.abc import Callable

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from pobe_agents.estimation.quantity import Bounds
from pobe_agents.report.style import COLOURS, SETTINGS, in_full

_TITLES = ("Mean reward of the policy", "Its gain over the logged actions")


def bounds_figure(under: Callable[[float], tuple[Bounds, Bounds]], odds: float) -> Figure:
    """A panel each for the reward and the gain. The bar on the right assumes nothing."""
    last = 20.0 if odds == math.inf else max(20.0, odds)
    factors, edge = np.geomspace(1, last, 25), last**1.25
    curves, free = [under(float(factor)) for factor in factors], under(math.inf)
    ticks = [1, 2, 5, 10, 20] if last <= 50 else [1, round(last**0.5), round(last)]
    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(8, 3.4), layout="constrained")
        for panel, axes in enumerate(figure.subplots(1, 2)):
            lows, highs = np.array([curve[panel][:2] for curve in curves]).T
            band = "95% bounds if unseen rows are like seen ones"
            axes.fill_between(
                factors, lows, highs, fc=(COLOURS[0], 0.25), ec=COLOURS[0], label=band
            )
            bar = "95% bounds from the log alone"
            axes.plot([edge, edge], free[panel][:2], "k_-", ms=10, mew=1.5, label=bar)
            if (value := free[panel].value) is not None:
                axes.plot(edge, value, "ko", ms=5, label="estimate")
            if odds < math.inf:
                chosen = under(odds)[panel][:2]
                axes.plot([odds, odds], chosen, "_-", c=COLOURS[1], label=f"odds = {odds:g}")
            if panel:
                axes.axhline(0, color="grey", linewidth=0.8, linestyle="--")
            axes.set(xscale="log", title=_TITLES[panel], xlim=(last**-0.03, edge * last**0.1))
            axes.set_xlabel("factor by which the odds on unseen rows may differ")
            axes.set_xticks([*ticks, edge], [*map("{:,}".format, ticks), "any"])
            axes.xaxis.set_minor_locator(NullLocator())
            in_full(axes.yaxis)
        legend = figure.axes[0].get_legend_handles_labels()
        figure.legend(*legend, loc="outside lower center", ncols=4, columnspacing=1.2)
    return figure
