"""Switch off each part of the certificate learner, and write the table of docs/certificate.md."""

import argparse
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from manual_tables import publish, table
from pobe_agents import CertificateLearner, run
from pobe_agents.players.certificate.tuning import Tuning
from pobe_gym import Game, load_game
from pobe_gym.arrays import Floats
from pobe_gym.games.awkward import CHANGES, KINDS, awkward, awkward_opponent

PARTS: dict[str, dict[str, Any]] = {
    "forgetting": {"hazard": 0.0},
    "relapse": {"relapse": 0.0},
    "projection": {"projects": False},
    "tests": {"tests": False},
    "blur": {"blur": 0.0},
    "hand-over": {"alarm": math.inf},
    "rising share": {"most_share": Tuning().least_share},
    "reaction test": {"suspicion": math.inf},
    "release": {"release": math.inf},
    "short steps": {"step": math.inf},
    "heeding delay": {"heeds_delay": False},
    "exploration": {"exploration": 1e-9, "least_exploration": 1e-9},
    "bonus": {"bonus": 0.0},
}
PAIRS = [  # Parts that could stand in for each other.
    ("forgetting", "hand-over"),
    ("tests", "exploration"),
    ("blur", "short steps"),
    ("rising share", "reaction test"),
    ("exploration", "bonus"),
]
GAMES = [
    *("treatment", "label_efficient", "dynamic_pricing", "dynamic_pricing_revenue", "bartok"),
    *("bernoulli_bandit", "loan", "audit", "newsvendor", "random", "routing", "probe_routing"),
]
ROUNDS = 10_000


class Case(NamedTuple):
    family: str
    game: Game
    opponent: str
    delay: int = 0


def cases(rng: np.random.Generator) -> Iterator[Case]:
    """Each built-in game against each kind of opponent, and the awkward games."""
    for game in map(load_game, GAMES):
        mixes = rng.dirichlet(np.full(game.n_outcomes, 0.7), 100)
        bests = (mixes @ game.rewards.T).argmax(axis=1)
        pair = mixes[[0, (bests != bests[0]).argmax()]].tolist()
        switch, period, window = (int(x) for x in 10 ** rng.uniform([3, 1.3, 0], [3.8, 3, 2.3]))
        yield Case("stationary", game, "stationary")
        yield Case("a switch", game, f"switching(strategies={pair}, period={switch}, growth=1e9)")
        yield Case("a cycle", game, f"switching(strategies={pair}, period={period}, growth=1)")
        yield Case("reacting", game, f"reactive(window={window})")
        yield Case("reacting", game, "best_response")
        yield Case("reacting, late", game, "reactive(window=50)", delay=200)
    for kind, change in itertools.product(KINDS, CHANGES):
        seed = int(rng.integers(1000))
        yield Case("awkward", awkward(kind, seed), awkward_opponent(kind, seed, change, ROUNDS))


def without(*parts: str) -> type:
    """The learner with these parts switched off."""
    changes = {name: value for part in parts for name, value in PARTS[part].items()}
    return type("Ablated", (CertificateLearner,), {"_tuning": Tuning(**changes)})


def regrets(kind: type, chosen: list[Case], seeds: int) -> Floats:
    """The POBE regret of each case and seed."""
    found = np.zeros((len(chosen), seeds))
    for (place, case), seed in itertools.product(enumerate(chosen), range(seeds)):
        history = run(case.game, kind, case.opponent, ROUNDS, seed, delay=case.delay)
        found[place, seed] = history.scores(False)["pobe_regret"][-1]
    return found


def ablation(seeds: int) -> str:
    """By family, the regret that is added, as a percentage of |the usual regret| + √T/2."""
    chosen = list(cases(np.random.default_rng(28)))
    families = np.array([case.family for case in chosen])
    titles = list(dict.fromkeys(families.tolist()))
    usual, rows = regrets(CertificateLearner, chosen, seeds), []
    sizes = np.abs(usual.mean(axis=1, keepdims=True)) + ROUNDS**0.5 / 2
    for parts in [*zip(PARTS), *PAIRS]:
        added = 100 * (regrets(without(*parts), chosen, seeds) - usual) / sizes
        error = math.sqrt(added.var(axis=1, ddof=1).mean() / added.size)
        cells = [f"{added[families == title].mean():+z,.0f}" for title in titles]
        rows.append([" and ".join(parts), *cells, f"{added.mean():+z,.0f} ± {error:.0f}"])
        worst = chosen[added.mean(axis=1).argmax()]
        print(rows[-1], f"worst: {added.mean(axis=1).max():+.0f}", worst.game, worst.opponent[:60])
    return table(["without", *titles, "all"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8, help="for each case")
    publish("certificate.md", "ablation", ablation(parser.parse_args().seeds))
