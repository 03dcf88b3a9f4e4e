"""What theory predicts of each published algorithm."""

import math

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import linprog, minimize_scalar, nnls
from scipy.special import ndtr, rel_entr, softmax

from playing import by_hand, curves, final
from pobe_agents import make_agent, run
from pobe_agents.players.published.dmed_programs import exploration_rates, likeliest_mix
from pobe_agents.players.published.exo_program import ExplorationProgram
from pobe_agents.players.published.plausible import Plausibility
from pobe_gym import Game, UnfitGameError, classify, load_game
from pobe_gym.errors import SolverError

SPECIALISTS = ["feedexp3", "cbp", "randcbp", "bpm_ts", "tspm", "pm_dmed", "exo", "ids", "bobw"]
PSEUDO = "pseudo_regret"
# In apple tasting the revealing action is the better one here, so to stop tasting is fatal.
STATIONARY = {
    "apple_tasting": "stationary(q=[0.7, 0.3])",
    "label_efficient": "stationary(q=[0.3, 0.7])",
}


class Greedy:
    """Tries each action once, then plays the best reply to the least-squares estimate of q."""

    def __init__(self, game, seed=None):
        self.game, self.gram, self.heard = game, np.eye(game.n_outcomes), np.zeros(game.n_outcomes)
        self.untried = list(range(game.n_actions))

    def act(self):
        if self.untried:
            return self.untried.pop()
        return int((self.game.rewards @ np.linalg.solve(self.gram, self.heard)).argmax())

    def observe(self, action, signal):
        laws = self.game.signals[action]
        self.gram, self.heard = self.gram + laws @ laws.T, self.heard + laws[:, signal]


@pytest.mark.parametrize(
    ("agent", "game", "exponent"),
    [
        *[(name, "apple_tasting", 0.3) for name in ("cbp", "randcbp", "bpm_ts", "tspm", "pm_dmed")],
        ("bobw", "apple_tasting", 0.35),
        ("bobw", "label_efficient", 0.6),
        *[(name, "apple_tasting", 0.6) for name in ("exo", "ids", "exp3")],
        ("hedge", "apple_tasting", 0.3),
        ("pm_dmed", "label_efficient", 0.3),
        *[(name, "label_efficient", 0.75) for name in ("feedexp3", "cbp", "randcbp", "exo", "ids")],
    ],
)
def test_regret_grows_no_faster_than_promised(agent, game, exponent):
    t, regrets = curves(game, agent, STATIONARY[game], 10**5, 16, "pseudo_regret")
    early, late = regrets.mean(axis=0)[[t.tolist().index(10**4), -1]]
    assert late <= 10**exponent * early
    assert late / 10**5 < 0.05


@pytest.mark.parametrize("agent", ["uniform", Greedy])
@pytest.mark.parametrize("game", STATIONARY)
def test_uniform_and_greedy_players_fail_that_test(agent, game):
    t, regrets = curves(game, agent, STATIONARY[game], 1000, 40, "pseudo_regret")
    early, late = regrets.mean(axis=0)[[t.tolist().index(100), -1]]
    assert late > 10**0.85 * early
    assert late / 1000 > 0.05


@pytest.mark.parametrize("agent", ["feedexp3", "exo", "bobw", "exp3", "hedge", "lms"])
def test_adversarial_algorithms_recover_from_a_misleading_start(agent):
    opponent = "switching(strategies=[[0.3, 0.7], [1, 0]], period=10000, growth=20)"
    regret = final("apple_tasting", agent, opponent, 200_000, 8, "bayes_regret")
    assert regret / 200_000 < 0.15


def test_hedge_and_exp3_meet_their_bounds():
    t, arms = 20_000, 3
    for opponent in ("switching", "stationary"):
        regret = final("bernoulli_bandit", "exp3", opponent, t, 10, "bayes_regret")
        assert regret <= 2 * math.sqrt(arms * t * math.log(arms))
    for opponent in ("reactive(window=1)", "switching"):
        regret = final("full_information", "hedge", opponent, t, 10, "bayes_regret")
        assert regret <= math.sqrt(2 * t * math.log(arms))


@pytest.mark.parametrize(
    ("game", "privileged"),
    [
        ("full_information", (False, False)),
        ("bernoulli_bandit", (False, True)),
        ("treatment", (True, True)),
    ],
)
def test_exp3_and_hedge_are_privileged_only_where_they_must_be(game, privileged):
    assert tuple(make_agent(name, game).privileged for name in ("exp3", "hedge")) == privileged


@pytest.mark.parametrize("agent", ["bpm_ts", "tspm"])
def test_thompson_sampling_never_pays_for_information(agent):
    assert run("label_efficient", agent, "stationary", 2000).action_counts[-1, 0] <= 1


@pytest.mark.parametrize(
    ("game", "opponent"),
    [
        ("treatment", "stationary(q=[0.8, 0.2])"),
        ("routing", "stationary(q=[0.8, 0.1, 0.1])"),
        (Game.from_feedback([["a", "a", "b"]] * 3, np.eye(3)), "stationary(q=[0.45, 0.45, 0.1])"),
    ],
)
def test_lms_closes_in_on_the_pobe(game, opponent):
    early, late = (final(game, "lms", opponent, t, 3) / t for t in (10**4, 10**6))
    assert late < min(0.7 * early, 0.07)


@pytest.mark.parametrize("agent", SPECIALISTS)
def test_those_that_chase_the_best_action_refuse_hopeless_games(agent):
    with pytest.raises(UnfitGameError, match=r"hopeless.*certificate"):
        make_agent(agent, "blind_pennies")


@pytest.mark.parametrize("agent", SPECIALISTS)
def test_mirroring_a_game_mirrors_the_mean_play(agent):
    game, samples = load_game("label_efficient"), []
    for order in (slice(None), slice(None, None, -1)):
        twin = Game(game.rewards[order, order], game.signals[order, order])
        opponent = f"stationary(q={[0.45, 0.55][order]})"
        samples.append(curves(twin, agent, opponent, 500, 60, "pseudo_regret")[1][:, -1])
    noise = np.sqrt(sum(sample.var() for sample in samples) / 60)
    assert abs(samples[0].mean() - samples[1].mean()) < 4 * noise


@pytest.mark.parametrize("stalled", [False, True])
def test_tspm_samples_the_posterior(stalled):
    agent, guesses = make_agent("tspm", "apple_tasting", 0), []
    for signal in [1] * 7 + [2] * 3:
        agent.observe(1, signal)
    for _ in range(4000):
        agent.state.status[0].draws = 0 if stalled else 64
        agent.observe(0, 0)
        guesses.append(agent.state.sample[0])
    # Beta(8, 4).
    assert (np.mean(guesses), np.std(guesses)) == pytest.approx((2 / 3, 0.1307), abs=0.02)
    assert (agent.fallbacks > 3000) == stalled


def test_cbp_finds_the_plausible_actions_as_plain_lps_do():
    game, rng = load_game("dynamic_pricing"), np.random.default_rng(0)
    geometry = classify(game)
    borders = np.array([game.rewards[a] - game.rewards[b] for a, b in geometry.neighbours])
    plausibility = Plausibility(geometry, np.ones((len(borders), 5), dtype=bool))
    for _ in range(60):
        signs = rng.choice([-1, 0, 0, 0, 1], len(borders))
        strict = (signs[:, None] * borders)[signs != 0]
        # A q in the cell with these signs exists if, scaled up, it clears each by 1.
        limits = np.r_[np.zeros(5), -np.ones(len(strict))]
        programs = (np.vstack([game.rewards - row, -strict]) for row in game.rewards)
        meets = [linprog(np.zeros(5), rows, limits).status == 0 for rows in programs]
        assert plausibility.candidates(signs)[0].tolist() == (meets if any(meets) else [True] * 5)


def test_dmed_programs():
    game, q = load_game("costly_pennies"), np.array([0.3, 0.7])
    laws = game.signals.transpose(0, 2, 1)
    rates = exploration_rates(-game.rewards, laws, q, 1, [0])
    assert rates == pytest.approx([0, 0, 1 / rel_entr(q, 0.5).sum()], rel=1e-3)
    laws, counts = np.array([[[0.9, 0.2], [0.1, 0.8]], np.eye(2)]), np.array([[30, 10], [2, 5]])
    best = minimize_scalar(lambda x: -(counts * np.log(laws @ [x, 1 - x])).sum(), bounds=(0, 1))
    assert likeliest_mix(laws, counts)[0] == pytest.approx(best.x, abs=1e-3)


def test_exo_explores_more_than_its_weights_only_on_the_hard_game():
    shares = {}
    for cost in (0.3, 1):
        agent = make_agent("exo(max_rate=0.001)", f"costly_pennies(cost={cost})")
        shares[cost] = agent.policy()[2]
    # Hard: the cost p/2 and the variance η/(4p) balance at p = √(η/2).
    assert shares[1] == pytest.approx(math.sqrt(0.001 / 2), rel=0.1)
    assert shares[0.3] >= 1 / 3


def test_the_papers_constants_are_on_offer():
    game = "costly_pennies(cost=0.3)"  # k = 3 actions, and at most m = 2 signals for each.
    assert make_agent("exo(tuned=False)", game).state.schedule["largest_rate"] == 1 / 36
    schedule = make_agent("bobw(tuned=False)", game).state.schedule
    assert (schedule.c1, schedule.largest_rate) == (1, 1 / 36)
    for agent in ("exo", "bobw"):
        run(game, player := make_agent(f"{agent}(tuned=False)", game, 0), horizon=300)
        assert player.state.status["rate"] <= 1 / 36
    # Figure 5 of Lattimore and Szepesvári reads about 3 for a fair penny; the tuned cap gives 21.
    fair = "stationary(q=[0.5, 0.5])"
    assert final(game, "exo(tuned=False)", fair, 2000, 20, "pseudo_regret") < 6


def test_ids_minimises_the_information_ratio():
    agent = make_agent("ids", "dynamic_pricing", 0)
    rounds = by_hand("dynamic_pricing", agent, "stationary(q=[0.5, 0.5, 0, 0, 0])", 3000, 0)
    gaps, information = agent.state.gaps, agent.state.information
    mixes = np.random.default_rng(0).dirichlet(np.full(5, 0.1), 50_000)
    ratio = (agent.policy() @ gaps) ** 2 / (agent.policy() @ information)
    assert ratio <= ((mixes @ gaps) ** 2 / (mixes @ information)).min() * (1 + 1e-9)
    # The estimate is least squares on the simplex; a heavy row holds the sum at 1.
    actions, _, signals = np.array(rounds).T
    rows = np.vstack([*agent.laws[actions], np.eye(5), np.full(5, 1e5)])
    fitted = nnls(rows, np.r_[np.eye(2)[signals].ravel(), np.full(5, 0.2), 1e5])[0]
    assert agent.state.fit.estimate == pytest.approx(fitted, abs=1e-6)


def test_ids_has_the_gaps_and_information_of_its_formulas():
    game, agent = load_game("dynamic_pricing"), make_agent("ids", "dynamic_pricing", 0)
    played = np.array(by_hand(game, agent, "stationary", 500, 0))[:, 0]
    basis, losses = null_space(np.ones((1, 5))), 1 - game.unit_rewards
    flat = game.signals.transpose(0, 2, 1) @ basis
    inverse = np.linalg.inv(np.eye(4) + sum(flat[a].T @ flat[a] for a in played))
    beta = math.sqrt(math.log(502 * math.log(502)) + 4 * math.log(math.log(502)))
    y = losses[:, None] - losses
    norms = np.sqrt((y @ basis @ inverse * (y @ basis)).sum(axis=2))
    gaps = np.minimum(y.max(axis=2), y @ agent.state.fit.estimate + beta * norms).max(axis=1)
    information = np.linalg.slogdet(np.eye(2) + flat @ inverse @ flat.transpose(0, 2, 1))[1] / 2
    assert agent.state.gaps == pytest.approx(gaps)
    assert agent.state.information == pytest.approx(information, abs=1e-12)


def test_ids_is_as_strong_as_its_authors_code():
    assert final("apple_tasting", "ids", "stationary(q=[0.45, 0.55])", 10**4, 100, PSEUDO) < 220


def test_cbp_tastes_until_its_width_is_the_gap():
    # Exact frequencies, with a gap of 0.1: tasting stops once √(α·ln t/n) < 0.1.
    agent, tasted = make_agent("cbp", "apple_tasting", 0), 0
    for _ in range(5000):
        action = agent.act()
        good = (tasted + 1) * 11 // 20 > tasted * 11 // 20
        agent.observe(action, ("good" if good else "rotten") if action else "nothing")
        tasted += action
    assert tasted == pytest.approx(1.01 * math.log(5000) / 0.1**2, rel=0.03)


def test_the_small_program_of_exo_reports_estimators_that_it_can_afford():
    game, rate = load_game("dynamic_pricing(prices=16)"), 1e-4
    agent, weights = make_agent("exo", game), np.random.default_rng(0).dirichlet(np.ones(16))

    def objective(mix, estimators):
        errors = np.einsum("csb,csa->ba", agent.laws, estimators) - agent.losses.T
        spread = np.einsum("csb,cs->b", agent.laws, estimators**2 @ weights / mix[:, None])
        assert (rate * estimators >= -mix[:, None, None]).all()
        bias = errors.max(axis=1) - errors @ weights
        return ((mix - weights) @ agent.losses + bias + rate * spread).max()

    program = ExplorationProgram(agent.losses, agent.laws, list(range(16)), weights, rate)
    small = objective(*agent.optimal_exploration(weights, rate, 0))
    # It cannot beat the full program, and at a small η it stays of the order √η.
    assert objective(*program.over_all_estimators()) - 1e-6 <= small <= math.sqrt(rate)


def test_bobw_beats_the_minimax_algorithm_in_the_long_stationary_run():
    ours, theirs = (
        final("label_efficient", agent, STATIONARY["label_efficient"], 10**6, 3, PSEUDO)
        for agent in ("bobw", "feedexp3")
    )
    assert ours < theirs / 2


@pytest.mark.parametrize(
    ("game", "per_round"),
    [
        ("label_efficient", True),
        ("blind_pennies", True),
        ("bernoulli_bandit", True),
        ("routing", False),
        # Each bit is seen alone, and the reward hangs on whether they agree.
        (Game.from_feedback([[0, 0, 1, 1], [0, 1, 0, 1]], [[1, 0, 0, 1], [0, 1, 1, 0]]), False),
    ],
)
def test_lms_does_without_blocks_only_where_the_worst_case_is_linear(game, per_round):
    assert bool(make_agent("lms", game).state.classes.shares.size) == per_round


def test_lms_without_blocks_finds_the_pobe_of_a_hopeless_game():
    # Only the third action tells the last outcome from the other two, which look alike.
    feedback = [["n"] * 3, ["n"] * 3, ["x", "x", "y"]]
    game = Game.from_feedback(feedback, [[1, 0, 0], [0, 1, 0.2], [0, 0, 1]])
    assert classify(game).kind == "hopeless"
    for q in ([0.8, 0, 0.2], [0, 0.8, 0.2], [0.2, 0.1, 0.7]):
        assert final(game, "lms", f"stationary(q={q})", 10**5, 3) < 10 ** (5 * 2 / 3)


@pytest.mark.parametrize("game", ["routing", "probe_routing"])
def test_lms_loses_little_for_not_knowing_the_horizon(game):
    anytime, told = (
        final(game, agent, "stationary(q=[0.8, 0.1, 0.1])", 10**4, 4, PSEUDO)
        for agent in ("lms", "lms(horizon=10000)")
    )
    assert anytime < 1.05 * told


def test_rex3_finds_the_arms_in_any_order_and_meets_its_bound():
    game, order = load_game("dueling_bandit(arms=4)"), np.random.default_rng(0).permutation(10)
    shuffled, t = Game(7 * game.rewards[order] - 3, game.signals[order]), 20_000
    for opponent in ("stationary", "switching(period=3000)"):
        regret = final(shuffled, "rex3", opponent, t, 8, "bayes_regret") / 7
        assert regret < 2 * math.sqrt(4 * t * math.log(4))
        assert regret < final(game, "uniform", opponent, t, 8, "bayes_regret") / 2


def test_rex3_updates_both_arms_by_their_own_chances():
    agent = make_agent("rex3", "dueling_bandit(arms=2)", 0)
    duels = [d for d in (agent.decide() for _ in range(20)) if d.action == 1][:3]
    for decision in duels:
        agent.learn(decision.id, "1")
    assert agent.state.scores == pytest.approx([3, -3])  # Each is 1/(2·½).


@pytest.mark.parametrize("game", ["treatment", "bernoulli_bandit", "blind_pennies"])
def test_rex3_refuses_other_games(game):
    with pytest.raises(UnfitGameError, match=r"duels.*certificate"):
        make_agent("rex3", game)


def test_feedexp3_follows_its_formula():
    agent, lead = make_agent("feedexp3", "apple_tasting", 0), 0.0
    for t in range(1, 2000):
        c = math.sqrt(math.e - 2) ** (2 / 3)
        gamma = min(1, c * (4 * math.log(2) / t) ** (1 / 3))
        weights = softmax([0, (math.log(2) / (2 * t)) ** (2 / 3) / c * lead])
        assert agent.policy() == pytest.approx((1 - gamma) * weights + gamma / 2)
        decision, rotten = agent.decide(), t % 3 == 0
        agent.learn(decision.id, ["nothing", "rotten" if rotten else "good"][decision.action])
        lead += decision.action * (1 if rotten else -1) / decision.probability


def test_bpm_ts_draws_from_its_gaussian():
    agent = make_agent("bpm_ts", "apple_tasting", 0)
    for signal in ["rotten"] * 5 + ["good"] * 3:
        agent.observe("taste", signal)
    # The precision is 9·I, so q₁ − q₂ has mean 2/9 and variance 2/9.
    tasted = np.mean([agent.act() for _ in range(4000)])
    assert tasted == pytest.approx(ndtr(math.sqrt(2 / 9)), abs=0.03)


def test_randcbp_trusts_a_sign_as_often_as_its_law_says():
    agent, trusted = make_agent("randcbp(levels=1000)", "apple_tasting", 0), []
    for signal in ["rotten"] * 45 + ["good"] * 55:
        agent.observe("taste", signal)
    for _ in range(3000):
        agent.observe("sell", "nothing")
        trusted.append(agent.policy()[0])
    # The estimate is one width from 0, and Z is half-normal but for its far tail.
    assert np.mean(trusted) == pytest.approx(2 * ndtr(1) - 1, abs=0.035)


def test_exo_plays_on_when_the_full_program_stalls(monkeypatch):
    def stall(_):
        raise SolverError("stalled")

    monkeypatch.setattr(ExplorationProgram, "over_all_estimators", stall)
    assert final("apple_tasting", "exo", "stationary(q=[0.2, 0.8])", 5000, 3, "pseudo_regret") < 300
