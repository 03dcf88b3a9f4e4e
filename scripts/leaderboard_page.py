"""Turn the leaderboard's measurements into its picture, its advice and its tables."""

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from manual_tables import DOCS, publish, table
from pobe_agents.report.number_format import number
from pobe_agents.report.style import COLOURS, SETTINGS
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import classify
from pobe_gym.inputs.specs import parse_spec

OURS = "certificate"
MEASURES = {"stationary": "Against stationary opponents", "worst": "Against the worst one found"}


def scores(rows: pd.DataFrame, measure: str, horizon: int) -> pd.DataFrame:
    """By agent and game: (regret⁺ + √T/2) over the least such figure of any agent in that game."""
    padded = rows[measure].map(np.mean).clip(lower=0) + horizon**0.5 / 2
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
    """The three best agents with their scores, and ours if it is not among them."""
    ranked = typical(ratios)
    named = dict.fromkeys([*ranked.index[:3], OURS])
    return ", ".join(f"`{agent}` ({ranked[agent]:.2f})" for agent in named)


def standing(ratios: pd.DataFrame) -> str:
    """How far ours is from the best agent, typically and at its worst."""
    ours = ratios.loc[OURS]
    game = str(ours.idxmax())
    return (
        f"{typical(ratios)[OURS]:.2f} on average, and at most {ours[game]:.1f}, "
        f"on `{game}` behind `{ratios[game].idxmin()}`"
    )


def cell(regrets: list[float]) -> str:
    """The mean, its 95% margin, and the worst seed."""
    mean, margin = map(float, mean_and_margin(np.array(regrets)))
    return f"{round(mean):,} ± {round(margin):,} ({round(max(regrets)):,})"


def in_words(opponent: str, horizon: int) -> str:
    """An opponent's kind, without its mixes."""
    name, arguments = parse_spec(opponent)
    if name == "switching":
        is_single = arguments["growth"] >= horizon
        return f"{'a switch at' if is_single else 'a cycle of'} {arguments['period']:,}"
    words = {"drifting": "a ramp", "stationary": "a fixed mix"} if arguments else {}
    return words.get(name, f"`{opponent}`")


def game_section(rows: pd.DataFrame, horizon: int) -> str:
    """One game's table, in the order of the worst cases. Bold marks each measure's best."""
    cells = pd.DataFrame({measure: rows[measure].map(cell) for measure in MEASURES})
    for measure in MEASURES:
        best = rows.index[int(rows[measure].map(np.mean).argmin())]
        cells.loc[best, measure] = f"**{cells.loc[best, measure]}**"
    cells["opponent"] = [in_words(opponent, horizon) for opponent in rows["opponent"]]
    cells.insert(0, "agent", "`" + rows["agent"] + "`")
    lines = cells.loc[rows["worst"].map(np.mean).sort_values().index].to_numpy().tolist()
    headings = ["agent", "stationary", "worst found", "which was"]
    return f"### `{rows['game'].iloc[0]}`\n\n{table(headings, lines)}"


def write_page(rows: pd.DataFrame, horizon: int) -> None:
    """Write the generated parts of docs/leaderboard.md and the README, and the opponents found."""
    missed = rows["stationary"].map(np.mean) > rows["worst"].map(np.mean)
    rows = rows.assign(
        worst=rows["worst"].mask(missed, rows["stationary"]),
        opponent=rows["opponent"].mask(missed, "stationary"),
    )
    ratios = {measure: scores(rows, measure, horizon) for measure in MEASURES}
    games = list(rows["game"].unique())
    hopeless = [game for game in games if classify(game).kind == "hopeless"]
    others = {m: ratios[m][[game for game in games if game not in hopeless]] for m in MEASURES}
    draw(others)
    tail = rows[rows["agent"] == OURS].set_index("game")["worst"].map(max)
    advice = [
        f"If the opponent may change or adapt, the best scores are {leaders(others['worst'])}.",
        f"If you know that it is stationary, they are {leaders(others['stationary'])}.",
        f"In the {len(hopeless)} hopeless games, which most agents refuse, the best scores against "
        f"the worst opponent are {leaders(ratios['worst'][hopeless])}.",
        f"Over all {len(games)} games, `{OURS}` scores {standing(ratios['worst'])}, against the "
        f"worst opponent. Against stationary ones it scores {standing(ratios['stationary'])}.",
        f"A single run can be far worse than the mean: the worst seed of `{OURS}` loses "
        f"{number(tail.max())}, on `{tail.idxmax()}`.",
    ]
    publish("leaderboard.md", "advice", "\n".join(f"- {line}" for line in advice))
    sections = (game_section(rows[rows["game"] == game], horizon) for game in games)
    publish("leaderboard.md", "games", "\n".join(sections))
    headline = (
        f"- On {len(games)} small games at {horizon:,} rounds, the "
        "[leaderboard](docs/leaderboard.md) "
        f"scores regret as a multiple of the best agent's in each game. Against the worst opponent "
        f"that a search finds, `{OURS}` scores {standing(ratios['worst'])}. Against stationary "
        f"opponents it scores {standing(ratios['stationary'])}."
    )
    publish("../README.md", "leaderboard", headline)
    found = rows.assign(fresh_seeds=rows["worst"].map(len))
    columns = ["game", "agent", "opponent", "tried", "fresh_seeds"]
    found[columns].to_csv(DOCS / "worst_opponents.csv", index=False, lineterminator="\n")
