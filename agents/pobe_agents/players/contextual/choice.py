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
from pobe_gym.compiler import subkernel, subroutine
from pobe_gym.contexts.link import ORDERED, UNORDERED
from pobe_gym.contexts.log import NO_LESSON
from pobe_gym.contexts.model import Forecast, lessons_of

_PRICE = 0.9
_OPTIMISM = 0.25  # In standard errors of the ordered score, of which at most 1 counts.
_ROWS_AHEAD, _FIRST_LOOKS = 400.0, 20.0  # Added to the counts whose ratio scales the price.
_PENDING = 0.2  # What a look counts for while its signal has not come.
_PATIENCE = 2.0  # With twice as much, a blind spell lasts √2 times as long.
_LOPSIDED = 400.0  # The ratio of stakes from which the price follows the larger stake.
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
    # For each outcome, take the action that is best for it, and that action's largest regret.
    # `high` and `low` are the greatest and the least of these stakes. `cost` is that of not
    # knowing the outcome, the running mean of `least_regret`. `looks` counts informative actions.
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
        high=-1.0, low=0.0, mean_high=0.0, mean_low=0.0, least_regret=0.0, cost=0.0, rounds=0,
        looks=0, blind_rounds=0, curiosity=float(is_curious), explore=explore,
        breadth=math.sqrt(math.log2(max(game.n_outcomes, 2))) - 1,
        share=float(game.budget.min(initial=1.0)),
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
    status.high, status.low = 0.0, math.inf
    for b in range(regrets.shape[1]):
        stake = math.inf
        for action in range(len(regrets)):
            stake = min(stake, worst[action]) if regrets[action, b] == 0 else stake
        status.high, status.low = max(status.high, stake), min(status.low, stake)


@subkernel
def _slope(at_least: Floats, b: int) -> float:
    """How fast the chance of outcome b rises with the ordered score."""
    return float(at_least[b] * (1 - at_least[b]) - at_least[b + 1] * (1 - at_least[b + 1]))


@subroutine
def _measure_information(choice: Choice, forecast: Forecast) -> None:
    """For each action, Σ_k v_k · (the Fisher information of its signal about score k).

    The scores' flattening is left out, so that a belief that is both wide and far from the truth
    is still put to the test.
    """
    link, signals, information = forecast.link, choice.signals, choice.information
    variances, apart = forecast.fitted.variances, link.families[UNORDERED].share
    in_order = link.families[ORDERED].share * variances[0]
    for action in range(len(information)):
        information[action] = 0.0
    for pair in range(len(signals.actions)):
        likelihood, places = signals.likelihoods[pair], signals.starts[pair : pair + 2]
        chance, slope = 0.0, 0.0
        for place in range(places[0], places[1]):
            b = signals.outcomes[place]
            chance += likelihood[b] * link.by_family[ORDERED, b]
            slope += likelihood[b] * _slope(link.at_least, b)
        gained = in_order * slope**2 / chance
        if apart > 0:
            chances, chance = link.by_family[UNORDERED], 0.0
            for place in range(places[0], places[1]):
                chance += likelihood[signals.outcomes[place]] * chances[signals.outcomes[place]]
            for b in range(len(chances)):
                slope = chances[b] * (likelihood[b] - chance)
                gained += apart * variances[1 + b] * slope**2 / chance
        information[signals.actions[pair]] += gained


@subroutine
def _price(status: Any, high: float, low: float, rows: int, lessons: int) -> float:
    """That of a nat of information, after so many rows and lessons.

    It is larger where mistakes cost more, and where few of the rows have taught anything, since
    each lesson will then serve more decisions. A budget leaves fewer decisions to serve.
    """
    cost = status.cost if status.rounds else low / 2
    looks = lessons + _PENDING * max(status.looks - lessons, 0)
    served = status.share * (rows + _ROWS_AHEAD) / (looks + _FIRST_LOOKS)
    # Where a huge loss is rare, a single one must not end the search.
    ratio = high / low if low else 1.0
    lopsidedness = math.sqrt(1 + ratio**2 / (ratio + _LOPSIDED))
    # While it plays blind it would miss any change, so a look is worth more and more.
    unease = status.blind_rounds**2 / (_PATIENCE * (rows + 100))
    return float(_PRICE * math.sqrt(high * cost * served) * (lopsidedness + unease))


@subroutine
def _add_optimism(choice: Choice, forecast: Forecast, curiosity: float) -> None:
    """Give each informative action the benefit of the doubt against the best blind one.

    Unlike the price, this grows with the row's stakes. Large cases often have features of their
    own, so without it a mistake about them would never be found.
    """
    link, worths, blind = forecast.link, choice.worths, -1
    for action in range(len(worths)):
        if not choice.information[action] > 0 and (blind < 0 or worths[action] > worths[blind]):
            blind = action
    error = link.families[ORDERED].share * math.sqrt(min(forecast.fitted.variances[0], 1.0))
    for action in range(len(worths) if blind >= 0 else 0):
        slope = 0.0
        for b in range(len(link.chances) if choice.information[action] > 0 else 0):
            gap = choice.regrets[action, b] - choice.regrets[blind, b]
            slope += gap * _slope(link.at_least, b)
        worths[action] += min(curiosity, 1.0) * _OPTIMISM * error * abs(slope)


@subroutine
def weigh(
    choice: Choice, forecast: Forecast, stakes: Floats, counts: Any, curiosity: float
) -> None:
    """Set each action's worth for the row of `forecast`. `counts` is the model's status."""
    status, link = choice.status[0], forecast.link
    if len(stakes) or status.high < 0:
        _set_regrets(choice, stakes)
    _measure_information(choice, forecast)
    is_usual = len(stakes) and status.rounds
    high, low = (status.mean_high, status.mean_low) if is_usual else (status.high, status.low)
    price = curiosity * _price(status, high, low, counts.time, counts.lessons)
    price *= 1 + link.families[UNORDERED].share * status.breadth
    status.least_regret = math.inf
    for action in range(len(choice.worths)):
        regret = 0.0
        for b in range(len(link.chances)):
            regret += choice.regrets[action, b] * link.chances[b]
        choice.worths[action] = price * math.log1p(choice.information[action]) / 2 - regret
        status.least_regret = min(status.least_regret, regret)
    _add_optimism(choice, forecast, curiosity)


@subroutine
def choose(choice: Choice, case: Case, mix: Floats) -> None:
    """After `weigh`: put all on the best allowed action, but for the share that `explore` takes."""
    status, chosen, best, rest = choice.status[0], 0, -math.inf, 1.0
    set_prices(choice.prices, case.room)
    for action in range(len(mix)):
        worth = choice.worths[action] - choice.prices.by_action[action]
        if case.allowed[action] and worth > best + 1e-12 * status.high:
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
    status.looks += choice.information[action] > 0
    status.blind_rounds = 0 if choice.information[action] > 0 else status.blind_rounds + 1
    rate = 1 / min(status.rounds, _COST_ROUNDS)
    status.cost += rate * (status.least_regret - status.cost)
    status.mean_high += rate * (status.high - status.mean_high)
    status.mean_low += rate * (status.low - status.mean_low)
    note_case(choice.prices, choice.worths)
