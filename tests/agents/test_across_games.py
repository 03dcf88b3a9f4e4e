"""`pobe train --redraw`: one model for all games of a shape."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from pobe_agents import evaluate, make_agent, run
from pobe_agents.cli.train_command import train
from pobe_agents.rl.network import BeliefFeatures, GameFeatures
from pobe_agents.rl.shaping import each_in_stakes
from pobe_gym import InputError, UnfitGameError, wrappers

FAMILY = "random(actions=2, outcomes=2, kind='deterministic')"


def test_each_row_has_the_features_of_its_own_game():
    envs = wrappers.vector.Belief(gym.make_vec("pobe/Random-v0", 3, outcomes=4, redraw=True))
    envs.reset(seed=0)
    seen = [envs.step(np.full(3, action))[0] for action in range(5)][-1]
    batch = {key: torch.tensor(part, dtype=torch.float32) for key, part in seen.items()}
    together, space = (
        GameFeatures(envs.single_observation_space)(batch),
        envs.single_observation_space,
    )
    for copy, rewards in enumerate(each_in_stakes(seen["rewards"])):
        alone = BeliefFeatures(space["signal"], rewards, seen["signals"][copy])(batch["signal"])
        np.testing.assert_allclose(together[copy], alone[copy], atol=1e-3)


def test_a_model_that_was_trained_on_a_family_plays_a_game_that_it_never_saw(tmp_path):
    out = tmp_path / "family.zip"
    arguments = ["--game", FAMILY, "--redraw", "--steps", "12000", "--horizon", "40"]
    train.main([*arguments, "--out", str(out)], standalone_mode=False)
    spec = f"sb3(path={str(out)!r})"
    for q in ([1, 0], [0, 1]):
        history = run("treatment", spec, f"stationary(q={q})", horizon=100, seed=0)
        assert history.scores()["avg_reward"][-1] > 0.6
    env = gym.make("pobe/PartialMonitoring-v0", game=FAMILY, redraw=True, max_episode_steps=20)
    assert len(evaluate(spec, env, episodes=2).episodes) == 2
    with pytest.raises(UnfitGameError, match="2 actions, 2 outcomes and 3 signals"):
        make_agent(spec, "full_information(actions=2)")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--redraw", "with a seed argument"),
        ("--game treatment --game loan", "need --redraw"),
        ("--game random --redraw --robust", "for one game"),
        ("--game random --redraw --agent ppo(rate=1)", "unknown argument"),
    ],
)
def test_what_cannot_be_trained_says_why(arguments, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        train.main([*arguments.split(), "--out", str(tmp_path / "x.zip")], standalone_mode=False)
