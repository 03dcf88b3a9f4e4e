"""The Gymnasium environments."""

from pobe_gym.envs.single import PartialMonitoringEnv
from pobe_gym.envs.vector import PartialMonitoringVectorEnv

__all__ = ["PartialMonitoringEnv", "PartialMonitoringVectorEnv"]
