"""What must hold of a seeded run on any processor, however an agent is tuned."""

import zlib

import pytest

from playing import final
from pobe_agents import AGENTS, run
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.fit import verdicts
from pobe_gym import load_game

# The convex envelope asks for no more than a blind mix earns in this game.
MODEST = {"uniform", "maximin", "algorithm1", "convex", "blackwell"}
LEARNERS = [
    name
    for name, verdict in verdicts(load_game("apple_tasting")).items()
    if verdict in ("fits", "privileged")
    and issubclass(AGENTS[name], CompiledAgent)
    and not AGENTS[name].takes_context
    and name not in MODEST
]


@pytest.mark.parametrize(
    ("game", "opponent", "checksum"),
    [
        ("treatment", "stationary", 3187464160),
        ("treatment", "coin_flip", 2516113297),
        ("dynamic_pricing(prices=3)", "reactive", 2177082375),
        ("random(actions=3, outcomes=3)", "switching(period=40)", 669190390),
        ("label_efficient", f"replay(outcomes={[0, 1, 1] * 100})", 3602143589),
    ],
    ids=lambda value: str(value)[:15],
)
def test_a_seed_gives_the_world_that_it_gave_in_earlier_releases(game, opponent, checksum):
    """`uniform` learns nothing, so no rounding can steer its run."""
    rounds = run(game, "uniform", opponent, 3000, 7, trajectory=True).trajectory
    assert zlib.crc32(rounds.astype("<i8").tobytes()) == checksum


@pytest.mark.parametrize("agent", LEARNERS)
def test_a_learner_finds_whichever_action_is_best(agent):
    """Against this pair of opponents, any fixed mix has the total regret of `uniform`."""
    sides = "stationary(q=[0.15, 0.85])", "stationary(q=[0.85, 0.15])"
    ours, blind = (
        sum(final("apple_tasting", name, side, 10_000, 2) for side in sides)
        for name in (agent, "uniform")
    )
    assert ours < blind / 2
