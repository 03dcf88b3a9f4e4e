"""Measure pseudo-regret on three standard cases, and write the table into docs/agents.md."""

import numpy as np
from scipy.stats import sem

from manual_tables import publish, table
from pobe_agents import AGENTS, run
from pobe_gym import load_game

CASES = {
    "apple_tasting": [0.45, 0.55],
    "label_efficient": [0.45, 0.55],
    "dynamic_pricing": [0.2, 0.3, 0.3, 0.1, 0.1],
}
PUBLISHED = [name for name, entry in AGENTS.data.items() if ".published." in str(entry)]
WITH_A_SOLVER = ("pm_dmed", "exo", "bobw", "convex")


def cell(agent: str, name: str, seeds: int) -> str:
    """The mean pseudo-regret at 10^4 rounds, with its standard error."""
    means, opponent = load_game(name).rewards @ CASES[name], f"stationary(q={CASES[name]})"
    counts = [run(name, agent, opponent, 10_000, seed).action_counts[-1] for seed in range(seeds)]
    regrets = np.array(counts) @ (means.max() - means)
    return f"{regrets.mean():,.0f} ± {sem(regrets):.0f}"


if __name__ == "__main__":
    rows = []
    for agent in ["certificate", *PUBLISHED, "convex"]:
        if agent != "rex3":
            seeds = 50 if agent in WITH_A_SOLVER else 200
            rows.append([f"`{agent}`", *(cell(agent, name, seeds) for name in CASES), seeds])
    publish("agents.md", "regrets", table(["agent", *CASES, "seeds"], rows))
