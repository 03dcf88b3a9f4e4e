"""Score `generalist` against `certificate`, and write the tables of docs/generalist.md."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import gmean

from manual_tables import publish_chosen, table
from pobe_agents import run, worst_case
from pobe_gym import Game, load_game
from pobe_gym.games import awkward, generated

OURS, RIVAL = "generalist", "certificate"
SEEDS = {100: 20, 1000: 20, 100_000: 3}
NAMED = [
    *("treatment", "routing", "probe_routing", "apple_tasting", "label_efficient", "bartok"),
    *("dynamic_pricing", "dynamic_pricing_revenue", "costly_pennies", "bernoulli_bandit"),
    *("dueling_bandit", "full_information", "loan", "audit", "newsvendor"),
    *("first_price_auction", "bilateral_trade", "feedback_graph", "monitoring"),
]
SEARCHED = ["treatment", "routing", "apple_tasting", "label_efficient", "dynamic_pricing", "audit"]

Case = tuple[Game, str]


def drawn(specs: list[str], count: int) -> Iterator[Case]:
    """Each game against so many stationary mixes, drawn uniformly."""
    rng = np.random.default_rng(1)
    for game in map(load_game, specs):
        for q in rng.dirichlet(np.ones(game.n_outcomes), count):
            yield game, f"stationary(q={q.tolist()})"


def snags(change: str, horizon: int) -> Iterator[Case]:
    """Each kind of awkward game, against its own opponent."""
    for kind in awkward.KINDS:
        for seed in (103, 104):
            yield awkward.awkward(kind, seed), awkward.awkward_opponent(kind, seed, change, horizon)


def groups(horizon: int) -> dict[str, Iterator[Case]]:
    """The cases, of which all but the last two groups are stationary."""

    def random(size: int) -> list[str]:
        sizes = f"actions={size}, outcomes={size}"
        return [f"random({sizes}, kind='{k}', seed={s})" for k in generated.KINDS for s in (3, 4)]

    return {
        "19 named games": drawn(NAMED, 2),
        "`random`, 5 × 5": drawn(random(5), 1),
        "`random`, 20 × 20": drawn(random(20), 1),
        "`awkward`": snags("none", horizon),
        "`awkward`, with a switch": snags("switch", horizon),
        "`awkward`, with a drift": snags("drift", horizon),
    }


def padded(regret: float, horizon: int) -> float:
    """A regret plus √T/2, so that a ratio of two small ones is near 1. Below 0 counts as 0."""
    return float(max(regret, 0) + horizon**0.5 / 2)


def regret(game: Game, agent: str, opponent: str, horizon: int) -> float:
    """The padded mean POBE regret."""
    runs = (run(game, agent, opponent, horizon, seed) for seed in range(SEEDS[horizon]))
    return padded(np.mean([one.scores(False)["pobe_regret"][-1] for one in runs]), horizon)


def scores() -> str:
    """By group and horizon, the geometric mean of the scores, and the worst."""
    columns = []
    for horizon in SEEDS:
        found = {
            name: [regret(g, OURS, o, horizon) / regret(g, RIVAL, o, horizon) for g, o in cases]
            for name, cases in groups(horizon).items()
        }
        found["all that are stationary"] = [s for own in list(found.values())[:-2] for s in own]
        columns.append([f"{gmean(own):.2f} ({max(own):.1f})" for own in found.values()])
    headings = ["games", *(f"{horizon:,} rounds" for horizon in SEEDS)]
    return table(headings, zip(found, *columns, strict=True))


def worst() -> str:
    """Each agent's regret against the worst opponent that the search finds for it."""
    rows, ratios = [], []
    for game in SEARCHED:
        ours, theirs = (
            worst_case(game, agent, 1000, seconds=1e9, runs=1500).regret for agent in (OURS, RIVAL)
        )
        ratios.append(padded(ours, 1000) / padded(theirs, 1000))
        rows.append([f"`{game}`", f"{ours:.0f}", f"{theirs:.0f}", f"{ratios[-1]:.2f}"])
    rows.append(["geometric mean", "", "", f"{gmean(ratios):.2f}"])
    return table(["game", f"`{OURS}`", f"`{RIVAL}`", "score"], rows)


PARTS = {"scores": scores, "worst": worst}

if __name__ == "__main__":
    publish_chosen("generalist.md", PARTS, __doc__)
