"""The published algorithms when signals come late, in batches, out of order, never or in a log."""

import numpy as np
import pandas as pd
import pytest

from playing import by_hand
from pobe_agents import load_agent, make_agent, run
from pobe_gym import load_game

WEIGHING = ["feedexp3", "exo", "bobw", "exp3", "lms"]
COUNTING = ["cbp", "randcbp", "bpm_ts", "tspm", "pm_dmed", "ids"]
OPPONENT = "stationary(q=[0.8, 0.2])"


def report(agent, decision, outcome):
    game, action = agent.game, decision.action
    signal, reward = int(game.signals[action, outcome].argmax()), game.rewards[action, outcome]
    agent.learn(decision.id, signal, reward=reward, outcome=outcome)


@pytest.mark.parametrize("agent", [*WEIGHING, *COUNTING, "hedge"])
@pytest.mark.parametrize("timing", [{"delay": 300}, {"batch": 500}])
def test_late_signals_cost_little(agent, timing):
    runs = [run("treatment", agent, OPPONENT, 20_000, seed, **timing) for seed in range(5)]
    assert np.mean([0.6 * history.action_counts[-1, 1] for history in runs]) < 1000


@pytest.mark.parametrize("name", [*WEIGHING, *COUNTING, "hedge"])
def test_it_learns_though_most_signals_are_lost_and_the_rest_shuffled(name):
    agent, rng, wrong = make_agent(name, "treatment", 0), np.random.default_rng(0), []
    for _ in range(200):
        decisions = [agent.decide() for _ in range(50)]
        wrong += [decision.action for decision in decisions]
        for place in rng.permutation(50)[:15]:
            report(agent, decisions[place], int(rng.random() < 0.2))
    assert np.mean(wrong[5000:]) < 0.1


@pytest.mark.parametrize("name", WEIGHING)
def test_a_late_signal_weighs_what_it_would_have_at_once(name):
    steps = []
    for others in (0, 400):
        agent = make_agent(name, "treatment", 1)
        run("treatment", agent, OPPONENT, 40)
        decision = next(d for d in iter(agent.decide, None) if d.action == 1)
        for _ in range(others):
            report(agent, agent.decide(), 0)
        moved = agent.policy()[1] != pytest.approx(decision.probability, rel=0.05)
        assert moved == bool(others)
        before = agent.state.scores.copy()
        report(agent, decision, 0)
        steps.append(agent.state.scores - before)
    assert np.ptp(steps[0]) > 0
    assert steps[1] == pytest.approx(steps[0])


def test_the_rate_allows_for_stale_weights():
    agent = make_agent("hedge", "treatment", 0)
    for decision in [agent.decide() for _ in range(100)]:
        report(agent, decision, 0)
    rate = np.sqrt(8 * np.log(2) / (101 + 2 * sum(range(100))))
    assert np.log(agent.policy()[0] / agent.policy()[1]) == pytest.approx(100 * rate)


@pytest.mark.parametrize("name", ["cbp", "randcbp", "tspm", "pm_dmed"])
def test_an_opening_plays_each_action_once_without_waiting(name):
    for seed in range(5):
        agent = make_agent(name, "dynamic_pricing", seed)
        assert sorted(agent.act() for _ in range(5)) == list(range(5))


@pytest.mark.parametrize("name", COUNTING)
def test_a_first_batch_is_spread_over_the_actions(name):
    agent = make_agent(name, "bernoulli_bandit", 0)
    assert np.bincount([agent.act() for _ in range(600)], minlength=3).min() > 100


def test_tspm_draws_each_decision_of_a_batch_from_the_posterior():
    agent = make_agent("tspm", "apple_tasting", 0)
    agent.warm_start(pd.DataFrame({"action": "taste", "signal": ["rotten"] * 2 + ["good"]}))
    # Tasting is better if more than half are rotten: 11/16 under Beta(3, 2).
    assert np.mean([agent.act() for _ in range(4000)]) == pytest.approx(11 / 16, abs=0.03)


@pytest.mark.parametrize("name", [*WEIGHING, *COUNTING])
def test_a_log_teaches_those_that_need_no_probabilities(name):
    game, rng = load_game("bernoulli_bandit(arms=2)"), np.random.default_rng(0)
    actions = rng.integers(2, size=2000)
    signals = np.where(rng.random(2000) < np.where(actions, 0.8, 0.2), "1", "0")
    agent = make_agent(name, game, 0)
    before = agent.policy()
    agent.warm_start(pd.DataFrame({"action": actions, "signal": signals}))
    assert agent.policy() == pytest.approx(before if name in WEIGHING else [0, 1])


def test_rex3_plays_alike_by_hand_and_after_saving(tmp_path):
    game, agent = "dueling_bandit", make_agent("rex3", "dueling_bandit", 4)
    compiled = run(game, "rex3", "reactive", 1000, 4, trajectory=True, delay=9).trajectory
    assert by_hand(game, agent, "reactive", 1000, 4, delay=9) == compiled.tolist()
    agent.save(tmp_path / "agent.pobe")
    twins = load_agent(tmp_path / "agent.pobe"), agent
    first, second = (by_hand(game, twin, "reactive", 500, 1, batch=7) for twin in twins)
    assert first == second


@pytest.mark.parametrize("name", ["feedexp3", "exo", "bobw", "lms"])
@pytest.mark.parametrize("reports_refusals", [False, True])
def test_lost_signals_do_not_tilt_the_estimates_toward_a_blind_action(name, reports_refusals):
    agent, rng = make_agent(name, "loan(gain=1, loss=4)", 0), np.random.default_rng(0)
    lent = []
    for _ in range(400):
        decisions = [agent.decide() for _ in range(50)]
        lent += [decision.action for decision in decisions]
        for place in rng.permutation(50)[:15]:
            if decisions[place].action or reports_refusals:
                report(agent, decisions[place], int(rng.random() < 0.03))
    assert np.mean(lent[10_000:]) > 0.5
