import numpy as np
import pytest

import reference
from playing import final
from pobe_agents import CertificateLearner, run
from pobe_agents.players.certificate.estimation import open_block, sum_block
from pobe_agents.players.certificate.geometry import Geometry
from pobe_gym import Game, load_game

OPPONENTS = ["stationary", "switching", "coin_flip", "reactive"]


@pytest.mark.parametrize("kind", ["one_channel", "deterministic", "noisy", "separate"])
@pytest.mark.parametrize("seed", range(3))
def test_the_best_certificate_is_a_floor_that_touches_the_pobe(kind, seed):
    game = reference.random_game(seed, kind)
    unit, geometry = Game(game.unit_rewards, game.signals), Geometry(game)
    q = np.random.default_rng(seed).dirichlet(np.ones(game.n_outcomes))
    mix, floor = geometry.best_certificate(q, np.inf)
    values = floor[0] + floor[1:] @ geometry.positions
    assert (values <= mix @ unit.rewards + 1e-12).all()
    assert values @ q == pytest.approx(reference.pobe(unit, q), abs=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_the_estimate_is_unbiased_for_every_outcome(seed):
    game = reference.random_game(seed, size=(4, 5, 3))
    agent = CertificateLearner(game, seed)
    run(game, agent, "switching", 500)
    state, means = agent.state, np.zeros((game.n_outcomes, len(agent.state.mean)))
    for action, signal in np.ndindex(game.n_actions, game.n_signals):
        open_block(state, 1)
        state.block_counts[action, signal] = 1
        sum_block(state)
        means += np.outer(state.mix[action] * game.signals[action, :, signal], state.block_sum)
    assert pytest.approx(Geometry(game).positions, abs=1e-8) == means[:, 1:].T
    assert (means @ state.block_floor <= state.mix @ game.unit_rewards + 1e-8).all()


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
    assert final(game, "certificate", opponent, 10**6, 20) / 10**6 <= bound


@pytest.mark.parametrize("first", [0.9, 0.1])
def test_every_seed_follows_a_late_switch(first):
    mixes = [[first, 1 - first], [1 - first, first]]
    opponent = f"switching(strategies={mixes}, period=333334)"
    runs = (run("treatment", "certificate", opponent, 10**6, seed) for seed in range(20))
    assert max(history.scores(False)["pobe_regret"][-1] for history in runs) / 10**6 <= 0.01


@pytest.mark.parametrize(
    ("game", "q", "bound"),
    [
        ("apple_tasting", [0.45, 0.55], 100),
        ("label_efficient", [0.45, 0.55], 350),
        ("dynamic_pricing", [0.2, 0.3, 0.3, 0.1, 0.1], 350),
    ],
)
def test_it_holds_its_own_against_stationary_opponents(game, q, bound):
    assert final(game, "certificate", f"stationary(q={q})", 10**4, 100, "pseudo_regret") <= bound


@pytest.mark.parametrize("name", ["dynamic_pricing", "probe_routing"])
def test_the_way_a_game_is_written_does_not_matter(name):
    game = load_game(name)
    rewards, signals = game.rewards, game.signals
    q = np.arange(game.n_outcomes, 0, -1) ** 2.0
    q /= q.sum()

    def regrets(rewards, signals, q):
        opponent, twin = f"stationary(q={q.tolist()})", Game(rewards, signals)
        runs = (run(twin, "certificate", opponent, 5000, seed) for seed in range(60))
        return np.array([history.scores(False)["pseudo_regret"][-1] for history in runs])

    usual, doubled = regrets(rewards, signals, q), [*range(game.n_actions), -1]
    for other in (
        regrets(1e-3 * rewards + 50, signals, q) * 1e3,
        regrets(rewards[::-1, ::-1], signals[::-1, ::-1], q[::-1]),
        regrets(rewards[doubled], signals[doubled], q),
    ):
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
        final(game, "certificate(tuned=False)", opponent, t, 2) / t for t in (10**4, 10**6)
    )
    assert late < min(early / 2, 0.03)


def test_the_safeguard_takes_over_from_a_broken_tuned_form():
    class Broken(CertificateLearner):
        def solve(self):
            super().solve()
            if self.form != "plain":  # Every certificate turns into the wrong treatment's.
                self.state.mixes[:], self.state.floors[:] = [0, 1], self.state.action_floors[1]

    agent = Broken("treatment", seed=0)
    history = run("treatment", agent, "stationary(q=[0.9, 0.1])", 300_000)
    assert agent.form == "plain"
    assert history.scores()["pobe_regret"][-1] / 300_000 < 0.2


def test_it_notices_a_change_and_seldom_imagines_one():
    def form(opponent, seed):
        agent = CertificateLearner("dynamic_pricing", seed)
        run("dynamic_pricing", agent, opponent, 20_000, seed)
        return agent.form

    assert {form("switching", seed) for seed in range(5)} == {"hedge"}
    assert sum(form("stationary", seed) != "stationary" for seed in range(100)) <= 5


class Saboteur:
    """Reads the learner's current mix, and plays the outcome that is worst for it."""

    def __init__(self, agent):
        self.agent = agent

    def __deepcopy__(self, memo):
        return self

    def reset(self, game, rng):
        self.rewards = game.rewards

    def play(self, last_action):
        return int((self.agent.policy() @ self.rewards).argmin())


@pytest.mark.parametrize("name", ["treatment", "probe_routing", "label_efficient"])
@pytest.mark.parametrize("adaptive", ["reactive(window=3)", Saboteur])
def test_the_floor_covers_the_reward_at_all_times(name, adaptive):
    game, misses, errors = load_game(name), 0, []
    for seed in range(40):
        agent, total, missed = CertificateLearner(game, seed), 0.0, False
        opponent = adaptive if isinstance(adaptive, str) else adaptive(agent)
        for part, rounds in enumerate((7, 30, 100, 300, 900)):
            history = run(game, agent, opponent, rounds, 10 * seed + part)
            total += rounds * game.reward_floor + game.reward_span * history.unit_totals[-1]
            floor = agent.floor(confidence=0.8)
            missed |= floor.lower > total / floor.rounds
        misses += missed
        errors.append(floor.estimate - total / floor.rounds)
    assert floor.rounds == 1337
    assert misses <= 0.2 * 40
    assert np.mean(errors) < 3 * np.std(errors) / 40**0.5
    # The bound must also say something: these games' rewards span 1.
    assert total / floor.rounds - floor.lower < 0.3


def test_the_floor_closes_in_on_the_pobe_in_the_games_units():
    routing = load_game("routing")
    game = Game(10 * routing.rewards - 3, routing.signals)
    agent = CertificateLearner(game, seed=0)
    assert agent.floor() == (-3, -3, 0)
    run(game, agent, "stationary(q=[0.1, 0.5, 0.4])", 10**6)
    assert 1.333 - 0.08 < agent.floor().lower < agent.floor().estimate < 1.333 + 0.03
