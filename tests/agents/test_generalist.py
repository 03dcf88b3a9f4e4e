"""`generalist`, and the script that trains it. test_every_agent.py covers what all agents do."""

import importlib
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from pobe_agents import compare, make_agent, run
from pobe_agents.players.generalist.learner import Network, shipped_network
from pobe_gym import Game, load_game


def regret(game, opponent, horizon=1000, agent="generalist"):
    runs = (run(game, agent, opponent, horizon, seed) for seed in range(10))
    return np.mean([history.scores(False)["pobe_regret"][-1] for history in runs])


@pytest.fixture
def training(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    return importlib.import_module("train_generalist")


@pytest.mark.parametrize(
    ("game", "q"),
    [
        ("treatment", [0.8, 0.2]),
        ("treatment", [0.2, 0.8]),
        ("audit", [0.9, 0.1]),
        ("newsvendor", [0.4, 0.3, 0.1, 0.1, 0.1]),
    ],
)
def test_it_learns_games_that_it_was_not_trained_on(game, q):
    opponent = f"stationary(q={q})"
    assert regret(game, opponent) < regret(game, opponent, agent="uniform") / 4


def test_it_checks_on_a_blind_action_and_follows_a_switch():
    opponent = "switching(strategies=[[0.9, 0.1], [0.1, 0.9]], period=3000, growth=100)"
    stuck = regret("treatment", opponent, 10_000, "fixed(p=[1, 0])")
    assert regret("treatment", opponent, 10_000) < stuck / 10


def test_it_mixes_where_no_signal_can_help():
    assert regret("blind_pennies", "best_response") < 50


def test_the_unit_and_the_origin_of_rewards_change_nothing():
    game = load_game("dynamic_pricing")
    agents = [
        make_agent("generalist", g) for g in (game, Game(1e6 * game.rewards + 7, game.signals))
    ]
    for action, outcome in np.random.default_rng(0).integers(5, size=(200, 2)).tolist():
        for agent in agents:
            agent.observe(action, int(game.signals[action, outcome].argmax()))
    assert agents[0].policy() == pytest.approx(agents[1].policy(), abs=1e-6)


def test_it_is_ranked_as_pretrained():
    results = compare(["treatment"], ["generalist"], ["stationary"], horizon=10, seeds=2, jobs=1)
    assert set(results.ranking["group"]) == {"pretrained"}


def test_it_plays_from_small_arrays_without_pytorch():
    weights = files("pobe_agents.players.generalist") / "weights.npz"
    assert len(weights.read_bytes()) < 2**20
    code = "import sys, pobe_agents as p; p.run('loan','generalist'); exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_training_sees_the_mixes_that_the_agent_plays(training):
    import torch

    actor, case = training.Actor(), training.Case(np.random.default_rng(3))
    with torch.no_grad():
        actor.last += torch.linspace(-1, 1, len(actor.last))
        episode = case.play(actor.network(), seed=0)
        chances = actor(torch.from_numpy(episode.features)).softmax(dim=1).numpy()
    assert chances == pytest.approx(episode.chances, abs=1e-4)
    assert episode.draws.sum() == pytest.approx(case.horizon)


def test_training_writes_weights_like_those_shipped(training, monkeypatch, tmp_path):
    monkeypatch.setattr(training, "CASES", 4)
    monkeypatch.setattr(training, "EPISODES", 4)
    training.train(10, 0, tmp_path / "weights.npz")
    with np.load(tmp_path / "weights.npz") as stored:
        trained = Network(**stored)
    assert [part.shape for part in trained] == [part.shape for part in shipped_network()]
    assert np.isfinite(trained.first).all() and trained.last.any()
