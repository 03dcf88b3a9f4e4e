"""PM-DMED: explore each action at the rate that the asymptotic lower bound demands."""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.fit import Limit
from pobe_agents.players.published.base import (
    ENTRIES,
    OUTCOMES,
    ObservableGameAgent,
    not_hopeless,
    pareto_actions,
)
from pobe_agents.players.published.dmed_programs import exploration_rates, likeliest_mix
from pobe_agents.players.published.late_signals import (
    Ticket,
    close_round,
    is_logged,
    new_clock,
    new_ticket,
    open_round,
)
from pobe_agents.players.published.tuning import as_scale
from pobe_gym import Game
from pobe_gym.arrays import Bools, Floats
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number

_GROWTH = 2.0  # Of an action's signals between two solves. More solves did not lower the regret.
_TIE = 1e-4  # Of two actions' largest difference. Closer than this, the rates diverge.
_ALWAYS = 1e30  # The rate of an action that is nominated in every round.


class DMEDState(NamedTuple):
    mix: Floats
    ticket: Ticket
    clock: Any
    forced: float  # k₀
    costs: Floats  # (A,)
    counts: Floats  # (A, S)
    heard: Floats  # (A,)
    plays: Floats  # (A,): with those whose signals have not come
    due: Floats  # (A,): the signals at which the programs are solved again
    rates: Floats  # (A,): r
    current: Bools  # (A,): the list being played
    upcoming: Bools  # (A,)


@kernel
def _nominate(state: DMEDState) -> None:
    """Nominate each action with n_a < max(k₀√ln t, r_a·ln t), and play the list in random order.

    Of an action's plays, n_a counts the share that the signals so far suggest will be heard.
    A dear action waits while it has cost more than never learning could.
    """
    clock, waiting = state.clock[0], 0
    logarithm, share_heard = np.log(max(clock.rounds, 2.0)), clock.heard / clock.rounds
    least = state.forced * np.sqrt(logarithm)
    for action in range(len(state.mix)):
        count = max(state.heard[action], share_heard * state.plays[action])
        wanted = count < max(least, state.rates[action] * logarithm)
        affordable = state.plays[action] * state.costs[action] <= clock.rounds
        state.upcoming[action] |= wanted and affordable and not state.current[action]
        waiting += state.current[action]
    if not waiting:
        for action in range(len(state.mix)):
            state.current[action], state.upcoming[action] = state.upcoming[action], False
            waiting += state.current[action]
    if not waiting:  # Nothing has been solved yet.
        for action in range(len(state.mix)):
            state.current[action] = state.costs[action] == 1
            waiting += state.current[action]
    for action in range(len(state.mix)):
        state.mix[action] = state.current[action] / waiting


@kernel
def _strike_off(state: DMEDState, action: int) -> None:
    state.plays[action] += 1
    state.current[action] = False


@kernel
def _commit(state: DMEDState, action: int) -> None:
    open_round(state, action)
    _strike_off(state, action)
    if state.clock[0].late or state.clock[0].rounds == 1:
        _nominate(state)


@kernel
def _update(state: DMEDState, action: int, signal: int, reward: float, outcome: int) -> bool:
    if is_logged(state):
        _strike_off(state, action)
    close_round(state)
    state.counts[action, signal] += 1
    state.heard[action] += 1
    if state.heard[action] >= state.due[action]:
        return True
    _nominate(state)
    return False


@kernel
def _play(state: DMEDState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(_commit, _update, state, arena, start, stop)


def _program_size(game: Game) -> int:
    return game.rewards.size * pareto_actions(game) * int(game.signals.any(axis=1).sum())


_WORK = Limit(
    "actions × outcomes × Pareto-optimal actions × the signals of all actions",
    _program_size,
    2 * 10**6,
)


class PMDMED(ObservableGameAgent):
    """Explores at the rates of the asymptotic lower bound; for stationary opponents.

    It plays the likeliest best action, and each other until it has had exploration·r_a·ln t
    rounds, and at least forced·√(ln t). The estimate and the rates are solved again whenever an
    action's count has doubled. At a tie every action is nominated.
    """

    requirements = ENTRIES, OUTCOMES, _WORK, not_hopeless
    source = "Komiyama, Honda and Nakagawa (2015)"
    guarantee = "against stationary opponents, a variant matches the ln T lower bound"
    commit, update, play = _commit, _update, _play

    def __init__(
        self, game: GameLike, seed: int | None = None, forced: float = 1, exploration: float = 1
    ) -> None:
        super().__init__(game, seed)
        actions = self.game.n_actions
        self._exploration = as_scale(exploration, "exploration")
        self.state = DMEDState(
            mix=np.full(actions, 1 / actions),
            ticket=new_ticket(),
            clock=new_clock(),
            forced=as_number(forced, "forced", low=0),
            costs=self.costs,
            counts=np.zeros((actions, self.game.n_signals)),
            heard=np.zeros(actions),
            plays=np.zeros(actions),
            due=np.ones(actions),
            rates=np.zeros(actions),
            current=np.ones(actions, dtype=bool),
            upcoming=np.zeros(actions, dtype=bool),
        )

    def solve(self) -> None:
        """Estimate q, solve for the rates, and nominate."""
        state = self.state
        if state.plays.all():
            state.due[:] = np.maximum(_GROWTH * state.heard, state.heard + 2)
            state.rates[:] = self._rates()
        _nominate(state)

    def _rates(self) -> Floats:
        pareto = self.classification.pareto
        # One pseudo-count for each possible signal keeps the logarithms finite.
        q = likeliest_mix(self.laws, self.state.counts + self.laws.any(axis=2))
        best, *rivals = sorted(pareto, key=lambda action: self.losses[action] @ q)
        differences = self.losses[rivals] - self.losses[best]
        if (differences @ q < _TIE * np.abs(differences).max(axis=1)).any():
            return np.full(len(self.losses), _ALWAYS)
        rates = self._exploration * exploration_rates(self.losses, self.laws, q, best, rivals)
        rates[best] = _ALWAYS
        return rates
