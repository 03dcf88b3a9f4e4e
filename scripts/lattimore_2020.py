"""Run experiments/lattimore_2020.toml, or finish it, and write its part of docs/papers.md."""

from matplotlib.figure import Figure

from manual_tables import DOCS, publish, table
from pobe_agents import compare, read_experiment

# By the chance of tails, in the order of the file's opponents: the regret, read off their Figure 5.
PUBLISHED = {0.05: 69, 0.1: 61, 0.2: 42, 0.3: 2, 0.4: 6, 0.5: 3}

if __name__ == "__main__":
    results = compare(**read_experiment(DOCS.parent / "experiments/lattimore_2020.toml"))
    figure = Figure(figsize=(5.5, 3.3), layout="constrained")
    axes = figure.add_subplot(xlabel="chance of tails", ylabel="pseudo-regret")
    axes.plot(list(PUBLISHED), list(PUBLISHED.values()), "ko:", label="read off the paper's figure")
    rows = [["read off the paper's figure", *PUBLISHED.values()]]
    for agent, found in results.summary("pseudo_regret").groupby("agent", sort=False):
        means, margins = found["mean"], found["high"] - found["mean"]
        axes.errorbar(list(PUBLISHED), means, margins, marker=".", label=agent)
        rows.append([f"`{agent}`", *map("{:.1f} ± {:.1f}".format, means, margins)])
    axes.legend()
    figure.savefig(DOCS / "figures/lattimore_2020.png", dpi=90)
    publish("papers.md", "lattimore", table(["chance of tails", *map(str, PUBLISHED)], rows))
