"""Open a `contextual` that was saved in formats 1 to 4, which kept a belief and no log.

The features and the belief carry over exactly. So that later fits keep what it had learnt, the log
gets the first few hundred lessons, which those formats kept. If there were more, it gets those
rows labelled by the belief itself, with weights that add up to the number of lessons.
"""

from typing import Any

import numpy as np

from pobe_agents.players.contextual.explaining import forecasts
from pobe_gym.arrays import Floats, Ints
from pobe_gym.contexts import basis as kinds
from pobe_gym.contexts.basis import GAP, KNOTS, Basis
from pobe_gym.contexts.fitting import schedule
from pobe_gym.contexts.link import cuts_of
from pobe_gym.contexts.log import NO_LESSON, Log, extended
from pobe_gym.contexts.model import Model
from pobe_gym.contexts.priors import BASE_PRIORS

_COPIES = 4  # Of a remembered row, for each word that none of them holds.


def upgraded(state: Any, stored: dict[str, Any]) -> tuple[Any, Floats]:
    """A new agent's `state` with what the file knew, and the tickets of the open decisions."""
    old = {
        name.removeprefix("state/model/"): stored[name]
        for name in stored
        if name.startswith("state/model/")
    }
    model, status, width = state.model, old["status"][0], len(state.model.basis.columns)
    size = int(status["size"])
    _carry_features(model.basis, old, size)
    _carry_belief(model, old, size)
    lessons, ids, actions = int(status["lessons"]), stored["open/ids"], stored["open/actions"]
    cells, taught, weights = _inherited(model, state.log, old, lessons)
    rows = np.reshape(stored["open/tickets"], (len(ids), 2 * width + 1))[:, :width]
    decided = old["features/status"]["rows"].item()
    model.status["time"] = max(decided - len(cells) - len(ids), 0)
    log = extended(
        state.log, model.status, cells, 0.0, 0.0, taught, weight=weights, is_ordered=False
    )
    times, unheard = model.status["time"] + np.arange(len(ids)), np.full(len(ids), NO_LESSON)
    mixes, extras = np.eye(len(state.mix))[actions], _no_extras(log)
    log = extended(log, model.status, rows, mixes, extras, unheard, id=ids, action=actions)
    model.status["lessons"] = lessons
    schedule(model)
    choice, was = state.choice.status[0], stored["state/status"][0]
    choice.cost = was["cost"]
    choice.rounds, choice.blind_rounds = decided, was["blind_rounds"]
    state.mix[:] = stored["state/mix"]
    return state._replace(log=log), times[:, None].astype(float)


def _carry_features(basis: Basis, old: dict[str, Any], size: int) -> None:
    """A z that was linear up to ±4 is a special case of one that is linear between knots."""
    columns, slots, status = (
        old["features/columns"],
        old["features/slots"][:size],
        old["features/status"][0],
    )
    scales, steps = columns["scale"][:, None], np.linspace(-4, 4, KNOTS)
    basis.normals[:] = steps * (scales > 0)
    basis.knots[:] = columns["mean"][:, None] + steps / np.where(scales > 0, scales, 1)
    basis.columns["patience"] = np.where(columns["count"] > 0, 2**62, kinds.FIRST_PATIENCE)
    basis.columns["flag_prior"] = BASE_PRIORS[kinds.FLAG]
    basis.columns["relevance"] = basis.columns["weight"] = columns["relevance"]
    basis.columns["level"] = np.clip(
        (columns["recent"] - columns["mean"]) * columns["scale"], -4, 4
    )
    new, kind = basis.slots[:size], slots["kind"]
    new["kind"], new["column"] = kind, slots["column"]
    new["word"] = np.where(kind == kinds.FLAG, slots["word"], np.nan)
    new["mean"] = np.where(
        kind == kinds.FLAG, slots["count"] / max(status["rows"], 1), 3 * slots["mean"]
    )
    for indexed in (kinds.CHANGE, kinds.LANDMARK):
        new["index"][kind == indexed] = np.arange(np.count_nonzero(kind == indexed))
    basis.landmarks[:] = old["features/landmarks"]
    basis.status["size"], basis.status["landmarks"] = size, status["landmarks"]


def _carry_belief(model: Model, old: dict[str, Any], size: int) -> None:
    """Each family's sharpness goes into its weights. A change that was not followed drops out."""
    sharpness, slots = old["families"]["sharpness"], model.basis.slots[:size]
    is_flat = old["features/columns"]["persistence"] <= 0
    is_kept = np.array(
        [kind != kinds.CHANGE or not is_flat[at] for kind, at in slots[["kind", "column"]]]
    )
    factors = sharpness[np.minimum(np.arange(len(model.weights)), 1), None] * is_kept
    model.weights[:, :size] = factors * old["weights"][:, :size]
    products = factors[:, :, None] * factors[:, None, :]
    model.covariances[:, :size, :size] = products * old["covariances"][:, :size, :size]
    model.cuts[:] = sharpness[0] * cuts_of(old["spacings"]["width"][2:])[: len(model.cuts)]
    model.kind_scales[:, : kinds.SCORE] = old["kind_scales"] * sharpness[:, None] ** 2
    model.status["log_odds_ordered"] = old["status"]["log_odds_ordered"]


def _inherited(
    model: Model, log: Log, old: dict[str, Any], lessons: int
) -> tuple[Floats, Ints, Floats]:
    """Rows (N, C), with their lessons and weights (N,)."""
    cells, likelihoods = (
        old["memory/rows"][:lessons, : log.cells.shape[1]],
        old["memory/likelihoods"][:lessons],
    )
    if len(cells) == lessons:
        found = [np.abs(model.likelihoods - each).sum(axis=1).argmin() for each in likelihoods]
        return cells, np.array(found, dtype=int), np.ones(lessons)
    rows, shares = [cells], [np.full(len(cells), 1 / len(cells))]
    for index, slot in enumerate(model.basis.slots[: model.basis.status["size"].item()]):
        if slot["kind"] == kinds.FLAG and slot["word"] not in np.fmax(
            cells[:, slot["column"]], GAP
        ):
            rows.append(cells[(index * _COPIES + np.arange(_COPIES)) % len(cells)])
            rows[-1][:, slot["column"]] = np.nan if slot["word"] == GAP else slot["word"]
            shares.append(np.full(_COPIES, slot["mean"] / _COPIES))
    cells, share = np.concatenate(rows), np.concatenate(shares)
    chances = forecasts(model, cells, np.tile(_no_extras(log), (len(cells), 1)))
    kept, outcomes = np.nonzero(chances > 0.01 * chances.mean(axis=0))
    weights = chances[kept, outcomes] * share[kept] * lessons / share.sum()
    return cells[kept], len(model.likelihoods) - len(model.cuts) + outcomes, weights


def _no_extras(log: Log) -> Floats:
    return np.where(np.arange(log.extras.shape[1]) < kinds.MAX_CURVED, np.nan, 0.0)
