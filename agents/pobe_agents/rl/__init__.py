"""Stable-Baselines3 baselines, and the pieces that a training loop of your own can use."""

from typing import TYPE_CHECKING

from pobe_agents.rl.global_state import require_rl
from pobe_gym.lazy import lazy_attributes

if TYPE_CHECKING:
    from pobe_agents.rl.callback import RegretCallback
    from pobe_agents.rl.shaping import ShapedReward
    from pobe_agents.rl.vec_env import Sb3VecEnv
else:
    _find = lazy_attributes(
        __name__,
        {
            "RegretCallback": "pobe_agents.rl.callback:RegretCallback",
            "Sb3VecEnv": "pobe_agents.rl.vec_env:Sb3VecEnv",
            "ShapedReward": "pobe_agents.rl.shaping:ShapedReward",
        },
    )

    def __getattr__(name: str) -> object:
        if name in __all__:
            require_rl(name)
        return _find(name)


__all__ = ["RegretCallback", "Sb3VecEnv", "ShapedReward"]
