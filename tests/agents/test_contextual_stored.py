"""A `contextual` that release 0.5.0 saved opens with the same beliefs, and goes on learning.

Each file of `stored/contextual-4` played the first rows of `table`, and then left three decisions
open. Beside it are the probabilities that it gave for `ASKED`.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pobe_agents import load_agent, run
from pobe_gym.opponents import Dataset

STORED = Path(__file__).parent / "stored" / "contextual-4"
CASES = {"short": ("loan(gain=1, loss=1)", 300), "long": ("dynamic_pricing(prices=3)", 2000)}


def table(rows, outcomes, seed=0):
    """A curve, gaps, a column that trends, and a word that is first met after 1,000 rows."""
    rng = np.random.default_rng(seed)
    size, trend = rng.normal(size=rows), np.sin(np.arange(rows) / 80) + rng.normal(size=rows) / 3
    home = np.where(rng.random(rows) < 0.2 * (np.arange(rows) > 1000), "boat", "house")
    score = 2 * size**2 - 2 + trend + 4 * (home == "boat") + rng.logistic(size=rows)
    size[rng.random(rows) < 0.05] = np.nan
    outcome = np.digitize(score, np.linspace(-1, 1, outcomes + 1)[1:-1] * 3)
    return pd.DataFrame({"size": 100 + 9 * size, "trend": trend, "home": home, "outcome": outcome})


ASKED = table(1040, 2, seed=1)[1000:].drop(columns="outcome").to_dict("records")


def beliefs(agent):
    return np.array([list(agent.probabilities(row).values()) for row in ASKED])


@pytest.mark.parametrize("name", CASES)
def test_it_opens_with_the_same_beliefs_and_goes_on_learning(name):
    agent, believed = (
        load_agent(STORED / f"{name}.pobe"),
        json.loads((STORED / f"{name}.json").read_text()),
    )
    assert beliefs(agent) == pytest.approx(np.array(believed), abs=1e-7)
    assert agent.kinds == {"size": "number", "trend": "number", "home": "category"}
    assert agent.log()["id"].tolist() == list(range(agent.decisions - 3, agent.decisions))
    run(agent.game, agent, Dataset(agent.game, table(3000, agent.game.n_outcomes, seed=2)))
    boat, house = (
        agent.probabilities({"size": 100, "trend": 0, "home": h}) for h in ("boat", "house")
    )
    assert list(boat.values())[-1] > 0.5 > 0.25 > list(house.values())[-1]


def test_a_new_fit_keeps_what_it_learnt_after_the_rows_that_it_remembered():
    agent = load_agent(STORED / "long.pobe")
    believed, sold = beliefs(agent), agent.game.signals[1, 2].argmax()
    agent.warm_start(
        pd.DataFrame([ASKED[0] | {"action": 1, "signal": agent.game.signal_names[sold]}])
    )
    assert np.abs(beliefs(agent) - believed).mean() < 0.05
    assert (
        agent.probabilities({"size": 100, "trend": 0, "home": "boat"})[agent.game.outcome_names[2]]
        > 0.5
    )
