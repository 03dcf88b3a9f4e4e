"""The Gymnasium environments."""

from pobe_gym.envs.single import PartialMonitoringEnv

__all__ = ["PartialMonitoringEnv"]
