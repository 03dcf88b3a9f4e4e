"""Bring the state of a `certificate` that was saved in an earlier format up to date."""

from typing import Any

import numpy as np

_NEW_IN_FORMAT_2 = (
    "ledger/rises",
    "reaction/habits",
    "reaction/harms",
    "reaction/latest",
    "reaction/squares",
)


def upgraded(stored: dict[str, Any], version: int, fresh: dict[str, Any]) -> dict[str, Any]:
    """A file's entries as today's format has them, given those of a new agent."""
    if version < 2:
        stored = stored | _new_in_format_2(stored, fresh)
    if version < 3:
        stored = stored | {"state/belief/average": stored["state/belief/mean"]}
    if version < 4:
        stored = stored | {"state/reaction/unrest": np.zeros(1)}
    if version < 5:
        floors = stored["state/guard/floors"][stored["state/channels/of_action"]]
        stored = stored | {k: v for k, v in fresh.items() if k.startswith("state/payoffs")}
        stored = stored | {"state/guard/floors": floors}
    return stored


def _new_in_format_2(stored: dict[str, Any], fresh: dict[str, Any]) -> dict[str, Any]:
    """The belief, the scores, the floor and the unfinished block carry over.

    The test for a reaction starts without evidence.
    """
    new = {f"state/{name}": fresh[f"state/{name}"].copy() for name in _NEW_IN_FORMAT_2}
    # The machine that saved it may have chosen other axes for z than this one.
    positions = stored["state/channels/positions"]
    turn = fresh["state/channels/positions"].T @ positions / len(positions)
    slopes, centres = stored["state/channels/slopes"], stored["state/channels/centres"]
    scores = slopes / np.where(centres > 0, centres, 1)[:, :, None]
    counts = stored["state/guard/counts"]
    expected = np.einsum("cs,csd->cd", slopes @ stored["state/belief/mean"], scores)
    old, status = stored["state/guard/status"], fresh["state/guard/status"].copy()
    for field in {*old.dtype.names} & {*status.dtype.names}:
        status[field] = old[field]
    status["judged"], status["rounds"] = old["rounds"], old["rounds"] + counts.sum()
    floors = np.column_stack([stored["state/options/slopes"], stored["state/options/levels"]])
    hedged = stored["state/options/by_hedge"] @ floors
    return new | {
        "open/tickets": [np.append(ticket, hedged) for ticket in stored["open/tickets"]],
        "state/ticket/hedged": hedged,
        "state/guard/hedged": hedged,
        "state/guard/stale": counts.sum() * hedged,
        "state/channels/scores": scores,
        "state/channels/gains": fresh["state/channels/gains"] @ turn,
        "state/guard/status": status,
        "state/guard/expected": expected,
        "state/guard/trusts": np.ones(len(counts)),
        "state/guard/residual": np.einsum("cs,csd->d", counts, scores - expected[:, None]),
    }
