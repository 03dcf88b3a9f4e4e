"""The decorators that an agent's per-round rule is written with."""

from pobe_gym.compiler import kernel, routine, template

__all__ = ["kernel", "routine", "template"]
