"""Print the table of docs/live.md: what unequal delays cost, on made-up loans."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from manual_tables import table
from pobe_agents import run

GAME, ROWS, SEEDS = "loan(gain=1, loss=3)", 12_000, 8
AGENTS = ("contextual", "certificate")
CASES: list[tuple[float, Any, Any]] = [  # The log-odds of default, and the two delays.
    (-2.75, 3000, 300),
    (-2.75, [600, 1200], [50, 300]),
    (-0.5, [50, 300], [600, 1200]),
    (-0.5, 0, 3000),
]


def loans(log_odds: float, seed: int) -> pd.DataFrame:
    """Three normal columns, of which two bear on the risk."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
    is_bad = rng.logistic(size=ROWS) < log_odds + 1.2 * rows["a"] - 0.6 * rows["b"]
    return rows.assign(outcome=np.where(is_bad, "default", "repaid"))


def in_words(delay: Any) -> str:
    """Such as 600–1,200."""
    return "–".join(f"{end:,}" for end in np.atleast_1d(delay))


def main() -> None:
    """Each agent's mean reward with the two delays, and with the slower one for every signal."""
    lines = []
    for log_odds, repaid, default in CASES:
        slow, rewards = max(repaid, default), np.zeros((len(AGENTS), 2))
        for seed in range(SEEDS):
            with TemporaryDirectory() as folder:
                loans(log_odds, seed).to_csv(path := Path(folder, "loans.csv"), index=False)
                dataset = f"dataset(path={str(path)!r}, outcome='outcome')"
                for place, agent in enumerate(AGENTS):
                    for kind, delay in enumerate(({"repaid": repaid, "default": default}, slow)):
                        history = run(GAME, agent, dataset, seed=seed, delay=delay)
                        rewards[place, kind] += history.totals[-1] / ROWS / SEEDS
        risk = (loans(log_odds, 0)["outcome"] == "default").mean()
        figures = [f"{reward:.3f}" for reward in rewards.flat]
        lines.append([f"{risk:.0%}", in_words(repaid), in_words(default), *figures])
    headings = [title for agent in AGENTS for title in (f"`{agent}`", "if all were slow")]
    print(table(["defaults", "rounds until repaid", "until default", *headings], lines))


if __name__ == "__main__":
    main()
