"""The default agent for streams with contexts.

It models the outcome, not the reward, so every signal teaches it about every action. It plays the
action with the best sum of expected reward and a price on what the action's signal would teach.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.loop import Arena, play_contexts
from pobe_agents.players.contextual.base import ContextAgent
from pobe_agents.players.contextual.explaining import chances_for, column_shares
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import BoundKernel, subroutine
from pobe_gym.contexts.features import take_row
from pobe_gym.contexts.learning import advance, learn, review
from pobe_gym.contexts.model import (
    ORDERED,
    UNORDERED,
    Forecast,
    Model,
    foresee,
    new_forecast,
    new_model,
)

_PRICE, _PRICE_GROWTH = 0.85, 0.2
_COST_ROUNDS = 1000
_PATIENCE = 4.0


class Signals(NamedTuple):
    """The G pairs of an action and a signal that tell something, sorted by action."""

    pair_of: Ints  # (A, S); −1 where the signal tells nothing
    likelihoods: Floats  # (G, B)
    actions: Ints  # (G,)
    starts: Ints  # (G + 1,): where each pair's outcomes start in `outcomes`
    outcomes: Ints  # those under which each pair can happen


class Ticket(NamedTuple):
    row: Floats  # (2C,)
    decision: Floats  # (1,): its number


class State(NamedTuple):
    mix: Floats
    ticket: Ticket
    model: Model
    forecast: Forecast
    regrets: Floats  # (A, B): how far each action falls short of the best one for each outcome
    signals: Signals
    information: Floats  # (A,)
    # The `stakes`: the largest regret of an action worth playing. The `cost` of not knowing the
    # outcome: a running mean of `least_regret`. The decision that `forecast` is still true for.
    status: Any


def _signals_of(laws: Floats) -> Signals:
    tells = np.ptp(laws, axis=1) > 0
    actions, signals = np.nonzero(tells)
    pair_of = np.full(tells.shape, -1)
    pair_of[actions, signals] = np.arange(len(actions))
    likelihoods = np.ascontiguousarray(laws[actions, :, signals])
    starts = np.cumsum([0, *np.count_nonzero(likelihoods, axis=1)])
    outcomes = np.nonzero(likelihoods)[1].copy()
    return Signals(pair_of, likelihoods, actions.copy(), starts, outcomes)


@subroutine
def _measure_information(state: State) -> None:
    """For each action, Σ_k v_k · (the Fisher information of its signal about score k).

    Flattening is undone by half, so that a belief that is both wide and far from the truth is
    still put to the test.
    """
    forecast, signals, information = state.forecast, state.signals, state.information
    ordered, unordered = forecast.families[ORDERED], forecast.families[UNORDERED]
    in_order = ordered.share * ordered.slope**2 / math.sqrt(ordered.flattening)
    apart = unordered.share * unordered.slope**2 / math.sqrt(unordered.flattening)
    for action in range(len(information)):
        information[action] = 0.0
    for pair in range(len(signals.actions)):
        likelihood, places = signals.likelihoods[pair], signals.starts[pair : pair + 2]
        chance, slope = 0.0, 0.0
        for place in range(places[0], places[1]):
            b = signals.outcomes[place]
            low, high = forecast.at_least[b], forecast.at_least[b + 1]
            chance += likelihood[b] * forecast.by_family[ORDERED, b]
            slope += likelihood[b] * (low * (1 - low) - high * (1 - high))
        gained = in_order * forecast.variances[0] * slope**2 / chance
        if apart > 0:
            chances, chance = forecast.by_family[UNORDERED], 0.0
            for place in range(places[0], places[1]):
                chance += likelihood[signals.outcomes[place]] * chances[signals.outcomes[place]]
            for b in range(len(chances)):
                slope = chances[b] * (likelihood[b] - chance)
                gained += apart * forecast.variances[1 + b] * slope**2 / chance
        information[signals.actions[pair]] += gained


@subroutine
def _look(state: State, cells: Floats) -> None:
    model, forecast, status = state.model, state.forecast, state.status[0]
    take_row(model.features, cells, state.ticket.row)
    foresee(model, state.ticket.row, forecast)
    _measure_information(state)
    rounds = model.features.status[0].rows
    price = _PRICE * math.sqrt(status.stakes * status.cost) * (rounds + 100) ** _PRICE_GROWTH
    price *= 1 + forecast.families[UNORDERED].share * status.breadth
    # While it plays blind it would miss any change, so a look is worth more and more.
    price *= 1 + status.blind_rounds**2 / (_PATIENCE * (rounds + 100))
    choice, best, least = 0, -math.inf, math.inf
    for action in range(len(state.mix)):
        regret = 0.0
        for b in range(len(forecast.chances)):
            regret += state.regrets[action, b] * forecast.chances[b]
        worth = price * status.curiosity * math.log1p(state.information[action]) / 2 - regret
        if worth > best + 1e-12 * status.stakes:
            choice, best = action, worth
        state.mix[action], least = 0.0, min(least, regret)
    state.mix[choice], status.least_regret = 1.0, least


@subroutine
def _commit(state: State, action: int) -> None:
    status = state.status[0]
    advance(state.model, state.ticket.row, state.forecast)
    rounds = state.model.features.status[0].rows
    status.cost += (status.least_regret - status.cost) / min(rounds, _COST_ROUNDS)
    status.blind_rounds = 0 if state.information[action] > 0 else status.blind_rounds + 1
    state.ticket.decision[0] = status.foreseen = rounds


@subroutine
def _update(state: State, action: int, signal: int, reward: float, outcome: int) -> bool:
    ticket, status, pair_of = state.ticket, state.status[0], state.signals.pair_of
    pair = pair_of[action, signal] if outcome < 0 else pair_of[0, outcome]
    if pair < 0:
        return False
    if ticket.decision[0] != status.foreseen:
        foresee(state.model, ticket.row, state.forecast)
    status.foreseen = -1
    return learn(state.model, ticket.row, state.signals.likelihoods[pair], state.forecast)


@subroutine
def _play(state: State, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_contexts(_look, _commit, _update, state, arena, start, stop)


class ContextualLearner(ContextAgent):
    """The default for tables: learns the outcome's law from the row, and prices information."""

    source = "this library; the filter is assumed-density filtering (Opper 1998)"
    guarantee = "none; the manual measures it on real tables"

    look, commit, update, play = _look, _commit, _update, _play

    def new_state(self, columns: int) -> State:
        game = self.game
        model = new_model(columns, game.n_outcomes)
        regrets = game.rewards.max(axis=0) - game.rewards
        # An action that is best for no outcome sets no scale, however ruinous it is.
        best_for = np.where(regrets == 0, regrets.max(axis=1)[:, None], np.inf)
        stakes = float(best_for.min(axis=0).max())
        return State(
            mix=np.eye(game.n_actions)[regrets.mean(axis=1).argmin()].copy(),
            ticket=Ticket(np.zeros(2 * columns), np.zeros(1)),
            model=model,
            forecast=new_forecast(model),
            regrets=regrets,
            signals=_signals_of(self._signal_laws(game)),
            information=np.zeros(game.n_actions),
            status=record(
                stakes=stakes,
                cost=stakes / 2,
                least_regret=0.0,
                curiosity=float(not self.privileged),
                breadth=math.sqrt(math.log2(max(game.n_outcomes, 2))) - 1,
                blind_rounds=0,
                foreseen=-1,
            ),
        )

    def solve(self) -> None:
        """Review the priors."""
        BoundKernel(review, self.state.model, self.state.forecast).call()

    def _signal_laws(self, game: Game) -> Floats:
        return game.signals

    def probabilities(self, context: Any = None) -> dict[str, float]:
        """What it believes for a row: each outcome's probability, by name. It learns nothing."""
        cells = self._reader.cells(context) if self._reader else np.zeros(0)
        chances = chances_for(self.state.model, cells)
        return dict(zip(self.game.outcome_names, chances.tolist(), strict=True))

    def importance(self) -> dict[str, float]:
        """Each column's share in what it predicts, largest first.

        A column counts by how far the probabilities move, on the first rows that it learnt
        from, when that column's values are passed round among those rows.
        """
        shares = dict(zip(self.columns, column_shares(self.state.model).tolist(), strict=True))
        return dict(sorted(shares.items(), key=lambda item: -item[1]))


class FullInformationLearner(ContextualLearner):
    """A reference for tables: the model of `contextual`, told every outcome after its round."""

    privileged = needs_outcome = True

    def _signal_laws(self, game: Game) -> Floats:
        return np.eye(game.n_outcomes)[None]
