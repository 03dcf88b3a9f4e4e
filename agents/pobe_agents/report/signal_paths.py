"""The path of (π_t, average reward) over the convex Bayes envelope, for two or three signals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from pobe_agents.report.style import Styles, in_full, label
from pobe_agents.scoring.cases import Case, Entrant
from pobe_gym import Game, envelopes
from pobe_gym.arrays import Floats

_FIRST_ROUND = 30


def can_draw_paths(case: Case, game: Game) -> bool:
    """Whether π_t fits on a line or a plane, and the envelope was small enough to compute."""
    run = next(iter(case.entrants[0].runs.values()))
    return game.n_signals in (2, 3) and "convex_regret" in run and case.horizon > _FIRST_ROUND


def triangle(steps: int) -> Floats:
    """An even grid of mixes of three things, (points, 3)."""
    i, j = np.triu_indices(steps + 1)
    return np.column_stack([i, j - i, steps - j]) / steps


def draw_paths(axes: Axes, case: Case, game: Game, styles: Styles) -> None:
    """Draw each agent's first seed. A marker shows where the path ends."""
    names = [f"frequency of signal {label(name, 16)}" for name in game.signal_names]
    if game.n_signals == 2:
        share = np.linspace(0, 1, 201)
        height = envelopes.convex(game, np.column_stack([share, 1 - share]))
        axes.plot(share, height, color="grey", linewidth=4, alpha=0.35)
        for entrant in case.entrants:
            pi, reward = _path(entrant)
            axes.plot(pi[:, 0], reward, markevery=[-1], ms=5, lw=1, **styles[entrant.agent])
        in_full(axes.yaxis)
        axes.set(xlabel=names[0], ylabel="average reward")
        axes.set_title("One seed's path over the convex envelope (grey)")
        return
    grid = triangle(40)
    scale = Normalize(game.reward_floor, game.reward_floor + game.reward_span)
    shades: dict[str, Any] = {"cmap": "Greys_r", "norm": scale}
    levels = game.reward_floor + (game.reward_span or 1) * np.linspace(-1e-6, 1 + 1e-6, 21)
    surface = axes.tricontourf(
        grid[:, 1], grid[:, 2], envelopes.convex(game, grid), levels, **shades
    )
    for entrant in case.entrants:
        pi, reward = _path(entrant)
        style = styles[entrant.agent]
        axes.plot(*pi[:, 1:].T, lw=1.2, clip_on=False, **{**style, "marker": ""})
        ring = {"edgecolors": style["color"], "marker": style["marker"], "linewidths": 1.8}
        axes.scatter(
            pi[-1, 1], pi[-1, 2], c=reward[-1:], s=70, zorder=3, clip_on=False, **ring, **shades
        )
    axes.set(xlabel=names[1], ylabel=names[2], title="One seed's path over the convex envelope")
    bar = axes.figure.colorbar(surface, ax=axes, pad=0.03, fraction=0.2)
    in_full(bar.ax.yaxis)
    bar.set_label("envelope; in markers, final reward")


def _path(entrant: Entrant) -> tuple[Floats, Floats]:
    run, late = next(iter(entrant.runs.values())), entrant.t >= _FIRST_ROUND
    frequencies = np.array(run["signal_counts"]) / entrant.t[:, None]
    return frequencies[late], np.array(run["avg_reward"])[late]
