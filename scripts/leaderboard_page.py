"""Write docs/leaderboard.csv, and from it the page's picture, advice and summary.

Run by itself, it draws the page again from the file, and measures nothing.
"""

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from manual_tables import DOCS, publish, table
from pobe_agents import read_experiment
from pobe_agents.report.style import COLOURS, SETTINGS
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import classify

FIGURES = DOCS / "leaderboard.csv"
OURS = "certificate"
MEASURES = {"stationary": "Against stationary opponents", "worst": "Against the worst one found"}


def scores(rows: pd.DataFrame, measure: str, horizon: int) -> pd.DataFrame:
    """By agent and game: (regret⁺ + √T/2) over the least such figure of any agent in that game."""
    padded = rows[measure].clip(lower=0) + horizon**0.5 / 2
    by_game = rows.assign(padded=padded).pivot(index="agent", columns="game", values="padded")
    return by_game / by_game.min()


def typical(ratios: pd.DataFrame) -> "pd.Series[float]":
    """Each geometric mean, least first, of the agents that played all of these games."""
    logarithms = pd.DataFrame(np.log(ratios.dropna()))
    return pd.Series(np.exp(logarithms.mean(axis=1))).sort_values()


def draw(ratios: dict[str, pd.DataFrame]) -> None:
    """One dot for each game and a bar for their geometric mean, for each agent and measure."""
    agents = list(typical(ratios["worst"]).index)
    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(9, 1.1 + 0.22 * len(agents)), layout="constrained")
        panels = figure.subplots(1, 2, sharey=True)
        for axes, (measure, title) in zip(panels, MEASURES.items(), strict=True):
            for place, agent in enumerate(agents):
                colour, dots = COLOURS[agent == OURS], ratios[measure].loc[agent].to_numpy()
                axes.semilogx(dots, np.full(len(dots), place), "o", ms=3.5, alpha=0.45, c=colour)
                axes.plot(typical(ratios[measure])[agent], place, "|", ms=12, mew=2.5, c="black")
            axes.set(title=title, xlabel="score: 1 is the best agent in that game")
            axes.set_xticks([1, 3, 10, 30, 100, 1000], ["1", "3", "10", "30", "100", "1,000"])
            axes.grid(axis="y", color="0.92")
        panels[0].set_yticks(range(len(agents)), agents)
        panels[0].set_ylim(len(agents) - 0.4, -0.6)
        figure.savefig(DOCS / "figures" / "leaderboard.png", dpi=110)


def leaders(ratios: pd.DataFrame) -> str:
    """The three best agents, and ours, each with its mean score and its highest."""
    ranked, highest = typical(ratios), ratios.max(axis=1)
    named = dict.fromkeys([*ranked.index[:3], OURS])
    return ", ".join(f"`{a}` ({ranked[a]:.2f}, at worst {highest[a]:.1f})" for a in named)


def write_figures(rows: pd.DataFrame) -> None:
    """Write each game and agent's mean regrets, their 95% margins, and the highest of any seed."""
    missed = rows["stationary"].map(np.mean) > rows["worst"].map(np.mean)
    rows = rows.assign(
        worst=rows["worst"].mask(missed, rows["stationary"]),
        opponent=rows["opponent"].mask(missed, "stationary"),
    )
    figures = rows[["game", "agent"]].copy()
    for measure in MEASURES:
        found = [(*mean_and_margin(np.array(seeds)), max(seeds)) for seeds in rows[measure]]
        names = [measure, f"{measure}_margin", f"{measure}_highest"]
        figures[names] = np.rint(found).astype(int)
    figures = figures.join(rows[["opponent", "tried"]]).assign(fresh_seeds=rows["worst"].map(len))
    figures.to_csv(FIGURES, index=False, lineterminator="\n")


def summary_row(rows: pd.DataFrame) -> list[str]:
    """For one game and each measure: our agent's regret, and that of the best other agent."""
    cells, by_agent = [f"`{rows['game'].iloc[0]}`"], rows.set_index("agent")
    for measure in MEASURES:
        rival = by_agent[measure].drop(OURS).idxmin()
        means, margins = by_agent[measure].to_dict(), by_agent[f"{measure}_margin"].to_dict()
        ours, theirs = (f"{means[agent]:,} ± {margins[agent]:,}" for agent in (OURS, rival))
        cells += [ours, f"{theirs}<br>`{rival}`"]
    return cells


def write_page(horizon: int) -> None:
    """Write the generated parts of docs/leaderboard.md."""
    rows = pd.read_csv(FIGURES)
    ratios = {measure: scores(rows, measure, horizon) for measure in MEASURES}
    games = list(rows["game"].unique())
    hopeless = [game for game in games if classify(game).kind == "hopeless"]
    others = {m: ratios[m][[game for game in games if game not in hopeless]] for m in MEASURES}
    draw(others)
    weakest = str(ratios["worst"].loc[OURS].idxmax())
    unlucky = rows[rows["agent"] == OURS].set_index("game")["worst_highest"]
    advice = [
        f"If the opponent may change or adapt, the best agents are {leaders(others['worst'])}.",
        f"If you know that it is stationary, they are {leaders(others['stationary'])}.",
        f"Most agents refuse the {len(hopeless)} hopeless games. There, the best agents against "
        f"the worst opponent are {leaders(ratios['worst'][hopeless])}.",
        f"`{OURS}` is not the best everywhere. It is furthest behind on `{weakest}`, where it "
        f"scores {ratios['worst'].loc[OURS].max():.1f} against the worst opponent.",
        f"A single run can be far worse than the mean: the worst seed of `{OURS}` loses "
        f"{unlucky.max():,}, on `{unlucky.idxmax()}`.",
    ]
    publish("leaderboard.md", "advice", "\n".join(f"- {line}" for line in advice))
    headings = ["game", f"stationary: `{OURS}`", "best other", f"worst: `{OURS}`", "best other"]
    lines = (summary_row(rows[rows["game"] == game]) for game in games)
    publish("leaderboard.md", "games", table(headings, lines))


if __name__ == "__main__":
    write_page(int(read_experiment(DOCS.parent / "experiments" / "leaderboard.toml")["horizon"]))
