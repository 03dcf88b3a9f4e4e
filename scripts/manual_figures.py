"""Draw the pictures of the tutorial and of the page on opponents."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from manual_tables import DOCS
from pobe_agents import compare, worst_case
from pobe_agents.report.style import COLOURS, SETTINGS
from pobe_gym import envelopes, load_game


def game_figure() -> Figure:
    """Treatment's two tables. Cells with one signal have one colour."""
    game, figure = load_game("treatment"), Figure(figsize=(6.4, 1.9), layout="constrained")
    signals = game.signals.argmax(axis=2)
    panels = {
        "The reward, which is hidden": (game.rewards.astype(int), game.rewards, "Greys"),
        "The signal, which is seen": (np.array(game.signal_names)[signals], signals, "viridis"),
    }
    for axes, (title, (texts, shades, palette)) in zip(
        figure.subplots(1, 2, sharey=True), panels.items(), strict=True
    ):
        axes.imshow(shades, cmap=palette, alpha=0.25, aspect="auto")
        for (action, outcome), text in np.ndenumerate(texts):
            axes.text(outcome, action, text, ha="center", va="center", fontsize=14)
        axes.set(title=title, xticks=[0, 1], xticklabels=game.outcome_names)
        axes.set_yticks([0, 1], game.action_names)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure


def envelope_figure() -> Figure:
    """The three yardsticks along a line of mixes in each of the paper's games."""
    figure, share = Figure(figsize=(7.5, 2.7), layout="constrained"), np.linspace(0, 1, 301)
    lines = {
        "treatment": ("chance of disease B", [1 - share, share]),
        "routing": ("chance of link 2; otherwise link 1", [1 - share, share, 0 * share]),
    }
    for axes, (game, (meaning, mix)) in zip(
        figure.subplots(1, 2, sharey=True), lines.items(), strict=True
    ):
        q = np.column_stack(mix)
        axes.plot(share, envelopes.bayes(game, q), color="black", label="Bayes envelope")
        axes.plot(share, envelopes.pobe(game, q), "--", color=COLOURS[1], lw=2.5, label="POBE")
        axes.axhline(envelopes.value(game), color="grey", linestyle=":", label="value")
        axes.set(title=game.title(), xlabel=meaning, ylim=(0.25, 1.02))
    figure.axes[0].set_ylabel("reward per round")
    figure.axes[0].legend(loc="upper center")
    return figure


def regret_figure() -> Figure:
    """The tutorial's comparison."""
    agents = ["certificate", "lms", "convex", "uniform"]
    results = compare(["treatment"], agents, ["stationary(q=[0.8, 0.2])"], jobs=1)
    figure = Figure(figsize=(7.5, 3), layout="constrained")
    left, right = figure.subplots(1, 2)
    results.plot("pobe_regret", ax=left)
    results.only(agents=agents[:2]).plot("pobe_regret", ax=right)
    return figure


if __name__ == "__main__":
    with matplotlib.rc_context(SETTINGS):
        figures = {
            "tutorial_game": game_figure(),
            "tutorial_envelopes": envelope_figure(),
            "tutorial_regret": regret_figure(),
            "worst_case": worst_case("treatment", "tspm", seconds=1e9, runs=1500).plot(),
        }
        for name, figure in figures.items():
            figure.savefig(DOCS / "figures" / f"{name}.png", dpi=700 / figure.get_figwidth())
