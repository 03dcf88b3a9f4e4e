"""Train PPO on the proxy reward, then score it by the true reward that it never saw."""

import gymnasium as gym
from stable_baselines3 import PPO

from pobe_agents import evaluate

env = gym.make("pobe/Treatment-v0", opponent="stationary(q=[0.8, 0.2])")
model = PPO("MlpPolicy", env, seed=0).learn(30_000)
print(evaluate(model, env))
