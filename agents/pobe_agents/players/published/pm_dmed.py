"""PM-DMED: explore each action at the rate that the asymptotic lower bound demands."""

from typing import NamedTuple

import numpy as np

from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.published.dmed_programs import exploration_rates, likeliest_mix
from pobe_agents.players.published.specialist import Specialist
from pobe_gym.arrays import Bools, Floats
from pobe_gym.checks import as_number
from pobe_gym.games import GameLike

_GROWTH = 1.2
_TIE = 1e-4
_ALWAYS = 1e30  # The rate of an action that is nominated in every round.


class DMEDState(NamedTuple):
    mix: Floats
    forced: float  # k₀
    counts: Floats  # (A, S)
    plays: Floats  # (A,)
    due: Floats  # (A,): the plays at which the programs are solved again
    rates: Floats  # (A,): r
    current: Bools  # (A,): the list being played
    upcoming: Bools  # (A,)


@kernel
def _nominate(state: DMEDState) -> None:
    """Steps 3 to 5. The current list is played in random order."""
    logarithm, waiting = np.log(max(state.plays.sum(), 2.0)), 0
    least = state.forced * np.sqrt(logarithm)
    for action in range(len(state.mix)):
        wanted = state.plays[action] < max(least, state.rates[action] * logarithm)
        state.upcoming[action] |= wanted and not state.current[action]
        waiting += state.current[action]
    if not waiting:
        for action in range(len(state.mix)):
            state.current[action], state.upcoming[action] = state.upcoming[action], False
            waiting += state.current[action]
    for action in range(len(state.mix)):
        state.mix[action] = state.current[action] / waiting


@kernel
def _update(state: DMEDState, action: int, signal: int, reward: float, outcome: int) -> bool:
    state.counts[action, signal] += 1
    state.plays[action] += 1
    state.current[action] = False
    if state.plays[action] >= state.due[action]:
        return True
    _nominate(state)
    return False


@kernel
def _play(state: DMEDState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class PMDMED(Specialist):
    """Plays the likeliest best action, and each other until it has had r_a·ln t rounds.

    Every action also gets forced·√(ln t) rounds. The estimate and the rates are solved again
    whenever an action's count has grown by a fifth. At a tie every action is nominated.
    """

    source = "Komiyama, Honda and Nakagawa (2015)"
    guarantee = "against stationary opponents, a variant matches the ln T lower bound"
    update, play = _update, _play

    def __init__(self, game: GameLike, seed: int | None = None, forced: float = 1) -> None:
        super().__init__(game, seed)
        actions = self.game.n_actions
        self.state = DMEDState(
            mix=np.full(actions, 1 / actions),
            forced=as_number(forced, "forced", low=0),
            counts=np.zeros((actions, self.game.n_signals)),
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
            state.due[:] = np.maximum(_GROWTH * state.plays, state.plays + 2)
            state.rates[:] = self._rates()
        _nominate(state)

    def _rates(self) -> Floats:
        pareto = self.classification.pareto
        # One pseudo-count for each possible signal keeps the logarithms finite.
        q = likeliest_mix(self.laws, self.state.counts + self.laws.any(axis=2))
        best, *rivals = sorted(pareto, key=lambda action: self.losses[action] @ q)
        if rivals and (self.losses[rivals[0]] - self.losses[best]) @ q < _TIE:
            return np.full(len(self.losses), _ALWAYS)
        rates = exploration_rates(self.losses, self.laws, q, best, rivals)
        rates[best] = _ALWAYS
        return rates
