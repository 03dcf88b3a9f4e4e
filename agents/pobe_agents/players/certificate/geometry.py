"""The coordinates in which certificates are measured, and the programs that find them."""

import numpy as np

from pobe_gym import Game
from pobe_gym.arrays import Floats, normalised
from pobe_gym.solvers.hull import nearest_mix
from pobe_gym.solvers.linear import LinearProgram
from pobe_gym.solvers.quadratic import QuadraticProgram

_RARE_SIGNAL = 1e-4


class Geometry:
    """The visible part of a mix q as D coordinates z = `positions` @ q.

    They are 0 at the uniform mix, and scaled so that a round of a uniformly drawn channel
    carries unit information about each. A floor x (1 + D,) has the values x[0] + x[1:]·z, and
    it is a certificate for the mix p if at each pure outcome that is at most r(p, b).

    Attributes:
        positions: z of each pure outcome, (D, B).
        centres: Each channel's signal law at z = 0, (C, S).
        slopes: How each law moves with z, (C, S, D).
        informative: Whether a channel's law moves at all, (C,).
        prior: The precision of z under a uniformly drawn pure outcome, (D,).
    """

    def __init__(self, game: Game) -> None:
        self.rewards, basis = game.unit_rewards, game.visible_basis[1:]
        self.centres = game.channels.mean(axis=2)
        slopes = (game.channels - self.centres[:, :, None]) @ basis.T
        self.informative = np.abs(slopes).max(axis=(1, 2), initial=0.0) > 1e-13
        channels, signals, size = slopes.shape
        scales = np.sqrt(self._spread(self.centres) * max(1, self.informative.sum()))[:, :, None]
        whitened = (slopes / scales).reshape(channels * signals, size)
        left, strengths, right = np.linalg.svd(whitened, full_matrices=False)
        self.slopes = left.reshape(slopes.shape) * scales
        self.positions = strengths[:, None] * (right @ basis)
        self.prior = game.n_outcomes / strengths**2
        self._values = np.column_stack([np.ones(game.n_outcomes), self.positions.T])
        # Rows on the variables (p, x): the floor lies under p's rewards, and p sums to 1.
        total = np.r_[np.ones(game.n_actions), np.zeros(1 + size)]
        self._rows = np.vstack([np.hstack([-self.rewards.T, self._values]), total])
        self._upper = np.append(np.zeros(game.n_outcomes), 1.0)
        self._lower = np.append(np.full(game.n_outcomes, -np.inf), 1.0)

    def sensors(self, counts: Floats) -> tuple[Floats, Floats]:
        """Each signal's evidence (C, S, D) and each channel's information (C, D, D).

        The mean evidence of channel c is information[c] @ z. Signals are weighted by their
        frequencies in `counts` (C, S), which makes that information its covariance too.
        """
        seen = (counts + 2 * self.centres) / (counts.sum(axis=1, keepdims=True) + 2)
        scores = self.slopes / self._spread(0.9 * seen + 0.1 * self.centres)[:, :, None]
        evidence = scores - self.centres[:, None, :] @ scores
        return evidence, scores.transpose(0, 2, 1) @ self.slopes

    def nearest_q(self, z: Floats) -> Floats:
        """A mix of outcomes whose coordinates are nearest to z."""
        return nearest_mix(self._values.T, np.append(1.0, z))

    def best_certificate(
        self, q: Floats, cap: float, action: int | None = None
    ) -> tuple[Floats, Floats]:
        """The mix and floor that are highest at q among those with slopes of at most `cap`.

        With no cap this is the dual of the POBE's program. `action` fixes the mix.
        """
        actions, size = len(self.rewards), self._values.shape[1]
        limits = np.r_[np.ones(actions), np.inf, np.full(size - 1, cap)]
        least = np.where(np.arange(len(limits)) < actions, 0.0, -limits)
        if action is not None:
            least[action] = 1.0
        cost = np.append(np.zeros(actions), -q @ self._values)
        program = LinearProgram(cost, self._rows, (self._lower, self._upper), (least, limits))
        return self.certified(program.solve().x)

    def action_floors(self, cap: float) -> tuple[Floats, bool]:
        """A floor for each pure action, (A, 1 + D), and whether all are their exact rewards."""
        floors = np.linalg.lstsq(self._values, self.rewards.T, rcond=None)[0].T
        misses = floors @ self._values.T - self.rewards
        floors[:, 0] -= misses.max(axis=1)
        steepness = np.abs(floors[:, 1:]).max(axis=1, initial=0.0)
        exact = (np.abs(misses).max(axis=1) < 1e-9) & (steepness <= cap)
        uniform = normalised(np.ones(len(self._values)))
        for action in (~exact).nonzero()[0]:
            floors[action] = self.best_certificate(uniform, cap, int(action))[1]
        return np.asarray(floors, dtype=np.float64), bool(exact.all())

    def projection(self, cap: float) -> QuadraticProgram:
        """Minimises ‖x‖²/2 + cost·(p, x) over the certificates with every |x[i]| ≤ `cap`."""
        is_floor = np.arange(self._rows.shape[1]) >= len(self.rewards)
        lower = np.append(self._lower, -cap * is_floor)
        upper = np.append(self._upper, np.where(is_floor, cap, np.inf))
        matrix = np.vstack([self._rows, np.eye(len(is_floor))])
        return QuadraticProgram(np.diag(1.0 * is_floor), matrix, lower, upper)

    def certified(self, solution: Floats) -> tuple[Floats, Floats]:
        """A solver's (p, x), with x moved to touch p's rewards, so that it is a floor exactly."""
        mix, floor = normalised(solution[: len(self.rewards)]), solution[len(self.rewards) :].copy()
        floor[0] -= (self._values @ floor - mix @ self.rewards).max()
        return mix, floor

    @staticmethod
    def _spread(laws: Floats) -> Floats:
        return np.maximum(laws, _RARE_SIGNAL)
