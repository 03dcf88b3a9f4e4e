"""An agent's compiled rule, bound to its state for calls from Python."""

from typing import Any

import numpy as np

from pobe_agents.engine.cases import Budget, bar, close_case, open_case
from pobe_agents.engine.loop import check_mix_shape, commit_nothing, draw
from pobe_gym.arrays import Floats
from pobe_gym.compiler import BoundKernel


class BoundRule:
    """The steps of a round, as the compiled loop takes them. It is made anew for a new state."""

    def __init__(self, agent: Any) -> None:
        kind, state, budget = type(agent), agent._state, agent._budget
        check_mix_shape(state.mix, agent.game)
        self.ticket, self.commits = agent.ticket, kind.commit is not commit_nothing
        self.open_case = BoundKernel(open_case, budget).call
        self.draw = BoundKernel(_draw, budget, state.mix, agent.action_rng).call
        self.close_case = BoundKernel(close_case, budget, state.mix).call
        self.update = BoundKernel(kind.update, state).call
        if self.commits:
            self.commit = BoundKernel(kind.commit, state).call


def _draw(
    budget: Budget, mix: Floats, rng: np.random.Generator, number: int, is_limited: bool, taken: int
) -> tuple[int, float]:
    """The action and its probability. One that was `taken` elsewhere uses up a draw too."""
    budget.case.id[0] = number
    if is_limited:
        bar(budget, mix)
    action = draw(mix, rng.random())
    action = action if taken < 0 else taken
    return action, mix[action]
