"""Which games the published algorithms take, and games with numbers at very different scales."""

import tracemalloc

import pytest

from pobe_agents import AGENTS, make_agent, run
from pobe_agents.players.fit import verdicts
from pobe_gym import Game, UnfitGameError, load_game

PUBLISHED = [name for name, entry in AGENTS.data.items() if ".published." in str(entry)]


@pytest.mark.parametrize("game", ["routing", "dueling_bandit", "full_information"])
def test_a_verdict_is_what_building_the_agent_gives(game):
    built = {}
    for name in PUBLISHED:
        try:
            built[name] = "privileged" if make_agent(name, game).privileged else "fits"
        except UnfitGameError as error:
            built[name] = str(error)
    found = verdicts(load_game(game))
    assert all(built[name].endswith(found[name]) for name in built)


@pytest.mark.parametrize(
    ("game", "names"),
    [
        ("dynamic_pricing(prices=1000)", ["feedexp3", "cbp", "tspm", "exo", "ids", "bobw"]),
        ("bernoulli_bandit(arms=10)", ["cbp", "randcbp", "bpm_ts", "tspm", "pm_dmed", "ids"]),
        ("dynamic_pricing(prices=40)", ["randcbp", "pm_dmed"]),
    ],
)
def test_a_game_that_is_too_large_is_refused_before_anything_is_allocated(game, names):
    game, kinds = load_game(game), [AGENTS[name] for name in names]
    make_agent("exo", "treatment")  # So that the solvers' imports are not counted.
    tracemalloc.start()
    try:
        for kind in kinds:
            with pytest.raises(UnfitGameError, match=r"at most.*certificate"):
                kind(game)
        assert tracemalloc.get_traced_memory()[1] < 5 * 2**20
    finally:
        tracemalloc.stop()


SILENT, REVEALING, CENTS = ["n", "n"], ["x", "y"], [[0.01, 0], [0, 0.01]]
RUINOUS = {
    "a needless action": ([SILENT, REVEALING, SILENT], [*CENTS, [-1e9, -1e9]]),
    "a needless informer": ([SILENT, REVEALING, REVEALING], [*CENTS, [-1e5, -2e5]]),
    "noisy signals": (
        [SILENT, [{"x": 0.9, "y": 0.1}, "y"], REVEALING],
        [*CENTS, [-1e5, -1e5]],
    ),
    "an outcome": ([SILENT, REVEALING], [[0.01, -1e6], [0, 0.01 - 1e6]]),
}


@pytest.mark.parametrize("name", [name for name in PUBLISHED if name != "rex3"])
def test_cents_are_learnt_beside_a_ruinous_loss(name):
    for case, (feedback, rewards) in RUINOUS.items():
        if (name, case) != ("exp3", "an outcome"):
            game = Game.from_feedback(feedback, rewards)
            counts = run(game, name, "stationary(q=[0.8, 0.2])", 10_000).action_counts[-1]
            assert counts[0] > 7500, case
            assert counts[2:].sum() <= 1, case


@pytest.mark.parametrize("name", [name for name in PUBLISHED if name != "rex3"])
def test_nobody_keeps_paying_a_fortune_to_learn_about_cents(name):
    game = Game.from_feedback([SILENT, SILENT, REVEALING], [*CENTS, [-1e5, -1e5]])
    assert run(game, name, "stationary(q=[0.8, 0.2])", 5000).action_counts[-1, 2] <= 1
