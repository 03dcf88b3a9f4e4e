import copy
import pickle

import numpy as np
import pytest

from pobe_gym import Game, InputError, load_game
from pobe_gym.inputs.specs import parse_spec

BLIND = np.ones((2, 2, 1))


def test_signals_are_numbered_by_first_appearance():
    game = load_game("treatment")
    assert game.signal_names == ("a", "b", "c")
    assert game.signals.argmax(axis=2).tolist() == [[0, 0], [1, 2]]
    assert game.reward_estimates.tolist() == [[0.5, 0, 0], [0, 0, 1]]


def test_losses_are_negative_rewards():
    assert Game.from_feedback([[0, 0]], losses=[[1, -2]]).rewards.tolist() == [[-1, 2]]


def test_a_game_is_immutable_and_so_are_its_copies():
    rewards = np.eye(2)
    game = Game(rewards, BLIND)
    rewards[0, 0] = 5
    assert game.rewards[0, 0] == 1
    for twin in (game, copy.deepcopy(game), pickle.loads(pickle.dumps(game))):
        assert twin == game
        with pytest.raises(ValueError, match="read-only"):
            twin.signals[0, 0, 0] = 2
        with pytest.raises(AttributeError):
            twin.rewards = rewards


def test_plain_data_gives_the_same_game_back():
    laws = np.random.default_rng(0).dirichlet(np.ones(3), (2, 2))
    game = Game(np.eye(2), np.pad(laws, ((0, 0), (0, 0), (1, 0))), reward_noise="bernoulli")
    assert load_game(game.to_dict()) == game


@pytest.mark.parametrize(
    ("rewards", "signals", "message"),
    [
        ([[1, 0], [0]], BLIND, "rewards, row 2 has 1 columns"),
        ([[1, 0], [0, np.inf]], BLIND, "rewards, row 2, column 2 must be a finite number"),
        (np.array([[1, np.nan], [0, 1]]), BLIND, "rewards, row 1, column 2"),
        ([], BLIND, "at least one row"),
        (np.eye(2), 0.9 * BLIND, "signals, row 1, column 1 must sum to 1"),
        (np.eye(2), [[[1], [1]], [[1], [0.5, 0.5]]], "signals, row 2, column 2 must have 1"),
        (np.eye(2), np.tile([1.5, -0.5], (2, 2, 1)), "entry 2 must be at least 0"),
        (np.eye(3), BLIND, "signals has 2 rows and 2 columns"),
        (np.broadcast_to(0.0, (10**6, 10**6)), BLIND, "the limit is 1,024"),
    ],
)
def test_bad_tables_name_their_cell(rewards, signals, message):
    with pytest.raises(InputError, match=message):
        Game(rewards, signals)


def test_specs_hold_literals():
    spec = parse_spec(" pkg.mod:Agent(q=[1/4, 0.75], name='a(b)', on=True) ")
    assert spec == ("pkg.mod:Agent", {"q": [0.25, 0.75], "name": "a(b)", "on": True})
    assert parse_spec(str(spec)) == spec


@pytest.mark.parametrize(
    "text",
    [
        "f(1)",
        "f(a=b)",
        "f(a=print(1))",
        "f(a=1)(b=2)",
        "f(a=1, a=2)",
        "f(**{})",
        "f(a=1/0)",
        "f(",
        "",
    ],
)
def test_specs_are_never_evaluated(text):
    with pytest.raises(InputError, match="cannot read the spec"):
        parse_spec(text)


def test_unknown_names_list_the_valid_ones():
    with pytest.raises(InputError, match=r"unknown game 'treatmnt'; valid: treatment, routing"):
        load_game("treatmnt")
    with pytest.raises(InputError, match="unknown argument 'size'"):
        load_game("routing(size=3)")
