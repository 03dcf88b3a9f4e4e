"""Switch off each part of the certificate learner, and write two tables of docs/certificate.md."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import betabinom, binom, sem

from manual_tables import publish_chosen, table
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
    rounds: int = ROUNDS
    attacked: int = 0  # The rounds against `best_response` that come first, and are not scored.


def _cycle(*mixes: Any, period: int, growth: float = 1) -> str:
    return f"switching(strategies={np.array(mixes).tolist()}, period={period}, growth={growth})"


def own_cases() -> dict[str, Case]:
    """For most parts, the kind of case that it is there for."""
    treatment, turns = load_game("treatment"), ([0.9, 0.1], [0.1, 0.9])
    weekday, weekend = binom.pmf(range(8), 7, 0.6), betabinom.pmf(range(8), 7, 5, 5.5)
    week = _cycle(*[weekday] * 5, *[weekend] * 2, period=30)
    prices, stakes = load_game("dynamic_pricing_revenue(prices=8, cost=0)"), "rare_stakes"
    return {
        "forgetting": Case("a switch", treatment, _cycle(*turns, period=4000, growth=9)),
        "relapse": Case("a weekly season", prices, week, rounds=30_000),
        "projection": Case("one outcome", load_game("random"), "stationary(q=[1, 0, 0, 0, 0])"),
        "tests": Case("a near tie", load_game("label_efficient"), "stationary(q=[0.4, 0.6])"),
        "blur": Case("`reactive(window=12)`", awkward(stakes, 1), "reactive(window=12)"),
        "hand-over": Case("`best_response`", treatment, "best_response"),
        "reaction test": Case("`reactive(window=3)`", load_game("loan"), "reactive(window=3)"),
        "release": Case(
            "an attack, then a cycle", treatment, _cycle(*turns, period=500), attacked=500
        ),
        "short steps": Case("`best_response`", treatment, "best_response", rounds=100_000),
        "heeding delay": Case("late signals", load_game("routing"), "reactive(window=50)", 200),
        "exploration": Case("`best_response`", load_game("label_efficient"), "best_response"),
    }


def cases(rng: np.random.Generator) -> Iterator[Case]:
    """Each built-in game against each kind of opponent, and the awkward games."""
    for game in map(load_game, GAMES):
        mixes = rng.dirichlet(np.full(game.n_outcomes, 0.7), 100)
        bests = (mixes @ game.rewards.T).argmax(axis=1)
        pair = mixes[[0, (bests != bests[0]).argmax()]].tolist()
        switch, period, window = (int(x) for x in 10 ** rng.uniform([3, 1.3, 0], [3.8, 3, 2.3]))
        yield Case("stationary", game, "stationary")
        yield Case("a switch", game, _cycle(*pair, period=switch, growth=1e9))
        yield Case("a cycle", game, _cycle(*pair, period=period))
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
        agent = kind(case.game, seed)
        if case.attacked:
            run(case.game, agent, "best_response", case.attacked, seed)
        history = run(case.game, agent, case.opponent, case.rounds, seed, delay=case.delay)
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
    return table(["without", *titles, "all"], rows)


def purposes(seeds: int) -> str:
    """The regret with and without each part, in the case that it is there for."""
    rows = []
    for part, case in own_cases().items():
        found = (regrets(kind, [case], seeds)[0] for kind in (CertificateLearner, without(part)))
        cells = [f"{own.mean():,.0f} ± {sem(own):,.0f}" for own in found]
        rows.append([part, f"{case.game.name}: {case.family}", f"{case.rounds:,}", *cells])
    return table(["part", "case", "rounds", "with it", "without"], rows)


TABLES = {"ablation": lambda: ablation(8), "purposes": lambda: purposes(20)}

if __name__ == "__main__":
    publish_chosen("certificate.md", TABLES, __doc__)
