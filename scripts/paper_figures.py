"""Draw Figures 1(a-c) and 2 of Mannor and Shimkin (2003) from the general solvers."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pobe_gym import envelopes


def treatment_figure() -> Figure:
    """Figure 1: r*, r^c and their difference, over the frequencies of signals a and b."""
    pi_a, split = np.meshgrid(1 - np.linspace(0, 1, 41) ** 2, np.linspace(0, 1, 41))
    pi_b = (1 - pi_a) * split
    pi = np.stack([pi_a, pi_b, 1 - pi_a - pi_b], axis=-1)
    empirical, convex = envelopes.empirical("treatment", pi), envelopes.convex("treatment", pi)
    surfaces = {
        "(a) $r^*$": empirical,
        "(b) $r^c$": convex,
        "(c) $r^* - r^c$": empirical - convex,
    }
    figure = Figure(figsize=(12, 4))
    figure.subplots_adjust(left=0.03, right=0.98, bottom=0.1, top=0.93)
    for place, (title, height) in enumerate(surfaces.items(), 1):
        axes: Any = figure.add_subplot(1, 3, place, projection="3d")
        axes.plot_surface(pi_a, pi_b, height, cmap="viridis", edgecolor="white", linewidth=0.1)
        axes.set(title=title, xlabel=r"$\pi_a$", ylabel=r"$\pi_b$")
        axes.view_init(elev=28, azim=200)
    return figure


def routing_figure() -> Figure:
    """Figure 2: r* over the frequency α of signal a, above the game's value."""
    alpha = np.linspace(0, 1, 201)
    envelope = envelopes.empirical("routing", np.column_stack([alpha, 1 - alpha]))
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    axes = figure.add_subplot()
    axes.plot(alpha, envelope, label=r"$r^*(\alpha)$, the POBE")
    axes.axhline(envelopes.value("routing"), color="black", linestyle=":", label="value")
    axes.set(xlabel=r"$\alpha$, the frequency of signal a", ylabel="reward", ylim=(0, 1.05))
    axes.set_title("Routing")
    axes.legend(loc="upper center")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("figures"))
    folder = parser.parse_args().out
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in (("figure1", treatment_figure()), ("figure2", routing_figure())):
        figure.savefig(folder / f"{name}.png", dpi=110)
        print(folder / f"{name}.png")
