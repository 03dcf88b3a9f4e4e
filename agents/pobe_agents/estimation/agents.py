"""An agent as a policy. Each row is decided by a copy of it that has not learnt from that row."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from pobe_agents.estimation.features import cells_of
from pobe_agents.players.logs import Log, read_log
from pobe_gym import Game, InputError
from pobe_gym.arrays import Floats, Ints
from pobe_gym.bounds.model import folds_of
from pobe_gym.contexts.cells import WORD
from pobe_gym.inputs.checks import located
from pobe_gym.inputs.parsing import fold
from pobe_gym.inputs.tables import column_of, listed


def agent_mixes(game: Game, log: Log, agent: Any) -> tuple[list[Floats], str]:
    """The mixes (N, A) that the bounds must hold for, and a sentence on whose they are."""
    if not all(hasattr(agent, name) for name in ("warm_start", "arguments", "game")):
        raise InputError(
            "this agent may have learnt from the log's rows, and cannot be made again without "
            "them; if it never saw them, give its act method as the policy"
        )
    if agent.game.action_names != game.action_names:
        raise InputError(
            f"the agent's actions are {listed(agent.game.action_names)}, and the game's are "
            f"{listed(game.action_names)}"
        )
    mixes, folds = _mixes(agent, log.rows), folds_of(len(log.actions))
    if hasattr(agent, "best_actions"):
        with located("the agent's own log"):
            own = read_log(agent.game, agent.log())
        is_shared, twins = _shared_rows(log, own)
        for held in np.unique(folds[is_shared]):
            rows = is_shared & (folds == held)
            kept = own.table[(twins < 0) | (folds[twins] != held)]
            mixes[rows] = _mixes(_remade(agent, kept), log.rows[rows])
        if not is_shared.any():
            return [mixes], "The agent has not learnt from any of these rows."
        return [mixes], (
            f"The agent has learnt from {is_shared.sum():,} of these rows, so each of them was "
            "decided by a copy that was fitted without it."
        )
    lessons = _readable(agent, log.rows).assign(action=log.actions, signal=log.signals)
    if np.allclose(mixes, _mixes(_remade(agent, lessons[:0]), log.rows)):
        return [mixes], "The agent has not learnt from any of these rows."
    refitted, heard = mixes.copy(), log.signals >= 0
    for held in np.unique(folds):
        taught = _remade(agent, lessons[heard & (folds != held)])
        refitted[folds == held] = _mixes(taught, log.rows[folds == held])
    return [mixes, refitted], (
        "The agent keeps no log, and may have learnt from these rows. So the bounds hold both for "
        "it and for copies that learnt from the other rows only. If it never saw them, give its "
        "actions as the policy, for narrower bounds."
    )


def _remade(agent: Any, log: pd.DataFrame) -> Any:
    fresh = agent.__class__(agent.game, seed=0, **agent.arguments)
    if len(log):
        fresh.warm_start(log)
    return fresh


def _readable(agent: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """The columns that the agent reads; all of them, if it has none yet."""
    if not (columns := getattr(agent, "columns", ())):
        return rows
    read = set(map(fold, (*columns, *agent.game.stakes)))
    known = rows[[title for title in rows.columns if fold(title) in read]]
    if known.empty:
        raise InputError(f"the log has none of the agent's columns, {listed(columns)}")
    return known


def _mixes(agent: Any, rows: pd.DataFrame) -> Floats:
    """What the agent would do on each row now. It is left as it was."""
    if not agent.takes_context:
        return np.tile(agent.policy(), (len(rows), 1))
    known = _readable(agent, rows)
    if hasattr(agent, "best_actions"):
        return np.asarray(np.eye(agent.game.n_actions)[agent.best_actions(known)])
    agent, mixes = copy.deepcopy(agent), []
    for row in known.to_dict("records") or [{}] * len(rows):
        agent.look_at(row)
        mixes.append(agent.policy())
    return np.array(mixes)


def _shared_rows(log: Log, own: Log) -> tuple[Any, Ints]:
    """Which of the log's rows the agent has in its own, and for each of its own rows the one in
    the log, or −1. Equal rows are paired off in turn, those with the same signal first."""
    count, twins = len(log.actions), np.full(len(own.actions), -1)
    if not len(twins):
        return np.zeros(count, bool), twins
    keys = _row_keys(log.rows, own.rows)
    events = np.append(log.actions, own.actions) * 1_000_003 + np.append(log.signals, own.signals)
    for both in (keys, keys + events.astype(np.uint64)):
        ours, theirs = both[:count], both[count:]
        order = ours.argsort(kind="stable")
        first, last = ours[order].searchsorted(theirs), ours[order].searchsorted(theirs, "right")
        turn, found = pd.Series(theirs).groupby(theirs).cumcount().to_numpy(), last > first
        twins[found] = order[first[found] + turn[found] % (last - first)[found]]
    return np.isin(keys[:count], keys[count:]), twins


def _row_keys(ours: pd.DataFrame, theirs: pd.DataFrame) -> Any:
    """A hash of each row of both tables, over their shared columns. A file may hold rounded
    numbers, so each column is rounded as the coarser of the two is."""
    known, keyed = set(map(fold, theirs.columns)), [np.zeros(len(ours) + len(theirs))]
    for title in (title for title in ours.columns if fold(title) in known):
        column = pd.concat([ours[title], column_of(theirs, title)], ignore_index=True)
        cells = cells_of(column.to_frame(title))[:, 0]
        numbers = np.where(cells < WORD, cells, 0.0)
        for places in range(7):
            is_round = np.isclose(numbers, numbers.round(places), rtol=1e-12, atol=0)
            if is_round[: len(ours)].all() or is_round[len(ours) :].all():
                numbers = numbers.round(places)
                break
        keyed.append(np.where(cells < WORD, numbers.astype(np.float32) + 0.0, cells))
    table = pd.DataFrame(np.nan_to_num(np.column_stack(keyed), nan=-WORD))
    return pd.util.hash_pandas_object(table, index=False).to_numpy()
