"""How `contextual` chooses: expected reward, plus a price on what the signal would teach.

The price does not depend on the row's stakes, so information is bought where it costs least.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.loop import Case
from pobe_agents.players.contextual.budgeting import Prices, new_prices, note_case, set_prices
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints, record
from pobe_gym.compiler import subroutine
from pobe_gym.contexts.link import ORDERED, UNORDERED
from pobe_gym.contexts.log import NO_LESSON
from pobe_gym.contexts.model import Forecast, lessons_of

P: Any = dict(price=0.65, growth=0.2, patience=2.0, power=1.0, own=0.0, lop=16.0, bud=0.25)  # noqa: C408
_COST_ROUNDS = 1000


class Signals(NamedTuple):
    """The G pairs of an action and a signal that tell something, sorted by action."""

    pair_of: Ints  # (A, S); NO_LESSON where the action's signal tells nothing
    likelihoods: Floats  # (G, B)
    actions: Ints  # (G,)
    starts: Ints  # (G + 1,): where each pair's outcomes start in `outcomes`
    outcomes: Ints  # those under which each pair can happen


class Choice(NamedTuple):
    """What goes into choosing among A actions, for the row that was last weighed."""

    terms: Floats  # (1 + K, A, B): the game's `reward_terms`
    regrets: Floats  # (A, B): how far each action falls short of the best one for each outcome
    signals: Signals
    information: Floats  # (A,)
    worths: Floats  # (A,)
    prices: Prices
    # `stake`: the largest regret of an action worth playing, and `mean_stake` its running mean.
    # `cost`: that of not knowing the outcome, a running mean of `least_regret`.
    status: Any


def signals_of(laws: Floats) -> Signals:
    """The pairs of these laws (A, B, S)."""
    pair_of, likelihoods = lessons_of(laws)
    actions = np.nonzero(pair_of != NO_LESSON)[0]
    likelihoods = likelihoods[: len(actions)]
    starts = np.cumsum([0, *np.count_nonzero(likelihoods, axis=1)])
    outcomes = np.nonzero(likelihoods)[1].copy()
    return Signals(pair_of, likelihoods, actions.copy(), starts, outcomes)


def new_choice(game: Game, *, is_curious: bool, explore: float) -> Choice:
    """The choice of an agent that has made no decision."""
    status = record(
        stake=-1.0, least_stake=0.0, mean_stake=0.0, mean_least_stake=0.0, cost=0.0, least_regret=0.0, rounds=0, blind_rounds=0,
        curiosity=float(is_curious), breadth=math.sqrt(math.log2(max(game.n_outcomes, 2))) - 1,
        explore=explore, **P,
    )  # fmt: skip
    return Choice(
        terms=game.reward_terms.copy(),
        regrets=np.zeros((game.n_actions, game.n_outcomes)),
        signals=signals_of(game.signals),
        information=np.zeros(game.n_actions),
        worths=np.zeros(game.n_actions),
        prices=new_prices(game),
        status=status,
    )


@subroutine
def _set_regrets(choice: Choice, stakes: Floats) -> None:
    regrets, worst = choice.regrets, choice.worths
    for action in range(len(regrets)):
        worst[action] = 0.0
    for b in range(regrets.shape[1]):
        best = -math.inf
        for action in range(len(regrets)):
            regrets[action, b] = choice.terms[0, action, b]
            for k in range(len(stakes)):
                regrets[action, b] += stakes[k] * choice.terms[1 + k, action, b]
            best = max(best, regrets[action, b])
        for action in range(len(regrets)):
            regrets[action, b] = best - regrets[action, b]
            worst[action] = max(worst[action], regrets[action, b])
    status = choice.status[0]
    status.stake, status.least_stake = 0.0, math.inf  # An action that is never best sets no scale.
    for b in range(regrets.shape[1]):
        least = math.inf
        for action in range(len(regrets)):
            least = min(least, worst[action]) if regrets[action, b] == 0 else least
        status.stake, status.least_stake = max(status.stake, least), min(status.least_stake, least)


@subroutine
def _measure_information(choice: Choice, forecast: Forecast) -> None:
    """For each action, Σ_k v_k · (the Fisher information of its signal about score k).

    Flattening is undone by half, so that a belief that is both wide and far from the truth is
    still put to the test. Doubt about drift counts less, as what is learnt of it does not last.
    """
    link, signals, information = forecast.link, choice.signals, choice.information
    ordered, unordered = link.families[ORDERED], link.families[UNORDERED]
    variances, power = forecast.fitted.variances, choice.status[0].power
    in_order, apart = ordered.share * variances[0] ** power, unordered.share
    for action in range(len(information)):
        information[action] = 0.0
    for pair in range(len(signals.actions)):
        likelihood, places = signals.likelihoods[pair], signals.starts[pair : pair + 2]
        chance, slope = 0.0, 0.0
        for place in range(places[0], places[1]):
            b = signals.outcomes[place]
            low, high = link.at_least[b], link.at_least[b + 1]
            chance += likelihood[b] * link.by_family[ORDERED, b]
            slope += likelihood[b] * (low * (1 - low) - high * (1 - high))
        gained = in_order * slope**2 / chance
        if apart > 0:
            chances, chance = link.by_family[UNORDERED], 0.0
            for place in range(places[0], places[1]):
                chance += likelihood[signals.outcomes[place]] * chances[signals.outcomes[place]]
            for b in range(len(chances)):
                slope = chances[b] * (likelihood[b] - chance)
                gained += apart * variances[1 + b] ** power * slope**2 / chance
        information[signals.actions[pair]] += gained


@subroutine
def weigh(choice: Choice, forecast: Forecast, stakes: Floats, rows: int, curiosity: float) -> None:
    """Set each action's worth for the row of `forecast`, after so many `rows` in all."""
    status, link = choice.status[0], forecast.link
    if len(stakes) or status.stake < 0:
        _set_regrets(choice, stakes)
    _measure_information(choice, forecast)
    high, low = status.mean_stake, status.mean_least_stake
    if not (status.rounds and len(stakes)):
        high, low = status.stake, status.least_stake
    cost = status.cost if status.rounds else low / 2
    price = status.price * curiosity * math.sqrt(high * cost) * (rows + 100) ** status.growth
    price *= choice.prices.status[0].scarcity ** status.bud
    price *= (status.stake / high) ** status.own if high else 1.0
    price *= 1 + link.families[UNORDERED].share * status.breadth
    # While it plays blind it would miss any change, so a look is worth more and more.
    lopsidedness = math.sqrt(max(high / low - status.lop, 4) / 4) if low else 1.0
    price *= lopsidedness + status.blind_rounds**2 / (status.patience * (rows + 100))
    status.least_regret = math.inf
    for action in range(len(choice.worths)):
        regret = 0.0
        for b in range(len(link.chances)):
            regret += choice.regrets[action, b] * link.chances[b]
        choice.worths[action] = price * math.log1p(choice.information[action]) / 2 - regret
        status.least_regret = min(status.least_regret, regret)


@subroutine
def choose(choice: Choice, case: Case, mix: Floats) -> None:
    """After `weigh`: put all on the best allowed action, but for the share that `explore` takes."""
    status, chosen, best, rest = choice.status[0], 0, -math.inf, 1.0
    set_prices(choice.prices, case.room)
    for action in range(len(mix)):
        worth = choice.worths[action] - choice.prices.by_action[action]
        if case.allowed[action] and worth > best + 1e-12 * status.stake:
            chosen, best = action, worth
        mix[action] = 0.0
    if status.explore:
        for action in choice.signals.actions:
            if case.allowed[action] and not mix[action]:
                mix[action], rest = status.explore, rest - status.explore
    mix[chosen] += max(rest, 0.0)


@subroutine
def note_decision(choice: Choice, action: int) -> None:
    """Count the row that was last weighed, on which `action` was taken."""
    status = choice.status[0]
    status.rounds += 1
    status.cost += (status.least_regret - status.cost) / min(status.rounds, _COST_ROUNDS)
    status.mean_stake += (status.stake - status.mean_stake) / min(status.rounds, _COST_ROUNDS)
    status.mean_least_stake += (status.least_stake - status.mean_least_stake) / min(
        status.rounds, _COST_ROUNDS
    )
    status.blind_rounds = 0 if choice.information[action] > 0 else status.blind_rounds + 1
    note_case(choice.prices, choice.worths)
