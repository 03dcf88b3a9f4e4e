"""The scores and bounds of a log, against enumeration and SciPy's solvers."""

import numpy as np
import pytest
from scipy.optimize import linprog, minimize
from scipy.stats import binom

from pobe_gym import Game, load_game
from pobe_gym.bounds.floor import reward_floor
from pobe_gym.bounds.model import OutcomeModel
from pobe_gym.bounds.odds import Unseen
from pobe_gym.bounds.scores import Rounds, row_scores
from pobe_gym.bounds.totals import LowerBound


def random_row(seed):
    """A game, often with outcomes that no signal tells apart, and one row's chances and target."""
    rng = np.random.default_rng(seed)
    actions, outcomes, signals = rng.integers(2, [5, 8, 4])
    laws = np.eye(signals)[rng.integers(signals, size=(actions, outcomes))]
    if seed % 2:
        laws = 0.75 * laws + 0.25 * np.roll(laws, 1, axis=2)
    chances = rng.dirichlet(np.ones(actions))
    chances[: seed % 3 // 2] = 0
    targets = rng.normal(size=(actions, outcomes)) * 10.0 ** rng.integers(-3, 4)
    game = Game(rng.random((actions, outcomes)), laws)
    return game, chances / chances.sum(), rng.dirichlet(np.full(outcomes, 3)), targets


def every_event(game, chances, belief, targets):
    """The scores of each action and signal that can happen, and its chance (·, B) by outcome."""
    actions, signals = np.nonzero(chances[:, None] * game.signals.sum(axis=1))
    rounds = Rounds(actions, signals, np.tile(chances, (len(actions), 1)))
    beliefs = np.tile(belief, (len(actions), 1))
    scores = row_scores(game, rounds, beliefs, lambda rows: np.tile(targets, (len(rows), 1, 1)))
    return scores, actions, chances[actions, None] * game.signals[actions, :, signals]


@pytest.mark.parametrize("seed", range(24))
def test_a_score_is_the_best_valid_one(seed):
    game, chances, belief, targets = random_row(seed)
    scores, actions, law = every_event(game, chances, belief, targets)
    size = np.abs(targets).max()
    errors = (scores.weighted[:, None] - targets[actions]) / size
    means = (law * errors).sum(axis=0)
    assert means.max() < 1e-9
    best = linprog(-law @ belief, law.T, chances @ targets / size, bounds=(None, None))
    assert best.status == 0
    assert scores.weighted @ law @ belief / size == pytest.approx(-best.fun, abs=1e-7)
    variances = (law * (errors - means) ** 2).sum(axis=0)
    assert (scores.variance @ law / size**2 >= variances - 1e-9).all()
    assert (scores.square[:, None] / size**2 >= (law > 0) * errors**2 - 1e-9).all()
    assert scores.sure == pytest.approx(np.where(law > 0, targets[actions], np.inf).min(axis=1))


@pytest.mark.parametrize("seed", range(6))
def test_no_score_with_the_same_means_has_less_variance(seed):
    from scipy.linalg import null_space

    game, chances, belief, targets = random_row(seed)
    targets /= np.abs(targets).max()
    scores, actions, law = every_event(game, chances, belief, targets)
    free = null_space(law.T)

    def risk(step):
        return (law * ((scores.weighted + free @ step)[:, None] - targets[actions]) ** 2).sum(
            axis=0
        ) @ belief

    start = np.zeros(free.shape[1])
    assert risk(start) <= (minimize(risk, start).fun if len(start) else risk(start)) + 1e-8


def test_rows_with_their_own_targets_each_get_their_own_optimum():
    game, chances, belief, _ = random_row(4)
    targets = np.random.default_rng(0).normal(size=(40, game.n_actions, game.n_outcomes))
    rounds = Rounds(np.full(40, chances.argmax()), np.full(40, -1), np.tile(chances, (40, 1)))
    scores = row_scores(game, rounds, np.tile(belief, (40, 1)), lambda rows: targets[rows])
    law = every_event(game, chances, belief, targets[0])[2]
    for target, forgone in zip(targets, scores.forgone, strict=True):
        best = linprog(-law @ belief, law.T, chances @ target, bounds=(None, None))
        assert forgone == pytest.approx(chances @ target @ belief + best.fun, abs=1e-7)
    assert scores.forgone.min() > 0


def test_a_loan_gets_the_textbook_doubly_robust_score():
    game, lend = load_game("loan"), np.array([[1.0, -3.0]] * 2)
    scores = every_event(game, np.array([0.9, 0.1]), np.array([0.8, 0.2]), lend)[0]
    assert scores.weighted == pytest.approx([0.2, 0.2 + 0.8 / 0.1, 0.2 - 3.2 / 0.1])
    assert scores.variance == pytest.approx([0, 0.9 * 8**2, 0.9 * 32**2])


@pytest.mark.parametrize("defaults", [10, 30, 60, 150, 500])
def test_rare_losses_that_a_sure_model_misses_are_covered(defaults):
    """Only the number of defaults drawn matters much, so the coverage is a binomial sum."""
    game, rows, chance, missed = load_game("loan"), 2000, 0.05, 0.0
    beliefs, lend = np.tile([0.9999, 0.0001], (rows, 1)), np.tile([1.0, -3.0], (rows, 2, 1))
    for drawn in range(min(defaults, 20)):
        signals = np.repeat([2, 1, 0], [drawn, 100 - drawn, rows - 100])
        rounds = Rounds((signals > 0) * 1, signals, np.tile([1 - chance, chance], (rows, 1)))
        low = LowerBound(row_scores(game, rounds, beliefs, lambda at: lend[at])).total()
        missed += binom.pmf(drawn, defaults, chance) * (low > rows - 4 * defaults)
    assert missed < 0.05


def test_the_least_mean_under_an_odds_factor_is_a_linear_program():
    rng = np.random.default_rng(1)
    fits = np.eye(4)[rng.choice(4, 300, p=[0.1, 0.2, 0.3, 0.4])]
    fits[:3] = [[1, 1, 1, 1], [0, 1, 1, 1], [1, 0, 0, 1]]
    model, slack = OutcomeModel(np.ones((300, 1)), fits), np.zeros((300, 4))
    slack[:3] = rng.random((3, 4))
    least = 0.0
    for row in range(3):
        q = model.forecasts[row] * fits[row] / (model.forecasts[row] @ fits[row])
        ends = [(odds / 3 / (1 + odds / 3), odds * 3 / (1 + odds * 3)) for odds in q / (1 - q)]
        least += linprog(slack[row], A_eq=np.ones((1, 4)), b_eq=[1], bounds=ends).fun
    assert Unseen(slack, fits, np.eye(4), model).least(3)[0] == pytest.approx(least)


def test_the_floor_of_a_lender_is_its_reward_with_open_loans_at_their_worst():
    game = load_game("loan(gain='interest', loss=3)")
    actions, signals = np.array([1, 1, 0, 1]), np.array([1, 2, 0, -1])
    found = reward_floor(game, actions, signals, np.full((4, 2), 0.5), np.full((4, 1), 2.0))
    assert found[1:] == (-1.0, 4)
    assert reward_floor(game, actions[:0], signals[:0], np.zeros((0, 2)))[2] == 0


def test_the_floor_of_an_auditor_is_below_its_hidden_reward_and_nears_it():
    game, rng, rounds = load_game("audit"), np.random.default_rng(0), 20_000
    chances, gaps = np.tile([0.9, 0.0, 0.1], (rounds, 1)), []
    for _ in range(5):
        frauds = (rng.random(rounds) < np.linspace(0, 0.2, rounds)) * 1
        actions = 2 * (rng.random(rounds) < 0.1)
        signals = game.signals[actions, frauds].argmax(axis=1)
        for stop in (30, 1000, rounds):
            truth = game.rewards[actions, frauds][:stop].mean()
            level, lower, _ = reward_floor(game, actions[:stop], signals[:stop], chances[:stop])
            assert lower <= truth
        gaps.append((truth - level, truth - lower))
    assert abs(np.mean(gaps, axis=0)[0]) < 0.04
    assert np.mean(gaps, axis=0)[1] < 0.2
