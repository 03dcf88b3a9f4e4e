"""A lender's calls: learning from a log, judging a policy on it, and the shared record."""

from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.features import Feature, growth_table
from benchmarks.measuring import Bench
from benchmarks.tables import made_up
from pobe_agents import estimate, make_agent, open_agent
from pobe_gym import load_game

GAME, AGENT = load_game("loan"), "contextual"
LEND = GAME.action_names.index("lend")
ROWS, COLUMNS = 10_000, 8


class Lender:
    """Made-up applicants, a log of random decisions on them, and a folder for records."""

    def __init__(self, folder: str) -> None:
        self.rows = made_up(10 * ROWS, COLUMNS, 2)
        self.results = np.array(GAME.outcome_names)[self.rows.pop("outcome")]
        lent = np.random.default_rng(0).random(len(self.rows)) < 0.5
        self.log: pd.DataFrame = self.rows.assign(
            action=np.where(lent, "lend", "refuse"),
            signal=np.where(lent, self.results, "nothing"),
            probability=0.5,
        )
        self._files = (Path(folder, f"{number}.db") for number in count())
        self._filled: dict[int, Path] = {}

    def warm_start(self, rows: int) -> None:
        make_agent(AGENT, GAME).warm_start(self.log[:rows])

    def estimate(self, rows: int) -> None:
        estimate(GAME, self.log[:rows], "lend")

    def decide_and_learn(self, rows: int) -> None:
        with open_agent(next(self._files), AGENT, GAME) as agent:
            for row, result in zip(self.rows[:rows].to_dict("records"), self.results, strict=False):
                if (decision := agent.decide(row)).action == LEND:
                    agent.learn(decision.id, result)

    def decide_all(self, rows: int) -> None:
        self._filled[rows] = next(self._files)
        with open_agent(self._filled[rows], AGENT, GAME) as agent:
            agent.decide_all(self.rows[:rows])

    def reopen(self, rows: int, *, reads_log: bool) -> None:
        """The record must have been filled by `decide_all`."""
        with open_agent(self._filled[rows]) as agent:
            if reads_log:
                agent.log()


def calls(bench: Bench) -> str:
    """Each call at two sizes."""
    with TemporaryDirectory() as folder:
        lender = Lender(folder)
        opening, reading = (partial(lender.reopen, reads_log=reads) for reads in (False, True))
        features = [
            Feature("`warm_start`", lender.warm_start, ROWS, "rows"),
            Feature("`estimate`", lender.estimate, ROWS, "rows"),
            Feature("`decide` and `learn` in a record", lender.decide_and_learn, ROWS // 10),
            Feature("`decide_all` in a record", lender.decide_all, ROWS, "rows"),
            Feature("opening that record", opening, ROWS, "rows"),
            Feature("opening it and reading its `log()`", reading, ROWS, "rows"),
        ]
        return growth_table(bench, features)
