"""Measure the certificate learner, and write the tables of docs/certificate.md."""

import itertools
from contextlib import suppress

import numpy as np
from scipy.stats import gmean, sem

from manual_tables import publish_chosen, table
from pobe_agents import run
from pobe_gym import Game, UnfitGameError, load_game
from pobe_gym.arrays import Floats
from pobe_gym.games import GameLike
from pobe_gym.games.awkward import CHANGES, KINDS, awkward, awkward_opponent

OURS, RIVALS = "certificate", ["exo", "randcbp", "tspm", "feedexp3", "lms"]
SWITCHES = ["[[0.9, 0.1], [0.1, 0.9]]", "[[0.1, 0.9], [0.9, 0.1]]"]
PAPER_CASES = [
    *(("treatment", f"stationary(q={q})") for q in ([0.8, 0.2], [0.2, 0.8])),
    ("treatment", "reactive"),
    *(("treatment", f"switching(strategies={s}, period=333334)") for s in SWITCHES),
    *itertools.product(
        ["routing", "probe_routing"], ["stationary", "switching", "coin_flip", "reactive"]
    ),
]
AWKWARD_SEEDS, AWKWARD_ROUNDS = (101, 102), 20_000


def regrets(
    game: GameLike, agent: str, opponent: str, horizon: int, seeds: range, score: str = "pobe"
) -> Floats:
    """The final regret of each seed."""
    game = load_game(game)
    runs = (run(game, agent, opponent, horizon, seed) for seed in seeds)
    return np.array([history.scores(False)[f"{score}_regret"][-1] for history in runs])


def paper_games() -> str:
    """POBE regret per round at 10^6 rounds, beside the published algorithms for the same goal."""
    rows = []
    for game, opponent in PAPER_CASES:
        ours, *theirs = (
            regrets(game, agent, opponent, 10**6, range(5)) / 10**6
            for agent in (OURS, "lms", "algorithm1")
        )
        figures = [ours.mean(), ours.max(), *(rival.mean() for rival in theirs)]
        rows.append([f"`{game}`", f"`{opponent}`", *(f"{x:z.4f}" for x in figures)])
    return table(["game", "opponent", f"`{OURS}`", "its worst seed", "`lms`", "`algorithm1`"], rows)


def _worst_switch(game: str) -> Floats:
    """The regrets, on fresh seeds, against the worst of a grid of single switches."""
    chances = itertools.product((0, 0.25, 0.4, 0.45, 0.55, 0.6, 0.75, 1), (0, 0.25, 0.4, 0.6, 1))
    opponents = [
        f"switching(strategies=[[{a}, {1 - a:g}], [{b}, {1 - b:g}]], period={period}, growth=1e9)"
        for a, b in chances
        if (a - 0.5) * (b - 0.5) < 0
        for period in (500, 1500, 3000, 4500, 6000)
    ]
    for seeds, places in ((range(4), 8), (range(10, 50), 1)):
        means = {one: regrets(game, OURS, one, 10**4, seeds).mean() for one in opponents}
        opponents = sorted(means, key=means.__getitem__)[-places:]
    return regrets(game, OURS, opponents[0], 10**4, range(1000, 1300))


def short_runs() -> str:
    """At 10^4 rounds: a uniformly drawn q with its tail, and the worst single switch."""
    rows = []
    for game in ("treatment", "label_efficient", "costly_pennies(cost=0.6)"):
        usual = regrets(game, OURS, "stationary", 10**4, range(1000), "pseudo")
        means = [f"{own.mean():.1f} ± {sem(own):.1f}" for own in (usual, _worst_switch(game))]
        rows.append([f"`{game}`", means[0], f"{usual.max():,.0f}", means[1]])
    return table(["game", "q uniform", "its worst seed", "worst single switch"], rows)


def _score(kind: str, seed: int, change: str) -> float:
    game, padded = awkward(kind, seed), {}
    opponent = awkward_opponent(kind, seed, change, AWKWARD_ROUNDS)
    for agent in (OURS, *RIVALS):
        with suppress(UnfitGameError):
            mean = regrets(game, agent, opponent, AWKWARD_ROUNDS, range(10)).mean()
            padded[agent] = max(mean, 0) + AWKWARD_ROUNDS**0.5 / 2
    return float(padded.pop(OURS) / min(padded.values()))


def awkward_games() -> str:
    """By snag and change: the geometric mean of the scores, and the worst."""
    shape = len(KINDS), len(CHANGES), len(AWKWARD_SEEDS)
    cases = itertools.product(KINDS, CHANGES, AWKWARD_SEEDS)
    scores = np.reshape([_score(kind, seed, change) for kind, change, seed in cases], shape)
    rows = [
        [name, *(f"{gmean(own[..., j, :], axis=None):.2f}" for j in range(3)), f"{own.max():.2f}"]
        for name, own in zip([*(f"`{k}`" for k in KINDS), "all"], [*scores, scores], strict=True)
    ]
    return table(["snag", "stationary", "a switch", "a drift", "worst case"], rows)


def easy_games() -> str:
    """Against `best_response`: the regret at 10^6 rounds, and its exponent from 10^4 on."""
    games = {f"`{name}`": load_game(name) for name in ("apple_tasting", "loan", "bartok", "audit")}
    games["a bandit with one winner in three"] = Game(np.eye(3), np.eye(2)[np.eye(3, dtype=int)])
    rows = []
    for title, game in games.items():
        rows.append([title])
        for agent in (OURS, "exo"):
            early, late = (
                regrets(game, agent, "best_response", t, range(seeds)).mean()
                for t, seeds in ((10**4, 20), (10**6, 3))
            )
            slope = f"{np.log10(late / early) / 2:.2f}" if min(early, late) > 10 else ""
            rows[-1] += [f"{late:z,.0f}", slope]
    return table(["game", f"`{OURS}`", "its exponent", "`exo`", "its exponent"], rows)


PARTS = {"easy": easy_games, "paper": paper_games, "short": short_runs, "awkward": awkward_games}

if __name__ == "__main__":
    publish_chosen("certificate.md", PARTS, __doc__)
