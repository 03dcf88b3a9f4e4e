"""Read a game's rewards and budgets, and a row's stakes, and say which entry is wrong."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.errors import InputError
from pobe_gym.games.formulas import CONSTANT, Terms, parse_formula
from pobe_gym.games.names import cell_name, unique_names
from pobe_gym.inputs.checks import as_number, as_rows, is_labelled, located, positions, shown
from pobe_gym.inputs.parsing import fold
from pobe_gym.inputs.quantities import number_in
from pobe_gym.limits import MAX_REWARD, MAX_STAKE, check_game_size, check_stakes_size


def read_rewards(
    table: Any, key: str, stakes: Sequence[str] | None = None
) -> tuple[Floats, tuple[str, ...]]:
    """Fresh terms (1 + K, A, B), the constant table first, and the K titles in sorted order.

    `table` holds A×B numbers and formulas. Or it is an array of terms, whose titles are `stakes`.
    """
    if stakes or (isinstance(table, np.ndarray) and table.ndim == 3 and len(table) == 1):
        titles = unique_names(stakes or (), "stakes", None)
        if not isinstance(table, np.ndarray) or table.shape[:-2] != (1 + len(titles),):
            raise InputError(f"with stakes=, {key} must be an array of {1 + len(titles)} tables")
        tables = dict(
            zip((CONSTANT, *titles), (_numbers(part, key) for part in table), strict=True)
        )
    elif isinstance(table, np.ndarray) and table.ndim == 2 and table.dtype.kind in "biuf":
        tables = {CONSTANT: _numbers(table, key)}
    else:
        tables = _tables_by_title(table, key)
    titles = tuple(sorted(title for title, factors in tables.items() if title and factors.any()))
    return np.array([tables[title] for title in (CONSTANT, *titles)], order="C") + 0.0, titles


def _numbers(table: Any, key: str) -> Floats:
    check_game_size(len(table), table.shape[1], 1)
    if table.dtype.kind == "f" and table.itemsize < 8:
        table = table.astype(str)  # Single precision's 0.1 means 0.1.
    numbers: Floats = table.astype(float)
    if not np.abs(numbers).max() <= MAX_REWARD:
        a, b = np.argwhere(~(np.abs(numbers) <= MAX_REWARD))[0]
        as_number(numbers[a, b].item(), cell_name(key, a, b), -MAX_REWARD, MAX_REWARD)
    return numbers


def _tables_by_title(table: Any, key: str) -> dict[str, Floats]:
    rows = as_rows(table, key)
    shape = len(rows), len(rows[0])
    check_game_size(*shape, 1)
    tables = {CONSTANT: np.zeros(shape)}
    for a, b in np.ndindex(*shape):
        for title, factor in read_reward(rows[a][b], cell_name(key, a, b)).items():
            if title not in tables:
                check_stakes_size(len(tables), *shape)
                tables[title] = np.zeros(shape)
            tables[title][a, b] = factor
    return tables


def read_reward(cell: Any, where: str) -> Terms:
    """The terms of one number or formula."""
    if not isinstance(cell, str):
        return {CONSTANT: as_number(cell, where, -MAX_REWARD, MAX_REWARD)}
    with suppress(InputError):  # Reading a plain number is many times faster.
        return {CONSTANT: as_number(cell, where, -MAX_REWARD, MAX_REWARD)}
    with located(where):
        terms = parse_formula(cell)
    return {title: as_number(x, where, -MAX_REWARD, MAX_REWARD) for title, x in terms.items()}


def means_by_signal(rewards: Floats, signals: Floats) -> Floats:
    """Σ_b P(s|a,b) r(a,b) / Σ_b P(s|a,b), or 0 where a never gives s. Shape (..., A, S)."""
    weights = signals.sum(axis=-2)
    totals = np.einsum("...abs,...ab->...as", signals, rewards)
    return np.ascontiguousarray(totals / np.where(weights > 0, weights, 1.0))


def read_budget(budget: Any, actions: Sequence[str]) -> Floats:
    """Each action's share of the decisions (A,), from {action: share}; `inf` for no limit."""
    shares = np.full(len(actions), np.inf)
    if budget is None:
        return shares
    if not is_labelled(budget):
        raise InputError(
            f"budget must give actions their shares, as in {{{actions[-1]!r}: 0.1}}, "
            f"not {shown(budget)}"
        )
    places = positions(budget.keys(), "budget", actions)
    for action, (_, share) in zip(places, budget.items(), strict=True):
        name = f"the budget of {shown(actions[action])}, a share of the decisions,"
        shares[action] = as_number(share, name, 0, 1)
    if shares.sum() < 1 - 1e-15:
        raise InputError(
            "every action has a budget and the shares add up to less than 1, so in time no action "
            "would be allowed; leave one action without a budget"
        )
    return shares


def read_stakes(row: Any, titles: Sequence[str]) -> Floats:
    """The numbers (K,) that a mapping or a Series has under `titles`, whatever their case."""
    if titles and not is_labelled(row):
        raise InputError(
            f"the rewards depend on {', '.join(map(shown, titles))}, so the row must name its "
            f"columns, as a dict or a Series does; {shown(row)} does not"
        )
    stakes = []
    for title in titles:
        keys = [title] if title in row else [k for k, _ in row.items() if fold(k) == fold(title)]
        if len(keys) != 1:
            raise InputError(f"the row has no column {shown(title)}, which the rewards depend on")
        cell = row[keys[0]]
        stake = cell if type(cell) in (float, int) else number_in(cell)
        if not abs(stake) <= MAX_STAKE:
            bound = f" up to {MAX_STAKE:g}" if abs(stake) < math.inf else ""
            raise InputError(
                f"the stake {shown(title)} must be a finite number{bound}, not {shown(cell)}"
            )
        stakes.append(stake)
    return np.array(stakes, dtype=np.float64)
