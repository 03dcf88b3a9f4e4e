import numpy as np
import pytest
from scipy import signal as filters
from scipy import stats

import reference
from pobe_agents import CertificateLearner, load_agent, run
from pobe_agents.engine.algebra import factor, solve
from pobe_agents.players.certificate.geometry import Geometry
from pobe_agents.players.certificate.tuning import Tuning
from pobe_gym import Game, load_game
from pobe_gym.games.awkward import CHANGES, KINDS, awkward, awkward_opponent
from pobe_gym.opponents import Replay

OPPONENTS = ["stationary", "switching", "coin_flip", "reactive"]


class Unguarded(CertificateLearner):
    _tuning = Tuning(alarm=np.inf)


def regrets(game, opponent, horizon, seeds, score="pobe_regret", agent="certificate", **timing):
    runs = (run(game, agent, opponent, horizon, seed, **timing) for seed in range(seeds))
    return np.array([history.scores(False)[score][-1] for history in runs])


def switch(first, second, period):
    mixes = [[first, 1 - first], [second, 1 - second]]
    return f"switching(strategies={mixes}, period={period}, growth=1e9)"


@pytest.mark.parametrize("kind", ["one_channel", "deterministic", "noisy", "separate"])
@pytest.mark.parametrize("seed", range(3))
def test_the_best_certificate_is_a_floor_that_touches_the_pobe(kind, seed):
    game = reference.random_game(seed, kind, size=(3, 7, 2))
    geometry = Geometry(game)
    q = np.random.default_rng(seed).dirichlet(np.ones(game.n_outcomes))
    options = (
        geometry.with_best_at(q, geometry.options, 0.0) if geometry.hopeless else geometry.options
    )
    floors = geometry.origin + geometry.unit * options.floors
    assert (floors <= options.mixes @ game.rewards + 1e-9).all()
    at_outcomes = options.levels[:, None] + options.slopes @ geometry.channels.positions.T
    assert at_outcomes == pytest.approx(options.floors, abs=1e-9)
    if geometry.hopeless:
        assert (floors @ q).max() == pytest.approx(reference.pobe(game, q), abs=1e-7)
    else:
        assert (floors @ q).argmax() == (game.rewards @ q).argmax()


def test_the_regression_agrees_with_numpy():
    rng = np.random.default_rng(0)
    weights, slopes, root = rng.random((4, 3)), rng.normal(size=(4, 3, 6)), np.zeros((6, 6))
    factor(weights, slopes, 0.5, root)
    precision = 0.5 * np.eye(6) + np.einsum("cs,csi,csj->ij", weights, slopes, slopes)
    vector = rng.normal(size=6)
    expected = np.linalg.solve(precision, vector)
    variance = vector @ expected
    assert solve(root, vector) == pytest.approx(variance)
    assert vector == pytest.approx(expected)


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_the_estimates_are_unbiased_for_every_outcome(seed, tuned):
    game = reference.random_game(seed, size=(4, 5, 3))
    agent = CertificateLearner(game, seed, tuned)
    run(game, agent, "switching", 500)
    state, geometry = agent.state, Geometry(game)
    options, plan, work = state.options, state.plan, agent._step.held[1]

    def mean_of(table):
        return np.einsum("a,abs,as->b", state.mix, game.signals, table)

    ahead = (work.by_hedge - work.by_belief) @ options.floors
    assert mean_of(plan.advantages[game.channel_of]) == pytest.approx(ahead, abs=1e-8)
    assert np.ptp(mean_of(plan.estimates) - state.mix @ options.floors) < 1e-8 or geometry.hopeless
    floor = geometry.origin + geometry.unit * mean_of(plan.estimates)
    assert (floor <= state.mix @ game.rewards + 1e-8).all()


def test_hedges_average_is_that_of_the_outcomes_whatever_the_opponent_reacts_to():
    errors = []
    for seed in range(30):
        agent = CertificateLearner("treatment", seed, tuned=False)
        history = run("treatment", agent, "reactive(window=5)", 3000, seed)
        true = history.outcome_counts[-1] @ agent.state.channels.positions
        errors.append((agent.state.guard.total - true)[0] / 3000)
    assert stats.ttest_1samp(errors, 0).pvalue > 0.001
    assert np.std(errors) < 0.15


def test_with_full_information_the_belief_is_close_to_jeffreys_posterior():
    agent = CertificateLearner("full_information(actions=2)", 0)
    for signal in [0] * 600 + [1] * 2 + [0] * 600:
        agent.observe(0, signal)
    belief, positions = agent.state.belief, agent.state.channels.positions
    common, rare = belief.counts[0, 0]
    posterior = (rare + 0.5) / (common + rare + 1)
    assert round(rare) == 2
    assert (1 + positions[1] @ agent._step.held[1].means[0]) / 2 == pytest.approx(
        posterior, rel=0.01
    )


@pytest.mark.parametrize(
    ("game", "opponent", "bound"),
    [
        ("treatment", "stationary(q=[0.8, 0.2])", 0.002),
        ("treatment", "stationary(q=[0.2, 0.8])", 0.002),
        ("treatment", "reactive", 0.002),
        *[("routing", opponent, 0.0015) for opponent in OPPONENTS],
        *[("probe_routing", opponent, 0.005) for opponent in OPPONENTS[:3]],
        ("probe_routing", "reactive", 0.013),
    ],
)
def test_it_attains_the_pobe(game, opponent, bound):
    assert (
        regrets(game, opponent, 10**6, 1 if "reactive" in opponent else 3).mean() / 10**6 <= bound
    )


@pytest.mark.parametrize("first", [0.9, 0.1])
def test_every_seed_follows_a_late_switch(first):
    assert regrets("treatment", switch(first, 1 - first, 33_334), 10**5, 40).max() < -20_000


@pytest.mark.parametrize(
    ("game", "q", "bound"),
    [
        ("apple_tasting", [0.45, 0.55], 60),
        ("label_efficient", [0.45, 0.55], 320),
        ("dynamic_pricing", [0.2, 0.3, 0.3, 0.1, 0.1], 160),
    ],
)
def test_it_holds_its_own_against_stationary_opponents(game, q, bound):
    assert regrets(game, f"stationary(q={q})", 10**4, 60, "pseudo_regret").mean() <= bound


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", KINDS)
def test_on_awkward_games_it_loses_little_of_what_the_first_action_would(kind, change):
    game, opponent = awkward(kind, 1), awkward_opponent(kind, 1, change, 50_000)
    counts = run(game, "uniform", opponent, 50_000).outcome_counts[-1]
    assert ((game.rewards @ counts).argmax() == 0) or change != "none"
    assert regrets(game, opponent, 50_000, 3).mean() < 0.05 * 50_000


def test_a_ruinous_test_is_left_alone_when_a_cheap_one_tells_the_same():
    game = awkward("costly_test", 1)
    history = run(game, "certificate", awkward_opponent("costly_test", 1), 10**5)
    assert history.action_counts[-1, -2] > 0
    assert history.action_counts[-1, -1] == 0


def test_it_earns_the_bayes_envelope_when_only_differences_are_visible():
    opponent = "stationary(q=[0.05, 0.05, 0.05, 0.05, 0.4, 0.2, 0.1, 0.1])"
    assert regrets("dueling_bandit", opponent, 10**4, 10, "pseudo_regret").mean() < 100


@pytest.mark.parametrize("name", ["dynamic_pricing", "probe_routing", "treatment"])
@pytest.mark.parametrize("opponent", ["stationary", "switching"])
def test_scale_duplicates_and_ruinous_actions_change_no_action(name, opponent):
    game = load_game(name)
    rewards, signals = game.rewards, game.signals
    blind = np.zeros_like(signals[:1]) + np.eye(1, game.n_signals)
    ruin = -1e9 * np.arange(1, game.n_outcomes + 1)

    def actions(rewards, signals):
        history = run(Game(rewards, signals), "certificate", opponent, 3000, 4)
        return history.action_counts[-1, : game.n_actions]

    usual = actions(rewards, signals)
    assert (actions(1024 * rewards + 64, signals) == usual).all()
    assert (actions(np.vstack([rewards, ruin]), np.vstack([signals, blind])) == usual).all()
    if name != "probe_routing":  # There the linear program may pick either twin.
        twice = [*range(game.n_actions), 0]
        assert (actions(rewards[twice], signals[twice]) == usual).all()


@pytest.mark.parametrize("name", ["dynamic_pricing", "probe_routing"])
def test_the_order_of_actions_and_outcomes_does_not_matter(name):
    game = load_game(name)
    q = np.arange(game.n_outcomes, 0, -1) ** 2.0
    q /= q.sum()
    mirror = Game(game.rewards[::-1, ::-1], game.signals[::-1, ::-1])
    usual, other = (
        regrets(twin, f"stationary(q={mix.tolist()})", 5000, 60, "pseudo_regret")
        for twin, mix in ((game, q), (mirror, q[::-1]))
    )
    assert abs(other.mean() - usual.mean()) < 4 * np.sqrt((other.var() + usual.var()) / 60)


@pytest.mark.parametrize(
    ("game", "opponent"),
    [
        ("treatment", "stationary(q=[0.8, 0.2])"),
        ("routing", "reactive"),
        ("probe_routing", "reactive"),
    ],
)
def test_the_plain_form_converges(game, opponent):
    early, late = (
        regrets(game, opponent, t, seeds, agent="certificate(tuned=False)").mean() / t
        for t, seeds in ((10**4, 20), (10**6, 4))
    )
    assert late < min(early / 2, 0.03) if early > 0 else late < 0.001


@pytest.mark.parametrize("game", ["treatment", "label_efficient", "bartok"])
def test_the_safeguard_acts_within_a_short_run(game):
    guarded, bare = (
        regrets(game, "best_response", 5000, 10, agent=kind).mean()
        for kind in (CertificateLearner, Unguarded)
    )
    assert guarded < 0.15 * 5000
    assert guarded < bare / 3


@pytest.mark.parametrize("game", ["treatment", "bartok"])
def test_it_does_not_fall_again_for_an_opponent_that_answers_each_action(game):
    assert regrets(game, "reactive(window=1)", 10**4, 20).mean() < 300


@pytest.mark.parametrize("window", [3, 12, 50])
@pytest.mark.parametrize("game", ["loan", "loan(gain=2, loss=5)"])
def test_an_opponent_that_answers_its_rare_checks_gains_little(game, window):
    bound = 0.05 * 10**4 * load_game(game).rewards.max()
    assert regrets(game, f"reactive(window={window})", 10**4, 60).mean() < bound


@pytest.mark.parametrize("opponent", ["best_response", "reactive(window=1)"])
@pytest.mark.parametrize("stake", [60, 700])
def test_an_opponent_that_waits_for_it_to_risk_a_stake_gains_little(opponent, stake):
    """Following the leader loses about T here, and a tie costs any learner 0.4·√(stake·T)."""
    game = Game.from_feedback([["ok", "crash"], ["ok", "crash"]], [[1, -stake], [0, 0]])
    assert regrets(game, opponent, 10**4, 20).mean() < np.sqrt(stake * 10**4)


@pytest.mark.parametrize("outcome", range(5))
def test_the_belief_stays_near_the_simplex_where_noisy_signals_point_past_a_corner(outcome):
    least = []
    for seed in range(10):
        agent = CertificateLearner("random", seed)
        run("random", agent, f"stationary(q={np.eye(5)[outcome].tolist()})", 3000, seed)
        least.append((1 + agent.state.channels.positions @ agent._step.held[1].mean).min() / 5)
    assert np.mean(least) > -0.08


def test_it_tests_every_rival_and_not_only_the_closest():
    """Price 4 ties with the leader, so testing it alone would never find that price 5 is best."""
    opponent = "switching(strategies=[[0, 1, 0, 0, 0], [0, 0, 0, 0, 1]], period=16, growth=1)"
    assert np.quantile(regrets("dynamic_pricing", opponent, 10**4, 100), 0.9) < 2000


def test_it_climbs_to_the_top_price_once_everyone_would_pay_it():
    mixes = [[0.8, 0, 0, 0.2, 0], [0, 0, 0, 0, 1]]
    opponent = f"switching(strategies={mixes}, period=1000, growth=1e9)"
    assert regrets("dynamic_pricing_revenue", opponent, 10**4, 20).mean() < 0


@pytest.mark.parametrize("game", ["treatment", "dynamic_pricing", "routing", "audit"])
def test_the_evidence_of_a_reaction_tells_a_reacting_opponent_from_a_fixed_one(game):
    def evidence_against(opponent):
        for seed in range(30):
            run(game, agent := CertificateLearner(game, seed), opponent, 5000, seed)
            reaction = agent.state.reaction
            yield (reaction.harms / np.sqrt(reaction.squares + 1e-300)).max()

    assert np.quantile([*evidence_against("stationary")], 0.9) < 2.5
    assert np.median([*evidence_against("reactive(window=10)")]) > 4


def test_a_rare_outcome_that_stays_away_raises_no_alarm():
    game = Game.from_feedback([["ok", "crash"], ["-", "-"]], [[1, -1000], [0, 0]])
    alarms = 0
    for seed in range(10):
        run(game, agent := CertificateLearner(game, seed), "stationary(q=[1, 0])", 30_000, seed)
        alarms += agent.state.guard.status[0].held_until > 0
    assert alarms == 0


@pytest.mark.parametrize(
    ("game", "outcome"), [("dueling_bandit", 0), ("dueling_bandit(arms=4)", -1)]
)
def test_an_outcome_that_ties_every_action_raises_no_alarm(game, outcome):
    q = np.eye(load_game(game).n_outcomes)[outcome].tolist()
    for seed in range(20):
        run(game, agent := CertificateLearner(game, seed), f"stationary(q={q})", 2000, seed)
        assert agent.state.guard.status[0].held_until == 0


def test_the_safeguard_lets_go_again():
    forms = []
    for seed in range(10):
        agent = CertificateLearner("label_efficient", seed)
        run("label_efficient", agent, "best_response", 1000, seed)
        attacked = agent.form
        run("label_efficient", agent, "stationary(q=[0.9, 0.1])", 30_000, seed)
        forms.append((attacked, agent.form != "hedge"))
    assert forms.count(("hedge", True)) >= 8


def test_it_notices_a_change_and_seldom_imagines_one():
    def form(opponent, seed):
        agent = CertificateLearner("dynamic_pricing", seed)
        run("dynamic_pricing", agent, opponent, 20_000, seed)
        return agent.form

    assert "stationary" not in {form("switching", seed) for seed in range(5)}
    assert sum(form("stationary", seed) != "stationary" for seed in range(100)) <= 5


@pytest.mark.parametrize("timing", [{"delay": 300}, {"batch": 300}])
def test_hedge_slows_down_when_its_signals_are_late(timing):
    assert regrets("treatment", "reactive(window=50)", 20_000, 10, **timing).mean() < 2000


def test_a_belief_that_profits_from_a_cycle_keeps_the_play():
    opponent = "switching(strategies=[[0.9, 0.1], [0.1, 0.9]], period=300, growth=1)"
    assert regrets("treatment", opponent, 10**4, 20).mean() < -2000


def test_a_belief_that_profits_from_a_wandering_series_keeps_the_play():
    """Hedge alone would stay near a regret of 0."""
    walk = filters.lfilter([1], [1, -0.99], np.random.default_rng(0).normal(size=10**4))
    opponent = Replay(load_game("newsvendor"), walk.argsort().argsort() // 2000)
    guarded, bare = (
        regrets("newsvendor", opponent, 10**4, 10, agent=kind).mean()
        for kind in (CertificateLearner, Unguarded)
    )
    assert guarded < 0.9 * bare < -1000


def test_late_signals_cost_little():
    assert regrets("treatment", "stationary(q=[0.8, 0.2])", 20_000, 10, delay=300).mean() < 1000


def test_a_twin_saved_after_its_pool_grew_continues_exactly(tmp_path):
    game = load_game("random(actions=6, outcomes=12, kind='low_rank')")
    agent = CertificateLearner(game, 0)
    before = len(agent.state.options.levels)
    run(game, agent, "switching", 3000)
    assert len(agent.state.options.levels) > before
    agent.save(tmp_path / "agent.pobe")
    twins = agent, load_agent(tmp_path / "agent.pobe")
    first, second = (run(game, twin, "stationary", 5000, 1, trajectory=True) for twin in twins)
    assert (first.trajectory == second.trajectory).all()
    assert twins[0].floor() == twins[1].floor()


def test_new_rewards_keep_the_belief_and_start_a_new_floor():
    agent = CertificateLearner("loan(gain=1, loss=1)", 0)
    run("loan(gain=1, loss=1)", agent, "stationary(q=[0.7, 0.3])", 3000)
    assert agent._belief() == pytest.approx([0.7, 0.3], abs=0.03)
    waiting, before = agent.decide(allowed=["lend"]), agent.policy()
    agent.change_game("loan(gain=1, loss=9)")
    agent.learn(waiting.id, "repaid")
    assert (before.argmax(), agent.policy().argmax()) == (1, 0)  # It lent, and now refuses.
    assert agent.floor().rounds == 0


def test_a_rare_outcome_is_not_taken_for_a_reaction():
    """Between two crashes the reaction test's terms are tiny, and can share a sign for long."""
    game = Game.from_feedback([["ok", "crash"], ["-", "-"]], [[1, -1000], [0, 0]])
    for seed in range(10):
        run(
            game,
            agent := CertificateLearner(game, seed),
            "stationary(q=[0.997, 0.003])",
            50_000,
            seed,
        )
        assert agent.state.guard.status[0].held_until == 0
