"""How figures look, and how they are saved."""

import io
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from pobe_agents.report.number_format import number
from pobe_gym.inputs.checks import printable

# The colour-blind-safe palette of Okabe and Ito, without its yellow, which is faint on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MORE_COLOURS = (
    *("#882255", "#999933", "#332288", "#44aa99", "#aa4499", "#117733", "#cc6677"),
    *("#777777", "#664400", "#ee3377", "#004455", "#8866ee", "#bb0000"),
)
# The two lengths share no factor, so 55 agents differ in dashes or marker, even in grey.
_DASHES = ("-", "--", ":", "-.", (0, (4, 1, 1, 1, 1, 1)))
_MARKERS = "os^DvPX<>*p"

Styles = dict[str, dict[str, Any]]

SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "pobe",
}


def line_styles(agents: Iterable[str]) -> Styles:
    """A colour, dash pattern and marker for each agent, the same in every figure."""
    colours = (*COLOURS, *_MORE_COLOURS)
    return {
        agent: {
            "color": (colour := colours[index % len(colours)]),
            "linestyle": _DASHES[index % len(_DASHES)],
            "marker": _MARKERS[index % len(_MARKERS)],
            "markerfacecolor": "white" if index // len(_MARKERS) % 2 else colour,
        }
        for index, agent in enumerate(dict.fromkeys(agents))
    }


def in_full(axis: Axis, ticks: int = 5) -> None:
    """Label an axis with whole figures such as 100,000.4, and never with an offset."""

    def text(value: float, _: int | None) -> str:
        step = np.diff(axis.get_majorticklocs()).min(initial=np.inf)
        return number(0 if abs(value) < step / 1e6 else value, 3, step / 10)

    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(text))


def in_powers(axis: Axis) -> None:
    """Label a log axis as 0.1, 10 or 1k. Matplotlib's own labels load its slow typesetter."""
    thousands = EngFormatter(sep="")
    axis.set_minor_locator(NullLocator())
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 30 * low else (1, 2, 5), numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda x, _: thousands(x) if x >= 1 else f"{x:g}"))


def label(text: str, width: int = 34) -> str:
    """A user's text as a Matplotlib label that is never read as mathematics."""
    return printable(text, width).replace("$", r"\$")


def exported(figure: Figure, suffix: str) -> bytes:
    """The figure as the bytes of an "svg", "pdf" or "png" file."""
    buffer = io.BytesIO()
    texts: list[Any] = figure.findobj(lambda part: hasattr(part, "set_fontfeatures"))
    for text in texts:
        text.set_fontfeatures(["-liga"])  # A ligature makes a PDF embed its font a second time.
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        # An SVG keeps such letters as text, for the reader's own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(buffer, format=suffix, dpi=130)
    return buffer.getvalue()
