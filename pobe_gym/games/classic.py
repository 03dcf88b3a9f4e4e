"""The field's standard games. Those stated in losses have rewards = −losses."""

import itertools
from collections.abc import Sequence

import numpy as np

from pobe_gym.arrays import Ints
from pobe_gym.errors import InputError
from pobe_gym.games.game import Game
from pobe_gym.inputs.checks import as_count, as_number, as_rows, shown
from pobe_gym.limits import MAX_ACTIONS, MAX_OUTCOMES, check_game_size


def apple_tasting() -> Game:
    """Sell an apple or taste it; only tasting shows whether it was rotten.

    Source: Helmbold, Littlestone and Long (2000).
    """
    return Game.from_feedback(
        [["nothing", "nothing"], ["rotten", "good"]],
        losses=[[1, 0], [0, 1]],
        name="Apple tasting",
        actions=["sell", "taste"],
        outcomes=["rotten", "good"],
    )


def label_efficient() -> Game:
    """Guess a label unseen, or give up the round to see it.

    Source: Cesa-Bianchi, Lugosi and Stoltz (2005).
    """
    return Game.from_feedback(
        [["ham", "spam"], ["nothing"] * 2, ["nothing"] * 2],
        losses=[[1, 1], [0, 1], [1, 0]],
        name="Label efficient",
        actions=["ask", "guess ham", "guess spam"],
        outcomes=["ham", "spam"],
    )


def dynamic_pricing(prices: int = 5, cost: float = 2) -> Game:
    """Post a price and see only whether it sold; lose the money left on the table, or `cost`.

    Source: Kleinberg and Leighton (2003), in the losses of Bartók, Zolghadr and Szepesvári (2012).
    """
    return _pricing("Dynamic pricing", prices, cost, by_revenue=False)


def dynamic_pricing_revenue(prices: int = 5, cost: float = 2) -> Game:
    """Post a price from 1 up; earn it if it sells, and otherwise lose `cost`.

    Source: Kleinberg and Leighton (2003), where the cost is 0.
    """
    return _pricing("Dynamic pricing by revenue", prices, cost, by_revenue=True)


def costly_pennies(cost: float = 1) -> Game:
    """Match a hidden penny, or pay `cost` to see it: easy up to a cost of 1/2, and hard above.

    Source: Lattimore and Szepesvári (2020).
    """
    return Game.from_feedback(
        [["nothing"] * 2, ["nothing"] * 2, ["heads", "tails"]],
        losses=[[0, 1], [1, 0], [as_number(cost, "cost")] * 2],
        name="Costly pennies",
        actions=["heads", "tails", "look"],
        outcomes=["heads", "tails"],
    )


def blind_pennies() -> Game:
    """Match a penny and never see it: the simplest hopeless game.

    Source: the hopeless class of Bartók, Foster, Pál, Rakhlin and Szepesvári (2014).
    """
    return Game.from_feedback(
        [["nothing"] * 2] * 2,
        losses=[[0, 1], [1, 0]],
        name="Blind pennies",
        actions=["heads", "tails"],
        outcomes=["heads", "tails"],
    )


def bartok() -> Game:
    """An easy 3×3 game in which each action watches an outcome that it does not win on.

    Source: Bartók, Zolghadr and Szepesvári (2012).
    """
    return Game.from_feedback(np.eye(3), losses=[[1, 1, 0], [0, 1, 1], [1, 0, 1]], name="Bartók")


def bernoulli_bandit(arms: int = 3) -> Game:
    """Pull an arm and see its reward; an outcome lists every arm's 0 or 1.

    Source: Auer, Cesa-Bianchi, Freund and Schapire (2002), with rewards of 0 and 1.
    """
    payouts, outcomes = _payouts(arms)
    actions = [f"arm {arm}" for arm in range(1, len(payouts) + 1)]
    return Game.from_feedback(
        payouts, payouts, name="Bernoulli bandit", actions=actions, outcomes=outcomes
    )


def dueling_bandit(arms: int = 3) -> Game:
    """Pull two arms, earn their mean, and see only which did better.

    Source: Gajane, Urvoy and Clérot (2015).
    """
    payouts, outcomes = _payouts(arms)
    first, second = np.triu_indices(len(payouts))
    return Game.from_feedback(
        payouts[first] - payouts[second],
        losses=1 - (payouts[first] + payouts[second]) / 2,
        name="Dueling bandit",
        actions=[f"{i + 1} v {j + 1}" for i, j in zip(first, second, strict=True)],
        outcomes=outcomes,
    )


def feedback_graph(edges: Sequence[Sequence[int]] = ((0, 1), (1, 2), (2, 0))) -> Game:
    """Pull an arm, and see the rewards of the arms to which it has an edge.

    Arms are numbered from 0, and the edge [i, j] shows arm j to whoever pulls arm i. An arm shows
    its own reward only if it has the edge [i, i]. The signal lists the 0 or 1 of each arm shown.

    Source: Alon, Cesa-Bianchi, Dekel and Koren (2015), with rewards of 0 and 1.
    """
    rows = as_rows(edges, "edges")
    if len(rows[0]) != 2:
        raise InputError(f"each of the edges must be a pair of arms, not {shown(rows[0])}")
    pairs = {tuple(as_count(arm, "an arm in edges", low=0) for arm in row) for row in rows}
    payouts, outcomes = _payouts(1 + max(map(max, pairs)))
    arms = range(len(payouts))
    shown_by = [sorted(seen for pulled, seen in pairs if pulled == arm) for arm in arms]
    check_game_size(len(arms), len(outcomes), 2 ** max(map(len, shown_by)))
    return Game.from_feedback(
        [["".join(bits[j] for j in seen) or "nothing" for bits in outcomes] for seen in shown_by],
        payouts,
        name="Feedback graph",
        actions=[f"arm {arm}" for arm in arms],
        outcomes=outcomes,
    )


def monitoring(tolerance: float = 0.1) -> Game:
    """Verify a classifier's prediction at a cost of 1, or pass it and lose 1/`tolerance` if wrong.

    So verifying pays exactly where the classifier's error rate is above `tolerance`.

    Source: the τ-detection game of Heuillet, Ahmad and Durand (2024).
    """
    return Game.from_feedback(
        [["error", "correct"], ["nothing", "nothing"]],
        losses=[[1, 1], [1 / as_number(tolerance, "tolerance", 1e-12, 1), 0]],
        name="Monitoring",
        actions=["verify", "pass"],
        outcomes=["error", "correct"],
    )


def full_information(actions: int = 3) -> Game:
    """Guess the outcome, and see it whatever the guess.

    Source: Hannan (1957).
    """
    size = as_count(actions, "actions")
    check_game_size(size, size, size)
    return Game(np.eye(size), np.tile(np.eye(size), (size, 1, 1)), name="Full information")


def _pricing(name: str, prices: int, cost: float, *, by_revenue: bool) -> Game:
    levels = np.arange(1, as_count(prices, "prices", high=MAX_ACTIONS) + 1)
    price, valuation = levels[:, None], levels[None, :]
    sold = price <= valuation
    return Game(
        np.where(sold, price if by_revenue else price - valuation, -as_number(cost, "cost")),
        np.stack([sold, ~sold], axis=2),
        name=name,
        actions=[f"price {level}" for level in levels],
        outcomes=[f"valuation {level}" for level in levels],
        signal_names=["sold", "unsold"],
    )


def _payouts(arms: int) -> tuple[Ints, list[str]]:
    """Each arm's reward in each of the 2^arms outcomes, (arms, B), and the outcomes' names."""
    count = as_count(arms, "arms (there are 2^arms outcomes)", high=MAX_OUTCOMES.bit_length() - 1)
    patterns = list(itertools.product((0, 1), repeat=count))
    return np.array(patterns).T, ["".join(map(str, pattern)) for pattern in patterns]
