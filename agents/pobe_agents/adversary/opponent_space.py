"""Switches, ramps, cycles and adaptive opponents, as the points of one unit cube."""

import itertools
from typing import NamedTuple

import numpy as np

from pobe_gym import Game
from pobe_gym.arrays import Floats
from pobe_gym.inputs.specs import Spec
from pobe_gym.solvers.linear import solve_matrix_game

_KINDS = ("switch", "switch", "switch", "ramp", "cycle", "reactive", "learner", "best_response")
_ADAPTIVE_PACES = (0.0, 0.15, 0.3, 0.45, 0.6, 0.75)
_SWITCH_SHARES = (0.3, 0.1, 0.45, 0.2, 0.7, 0.03)  # Of the horizon.
_FIRST_PULLS = (0.0, 0.8, 0.5, 0.95)  # A lead near the tie is soon overturned, a clear one trusted.
_OVERSHOOT = 0.1  # A blend's range runs past both ends, so that the search can land on them.
_MOST_PAIRS = 60
_NEARBY = (0.7, 5 / 6, 10 / 9, 1.25, 4 / 3)  # Times the round of a switch.


class Parameters(NamedTuple):
    """An opponent as numbers in [0, 1]. A mix blends two outcomes, and is pulled to the tie."""

    kind: float
    pace: float  # when it switches, how long it ramps or remembers, or how slowly it learns
    growth: float = 0.0  # of a cycle's phases
    first: float = 0.0
    first_other: float = 0.0
    first_blend: float = 0.0
    first_pull: float = 0.0
    second: float = 0.0
    second_other: float = 0.0
    second_blend: float = 0.0
    second_pull: float = 0.0


class OpponentSpace:
    """The opponents that the search tries in one game.

    The tie is the opponent's minimax mix. The player's best options all earn the value there, so
    it is where a small change matters most.
    """

    def __init__(self, game: Game, horizon: int, *, shown_mix: bool) -> None:
        self._size, self._horizon, self._shown_mix = game.n_outcomes, horizon, shown_mix
        self._tie = solve_matrix_game(-game.rewards.T)[0]
        # Two digits of the rarest outcome that matters, and at least four decimals.
        self._decimals = int(np.clip(2 - np.log10(self._tie[self._tie > 0].min()), 4, 12))

    def spec(self, point: Floats) -> str:
        """The opponent at a point of the cube."""
        chosen, horizon = Parameters(*map(float, point)), self._horizon
        kind, rounds = _KINDS[_pick(chosen.kind, len(_KINDS))], round(horizon**chosen.pace)
        if kind == "best_response" and self._shown_mix:
            return kind
        if kind in ("reactive", "best_response"):
            return f"reactive(window={min(rounds, 10**6)})"
        if kind == "learner":
            return f"learner(rate={3 / rounds:.2g})"
        first, second = self._mix(*chosen[3:7]), self._mix(*chosen[7:])
        if kind == "cycle":
            growth = round(1 + 3 * _stretched(chosen.growth), 1)
            timing = {"period": rounds, "growth": growth}
            return str(Spec("switching", {"strategies": [first, second], **timing}))
        moment = max(1, round(horizon * chosen.pace**2))
        if first == second:
            return f"stationary(q={first})"
        if kind == "ramp":
            return str(Spec("drifting", {"start": first, "end": second, "rounds": moment}))
        timing = {"period": moment, "growth": horizon}
        return str(Spec("switching", {"strategies": [first, second], **timing}))

    def grid(self, rng: np.random.Generator) -> Floats:
        """Adaptive opponents, single switches, ramps and cycles.

        A short search tries only the first of them, so every stretch mixes all kinds and outcomes.
        """
        middle = {kind: (_KINDS.index(kind) + 0.5) / len(_KINDS) for kind in _KINDS}
        size, count = self._size, self._size * (self._size - 1)
        chosen = rng.choice(count or 1, min(count or 1, _MOST_PAIRS), replace=False)
        firsts, steps = chosen % size, 1 + chosen // size
        pairs = (np.column_stack([firsts, (firsts + steps) % size]) + 0.5) / size

        def between(kind: str, pace: float, pull: float, then: float = 0.0) -> list[Parameters]:
            pulls = {"first_pull": _shrunk(pull), "second_pull": _shrunk(then)}
            return [Parameters(middle[kind], pace, first=a, second=b, **pulls) for a, b in pairs]

        adaptive = [
            Parameters(middle[kind], pace)
            for pace in _ADAPTIVE_PACES
            for kind in ("best_response", "reactive", "learner")
        ]
        rows = [between("cycle", 0.0, 0.0), between("cycle", 0.3, 0.0)]
        for pull in _FIRST_PULLS:
            rows += [between("switch", share**0.5, pull) for share in _SWITCH_SHARES]
            rows += [between("switch", 0.0, 0.0, pull), between("ramp", 1.0, pull, 0.5)]
            rows += [between("switch", 0.5, pull, 0.6), between("cycle", 0.6, pull)]
        order = list(enumerate(rng.permutation(len(rows))))
        turns = itertools.product(range(len(pairs)), order)
        return np.array(adaptive + [rows[row][(i + turn) % len(pairs)] for turn, (i, row) in turns])

    def neighbours(self, point: Floats) -> list[str]:
        """The opponents at `point` with a little more or less of its pace, or of its first pull."""
        chosen = Parameters(*point)
        variants = [chosen._replace(pace=chosen.pace * factor**0.5) for factor in _NEARBY]
        variants += [
            chosen._replace(first_pull=chosen.first_pull + step) for step in (-0.15, 0.1, 0.2)
        ]
        return [self.spec(near) for near in np.clip(variants, 0, 1)]

    def _mix(self, one: float, other: float, blend: float, pull: float) -> list[float]:
        mix = _stretched(pull) * self._tie
        mix[_pick(one, self._size)] += (1 - _stretched(pull)) * (1 - _stretched(blend))
        mix[_pick(other, self._size)] += (1 - _stretched(pull)) * _stretched(blend)
        mix = mix.round(self._decimals)
        mix[mix.argmax()] += 1 - mix.sum()
        return list(mix.round(self._decimals).tolist())


def _pick(share: float, size: int) -> int:
    return min(int(share * size), size - 1)


def _stretched(share: float) -> float:
    return min(max((share - _OVERSHOOT) / (1 - 1.5 * _OVERSHOOT), 0.0), 1.0)


def _shrunk(share: float) -> float:
    return _OVERSHOOT + share * (1 - 1.5 * _OVERSHOOT)
