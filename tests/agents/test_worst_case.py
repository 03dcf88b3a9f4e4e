import itertools
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from playing import final
from pobe_agents import compare, make_agent, run, worst_case
from pobe_agents.adversary.opponent_space import OpponentSpace, Parameters
from pobe_agents.adversary.search import _Search
from pobe_agents.cli import app
from pobe_gym import Game, load_game, make_opponent

UNHURRIED = {"seconds": 1e6, "progress": False}


class Leader:
    """Plays the commonest outcome so far, which alternating outcomes punish in every round."""

    def __init__(self, game, seed=None):
        self.counts = np.zeros(game.n_signals)

    def act(self):
        return int(self.counts.argmax())

    def observe(self, action, signal):
        self.counts[signal] += 1


def test_it_finds_the_known_worst_case_of_a_users_class():
    found = worst_case("full_information(actions=2)", Leader, 200, runs=400, **UNHURRIED)
    assert found.regret >= 0.95 * 100


def test_it_finds_at_least_what_a_grid_of_switches_does():
    mixes = [[p, 1 - p] for p in (0, 0.3, 0.5, 0.7, 1)]
    grid = [
        f"switching(strategies={list(pair)}, period={period}, growth=1e6)"
        for pair in itertools.permutations(mixes, 2)
        for period in (100, 250, 400, 700)
    ]
    plain = max(grid, key=lambda spec: final("treatment", "bpm_ts", spec, 1000, 8))
    found = worst_case("treatment", "bpm_ts", 1000, runs=1500, **UNHURRIED)
    fresh = (run("treatment", "bpm_ts", plain, 1000, seed) for seed in found.timelines)
    assert found.high >= np.mean([history.scores(False)["pobe_regret"][-1] for history in fresh])


def test_one_seeds_luck_does_not_decide_a_search_that_cannot_meet_the_whole_grid():
    space = OpponentSpace(load_game("dynamic_pricing"), 1000, shown_mix=True)
    steady = space.spec(space.grid(np.random.default_rng(0))[40])

    def play(opponent, number):
        is_lucky = number == 0 and zlib.crc32(opponent.encode()) % 8 == 0
        regret = 150 if opponent == steady else 200 * is_lucky
        return SimpleNamespace(scores=lambda convex: {"pobe_regret": [regret]})

    search = _Search(play, 1e6, 1000, lambda spent: None)
    assert search.winner(space, np.random.default_rng(0)) == steady


def test_the_clock_cuts_the_search_and_never_the_measurement():
    found = worst_case("treatment", "uniform", 20, seconds=0.001, progress=False)
    assert (found.tried < 50, len(found.timelines)) == (True, 200)
    assert len(worst_case("treatment", "uniform", 20, runs=9, seeds=7).timelines) == 7


def test_the_report_can_be_played_again():
    agent = make_agent("exp3", "dynamic_pricing", 0)
    before = agent.policy()
    worst_case("dynamic_pricing", agent, 50, runs=20, **UNHURRIED)
    assert (agent.policy() == before).all()
    found, again = (worst_case("routing", "exp3", 300, 1, runs=150, **UNHURRIED) for _ in range(2))
    assert repr(found) == repr(again)
    replayed = [
        run("routing", "exp3", found.opponent, 300, seed).scores(False)["pobe_regret"][-1]
        for seed in found.timelines
    ]
    assert (found.regret, found.worst_regret) == pytest.approx((np.mean(replayed), max(replayed)))
    assert list(found.timelines)[np.argmax(replayed)] == found.worst_seed
    results = compare(["routing"], ["exp3"], [found.opponent], horizon=10, seeds=1, jobs=1)
    assert len(results.ranking) == 1


@pytest.mark.parametrize(
    "game",
    [
        Game([[1], [2]], np.ones((2, 1, 1))),
        Game([[1, -3000], [0, 0]], np.tile(np.eye(2), (2, 1, 1))),
        load_game("routing"),
        load_game("dynamic_pricing(prices=40)"),
    ],
)
def test_every_point_of_the_cube_is_an_opponent(game):
    rng, space = np.random.default_rng(0), OpponentSpace(game, 777, shown_mix=True)
    corners = np.tile([[0.0], [1.0]], len(Parameters._fields))
    points = [*space.grid(rng)[:200], *rng.random((200, len(Parameters._fields))), *corners]
    kinds = {type(make_opponent(space.spec(point), game)).__name__ for point in points}
    assert kinds >= {"Switching", "Reactive", "Learner", "BestResponse"}


def test_the_command_prints_a_spec_and_draws(tmp_path):
    options = ["--agent", "fixed(p=[1, 0])", "--horizon", "100", "--runs", "100"]
    printed = CliRunner().invoke(app, ["worst-case", *options, "--plot", f"{tmp_path}/w.png"])
    assert "fresh seeds: 100 " in printed.output
    assert (tmp_path / "w.png").read_bytes()[1:4] == b"PNG"
