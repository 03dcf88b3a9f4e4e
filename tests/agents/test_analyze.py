import re

import numpy as np
import pytest

from pobe_agents import make_agent
from pobe_agents.report.game_description import in_words
from pobe_agents.report.game_facts import analyse
from pobe_gym import Game, UnfitGameError, load_game


@pytest.mark.parametrize("spec", ["routing", "dueling_bandit"])
def test_the_verdicts_are_those_of_the_agents_themselves(spec):
    game = load_game(spec)
    for name, verdict in analyse(game)["agents"].items():
        try:
            assert verdict == ("privileged" if make_agent(name, game).privileged else "fits")
        except UnfitGameError as error:
            assert str(error) == f"{name}: {verdict}"


def test_the_agents_that_read_rows_are_listed_apart():
    words = " ".join(in_words(analyse(load_game("loan"))).split())
    assert "read a row's columns: contextual," in words


@pytest.mark.parametrize("spec", ["dynamic_pricing(prices=12)", "bernoulli_bandit(arms=5)"])
def test_no_solver_error_is_printed(spec):
    assert not re.search(r"\de-\d", in_words(analyse(load_game(spec))))


def test_a_tiny_share_that_matters_is_kept():
    game = Game([[1, -1e9], [0, 1]], np.ones((2, 2, 1)))
    assert analyse(game)["maximin"][0] == pytest.approx(1e-9, rel=1e-3, abs=0)


def test_a_game_with_stakes_is_explained_without_a_fixed_table():
    facts = analyse(load_game("loan(loss='0.8 * amount', budget={'lend': 0.1})"))
    words = " ".join(in_words(facts).split())
    assert "each row's amount" in words
    assert '"lend" to 10% of the rounds' in words
    assert "one fixed table" in facts["agents"]["exp3"]


def test_a_game_with_too_many_pairs_is_still_explained():
    facts = analyse(load_game("dynamic_pricing(prices=300)"))
    assert (facts["kind"], facts["neighbours"]) == ("hard", None)
    assert "certificate fits larger games" in facts["agents"]["cbp"]
    assert len(in_words(facts)) < 3000
    with pytest.raises(UnfitGameError, match="limited to 256"):
        analyse(load_game("dynamic_pricing_revenue(prices=300)"))


@pytest.mark.parametrize(
    ("rewards", "value"),
    [(np.eye(2) * 0.8 + 100_000, "100,000.4"), ([[0.01, 0], [0, 0.01], [-1e9, -1e9]], "0.005")],
)
def test_the_words_keep_the_digits_that_matter(rewards, value):
    words = in_words(analyse(Game(rewards, np.ones((len(rewards), 2, 1)))))
    assert f"The value is {value}:" in words
