"""Bring a `certificate` that was saved in formats 1 to 4 up to date.

Its signal counts, pool, scores, unfinished block, open decisions and floor all carry over.
"""

from typing import Any

import numpy as np

from pobe_agents.players.certificate.rounds import CertificateState
from pobe_gym.arrays import Floats


def upgraded(stored: dict[str, Any], version: int, fresh: CertificateState) -> dict[str, Any]:
    """A file's entries as today's format has them, given the state of a new agent."""
    if version >= 5:
        return stored
    if version < 2:
        stored.update(_new_in_format_2(stored, fresh))
    for part in (_frame, _timing, _belief, _reaction, _ledger):
        stored.update(part(stored, fresh))
    return stored


def _new_in_format_2(stored: Any, fresh: CertificateState) -> dict[str, Any]:
    """Format 1 kept the safeguard's block as counts, and had no test for a reaction."""
    slopes, centres = stored["state/channels/slopes"], stored["state/channels/centres"]
    scores = slopes / np.where(centres > 0, centres, 1)[:, :, None]
    counts = stored["state/guard/counts"]
    expected = np.einsum("cs,csd->cd", slopes @ stored["state/belief/mean"], scores)
    status = _with_fields_of(stored["state/guard/status"], fresh.guard.status)
    status["judged"] = status["rounds"]
    status["rounds"] += counts.sum()
    floors = np.column_stack([stored["state/options/slopes"], stored["state/options/levels"]])
    hedged = stored["state/options/by_hedge"] @ floors
    return {
        "open/tickets": np.array([np.append(ticket, hedged) for ticket in stored["open/tickets"]]),
        "state/ledger/rises": fresh.ledger.rises,
        "state/guard/stale": counts.sum() * hedged,
        "state/guard/status": status,
        "state/guard/residual": np.einsum("cs,csd->d", counts, scores - expected[:, None]),
    }


def _frame(stored: Any, fresh: CertificateState) -> dict[str, Any]:
    """The old origin and unit were not stored, but the ledger's tables show them."""
    payoffs = fresh.payoffs
    possible = payoffs.least <= payoffs.most
    old = stored["state/ledger/least"][possible], stored["state/ledger/most"][possible]
    ends = np.concatenate(old)
    rewards = payoffs.origin + payoffs.unit * np.append(
        payoffs.least[possible], payoffs.most[possible]
    )
    unit = np.ptp(rewards) / np.ptp(ends) if np.ptp(ends) else payoffs.unit
    origin = (rewards - unit * ends)[np.abs(ends).argmin()]
    if abs(unit - payoffs.unit) + abs(origin - payoffs.origin) < 1e-9 * unit:
        origin, unit = payoffs.origin, payoffs.unit
    positions = stored["state/channels/positions"]
    return {"frame/origin": origin, "frame/unit": unit, "frame/positions": positions}


def _timing(stored: Any, fresh: CertificateState) -> dict[str, Any]:
    old, clock = stored["state/clock"], fresh.clock.copy()
    clock["signals"] = old["signals"]
    clock["block_start"] = clock["step_start"] = old["block_start"]
    status = _with_fields_of(stored["state/guard/status"], fresh.guard.status)
    if status["hedging"].item():
        status["lag"], status["share"] = 0.0, 1.0
    return {"state/clock": clock, "state/guard/status": status}


def _belief(stored: Any, fresh: CertificateState) -> dict[str, Any]:
    """The last old memory was for a slow drift. The longest fading one takes its weight."""
    counts, weights = stored["state/belief/counts"], stored["state/belief/weights"]
    wanted, fading = len(fresh.belief.weights), len(weights) - 1
    kept = np.minimum(np.arange(wanted), fading - 1)
    heirs = np.minimum(np.append(np.arange(fading), 1), wanted - 1)
    return {
        "state/belief/counts": counts[kept],
        "state/belief/weights": np.bincount(heirs, weights, wanted),
    }


def _reaction(stored: Any, fresh: CertificateState) -> dict[str, Any]:
    """The old test had four habits, and weighed round t by t + 100. Its strength carries over."""
    parts: dict[str, Floats] = fresh.reaction._asdict()
    if "state/reaction/harms" in stored:
        habits, harms, latest, squares = (stored[f"state/reaction/{name}"] for name in parts)
        weight = stored["state/guard/status"]["rounds"].item() + 100
        sums = [0, 1 + (harms / np.sqrt(squares + 1e-4))[1:].argmax()]
        parts = {
            "habits": habits[[0, 1, 3]],
            "harms": harms[sums] / weight,
            "latest": latest[sums] / weight,
            "squares": (squares[sums] + 1e-4) / weight**2,
        }
    return {f"state/reaction/{name}": part for name, part in parts.items()}


def _ledger(stored: Any, fresh: CertificateState) -> dict[str, Any]:
    """Count the open decisions as today's ledger does, and restore what rounding may have lost.

    The old ledger added each decision's largest possible Y², and later took it away. After a huge
    estimate, each such pair of steps could lose a rounding error of that square.
    """
    sums, signals = stored["state/ledger/sums"].copy(), fresh.block.shape[1]
    least, most = stored["state/ledger/least"], stored["state/ledger/most"]
    largest = np.square(stored["state/guard/floors"]).max()
    for action, ticket in zip(stored["open/actions"], stored["open/tickets"], strict=True):
        possible = least[action] <= most[action]
        row = ticket[1 : 1 + signals][possible]
        low, high = least[action, possible], most[action, possible]
        estimate, largest = min(row.min(), high.max()), max(largest, np.square(row).max())
        sums["estimate"] += estimate - row.min()
        if (row - high).min() < 1:
            sums["squares"] -= max((row - high).min() ** 2, (row - low).max() ** 2)
        sums["squares"] += max(high.max() - estimate, estimate - low.min()) ** 2
    lost = np.finfo(float).eps * largest * sums["decisions"] * (1 + len(stored["open/actions"]))
    sums["squares"] = np.maximum(sums["squares"], 0) + lost
    return {"state/ledger/sums": sums}


def _with_fields_of(old: Any, fresh: Any) -> Any:
    """A copy of the record `fresh`, with the values of `old` in the fields that they share."""
    new = fresh.copy()
    for field in {*old.dtype.names} & {*new.dtype.names}:
        new[field] = old[field]
    return new
