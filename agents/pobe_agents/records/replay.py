"""Take the record's events into an agent in memory, as if it had made those decisions itself."""

import json
import warnings
from sqlite3 import Connection, Row
from typing import Any

import numpy as np

from pobe_gym import InputError

_EVENTS = """SELECT step, kind, number, id, action, mix, barred, row, taken, signal, reward, outcome
    FROM events LEFT JOIN decisions USING (number) WHERE step > ? ORDER BY step"""


def replay(agent: Any, connection: Connection, after: int) -> int:
    """Take in the decisions and answers after this step, and return the last step."""
    for event in connection.execute(_EVENTS, (after,)):
        if event["kind"] == "decision":
            _take_decision(agent, event)
        elif event["kind"] == "answer":
            take_answer(agent, event)
        after = event["step"]
    return after


def take_answer(agent: Any, stored: Any) -> None:
    """Learn from an answered decision. One that has left the agent's book is a logged round."""
    taken, told = stored["taken"], (stored["signal"], stored["reward"], stored["outcome"])
    is_overridden = taken != stored["action"]
    if stored["number"] in agent.open_decisions.entries:
        agent.learn(stored["number"], *told, **({"action": taken} if is_overridden else {}))
        return
    checked = agent._feedback.round(taken, *told)
    if not agent.open_decisions.needs_no_answer(checked[0]):
        cells = [agent.peek(_row(stored))] if agent.takes_context else []
        agent._learn_logged(checked, *cells)


def _row(stored: Row) -> dict[str, Any]:
    return dict(json.loads(stored["row"] or "{}"))


def _take_decision(agent: Any, stored: Row) -> None:
    """Look at the row, and commit to the stored action under the stored mix."""
    names, case = agent.game.action_names, agent._budget.case
    action, chances = names.index(stored["action"]), json.loads(stored["mix"])
    mix = np.array([chances.get(name, 0.0) for name in names])
    agent._catch_up()
    agent._open_case(None)
    barred = json.loads(stored["barred"] or "[]")
    case.allowed[:] = [name not in barred for name in names]
    try:
        agent.look_at(_row(stored))
    except InputError as error:  # A record must open, whatever a later release makes of a row.
        warnings.warn(f"decision {stored['id']!r} counts with a row of gaps: {error}", stacklevel=1)
        agent._look_at_cells(np.full(len(getattr(agent, "columns", ())), np.nan))
    own = agent.state.mix.copy()
    if hasattr(agent.state, "case") and not agent.takes_context and abs(own - mix).max() > 1e-9:
        mix = np.eye(len(names))[action]  # Its own chances do not apply, so it had no choice.
        case.allowed[:] = mix > 0
    agent.state.mix[:] = mix
    agent._draw(True, action)
    if (agent.state.mix == mix).all():
        agent.state.mix[:] = own
    case.allowed[:] = True
