"""Everyday decisions, with their costs as arguments. They are meant for tables of cases."""

import numpy as np

from pobe_gym.games.game import Game
from pobe_gym.inputs.checks import as_count, as_number
from pobe_gym.limits import MAX_ACTIONS, check_game_size


def loan(gain: float = 1, loss: float = 3) -> Game:
    """Lend or refuse: a loan earns `gain` or loses `loss`, and a refusal never shows which.

    Source: apple tasting (Helmbold, Littlestone and Long 2000), with a lender's costs.
    """
    return Game.from_feedback(
        [["nothing", "nothing"], ["repaid", "default"]],
        [[0, 0], [as_number(gain, "gain", low=0), -as_number(loss, "loss", low=0)]],
        name="Loan",
        actions=["refuse", "lend"],
        outcomes=["repaid", "default"],
    )


def audit(cost: float = 1, missed: float = 5, wronged: float = 5) -> Game:
    """Accept or reject a claim unseen, or pay `cost` for an audit that shows whether it is fraud.

    Accepting a fraud loses `missed`, and rejecting an honest claim loses `wronged`.

    Source: label efficient prediction (Cesa-Bianchi, Lugosi and Stoltz 2005), with such costs.
    """
    cost = as_number(cost, "cost", low=0)
    missed, wronged = as_number(missed, "missed", low=0), as_number(wronged, "wronged", low=0)
    return Game.from_feedback(
        [["nothing", "nothing"], ["nothing", "nothing"], ["honest", "fraud"]],
        losses=[[0, missed], [wronged, 0], [cost, cost]],
        name="Audit",
        actions=["accept", "reject", "audit"],
        outcomes=["honest", "fraud"],
    )


def newsvendor(levels: int = 5, price: float = 2, cost: float = 1) -> Game:
    """Stock 0 to levels − 1 units at `cost` each, and see what sells at `price`, not the demand.

    Source: Besbes and Muharremoglu (2013), on demand that is censored by the stock.
    """
    levels = as_count(levels, "levels", low=2, high=MAX_ACTIONS)
    check_game_size(levels, levels, levels)
    stock, demand = np.indices((levels, levels))
    sold = np.minimum(stock, demand)
    return Game(
        as_number(price, "price", low=0) * sold - as_number(cost, "cost", low=0) * stock,
        np.eye(levels)[sold],
        name="Newsvendor",
        actions=[f"stock {level}" for level in range(levels)],
        outcomes=[f"demand {level}" for level in range(levels)],
        signal_names=[f"sold {level}" for level in range(levels)],
    )
