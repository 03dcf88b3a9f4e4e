"""A picture of the cells and envelopes of a game with two or three outcomes."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pobe_agents.report.signal_paths import triangle
from pobe_agents.report.style import COLOURS, SETTINGS, label
from pobe_gym import Game, InputError, classify, envelopes

_ZOOM = 20
_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def game_figure(game: Game) -> Figure:
    """Where each action is best, with the Bayes envelope and the POBE."""
    if game.n_outcomes not in (2, 3):
        raise InputError(f"a picture needs two or three outcomes; this game has {game.n_outcomes}")
    pareto = classify(game).pareto
    colours = [COLOURS[place % (len(COLOURS) - 1)] for place in range(len(pareto))]
    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(7, 4.4) if game.n_outcomes == 2 else (12, 4), layout="constrained")
        (_draw_line if game.n_outcomes == 2 else _draw_triangles)(figure, game, pareto, colours)
        patches = [Patch(color=colour, alpha=0.45) for colour in colours]
        names = [f"best: {label(game.action_names[action])}" for action in pareto]
        figure.legend(patches, names, loc="outside lower center", ncols=4)
        figure.suptitle(label(game.name, 70))
    return figure


def _draw_line(figure: Figure, game: Game, pareto: list[int], colours: list[str]) -> None:
    axes, share = figure.add_subplot(), np.linspace(0, 1, 1001)
    q = np.column_stack([1 - share, share])
    best = (game.rewards[pareto] @ q.T).argmax(axis=0)
    for place in np.unique(best):
        cell = share[best == place]
        axes.axvspan(cell[0], cell[-1], color=colours[place], alpha=0.2, linewidth=0)
    axes.plot([0, 1], game.rewards.T, color="grey", linewidth=0.7)
    value, top = envelopes.value(game), game.rewards.max()
    if 0 < _ZOOM * (top - value) < game.reward_span:  # A ruinous loss would flatten the envelopes.
        axes.set_ylim(2 * value - top, top + (top - value) / 3)
    axes.plot(share, envelopes.bayes(game, q), color="black", label="Bayes envelope")
    axes.plot(share, envelopes.pobe(game, q), "--", color=COLOURS[1], linewidth=2.5, label="POBE")
    axes.axhline(value, color="black", linestyle=":", label="value")
    axes.set(xlabel=f"probability of {label(game.outcome_names[1])}", xlim=(0, 1))
    axes.set_ylabel("reward (grey: each action's)")
    axes.legend(loc="upper center")


def _draw_triangles(figure: Figure, game: Game, pareto: list[int], colours: list[str]) -> None:
    panels: list[Axes] = list(figure.subplots(1, 3))
    x, y = np.meshgrid(np.linspace(0, 1, 500), np.linspace(0, _CORNERS[2, 1], 433))
    third = y / _CORNERS[2, 1]
    pixels = np.stack([1 - x - third / 2, x - third / 2, third], axis=2)
    image = to_rgba_array(colours)[(pixels @ game.rewards[pareto].T).argmax(axis=2)]
    image[..., 3] = 0.45 * (pixels >= 0).all(axis=2)
    panels[0].imshow(image, origin="lower", extent=(0, 1, 0, _CORNERS[2, 1]))
    q = triangle(60)
    bayes, pobe = envelopes.bayes(game, q), envelopes.pobe(game, q)
    margin = 1e-6 * (bayes.max() - pobe.min() or game.reward_span)
    levels: Any = np.linspace(pobe.min() - margin, bayes.max() + margin, 15)
    points = q @ _CORNERS
    for axes, height in zip(panels[1:], (bayes, pobe), strict=True):
        shading = axes.tricontourf(points[:, 0], points[:, 1], height, levels)
    figure.colorbar(shading, ax=panels[1:], shrink=0.8, label="reward")
    for axes, title in zip(panels, ("Cells", "Bayes envelope", "POBE"), strict=True):
        axes.set(title=title, aspect="equal", xlim=(-0.08, 1.08), ylim=(-0.1, 0.97))
        axes.axis("off")
        for (left, up), name in zip(_CORNERS, game.outcome_names, strict=True):
            axes.text(left, up + (0.03 if up else -0.06), label(name, 16), ha="center")
