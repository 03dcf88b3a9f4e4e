"""Run experiments/lattimore_2020.toml, or finish it, and write its part of docs/papers.md."""

from matplotlib.figure import Figure

from manual_tables import DOCS, publish, table
from pobe_agents import compare, read_experiment

if __name__ == "__main__":
    results = compare(**read_experiment(DOCS.parent / "experiments/lattimore_2020.toml"))
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    for axes, game in zip(figure.subplots(1, 2), results.games, strict=True):
        results.plot("pobe_regret", game=game, ax=axes).set_title(game)
    figure.savefig(DOCS / "figures/lattimore_2020.png", dpi=90)
    rows = [
        [
            f"`{row['game']}`",
            f"`{row['agent']}`",
            f"{row['pobe_regret']:,.0f} ± {row['high'] - row['pobe_regret']:,.0f}",
            f"{row['exponent']:z.2f}",
        ]
        for row in results.ranking.to_dict("records")
    ]
    publish("papers.md", "lattimore", table(["game", "agent", "regret", "exponent"], rows))
