import numpy as np
import pytest
from scipy import optimize

from pobe_agents import CertificateLearner, run
from pobe_agents.players.certificate.ledger import (
    close_decision,
    deviation_bound,
    empty_ledger,
    make_safe,
    open_decision,
    payoffs_of,
)
from pobe_gym import Game, PartialMonitoringEnv, load_game
from pobe_gym.compiler import kernel


@kernel
def entered(ledger, payoffs, estimates):
    open_decision(ledger, payoffs, 0, estimates)
    close_decision(ledger, payoffs, 0, estimates, 0)


@kernel
def made_safe(ledger, payoffs, mix, estimates, biases):
    make_safe(ledger, payoffs, mix, estimates, 0, biases)


def earned(history):
    return history.scores(False)["avg_reward"][-1] * history.t[-1]


@pytest.mark.parametrize("steps", [[0.0], [-1, 1, 4], [-0.7] * 800, [-900, 64, 64, 2**20]])
def test_the_bound_is_where_one_of_32_bets_reaches_its_level(steps):
    steps = np.array(steps, dtype=float)
    drop, rises = max(-steps.min(), 0.1), np.zeros(24)
    np.add.at(rises, np.log2(steps[steps > 0]).astype(int), steps[steps > 0] ** 2)

    def log_wealth(total):
        rates = [rate for rate in 4 / 2 ** np.arange(32) if rate * drop < 1]
        return max(np.log1p(r * steps).sum() + r * (total - steps.sum()) for r in rates)

    crossing = optimize.brentq(lambda total: log_wealth(total) - np.log(32 / 0.05), 0, 1e9)
    squares = (steps[steps < 0] ** 2).sum()
    assert deviation_bound(squares, rises, drop, 0.95) == pytest.approx(crossing)


@pytest.mark.parametrize("chance", [0.5, 0.01, 0.99])
def test_a_walk_with_no_drift_seldom_crosses_the_bound(chance):
    payoffs, crossings = payoffs_of(Game([[0.0]], [[[1.0]]]), 0.0, 1.0), 0
    for falls in np.random.default_rng(0).random((200, 600)) < chance:
        ledger = empty_ledger()
        for place, step in enumerate(np.where(falls, -1.0, chance / (1 - chance))):
            entered(ledger, payoffs, np.array([step]))
            sums = ledger.sums[0]
            if place % 30 == 9:
                bound = deviation_bound(sums["squares"], ledger.rises, 1.0, 0.95)
                if sums["estimate"] > bound:
                    crossings += 1
                    break
    assert crossings <= 0.05 * 200


def test_the_floor_says_something_where_the_best_action_is_blind():
    lowers = []
    for seed in range(30):
        agent = CertificateLearner("treatment", seed)
        history = run("treatment", agent, "stationary(q=[0.8, 0.2])", 10**4, seed)
        lowers.append(agent.floor().lower)
        assert lowers[-1] < earned(history) / 10**4
    assert np.mean(lowers) > 0.22


@pytest.mark.parametrize("noise", [20.0, "bernoulli"])
def test_the_floor_covers_the_rewards_as_drawn(noise):
    game = Game(0.5 + 0.01 * np.eye(2), load_game("treatment").signals, reward_noise=noise)
    misses = 0
    for seed in range(30):
        agent = CertificateLearner(game, seed)
        env = PartialMonitoringEnv(game, "stationary", reward="true")
        env.reset(seed=seed)
        total, missed = 0.0, False
        for played in range(1, 201):
            action = agent.act()
            signal, reward, *_ = env.step(action)
            agent.observe(action, signal)
            total += reward
            missed |= played % 10 == 0 and agent.floor(0.9).lower > total / played
        misses += missed
    assert misses <= 0.1 * 30


@pytest.mark.parametrize("name", ["treatment", "probe_routing", "label_efficient"])
@pytest.mark.parametrize("opponent", ["reactive(window=3)", "best_response"])
def test_the_floor_covers_the_reward_at_all_times(name, opponent):
    game, misses, errors = load_game(name), 0, []
    for seed in range(20):
        agent, total, missed = CertificateLearner(game, seed), 0.0, False
        for part, rounds in enumerate((7, 30, 300, 1000)):
            total += earned(run(game, agent, opponent, rounds, 10 * seed + part))
            floor = agent.floor(confidence=0.8)
            missed |= floor.lower > total / floor.rounds + 1e-12
        misses += missed
        errors.append(floor.estimate - total / floor.rounds)
    assert floor.rounds == 1337
    assert misses <= 0.2 * 20
    assert np.mean(errors) < 3 * np.std(errors) / 20**0.5


@pytest.mark.parametrize("timing", [{"batch": 300}, {"delay": 450}, {"delay": 10**4}])
def test_late_signals_leave_the_floor_below_the_reward(timing):
    for seed in range(10):
        agent = CertificateLearner("routing", seed)
        history = run("routing", agent, "switching(period=150, growth=1)", 6000, seed, **timing)
        assert agent.floor().rounds == 6000
        assert agent.floor().lower <= earned(history) / 6000


def test_losing_only_the_bad_news_does_not_raise_the_floor():
    game = load_game("treatment")
    agent, outcomes = CertificateLearner(game, 0), np.random.default_rng(0).integers(2, size=5000)
    total = 0.0
    for outcome in outcomes:
        decision = agent.decide()
        total += game.rewards[decision.action, outcome]
        if decision.action == 0 or outcome == 0:
            agent.learn(decision.id, int(game.signals[decision.action, outcome].argmax()))
    assert agent.floor().lower <= total / 5000


def test_logged_rounds_teach_but_are_no_part_of_the_floor():
    agent = CertificateLearner("treatment", 0)
    for _ in range(500):
        agent.observe("treatment 2", "b")
    assert agent.floor().rounds == 0
    assert agent.policy()[0] > 0.9


def test_a_reward_that_the_signal_shows_needs_no_margin():
    agent = CertificateLearner("bernoulli_bandit", 0)
    history = run("bernoulli_bandit", agent, "stationary", 500)
    assert agent.floor().lower == pytest.approx(earned(history) / 500)


def test_the_floor_closes_in_on_the_pobe_in_the_games_units():
    routing = load_game("routing")
    game = Game(10 * routing.rewards - 3, routing.signals)
    agent = CertificateLearner(game, seed=0)
    assert agent.floor() == (-3, -3, 0)
    run(game, agent, "stationary(q=[0.1, 0.5, 0.4])", 10**6)
    assert 1.333 - 0.08 < agent.floor().lower < agent.floor().estimate < 1.333 + 0.03


@pytest.mark.parametrize("size", [1, 1e4, 1e12])
def test_any_estimates_are_made_to_stay_under_the_reward_at_every_outcome(size):
    game, rng, ledger = load_game("random"), np.random.default_rng(0), empty_ledger()
    mix, estimates = rng.dirichlet(np.ones(5)), size * rng.normal(size=(5, 3))
    made_safe(ledger, payoffs_of(game, 0.0, 1.0), mix, estimates, np.zeros(5))
    means = np.einsum("a,abs,as->b", mix, game.signals, estimates)
    assert (means - mix @ game.rewards).max() == pytest.approx(0, abs=1e-12 * size)
    assert (game.rewards[:, :, None] - estimates[:, None]).max() <= ledger.sums[0].drop + 1e-9


@pytest.mark.parametrize(("rare", "stake"), [(3e-9, 1), (3e-9, -1), (1e-8, 30), (1e-12, 1)])
def test_a_very_rare_signal_does_not_round_the_margin_away(rare, stake):
    """The reward is x + stake·y. The signal is a noisy x, or very rarely shows that y = 1."""
    laws = np.array([[0.75, 0.25, 0], [0.25, 0.75, 0]])
    game = Game([[0, 1, stake, 1 + stake]], [[*laws, *((1 - rare) * laws + [0, 0, rare])]])
    misses = 0
    for seed in range(60):
        agent = CertificateLearner(game, seed)
        history = run(game, agent, "stationary(q=[0.5, 0.5, 0, 0])", 2000, seed)
        misses += agent.floor(0.95).lower > earned(history) / 2000
    assert misses <= 0.05 * 60
    assert stake != 1 or agent.floor().lower > 0.25  # The rewards that are certain are 0.


@pytest.mark.parametrize("meddling", ["bar", "override"])
def test_the_floor_holds_when_the_action_taken_is_not_the_one_drawn(meddling):
    """The first treatment is blind and always fails, so only the second one's signals show it."""
    game, agent, total = load_game("treatment"), CertificateLearner("treatment", 0), 0.0
    for _ in range(300):
        agent.observe(1, int(game.signals[1, 0].argmax()))
    for _ in range(3000):
        decision = agent.decide(allowed=[0] if meddling == "bar" else None)
        agent.learn(decision.id, int(game.signals[0, 1].argmax()), action=0)
        total += game.rewards[0, 1]
    assert agent.floor().rounds == 3000
    assert agent.floor().lower <= total / 3000 + 1e-9


def test_the_floor_holds_under_a_budget():
    game = load_game("audit(budget={'audit': 0.05})")
    for seed in range(10):
        agent = CertificateLearner(game, seed)
        history = run(game, agent, "stationary(q=[0.5, 0.5])", 5000, seed)
        assert agent.floor().lower <= earned(history) / 5000


def test_a_signal_that_is_not_ripe_yet_counts_in_the_floor():
    agent = CertificateLearner("loan", 0)
    decisions = [agent.decide(allowed=["lend"]) for _ in range(100)]
    for decision in decisions[:-61:-1]:
        agent.learn(decision.id, "repaid")
    assert len(agent.open_decisions.held()[0]) > 0
    assert agent.floor().lower == pytest.approx((60 - 3 * 40) / 100)
