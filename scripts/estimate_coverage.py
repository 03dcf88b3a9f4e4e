"""Measure how often `estimate` covers the truth, and write the table of docs/estimate.md."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from manual_tables import publish, table
from pobe_agents import estimate, make_agent
from pobe_agents.players.logs import read_log
from pobe_gym import Game, load_game
from pobe_gym.arrays import Floats, Ints

ROWS = 2000
LOAN = load_game("loan(gain=1, loss=3)")


class Case(NamedTuple):
    """A log, the policy's actions, and the hidden outcomes."""

    game: Game
    log: pd.DataFrame
    policy: Ints
    outcomes: Ints
    odds: float | None = None


def applicants(rng: np.random.Generator, strength: float = 1.0) -> tuple[pd.DataFrame, Ints]:
    """Rows and their defaults. The product in the risk is beyond `estimate`'s own model."""
    x = rng.normal(size=(ROWS, 3))
    risk = -1.4 - strength * (x[:, 0] + 0.8 * x[:, 1] + 0.4 * x[:, 0] * x[:, 2])
    rows = pd.DataFrame(x, columns=["score", "income", "age"])
    return rows, (rng.random(ROWS) < expit(risk)).astype(np.int64)


def logged(
    rng: np.random.Generator, game: Game, rows: pd.DataFrame, outcomes: Ints, chances: Floats
) -> pd.DataFrame:
    """The log of a rule with these chances (N, A)."""

    def drawn(laws: Floats) -> Ints:
        return np.asarray((laws.cumsum(axis=1)[:, :-1] <= rng.random((ROWS, 1))).sum(axis=1))

    actions = drawn(chances)
    named = {f"probability_{name}": p for name, p in zip(game.action_names, chances.T, strict=True)}
    return rows.assign(
        action=actions,
        signal=drawn(game.signals[actions, outcomes]),
        probability=chances[np.arange(ROWS), actions],
        **(named if game.n_actions > 2 else {}),
    )


def lender(
    rng: np.random.Generator, lend: Callable[[Any], Any], strength: float = 1.0, game: Game = LOAN
) -> Case:
    """An old rule whose chance of lending is set by the score. The new one reads income too."""
    rows, outcomes = applicants(rng, strength)
    rows["amount"] = rng.lognormal(0, 1, ROWS)
    chance = np.broadcast_to(lend(rows["score"].to_numpy()), ROWS) * 1.0
    log = logged(rng, game, rows, outcomes, np.column_stack([1 - chance, chance]))
    return Case(game, log, np.where(rows["score"] + 0.8 * rows["income"] > -0.3, 1, 0), outcomes)


def exploring(share: float) -> Callable[[Any], Any]:
    """A cut-off that lends to this share of those below it."""
    return lambda score: np.where(score > 0.3, 1.0, share)


def knowing(rng: np.random.Generator) -> Case:
    """Those below the cut-off have 1.8 times the odds of default that their rows suggest."""
    case = lender(rng, exploring(0))
    rows, lent = case.log[["score", "income", "age"]], case.log["action"].to_numpy()
    risk = -1.4 - rows.to_numpy() @ [1, 0.8, 0] + np.log(1.8) * (1 - lent)
    outcomes = (rng.random(ROWS) < expit(risk)).astype(np.int64)
    log = logged(rng, LOAN, rows, outcomes, np.eye(2)[lent])
    return Case(LOAN, log, case.policy, outcomes, odds=2)


def tiny(rng: np.random.Generator) -> Case:
    """Chances down to 10⁻⁵, and those with the least are much worse than they look."""
    case = lender(rng, lambda score: np.maximum(expit(8 * (score - 0.3)), 1e-5))
    rows = case.log[["score", "income", "age"]]
    outcomes = case.outcomes | ((rows["score"].to_numpy() < -0.3) & (rng.random(ROWS) < 0.6))
    chance = np.maximum(expit(8 * (rows["score"].to_numpy() - 0.3)), 1e-5)
    log = logged(rng, LOAN, rows, outcomes, np.column_stack([1 - chance, chance]))
    return case._replace(log=log, outcomes=outcomes)


def rounded(rng: np.random.Generator, lend: Callable[[Any], Any], places: int) -> Case:
    """The log keeps only so many decimals of each chance."""
    case = lender(rng, lend)
    return case._replace(log=case.log.round({"probability": places}))


def lost(rng: np.random.Generator) -> Case:
    """A third of the defaults are never heard of, and 2% of the repayments."""
    case = lender(rng, exploring(0.2))
    is_lost = rng.random(ROWS) < np.where(case.outcomes, 1 / 3, 0.02)
    return case._replace(log=case.log.assign(signal=case.log["signal"].mask(is_lost)))


def other_game(rng: np.random.Generator, spec: str) -> Case:
    """Outcomes that follow the score, a rule that leans on one action, and a policy by score."""
    game, (rows, _) = load_game(spec), applicants(rng)
    level = expit(2 * rows["score"].to_numpy() + rng.normal(size=ROWS))
    outcomes = (level * game.n_outcomes).astype(np.int64)
    chances = np.full((ROWS, game.n_actions), 0.3 / game.n_actions)
    chances[np.arange(ROWS), (rows["age"] > 0).to_numpy(int)] += 0.7
    likeliest = (expit(2 * rows["score"].to_numpy()) * game.n_outcomes).astype(int)
    policy = game.rewards.argmax(axis=0)[likeliest]
    return Case(game, logged(rng, game, rows, outcomes, chances), policy, outcomes)


def own_log(rng: np.random.Generator) -> Case:
    """`contextual` decides in batches of 100, and hears each batch's signals before the next."""
    case = lender(rng, exploring(0))
    agent = make_agent("contextual(explore=0.05)", LOAN, int(rng.integers(2**31)))
    rows = case.log[["score", "income", "age"]]
    for start in range(0, ROWS, 100):
        batch = [agent.decide(row) for row in rows[start : start + 100].to_dict("records")]
        for decision, outcome in zip(batch, case.outcomes[start:], strict=False):
            agent.learn(decision.id, int(LOAN.signals[decision.action, outcome].argmax()))
    return case._replace(log=agent.log())


def smooth(score: Floats) -> Floats:
    """A chance of lending that rises with the score, from 5% to 95%."""
    return np.asarray(0.05 + 0.9 * expit(2 * score))


STAKES = load_game("loan(gain='amount', loss='3 * amount')")
KINDS: dict[str, Callable[[np.random.Generator], Case]] = {
    "a cut-off": partial(lender, lend=exploring(0)),
    "a cut-off, with `odds=2` and a true factor of 1.8": knowing,
    "a cut-off with 2% exploring": partial(lender, lend=exploring(0.02)),
    "a cut-off with 10% exploring": partial(lender, lend=exploring(0.1)),
    "a chance that rises with the score": partial(lender, lend=smooth),
    "the same, and rows predict well": partial(lender, lend=smooth, strength=3),
    "5% at random, and rows predict nothing": partial(lender, lend=lambda _: 0.05, strength=0),
    "25% at random, and rows predict well": partial(lender, lend=lambda _: 0.25, strength=3),
    "10% exploring, with log-normal stakes": partial(lender, lend=exploring(0.1), game=STAKES),
    "`contextual`'s own log": own_log,
    "chances down to 10⁻⁵": tiny,
    "chances rounded to 0.01": partial(rounded, lend=lambda score: expit(5 * score), places=2),
    "chances rounded to 0.1": partial(rounded, lend=lambda score: expit(3 * score), places=1),
    "1.4% exploring, logged as 1%": partial(rounded, lend=exploring(0.014), places=2),
    "defaults lost more often": lost,
    "`audit`, randomised": partial(other_game, spec="audit"),
    "`newsvendor`, randomised": partial(other_game, spec="newsvendor"),
    "a game with noisy signals, randomised": partial(
        other_game, spec="random(actions=3, outcomes=4)"
    ),
}


def measured(case: Case) -> tuple[bool, bool, float, float, bool]:
    """Whether the reward and the gain are covered, the width, that of plain importance
    weighting (NaN where it does not apply), and whether there is a point estimate."""
    game, log, rows = case.game, case.log, np.arange(len(case.log))
    found = estimate(game, log, case.policy, odds=case.odds)
    actions = read_log(game, log).actions
    rewards = game.rewards_at(log[list(game.stakes)].to_numpy())[rows, :, case.outcomes]
    truth = rewards[rows, case.policy].mean()
    gain, plain = truth - rewards[rows, actions].mean(), np.nan
    shows_reward = game.name in ("Loan", "Newsvendor") and log["signal"].notna().all()
    if shows_reward and not found.unknown_share:
        terms: Floats = (
            (actions == case.policy) * rewards[rows, actions] / log["probability"].to_numpy()
        )
        plain = 2 * 1.96 * terms.std(ddof=1) / len(rows) ** 0.5
    return (
        found.low - 1e-9 <= truth <= found.high + 1e-9,
        found.gain.low - 1e-9 <= gain <= found.gain.high + 1e-9,
        found.high - found.low,
        plain,
        found.value is not None,
    )


def row_of(kind: str, logs: int) -> list[str]:
    """The table's row for so many logs of one kind."""
    cases = (KINDS[kind](np.random.default_rng(seed)) for seed in range(logs))
    reward, gain, width, plain, valued = np.mean([measured(case) for case in cases], axis=0)
    ratio = "–" if np.isnan(plain) else f"{width / plain:.2f}"
    return [kind, f"{reward:.1%}", f"{gain:.1%}", f"{width:.3f}", ratio, f"{valued:.0%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=500, help="of each kind")
    parser.add_argument("--only", help="only the kinds with this in their name; publishes nothing")
    options, lines = parser.parse_args(), []
    for name in (name for name in KINDS if (options.only or "") in name):
        lines.append(row_of(name, options.logs))
        print(*lines[-1], sep=" | ", flush=True)
    if options.only is None:
        headings = ["log", "reward covered", "gain covered", "width", "over plain weighting"]
        publish("estimate.md", "coverage", table([*headings, "has a `value`"], lines))
