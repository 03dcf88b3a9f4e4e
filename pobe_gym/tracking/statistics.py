"""Observations made of counts: the last round, and frequencies by action."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import routine
from pobe_gym.games import Game
from pobe_gym.games.families import GameStack
from pobe_gym.inputs.checks import as_number
from pobe_gym.limits import check_copies_size
from pobe_gym.tracking.base import Tracker


class _LastRound(NamedTuple):
    n_actions: int
    n_signals: int
    observed: NDArray[np.float32]  # (N, S + 1 + A + 1)


@routine
def _mark_last_round(state: _LastRound, actions: Ints, signals: Ints, _: Floats) -> None:
    for copy in range(len(actions)):
        heard, observed = actions[copy] >= 0, state.observed[copy]
        for place in range(len(observed)):
            observed[place] = 0
        observed[signals[copy] if heard else state.n_signals] = 1
        observed[state.n_signals + 1 + (actions[copy] if heard else state.n_actions)] = 1


class LastRound(Tracker):
    """Observes the last signal and action, one-hot; S and A stand for "none yet"."""

    def __init__(self, game: Game, count: int) -> None:
        observed = np.zeros((count, game.n_signals + game.n_actions + 2), dtype=np.float32)
        state = _LastRound(game.n_actions, game.n_signals, observed)
        super().__init__(count, _mark_last_round, state, [observed], observed)


class _Frequencies(NamedTuple):
    """A pair is an action with a signal that it can give. Half 1 is the discounted one."""

    discount: float
    pair_of: Ints  # (A, S)
    first_pair: Ints  # (A + 1,): where each action's pairs start
    prior: Floats  # (1 or N, pairs): the signal's chance against a uniform opponent
    plays: Floats  # (N, 2, A)
    heard: Floats  # (N, 2, pairs)
    observed: NDArray[np.float32]  # (N, 2·(2A + pairs))


@routine
def _count_frequencies(state: _Frequencies, actions: Ints, signals: Ints, _: Floats) -> None:
    plays, heard, observed = state.plays, state.heard, state.observed
    n_actions, n_pairs = plays.shape[2], heard.shape[2]
    for copy in range(len(actions)):
        played, prior = actions[copy], state.prior[min(copy, len(state.prior) - 1)]
        if played >= 0:
            for action in range(n_actions):
                plays[copy, 1, action] *= state.discount
            for pair in range(n_pairs):
                heard[copy, 1, pair] *= state.discount
            for half in range(2):
                plays[copy, half, played] += 1
                heard[copy, half, state.pair_of[played, signals[copy]]] += 1
        for half in range(2):
            start, rounds = half * (2 * n_actions + n_pairs), 0.0
            for action in range(n_actions):
                rounds += plays[copy, half, action]
            per_round = 1 / max(rounds, 1.0)
            for action in range(n_actions):
                per_play = 1 / (1 + plays[copy, half, action])
                observed[copy, start + action] = plays[copy, half, action] * per_round
                observed[copy, start + n_actions + action] = np.sqrt(np.float32(per_play))
                for pair in range(state.first_pair[action], state.first_pair[action + 1]):
                    frequency = (heard[copy, half, pair] + prior[pair]) * per_play
                    observed[copy, start + 2 * n_actions + pair] = frequency


class Frequencies(Tracker):
    """Observes counts and signal frequencies by action, over the episode and the recent past.

    Each of the two halves holds every action's share of the rounds, then 1/√(1 + its count),
    then the frequency of each signal that it can give, with one pseudo-round against a uniform
    opponent. The recent past discounts by 1 − 1/`memory` a round. Where the game `varies`, every
    signal counts as possible, so that each entry keeps its meaning.
    """

    def __init__(self, game: Game, count: int, memory: float, *, varies: bool = False) -> None:
        discount = 1 - 1 / as_number(memory, "memory", low=1)
        prior = game.signals.mean(axis=1)
        possible = (prior > 0) | varies
        first_pair = np.append(0, possible.sum(axis=1).cumsum())
        n_actions, n_pairs = game.n_actions, int(first_pair[-1])
        check_copies_size(count, 32 * n_actions + 24 * n_pairs, "this game's signal statistics")
        pair_of = possible.cumsum().reshape(possible.shape) - 1
        plays, heard = np.zeros((count, 2, n_actions)), np.zeros((count, 2, n_pairs))
        observed = np.zeros((count, 4 * n_actions + 2 * n_pairs), dtype=np.float32)
        self._priors = np.tile(prior[possible], (count if varies else 1, 1))
        state = _Frequencies(discount, pair_of, first_pair, self._priors, plays, heard, observed)
        super().__init__(count, _count_frequencies, state, [plays, heard, observed], observed)

    def _take_games(self, copies: Ints, games: GameStack) -> None:
        self._priors[copies] = games.signals[copies].mean(axis=2).reshape(len(copies), -1)
        self._refresh()
