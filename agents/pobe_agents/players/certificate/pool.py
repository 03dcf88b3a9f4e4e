"""The certificates that the tuned form chooses among."""

import numpy as np

from pobe_agents.players.certificate.geometry import Geometry
from pobe_agents.players.certificate.state import CertificateState
from pobe_gym.arrays import Floats, normalised

_FIRST_OUTCOMES = 30
_INWARD = 1e-3


def slope_ceiling(rounds: int) -> float:
    """No floor is ever steeper than this. It grows like ln t, as the proof needs."""
    return 100.0 * len(str(rounds))


class Pool:
    """Fills `state`'s pool with the best certificates at the estimates of q.

    A steep floor is costly to measure, so slopes are capped, and the cap grows with t.
    """

    def __init__(self, geometry: Geometry, state: CertificateState) -> None:
        self._geometry, self._state = geometry, state
        self._complete, self._floors_cap = False, 0.0
        self._uniform = normalised(np.ones(geometry.positions.shape[1]))
        self._refresh_action_floors()
        if not self._complete:
            for q in [self._uniform, *np.eye(len(self._uniform))[:_FIRST_OUTCOMES]]:
                self._offer_best_at(q)

    def refresh(self) -> bool:
        """Add the best certificates at the current estimates; say whether any was new."""
        state = self._state
        if not self._complete and self._cap() >= 2 * self._floors_cap:
            self._refresh_action_floors()
        if self._complete:
            return False
        estimates = [state.mean[1:]]
        if state.status["drifting"][0]:
            estimates.append(state.total_sum[1:] / state.total_sum[0])
        added = [self._offer_best_at(self._geometry.nearest_q(z)) for z in estimates]
        return any(added)

    def _cap(self) -> float:
        rounds = int(self._state.status["rounds"][0])
        return min((rounds + 16) ** 0.25 / 2, slope_ceiling(rounds))

    def _refresh_action_floors(self) -> None:
        """Once the actions' own rewards are certificates, no others are needed."""
        self._floors_cap = self._cap()
        floors, self._complete = self._geometry.action_floors(self._floors_cap)
        self._state.action_floors[:] = floors
        if self._complete:
            rewards = self._geometry.rewards
            for action, row in enumerate(rewards):
                dominated = (rewards >= row).all(axis=1) & (rewards > row).any(axis=1)
                held = self._state.floors[: self._state.status["size"][0]]
                if (
                    not dominated.any()
                    and not (np.abs(held - floors[action]).max(axis=1) < 1e-7).any()
                ):
                    self._add(np.eye(len(rewards))[action], floors[action])

    def _offer_best_at(self, q: Floats) -> bool:
        # Among floors that tie on a face of the simplex, a step inward prefers the flattest.
        inside = q + _INWARD * (self._uniform - q)
        mix, floor = self._geometry.best_certificate(inside, self._cap())
        status, point = self._state.status[0], np.append(1.0, self._geometry.positions @ inside)
        heights = self._state.floors[: status["size"]] @ point
        if floor @ point <= heights.max(initial=-np.inf) + 0.02 / np.sqrt(status["rounds"] + 1):
            return False
        self._add(mix, floor)
        return True

    def _add(self, mix: Floats, floor: Floats) -> None:
        """A newcomer starts level with its nearest neighbour. A full pool drops its least used."""
        state, size = self._state, int(self._state.status["size"][0])
        distances = np.abs(state.floors[:size] - floor).sum(axis=1)
        score = state.scores[distances.argmin()] if size else 0.0
        place = size if size < len(state.floors) else int(state.weights.argmin())
        state.mixes[place], state.floors[place], state.scores[place] = mix, floor, score
        state.weights[place] = 1.0  # Until the weights are next computed.
        state.status["size"] = max(size, place + 1)
