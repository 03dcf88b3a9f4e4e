"""REINFORCE in plain PyTorch over the native vector environment."""

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray

from pobe_agents import evaluate
from pobe_gym.wrappers.vector import SignalStatistics

COPIES, EPISODE, UPDATES = 256, 100, 60

env = SignalStatistics(gym.make_vec("pobe/Treatment-v0", COPIES, max_episode_steps=EPISODE))
rng = np.random.default_rng(0)
features = env.reset(seed=0)[0].shape[1]
weights = torch.zeros(features, 2, requires_grad=True)
optimiser = torch.optim.Adam([weights], lr=0.3)


def policy(observations: NDArray[np.float32]) -> torch.Tensor:
    """Each copy's probabilities of the two treatments."""
    return torch.softmax(torch.from_numpy(observations) @ weights, dim=1)


def sample(observations: NDArray[np.float32]) -> NDArray[np.int64]:
    """A draw from `policy` for each copy."""
    return (rng.random(COPIES) < policy(observations)[:, 1].detach().numpy()).astype(np.int64)


for _update in range(UPDATES):
    observations = env.reset()[0]
    loss = torch.zeros(())
    for _round in range(EPISODE):
        actions = sample(observations)
        logs = policy(observations).clamp(min=1e-9).log()
        observations, rewards = env.step(actions)[:2]
        advantages = torch.from_numpy(rewards - rewards.mean())
        entropy = -(logs.exp() * logs).sum(dim=1)
        loss = loss - (advantages * logs[range(COPIES), actions] + 0.05 * entropy).mean()
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()

print(evaluate(sample, env, episodes=4 * COPIES))
