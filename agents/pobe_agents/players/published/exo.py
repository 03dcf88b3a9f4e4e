"""Exploration by optimisation: exponential weights, with a program that picks how to explore."""

import numpy as np

from pobe_agents.engine.algebra import softmax
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.published.base import ESTIMATOR_REQUIREMENTS
from pobe_agents.players.published.exo_base import (
    ExoAgent,
    ExoState,
    add_estimate,
    commit,
    follow_weights,
)
from pobe_agents.players.published.late_signals import is_logged, slowed
from pobe_agents.players.published.tuning import as_scale
from pobe_gym.arrays import record
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number


@kernel
def _update(state: ExoState, action: int, signal: int, reward: float, outcome: int) -> bool:
    if is_logged(state):
        return False
    add_estimate(state, signal)
    status, schedule = state.status[0], state.schedule[0]
    tuned = np.sqrt(schedule.log_actions / (1 + status.total_value))
    tuned = slowed(tuned, state.clock[0].staleness, len(state.mix))
    status.rate = min(schedule.largest_rate, schedule.rate_scale * tuned)
    softmax(state.scores, status.rate, state.weights)
    return follow_weights(state)


@kernel
def _play(state: ExoState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(commit, _update, state, arena, start, stop)


class ExplorationByOptimisation(ExoAgent):
    """Exploration by optimisation; the minimax rate against any sequence.

    It is exponential weights with η = min(max_rate, rate·√(ln A/(1 + ΣV))), in the authors'
    practical form. V is the exact objective of the mix and estimators in use. The program is solved
    again when V has doubled or t has grown by 60%.

    Args:
        max_rate: A lower cap on η than the one that `tuned` chooses.
        tuned: Whether η may reach min(1/2, 1/A), which learns sooner, and is beyond the theorem.
            Otherwise the cap is the paper's 1/(2mA²), where an action gives at most m signals. On a
            hard game it is also at most 1/(4c²), where c bounds the estimates under uniform play.
    """

    requirements = ESTIMATOR_REQUIREMENTS
    source = "Lattimore and Szepesvári (2020)"
    guarantee = "with tuned=False, against any fixed sequence: √T if easy, and T^(2/3) if hard"
    weighs_by_probability = True
    commit, update, play = commit, _update, _play

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        max_rate: float | None = None,
        rate: float = 1,
        tuned: bool = True,
    ) -> None:
        super().__init__(game, seed)
        actions = max(self.game.n_actions, 2)
        largest = 1 / actions if tuned else self.proved_rate()
        if not (tuned or self.classification.locally_observable):
            largest = min(largest, 1 / (4 * max(1.0, self.fixed_exploration()[2]) ** 2))
        if max_rate is not None:
            largest = min(largest, as_number(max_rate, "max_rate", low=1e-6))
        schedule = record(
            largest_rate=largest, rate_scale=as_scale(rate, "rate"), log_actions=np.log(actions)
        )
        self.state = self.initial_state(largest, schedule)
        self.solve()
