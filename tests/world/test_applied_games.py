"""Auctions, trade, feedback graphs and monitoring, and the opponent for outcomes with parts."""

import gymnasium as gym
import numpy as np
import pytest

from pobe_gym import Game, InputError, UnfitGameError, classify, load_game, make_opponent


@pytest.mark.parametrize(
    ("spec", "kind"),
    [
        ("bilateral_trade", "hopeless"),
        ("bilateral_trade(prices=6)", "hopeless"),
        ("monitoring", "easy"),
        # The three kinds of graph of Alon, Cesa-Bianchi, Dekel and Koren (2015).
        ("feedback_graph(edges=[[0, 1], [0, 2], [1, 0], [1, 2], [2, 0], [2, 1]])", "easy"),
        ("feedback_graph(edges=[[0, 0], [0, 1], [0, 2]])", "hard"),
        ("feedback_graph(edges=[[0, 0], [1, 1], [2, 0]])", "hopeless"),
    ],
)
def test_the_class_is_the_known_one(spec, kind):
    assert classify(spec).kind == kind


def test_a_bid_pays_itself_if_it_wins():
    game = load_game("first_price_auction(bids=[10, 20], value='0.5 * worth + 1')")
    assert game.at({"worth": 50}).rewards.tolist() == [[16, 0, 0], [6, 6, 0]]
    assert game.signals[:, :, game.signal_names.index("won")].tolist() == [[1, 0, 0], [1, 1, 0]]
    assert load_game("first_price_auction(bids=4, value=0.5)").rewards[:, 0].tolist() == [
        0.5,
        0.25,
        0,
        -0.25,
    ]


def test_a_trade_gains_the_difference_of_the_valuations():
    game = load_game("bilateral_trade(prices=[1, 2, 5, 9])")
    outcome = game.outcome_names.index("seller 2, buyer 5")
    assert game.rewards[:, outcome].tolist() == [0, 3, 3, 0]
    heard = [game.signal_names[s] for s in game.signals[:, outcome].argmax(axis=1)]
    assert heard == ["buyer accepts", "both accept", "both accept", "seller accepts"]


def test_verifying_pays_above_the_tolerance():
    verify, let_pass = load_game("monitoring(tolerance=0.04)").rewards @ [0.04, 0.96]
    assert verify == pytest.approx(let_pass)


@pytest.mark.parametrize(
    "spec",
    [
        *(f"first_price_auction(bids={bids})" for bids in (0, [], [2, 1], 10**9, "'many'", None)),
        *(f"feedback_graph(edges={e})" for e in ([], [0, 1], [[0, 1, 2]], [[0, -1]], [[0, 10**9]])),
        "bilateral_trade(prices=65)",
        "monitoring(tolerance=0)",
    ],
)
def test_wrong_arguments_are_refused(spec):
    with pytest.raises(InputError):
        load_game(spec)


def law(spec, game, seed=0):
    opponent = make_opponent(spec, game)
    opponent.reset(game, np.random.default_rng(seed))
    return opponent.law


def test_independent_arms_have_their_means():
    game = load_game("bernoulli_bandit")
    q = law("independent(means=[0.3, 1, 0.4])", game)
    assert game.rewards @ q == pytest.approx([0.3, 1, 0.4])
    assert q[game.outcome_names.index("110")] == pytest.approx(0.3 * 0.6)
    many = load_game("bernoulli_bandit(arms=8)")
    assert np.ptp(many.rewards @ law("independent", many)) > 0.5


def test_each_copy_draws_its_own_means():
    envs = gym.make_vec("pobe/BernoulliBandit-v0", 300, opponent="independent", reward="true")
    envs.reset(seed=0)
    means = np.mean([envs.step(np.zeros(300, dtype=int))[1] for _ in range(300)], axis=0)
    assert np.quantile(means, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.08)


def test_parts_are_read_from_the_outcomes_names():
    def named(*outcomes):
        return Game.from_feedback([["s"] * len(outcomes)], [[0] * len(outcomes)], outcomes=outcomes)

    game = named("dry, cold", "wet, warm", "dry, mild", "wet, cold", "dry, warm", "wet, mild")
    assert law("independent(means=[0.2, 0.5])", game) == pytest.approx(
        [0.2, 0.1, 0.2, 0.05, 0.4, 0.05]
    )
    for game in (named("00", "01", "11"), named(10, 11, 20, 21), named("a, b", "c"), named(0, 1)):
        with pytest.raises(UnfitGameError, match="parts"):
            make_opponent("independent", game)
