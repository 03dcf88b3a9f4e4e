"""How figures look, and how they are saved."""

import io
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from pobe_gym.checks import printable

# The colour-blind-safe palette of Okabe and Ito, without its yellow, which is faint on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv"

SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "pobe",
}


def line_styles(agents: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A colour, dash pattern and marker for each agent, the same in every figure."""
    return {
        agent: {
            "color": COLOURS[index % len(COLOURS)],
            "linestyle": _DASHES[index // len(COLOURS) % len(_DASHES)],
            "marker": _MARKERS[index % len(_MARKERS)],
        }
        for index, agent in enumerate(dict.fromkeys(agents))
    }


def label(text: str, width: int = 34) -> str:
    """A user's text as a Matplotlib label that is never read as mathematics."""
    return printable(text, width).replace("$", r"\$")


def exported(figure: Figure, suffix: str) -> bytes:
    """The figure as the bytes of an "svg", "pdf" or "png" file."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        # An SVG keeps such letters as text, for the reader's own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(buffer, format=suffix, dpi=130)
    return buffer.getvalue()
