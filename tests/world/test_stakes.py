"""Games whose rewards depend on each row, and budgets."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

from pobe_gym import Game, InputError, UnfitGameError, classify, envelopes, load_game, wrappers
from pobe_gym.pettingzoo import Seat, parallel_env

LENDER = {
    "actions": ["lend", "refuse"],
    "outcomes": ["repaid", "default"],
    "rewards": [["0.04 * line - 100", "-0.75 * line - 100"], [0, 0]],
    "signals": [["repaid", "default"], ["nothing", "nothing"]],
    "budget": {"lend": 0.1},
}
ROW = {"a": 3, "b": 5, "loan amount": 7, "net (EUR)": 11, "yield": 13, "größe": 17, "x.1": 19}


def reward(formula, row=ROW):
    return Game.from_feedback([["s"]], [[formula]]).at(row).rewards[0, 0]


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("a", 3),
        ("-a", -3),
        ("2*a - b/4 + 1e1", 14.75),
        ("-(a - 2 * (b + 1)) * 0.5", 4.5),
        ("a + a - 3 * a", -3),
        ("0.5 * loan amount", 3.5),
        ("2 * `net (EUR)` + 'loan amount'", 29),
        ("yield + größe + x.1", 49),
        ("10% * b − 2 × A", -5.5),
        ("1/4 + 007 * a", 21.25),
    ],
)
def test_a_formula_is_worth_what_arithmetic_says(formula, value):
    assert reward(formula) == pytest.approx(value)
    game = Game.from_feedback([["s"]], [[formula]])
    assert load_game(json.loads(json.dumps(game.to_dict()))) == game


@pytest.mark.parametrize(
    "formula",
    [
        *("a * b", "1 / a", "a ** 2", "a / 0", "max(a, 0)", "a[0]", "a if b else c", "a < 1"),
        *("__import__('os').getcwd()", "2 a", "1,5 * a", "a +", "", "nan", "-inf", "a # b", "``"),
        *(
            "2024-01-02",
            "(100)",
            "1e200 * a",
            "1e999 * a",
            "(" * 4000 + "a" + ")" * 4000,
            "-" * 9000 + "a",
        ),
    ],
    ids=lambda formula: formula[:20],
)
def test_anything_but_a_sum_is_refused_with_its_cell(formula):
    with pytest.raises(InputError, match="rewards, row 1, column 1"):
        reward(formula)


def test_every_way_to_store_a_game_keeps_its_stakes_and_budget():
    game = load_game(LENDER)
    assert game.stakes == ("line",)
    assert game.budget.tolist() == [0.1, np.inf]
    for twin in (
        pickle.loads(pickle.dumps(game)),
        Game.from_dict(json.loads(json.dumps(game.to_dict()))),
        Game(game.reward_terms, game.signals, **game.details()),
    ):
        assert twin == game
    assert game.with_tagged_signals().written_rewards() == game.written_rewards()
    other_column = {"rewards": [["0.04 * sum - 100", "-0.75 * sum - 100"], [0, 0]]}
    for change in ({"budget": {"lend": 0.2}}, {"budget": None}, other_column):
        assert load_game(LENDER | change).digest != game.digest


def test_the_game_of_a_row_is_plain():
    game = load_game("loan(gain='interest', loss='0.8 * amount', budget={'lend': 0.1})")
    for row in ({"interest": 30, "amount": "1000"}, pd.Series({"Amount": 1e3, "interest": 30})):
        assert game.at(row) == load_game("loan(gain=30, loss=800)")
    audit = load_game("audit(cost='2 + 0.01 * sum', missed='sum')")
    assert audit.at({"sum": 100}) == load_game("audit(cost=3, missed=100)")


@pytest.mark.parametrize(
    "row", [{}, [1.0], None, *({"line": x} for x in (np.nan, np.inf, None, "high", 10**400))]
)
def test_a_row_without_its_stake_is_refused(row):
    with pytest.raises(InputError, match="'line'"):
        load_game(LENDER).at(row)


@pytest.mark.parametrize(
    ("budget", "cause"),
    [
        ({"land": 0.1}, "unknown label 'land'"),
        ({"lend": 10}, "at most 1"),
        ({"lend": -0.1}, "at least 0"),
        (0.1, "must give actions their shares"),
        ({"lend": 0.1, "refuse": 0.5}, "no action would be allowed"),
    ],
)
def test_a_wrong_budget_is_refused(budget, cause):
    with pytest.raises(InputError, match=cause):
        load_game(LENDER | {"budget": budget})


def test_a_spreadsheet_holds_formulas(tmp_path):
    (tmp_path / "r.csv").write_text(
        ";repaid;default\nlend;4% * line - 100;-0,75 * line - 100\nrefuse;0;0\n"
    )
    assert load_game(LENDER | {"rewards": tmp_path / "r.csv"}) == load_game(LENDER)


def test_what_needs_one_table_says_so():
    game = load_game(LENDER)
    for needs_one in (
        classify,
        envelopes.value,
        envelopes.maximin,
        *(lambda game, f=f: f(game, [0.5, 0.5]) for f in (envelopes.bayes, envelopes.pobe)),
        *(lambda g, f=f: f(g, [0.5, 0.5, 0]) for f in (envelopes.convex, envelopes.empirical)),
    ):
        with pytest.raises(UnfitGameError, match="one fixed table"):
            needs_one(game)


ANY_GAME = "pobe/PartialMonitoring-v0"
AUDITOR = "audit(cost='1 + 0.01 * line', missed='line', wronged='0.1 * line')"


def table(outcomes, rows=60):
    rng = np.random.default_rng(0)
    columns = {"age": rng.normal(size=rows), "line": rng.uniform(100, 9000, rows).round()}
    return pd.DataFrame(columns | {"outcome": rng.choice(outcomes, rows)})


def make(mode, **arguments):
    """Two copies, and a function that plays one action in both."""
    if mode == "sync":
        envs = gym.make_vec(ANY_GAME, 2, "sync", **arguments)
    else:
        envs = gym.make_vec(ANY_GAME, 2, autoreset_mode=mode, **arguments)
    envs = wrappers.vector.RecordRegret(envs)

    def step(action):
        _, rewards, _, _, info = envs.step(np.full(2, action))
        return rewards[1], {key: value[1] for key, value in info.get("final_info", info).items()}

    envs.reset(seed=0)
    return envs, step


@pytest.mark.parametrize("mode", ["sync", "NextStep", "SameStep"])
def test_rewards_and_scores_use_each_rows_stakes(mode):
    rows = table(["repaid", "default"])
    _, step = make(mode, game=LENDER | {"budget": None}, opponent=rows)
    lent = np.where(rows.outcome == "repaid", 0.04, -0.75) * rows.line - 100
    earned = np.where(np.arange(60) % 3 == 0, lent, 0)
    for row in range(60):
        paid, info = step(min(row % 3, 1))
        assert paid == pytest.approx(earned[row]) == info["true_reward"]
        assert info["stakes"].tolist() == [rows.line[row]]
    assert info["avg_reward"] == pytest.approx(earned.mean())
    assert info["bayes_regret"] == pytest.approx(max(lent.sum(), 0) - earned.sum())
    assert "pobe_regret" not in info


@pytest.mark.parametrize("mode", ["sync", "NextStep"])
def test_the_default_reward_has_the_stakes_and_not_the_hidden_outcome(mode):
    rows = table(["honest", "fraud"])
    actions = np.arange(60) % 3
    flipped = rows.outcome.where(
        actions == 2, rows.outcome.map({"honest": "fraud", "fraud": "honest"})
    )
    paid = []
    for played in (rows, rows.assign(outcome=flipped)):
        step = make(mode, game=AUDITOR, opponent=played)[1]
        paid.append(np.array([step(action)[0] for action in actions]))
    np.testing.assert_array_equal(*paid)
    np.testing.assert_allclose(paid[0][2::3], -1 - 0.01 * rows.line[2::3])
    risks = -paid[0][::3] / rows.line[::3]
    assert risks.between(0.01, 0.99).all()


@pytest.mark.parametrize("mode", ["sync", "NextStep", "SameStep"])
def test_a_budget_is_spent_in_full_and_never_overspent(mode):
    envs, step = make(mode, game="audit(budget={'audit': 0.3})", max_episode_steps=100)
    for _ in range(2):
        audits = 0
        for t in range(1, 101):
            masks = (
                envs.unwrapped.call("action_masks") if mode == "sync" else envs.env.action_masks()
            )
            allowed = audits + 1 <= 0.3 * t + 10
            assert masks[1].tolist() == [True, True, allowed]
            _, info = step(2)
            assert info["action"] == (2 if allowed else 0)
            assert info["true_reward"] in ([-1] if allowed else [0, -5])
            audits += allowed
        assert audits == 40
        if mode != "SameStep":
            assert step(2)[1]["action_mask"].all()


def test_one_environment_with_stakes_and_a_budget():
    rows = table(["repaid", "default"])
    env = gym.make(ANY_GAME, game=LENDER, opponent=rows, render_mode="ansi")
    check_env(env.unwrapped)
    env = wrappers.RecordRegret(wrappers.Belief(env))
    _, info = env.reset(seed=0)
    for row in range(60):
        world = env.unwrapped
        assert world.stakes.tolist() == [rows.line[row]] == [world.context["line"]]
        assert info["action_mask"].tolist() == (world.room >= 1).tolist()
        info = env.step(env.action_space.sample(mask=info["action_mask"]))[4]
    assert world.pair_counts[0].sum() <= 16
    assert info["avg_reward"] == pytest.approx(info["average_true_reward"])
    assert f"{info['avg_reward']:.3f}" in env.render()


def test_both_sides_of_a_game_with_a_budget():
    env = parallel_env("loan(budget={'lend': 0})")
    parallel_api_test(env, 50)
    env.reset()
    seen = [env.step({"player": 1, "opponent": 0})[0]["opponent"] for _ in range(12)]
    assert seen == [1] * 10 + [0] * 2
    assert Seat(env, "player", lambda _: 0).action_masks().tolist() == [True, False]


@pytest.mark.parametrize("opponent", ["stationary", "coin_flip", "reactive", "learner"])
def test_stakes_need_a_table(opponent):
    for maker in (gym.make, gym.make_vec):
        with pytest.raises(UnfitGameError, match="one fixed table"):
            maker(ANY_GAME, game=LENDER, opponent=opponent)
