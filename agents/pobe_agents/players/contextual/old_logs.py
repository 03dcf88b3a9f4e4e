"""Put a log that was made elsewhere into the log of `contextual`."""

import numpy as np

from pobe_agents.players.contextual.scorers import row_hashes
from pobe_gym.arrays import Bools, Floats, Ints

_CLEAR_RISE = 4.0  # In standard errors.


def decision_order(times: Floats, cells: Floats, actions: Ints, signals: Ints) -> Ints:
    """The rows by time. Those of one time are shuffled by their content, whatever their order."""
    import pandas as pd

    if len(np.unique(times)) == len(times):
        return np.argsort(times)
    hashes = pd.Series(row_hashes(np.column_stack([times, cells, actions, signals])))
    copies = pd.DataFrame({"row": hashes, "copy": hashes.groupby(hashes).cumcount()})
    return np.lexsort((pd.util.hash_pandas_object(copies, index=False), times))


def unripe(order: Floats, actions: Ints, is_open: Bools) -> Bools:
    """The rows in the newest stretch of each action, if far more of them than before are open.

    Some signals come sooner than others, so those heard there are no fair sample. The stretch
    starts where the open rows after it most exceed their even share (a CUSUM test), and is
    lengthened for as long as the rows before it show such a rise too.
    """
    found = np.zeros(len(order), bool)
    for action in np.unique(actions[is_open]):
        rows = np.flatnonzero(actions == action)
        moments, at, counts = np.unique(order[rows], return_inverse=True, return_counts=True)
        opened, end = np.bincount(at, is_open[rows]), len(moments)
        while end > 1:
            total, share = counts[:end].sum(), opened[:end].sum() / counts[:end].sum()
            shortfalls = np.cumsum(share * counts[:end] - opened[:end])[:-1]
            before = np.cumsum(counts[:end])[:-1]
            errors = np.sqrt((share * (1 - share) + 1 / total) * before * (1 - before / total))
            if (shortfalls / errors).max() < _CLEAR_RISE:
                break
            end = int(shortfalls.argmax()) + 1
        found[rows] = at >= end
    return found
