"""Between the log of `contextual` and users' tables of decisions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_agents.engine.gate import NONE, sure_signals
from pobe_agents.players.logs import joined
from pobe_gym import Game
from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts.log import Log
from pobe_gym.contexts.schema import Schema

if TYPE_CHECKING:
    import pandas as pd


def decisions_in(log: Log, rows: int, game: Game, held: tuple[Ints, Ints]) -> Log:
    """A copy of the decisions among the log's first `rows`, with every signal that is known.

    Args:
        held: The ids and the signals that have been heard, and are not ripe yet.
    """
    places = np.flatnonzero(log.entries["action"][:rows] >= 0)
    found = Log(*(part[places] for part in log))
    signals = found.entries["signal"]
    sure = sure_signals(game, privileged=False)[found.entries["action"]]
    signals[sure != NONE] = sure[sure != NONE]
    _, ours, theirs = np.intersect1d(found.entries["id"], held[0], return_indices=True)
    signals[ours] = held[1][theirs]
    return found


def as_table(log: Log, game: Game, schema: Schema) -> "pd.DataFrame":
    """The table that `ContextualLearner.log` describes."""
    import pandas as pd

    actions, ids = log.entries["action"], log.entries["id"]
    rows = schema.frame(log.cells, with_units=True)
    table: dict[str, Any] = {
        "id": pd.arrays.IntegerArray(ids.copy(), ids < 0),
        "action": np.array(game.action_names, dtype=object)[actions],
        "probability": log.mixes[np.arange(len(actions)), actions],
        "signal": np.array([*game.signal_names, None], dtype=object)[log.entries["signal"]],
    }
    if game.n_actions > 2:
        titles = (f"probability_{name}" for name in game.action_names)
        table |= dict(zip(titles, log.mixes.T, strict=True))
    return joined(pd.DataFrame(table), rows)


def as_mixes(actions: Ints, probabilities: Floats, count: int) -> Floats:
    """Each action's probability (N, A), from all or from those taken; NaN where it is unknown."""
    if probabilities.ndim == 2:
        return probabilities
    taken = probabilities[:, None]
    others = 1 - taken if count == 2 else np.nan
    return np.where(np.arange(count) == actions[:, None], taken, others)
