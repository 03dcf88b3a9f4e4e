"""Budgets, allowed actions and stakes, under every driver."""

import numpy as np
import pandas as pd
import pytest

from pobe_agents import AGENTS, load_agent, make_agent, run
from pobe_agents.players.base import CompiledAgent
from pobe_gym import InputError, UnfitGameError, load_game

LIMITED = load_game("loan(gain=1, loss=1, budget={'lend': 0.1})")
STAKED = load_game("loan(gain='interest', loss='0.8 * amount')")
LEND, REFUSE = map(LIMITED.action_names.index, ("lend", "refuse"))
GOOD_TIMES = "stationary(q=[0.9, 0.1])"
LENDER = "fixed(p={'lend': 0.75, 'refuse': 0.25})"
NAMES = [n for n in AGENTS if issubclass(AGENTS[n], CompiledAgent) and n not in ("fixed", "rex3")]


def is_within_budget(actions):
    return (np.cumsum(np.equal(actions, LEND)) <= 0.1 * np.arange(1, len(actions) + 1) + 10).all()


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("loans") / "loans.csv"
    table = pd.DataFrame(
        {"amount": rng.integers(1, 900, 300), "interest": rng.integers(1, 90, 300)}
    )
    table["outcome"] = rng.choice(["repaid", "default"], 300, p=[0.8, 0.2])
    table.to_csv(path, index=False)
    return table, f"dataset(path={str(path)!r}, outcome='outcome', shuffle=False)"


@pytest.mark.parametrize("name", NAMES)
def test_no_agent_overspends_and_the_drivers_agree(name):
    trajectory = run(LIMITED, name, GOOD_TIMES, 300, trajectory=True).trajectory
    assert is_within_budget(trajectory[:, 0])
    agent, rewards = make_agent(name, LIMITED, 0), LIMITED.rewards
    for action, outcome, signal in trajectory.tolist():
        number, taken, probability = agent.decide()
        assert (taken, probability > 0) == (action, True)
        agent.learn(number, signal, rewards[action, outcome], outcome)


def test_a_plain_agent_is_told_the_action_that_was_really_taken():
    class Eager:
        def __init__(self):
            self.taken = []

        def act(self):
            return LEND

        def observe(self, action, signal):
            self.taken.append(action)

    run(LIMITED, agent := Eager(), GOOD_TIMES, 500)
    assert is_within_budget(agent.taken)
    assert agent.taken.count(LEND) == 60


def test_the_probability_is_that_of_the_action_taken():
    agent = make_agent("fixed(p=[0.2, 0.3, 0.5])", "label_efficient", 0)
    assert {agent.decide(allowed=[2, 1])[1:] for _ in range(50)} == {(1, 0.5), (2, 0.5)}
    assert {agent.decide(allowed=np.array([True, False, False]))[1:]} == {(0, 1.0)}
    assert {agent.decide()[1:] for _ in range(50)} == {(0, 0.2), (1, 0.3), (2, 0.5)}


@pytest.mark.parametrize("allowed", [[], ["borrow"], [True], [7], {"lend": True}, 1.5])
def test_a_bad_list_of_allowed_actions_changes_nothing(allowed):
    agent, twin = (make_agent("uniform", LIMITED, 0) for _ in range(2))
    with pytest.raises(InputError):
        agent.decide(allowed=allowed)
    assert [agent.decide() for _ in range(9)] == [twin.decide() for _ in range(9)]


def test_the_budget_outlasts_runs_and_saving(tmp_path):
    agent = make_agent(LENDER, LIMITED, 0)
    actions = [agent.act() for _ in range(50)]
    actions += run(LIMITED, agent, horizon=100, trajectory=True).trajectory[:, 0].tolist()
    agent.save(tmp_path / "agent.pobe")
    agent = load_agent(tmp_path / "agent.pobe")
    actions += [agent.act() for _ in range(51)]
    assert is_within_budget(actions)
    assert actions.count(LEND) == 30
    with pytest.raises(InputError, match="budget for that is spent"):
        agent.decide(allowed=["lend"])


def test_a_days_cases_share_the_room():
    agent, rows = make_agent(LENDER, LIMITED, 0), pd.DataFrame({"x": range(200)}, range(5, 205))
    made = agent.decide_all(rows)
    assert list(made) == ["id", "action", "probability"]
    assert (made.index.tolist(), made["id"].tolist()) == (list(range(5, 205)), list(range(200)))
    assert (made["action"] == LEND).sum() == 30
    assert set(made["probability"][100:]) == {1.0}
    agent.learn(made["id"][made["action"] == LEND].iloc[0], "repaid")
    assert agent.decide_all(rows[:0]).shape == (0, 3)
    with pytest.raises(InputError, match="room for only 20 rows"):
        agent.decide_all(rows, allowed="lend")
    assert agent.decisions == 200


def test_an_override_and_a_new_budget_are_counted():
    agent = make_agent("fixed(p={'refuse': 1})", LIMITED, 0)
    for _ in range(20):
        agent.learn(agent.decide().id, "repaid", action="lend")
    with pytest.raises(InputError, match="spent"):
        agent.decide(allowed="lend")
    agent.change_game("loan(gain=2, loss=1, budget={'lend': 0.2})")
    assert agent.decide(allowed="lend").action == LEND


@pytest.mark.parametrize("compiled", [True, False])
def test_each_row_is_paid_at_its_own_stakes(loans, compiled):
    class Paid(AGENTS["uniform"]):
        is_compiled = compiled

    table, dataset = loans
    history = run(STAKED, Paid, dataset)
    paid = np.where(table["outcome"] == "repaid", table["interest"], -0.8 * table["amount"])
    earned = np.cumsum(paid * (history.trajectory[:, 0] == LEND))
    assert history.totals == pytest.approx(earned[history.t - 1])
    assert (history.stakes == table[["amount", "interest"]].to_numpy()).all()


def test_a_game_with_stakes_is_saved_and_needs_rows(tmp_path):
    make_agent("uniform", STAKED).save(tmp_path / "agent.pobe")
    assert load_agent(tmp_path / "agent.pobe").game == STAKED
    with pytest.raises(UnfitGameError, match="one fixed table"):
        make_agent("certificate", STAKED)
    with pytest.raises(InputError, match="amount"):
        run(STAKED, "uniform", "stationary", 5)
