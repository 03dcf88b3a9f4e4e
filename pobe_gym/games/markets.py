"""Games of bids and prices in which the other side's valuations stay hidden."""

import itertools
from collections.abc import Sequence

import numpy as np

from pobe_gym.errors import InputError
from pobe_gym.games.formulas import CONSTANT
from pobe_gym.games.game import Game
from pobe_gym.games.names import symbol_name
from pobe_gym.games.rewards import read_reward
from pobe_gym.inputs.checks import as_count, as_list, as_number, shown
from pobe_gym.limits import MAX_ACTIONS, MAX_OUTCOMES, check_game_size


def first_price_auction(bids: int | Sequence[float] = 5, value: float | str = 1) -> Game:
    """Bid for an item worth `value`, pay the bid if it wins, and hear only "won" or "lost".

    `bids` lists rising amounts, and a number n stands for 0, 1/n, …, (n − 1)/n. The outcome is the
    least of them that would have won, or that none would. `value` may be a formula in the row's
    columns.

    Source: Balseiro, Golrezaei, Mahdian, Mirrokni and Schneider (2019), with binary feedback.
    """
    amounts = _grid(bids, "bids", MAX_ACTIONS)
    wins = np.tri(len(amounts), len(amounts) + 1)
    terms = {CONSTANT: 0.0} | read_reward(value, "value")
    tables = np.multiply.outer(list(terms.values()), wins)
    tables[0] -= np.array(amounts)[:, None] * wins
    names = _names(amounts)
    return Game(
        tables,
        np.stack([wins, 1 - wins], axis=2),
        name="First-price auction",
        actions=[f"bid {name}" for name in names],
        outcomes=[*(f"{name} wins" for name in names), "no bid wins"],
        signal_names=["won", "lost"],
        stakes=list(terms)[1:],
    )


def bilateral_trade(prices: int | Sequence[float] = 4) -> Game:
    """Post one price to a seller and a buyer, and hear only whether each would accept it.

    If both do, the reward is the gain from trade: the buyer's valuation less the seller's. Prices
    and valuations are the rising amounts `prices`, where a number n stands for 0, 1/n, …,
    (n − 1)/n. The two bits do not show how the valuations go together, which is why the game is
    hopeless from four prices on.

    Source: Cesa-Bianchi, Cesari, Colomboni, Fusco and Leonardi (2021), with realistic feedback.
    """
    amounts = _grid(prices, "prices", int(MAX_OUTCOMES**0.5))
    check_game_size(len(amounts), len(amounts) ** 2, 4)
    seller, buyer = np.array(list(itertools.product(amounts, repeat=2))).T
    price, names = np.array(amounts)[:, None], _names(amounts)
    sells, buys = seller <= price, price <= buyer
    return Game(
        sells * buys * (buyer - seller),
        np.eye(4)[sells + 2 * buys],
        name="Bilateral trade",
        actions=[f"price {name}" for name in names],
        outcomes=[f"seller {s}, buyer {b}" for s, b in itertools.product(names, repeat=2)],
        signal_names=["neither accepts", "seller accepts", "buyer accepts", "both accept"],
    )


def _grid(given: int | Sequence[float], name: str, most: int) -> list[float]:
    if np.isscalar(given):
        count = as_count(given, name, high=most)
        return [step / count for step in range(count)]
    typed = as_list(given, name)
    as_count(len(typed), f"the number of {name}", high=most)
    amounts = [as_number(amount, f"{name}, entry {i}") for i, amount in enumerate(typed, 1)]
    if any(low >= high for low, high in itertools.pairwise(amounts)):
        raise InputError(f"{name} must rise, unlike {shown(typed)}")
    return amounts


def _names(amounts: list[float]) -> list[str]:
    """The amounts as text, with four digits unless two of them would then look alike."""
    short = [symbol_name(float(f"{x:.4g}") if abs(x) < 1 else x, "") for x in amounts]
    return short if len(set(short)) == len(short) else [symbol_name(x, "") for x in amounts]
