"""Turn decisions into the record's rows, and those into tables."""

import json
from collections.abc import Mapping
from numbers import Integral
from sqlite3 import Connection
from typing import Any

import numpy as np

from pobe_agents.players.decisions import Decision
from pobe_agents.records.database import now
from pobe_gym import InputError
from pobe_gym.arrays import Bools, Floats
from pobe_gym.contexts.cells import LARGEST, plain_value
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.parsing import Names

_LONGEST_ID = 1000
_SMALL_TABLE = 64  # Of a game with more rewards, a row holds only those of its action.
_COLUMNS = (
    "number, id, has_own_id, time, action, probability, mix, barred, belief, game, rewards, "
    "stakes, row, taken, signal"
)
INSERT_DECISION = f"INSERT INTO decisions ({_COLUMNS}) VALUES ({', '.join('?' * 15)})"

Id = int | str


def as_id(given: Any) -> Id:
    """A caller's id: text or a whole number. 17 and "17" are the same id."""
    if isinstance(given, Integral) and not isinstance(given, bool) and abs(int(given)) < 2**63:
        return int(given)
    if (
        isinstance(given, str)
        and given.strip()
        and given.isprintable()
        and len(given) <= _LONGEST_ID
    ):
        return str(given)
    raise InputError(f"an id must be a whole number or a line of text, not {shown(given)}")


def plain_row(row: Mapping[Any, Any]) -> dict[str, Any]:
    """A row as JSON can hold it. An agent reads this just as it would read the row itself."""
    return {
        str(title): value if _is_plain(value) else plain_value(value)
        for title, value in row.items()
    }


def _is_plain(value: Any) -> bool:
    return type(value) in (str, int) or (type(value) is float and abs(value) <= LARGEST)


def plain_rows(table: Any) -> list[dict[str, Any]]:
    """`plain_row` for each row of a DataFrame."""
    return [plain_row(row) for row in table.to_dict("records")] or [{}] * len(table)


def decision_row(
    agent: Any,
    version: int,
    made: Decision,
    own_id: Id | None,
    row: Any,
    mask: Bools,
    stakes: Floats,
) -> tuple[Any, ...]:
    """The values of `INSERT_DECISION` for the decision that the agent has just made."""
    game, budget = agent.game, agent._budget
    actions, outcomes, action = game.action_names, game.outcome_names, made.action
    mix = {name: p for name, p in zip(actions, budget.drawn_mix.tolist(), strict=True) if p}
    is_open = (mask & (budget.case.room >= 1)).tolist()
    barred = [name for name, allowed in zip(actions, is_open, strict=True) if not allowed]
    table = game.rewards_at(stakes) if game.stakes else game.rewards
    rewards = {
        actions[a]: dict(zip(outcomes, table[a].tolist(), strict=True))
        for a in (range(len(actions)) if table.size <= _SMALL_TABLE else [action])
    }
    belief = None
    if hasattr(agent, "_belief"):
        belief = dict(zip(outcomes, agent._belief().round(9).tolist(), strict=True))
    sure = agent._book.gate.sure[action]
    return (
        made.id,
        made.id if own_id is None else own_id,
        own_id is not None,
        now(),
        actions[action],
        made.probability,
        _json(mix),
        _json(barred),
        _json(belief),
        version,
        _json(rewards),
        _json(dict(zip(game.stakes, stakes.tolist(), strict=True))),
        _json(row),
        actions[action],
        None if sure < 0 else game.signal_names[sure],
    )


def history_rows(agent: Any, log: Any, time: str | None) -> list[tuple[Any, ...]]:
    """Each logged round's action, probability, signal, reward, outcome and row."""
    from pobe_agents.players.logs import read_log
    from pobe_gym.contexts.stakes import column_numbers

    game = agent.game
    read = read_log(game, log, time, with_outcomes=agent.needs_outcome)
    is_paid = agent.privileged and not agent.needs_outcome
    rewards = column_numbers(read.table, "reward") if is_paid else np.full(len(read.table), np.nan)
    rows = read.rows_with([*game.stakes, *getattr(agent, "columns", ())])
    columns = (
        np.array(game.action_names, dtype=object)[read.actions],
        read.probabilities,  # SQLite stores NaN as NULL.
        np.array([*game.signal_names, None], dtype=object)[read.signals],
        rewards,
        np.array([*game.outcome_names, None], dtype=object)[read.outcomes],
        np.array([_json(row) for row in plain_rows(rows)], dtype=object),
    )
    times = read.with_implied_time().times
    order = slice(None) if times is None else times.argsort(kind="stable")
    return list(zip(*(column[order].tolist() for column in columns), strict=True))


def _json(value: Any) -> str | None:
    return json.dumps(value, separators=(",", ":")) if value else None


def spread(texts: Any, columns: Any = None) -> Any:
    """A DataFrame with a row for each JSON object. A NULL is a row of gaps."""
    import pandas as pd

    objects = json.loads(f"[{','.join(t if isinstance(t, str) else '{}' for t in texts)}]")
    return pd.DataFrame(objects, index=pd.RangeIndex(len(objects)), columns=columns)


def table_of(connection: Connection, query: str) -> Any:
    """A query's result, with each value as SQLite holds it."""
    import pandas as pd

    cursor = connection.execute(query)
    cursor.row_factory = None
    return pd.DataFrame(cursor.fetchall(), columns=[c[0] for c in cursor.description], dtype=object)


def log_of(connection: Connection, agent: Any, *, decisions: bool = True) -> Any:
    """The rounds of `warm_start` and then the decisions, as a log that `warm_start` takes."""
    import pandas as pd

    from pobe_agents.players.logs import joined

    game = agent.game
    table = table_of(
        connection,
        """SELECT NULL AS id, action, probability, signal, reward, outcome, NULL AS mix, row
        FROM history UNION ALL
        SELECT id, taken, iif(taken = action, probability, NULL), signal, reward, outcome,
            iif(taken = action, mix, NULL), row FROM decisions"""
        + ("" if decisions else " WHERE 0"),
    )
    told = [title for title in ("reward", "outcome") if table[title].notna().any()]
    log = table[["id", "action", "probability", "signal", *told]].astype(
        dict.fromkeys({"probability", "reward"} & {"probability", *told}, float)
    )
    if pd.api.types.infer_dtype(log["id"]) == "integer":
        log["id"] = log["id"].astype("Int64")
    if game.n_actions > 2:
        mixes = spread(table["mix"], game.action_names).astype(float).fillna(0.0)
        mixes[table["mix"].isna()] = np.nan
        log = pd.concat([log, mixes.add_prefix("probability_")], axis=1)
    return joined(log, _as_read(spread(table["row"]), getattr(agent, "kinds", {})))


def _as_read(rows: Any, kinds: Mapping[str, str]) -> Any:
    """The rows with one column for all spellings of a title, and with categories marked."""
    import pandas as pd

    titles, columns = list(kinds), dict[str, Any]()
    known = Names(titles)
    for given, values in rows.items():
        place = known.named(given)
        title = given if place is None else titles[place]
        if title in columns:
            values = values.astype(object).where(values.notna(), columns[title]).infer_objects()
        columns[title] = values
    words = {title: "category" for title in columns if kinds.get(title) == "category"}
    return pd.DataFrame(columns, index=rows.index).astype(words)
