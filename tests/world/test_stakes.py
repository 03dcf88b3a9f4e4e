"""Games whose rewards depend on each row, and budgets."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from pobe_gym import Game, InputError, UnfitGameError, classify, envelopes, load_game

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
        ("1/4 + 007", 7.25),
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
        *("1e200 * a", "1e999 * a", "(" * 4000 + "a" + ")" * 4000, "-" * 9000 + "a"),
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
