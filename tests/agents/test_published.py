"""What theory predicts of each published algorithm."""

import math

import numpy as np
import pytest
from scipy.optimize import linprog, minimize_scalar
from scipy.special import rel_entr

from playing import by_hand, curves, final
from pobe_agents import make_agent, run
from pobe_agents.players.published.dmed_programs import exploration_rates, likeliest_mix
from pobe_agents.players.published.plausible import Plausibility
from pobe_gym import Game, UnfitGameError, classify, load_game

SPECIALISTS = ["feedexp3", "cbp", "randcbp", "bpm_ts", "tspm", "pm_dmed", "exo", "ids"]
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


@pytest.mark.parametrize("agent", ["feedexp3", "exo", "exp3", "hedge", "lms"])
def test_adversarial_algorithms_recover_from_a_misleading_start(agent):
    opponent = "switching(strategies=[[0.3, 0.7], [1, 0]], period=10000, growth=20)"
    assert final("apple_tasting", agent, opponent, 200_000, 8, "bayes_regret") / 200_000 < 0.15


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
def test_specialists_refuse_hopeless_games(agent):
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
        agent.state.tallies[0] = 0 if stalled else 64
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


def test_ids_minimises_the_information_ratio():
    agent = make_agent("ids", "dynamic_pricing", 0)
    by_hand("dynamic_pricing", agent, "stationary(q=[0.5, 0.5, 0, 0, 0])", 3000, 0)
    gaps, information = agent.state.by_action[:2]
    mixes = np.random.default_rng(0).dirichlet(np.full(5, 0.1), 50_000)
    ratio = (agent.policy() @ gaps) ** 2 / (agent.policy() @ information)
    assert ratio <= ((mixes @ gaps) ** 2 / (mixes @ information)).min() * (1 + 1e-9)
    assert agent.state.estimate == pytest.approx([0.5, 0.5, 0, 0, 0], abs=0.1)
