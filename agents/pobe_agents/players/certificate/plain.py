"""The plain form, whose regret bound is proved: gradient ascent on the set of certificates."""

import math

import numpy as np

from pobe_agents.players.certificate.estimation import open_block
from pobe_agents.players.certificate.geometry import Geometry
from pobe_agents.players.certificate.pool import slope_ceiling
from pobe_agents.players.certificate.state import CertificateState


class PlainAscent:
    """After each block of ⌈t^(1/3)⌉ rounds: x ← Π(x + g/√Σ‖g‖²), with g the block's estimate.

    Π projects onto the certificates. The mix is that certificate's, with uniform exploration
    t^(−1/3) if there are several channels.
    """

    def __init__(self, geometry: Geometry, state: CertificateState) -> None:
        self._geometry, self._state = geometry, state
        self._floor, self._squares = np.zeros(len(state.mean)), 0.0
        self._ceiling = 0.0

    def open_next_block(self) -> None:
        """Take the step, and start the next block."""
        state, t = self._state, int(self._state.status["rounds"][0]) + 1
        if slope_ceiling(t) != self._ceiling:
            self._ceiling = slope_ceiling(t)
            self._projection = self._geometry.projection(self._ceiling)
        self._squares += float(state.block_sum @ state.block_sum)
        target = self._floor + state.block_sum / (math.sqrt(self._squares) or 1.0)
        solution = self._projection.solve(np.append(np.zeros(len(state.mix)), -target))
        mix, floor = self._geometry.certified(solution)
        self._floor = solution[len(mix) :]
        exploration = 1 / math.cbrt(t) if len(state.plays) > 1 else 0.0
        state.mix[:] = (1 - exploration) * mix + exploration / len(mix)
        state.block_floor[:] = (1 - exploration) * floor + exploration * state.action_floors.mean(0)
        open_block(state, math.ceil(math.cbrt(t)))
