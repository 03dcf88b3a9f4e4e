"""Everyday decisions, with their costs as arguments. They are meant for tables of cases."""

from collections.abc import Mapping

import numpy as np

from pobe_gym.errors import InputError
from pobe_gym.games.formulas import scaled, write_formula
from pobe_gym.games.game import Game
from pobe_gym.games.rewards import read_reward
from pobe_gym.inputs.checks import as_count, as_number, shown
from pobe_gym.limits import MAX_ACTIONS, check_game_size


def loan(
    gain: float | str = 1, loss: float | str = 3, budget: Mapping[str, float] | None = None
) -> Game:
    """Lend or refuse: a loan earns `gain` or loses `loss`, and a refusal never shows which.

    Each amount is a number or a formula in the row's columns, such as "0.8 * amount".
    `budget={"lend": 0.1}` lends in a tenth of the cases at most.

    Source: apple tasting (Helmbold, Littlestone and Long 2000), with a lender's costs.
    """
    return Game.from_feedback(
        [["nothing", "nothing"], ["repaid", "default"]],
        [[0, 0], [_amount(gain, "gain"), _amount(loss, "loss", sign=-1)]],
        name="Loan",
        actions=["refuse", "lend"],
        outcomes=["repaid", "default"],
        budget=budget,
    )


def audit(
    cost: float | str = 1,
    missed: float | str = 5,
    wronged: float | str = 5,
    budget: Mapping[str, float] | None = None,
) -> Game:
    """Accept or reject a claim unseen, or pay `cost` for an audit that shows whether it is fraud.

    Accepting a fraud loses `missed`, and rejecting an honest claim loses `wronged`. Each amount is
    a number or a formula in the row's columns. `budget={"audit": 0.1}` audits a tenth at most.

    Source: label efficient prediction (Cesa-Bianchi, Lugosi and Stoltz 2005), with such costs.
    """
    cost = _amount(cost, "cost")
    return Game.from_feedback(
        [["nothing", "nothing"], ["nothing", "nothing"], ["honest", "fraud"]],
        losses=[[0, _amount(missed, "missed")], [_amount(wronged, "wronged"), 0], [cost, cost]],
        name="Audit",
        actions=["accept", "reject", "audit"],
        outcomes=["honest", "fraud"],
        budget=budget,
    )


def _amount(given: float | str, name: str, sign: int = 1) -> float | str:
    """`sign` times a gain or a cost, as a cell. The amount itself may not be plainly negative."""
    terms = read_reward(given, name)
    if min(terms.values()) < 0 and max(terms.values()) <= 0:
        raise InputError(f"{name} must be at least 0, not {shown(given)}")
    return write_formula(scaled(terms, sign))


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
