"""Each part of `certificate` has a case in which it does clearly worse without that part."""

import numpy as np
import pytest
from scipy.stats import betabinom, binom

from pobe_agents import CertificateLearner, run
from pobe_agents.players.certificate.tuning import Tuning
from pobe_gym import load_game

TURNS = "switching(strategies=[[0.9, 0.1], [0.1, 0.9]], period={}, growth={})"
DAYS = [binom.pmf(range(8), 7, 0.6).tolist()] * 5 + [
    betabinom.pmf(range(8), 7, 5, 5.5).tolist()
] * 2
WEEK = f"switching(strategies={DAYS}, period=30, growth=1)"
PRICES, STAKES = "dynamic_pricing_revenue(prices=8, cost=0)", "awkward(kind='rare_stakes', seed=1)"
NO_EXPLORATION = {"exploration": 1e-9, "least_exploration": 1e-9}


def learner(**changes):
    return type("Changed", (CertificateLearner,), {"_tuning": Tuning(**changes)})


def regret(kind, game, opponent, seeds, rounds=10_000, attacked=0, delay=0):
    game, total = load_game(game), 0.0
    for seed in range(seeds):
        agent = kind(game, seed)
        if attacked:
            run(game, agent, "best_response", attacked, seed)
        history = run(game, agent, opponent, rounds, seed, delay=delay)
        total += history.scores(False)["pobe_regret"][-1]
    return total / seeds


@pytest.mark.parametrize(
    ("off", "game", "opponent", "seeds", "options"),
    [
        ({"hazard": 0.0}, "treatment", TURNS.format(4000, 9), 5, {}),
        ({"relapse": 0.0}, PRICES, WEEK, 4, {"rounds": 30_000}),
        ({"projects": False}, "random", "stationary(q=[1, 0, 0, 0, 0])", 20, {}),
        ({"tests": False}, "label_efficient", "stationary(q=[0.4, 0.6])", 20, {}),
        ({"blur": 0.0}, STAKES, "reactive(window=12)", 5, {}),
        ({"alarm": np.inf}, "treatment", "best_response", 5, {}),
        ({"suspicion": np.inf}, "loan", "reactive(window=3)", 10, {}),
        ({"release": np.inf}, "treatment", TURNS.format(500, 1), 10, {"attacked": 500}),
        ({"step": np.inf}, "bartok", "best_response", 1, {"rounds": 400_000}),
        ({"heeds_delay": False}, "routing", "reactive(window=50)", 3, {"delay": 200}),
        (NO_EXPLORATION, "label_efficient", "best_response", 3, {}),
    ],
    ids=lambda value: next(iter(value), "") if isinstance(value, dict) else "",
)
def test_it_loses_much_more_without_a_part(off, game, opponent, seeds, options):
    kinds = CertificateLearner, learner(**off)
    usual, bare = (regret(kind, game, opponent, seeds, **options) for kind in kinds)
    assert bare > usual + abs(usual) / 4


def test_hedges_share_rises_before_it_takes_over():
    agent, shares = CertificateLearner("label_efficient", 0), []
    while agent.form != "hedge" and len(shares) < 1000:
        shares.append(agent.state.guard.status[0].share)
        run(agent.game, agent, "best_response", 5)
    assert shares[0] < 0.01
    assert 0.1 < max(shares) < 1


def test_the_bonus_goes_to_the_arms_that_are_seldom_measured():
    agent = CertificateLearner("bernoulli_bandit", 0, tuned=False)
    history = run(agent.game, agent, "stationary(q=[0.5, 0.4, 0, 0, 0, 0, 0, 0.1])", 20_000)
    options, guard = agent.state.options, agent.state.guard
    estimates = guard.status[0].judged * options.levels + options.slopes @ guard.total
    bonuses, best = options.scores - estimates, history.action_counts[-1].argmax()
    assert np.delete(bonuses, best).min() > 10 * bonuses[best] > 0


def test_the_floor_closes_in_although_the_best_action_is_blind():
    def lower(kind):
        run("treatment", agent := kind("treatment", 0), "stationary(q=[0.8, 0.2])", 10**6)
        return agent.floor().lower

    assert lower(CertificateLearner) > lower(learner(least_exploration=1e-9)) + 0.05


@pytest.mark.parametrize("game", ["apple_tasting", "bartok"])
def test_in_an_easy_game_an_adversary_gains_about_the_root_of_the_horizon(game):
    assert regret(CertificateLearner, game, "best_response", 1, 10**6) < 2 * 10**3
