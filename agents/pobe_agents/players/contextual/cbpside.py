"""CBPside and RandCBPside: CBP with a linear model of each action's signal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import repack_fields

from pobe_agents.players.archive import shape_of
from pobe_agents.players.contextual.base import ContextAgent, with_gaps
from pobe_agents.players.contextual.features import Features, fill, new_features, note_row, room_for
from pobe_agents.players.fit import check_fit
from pobe_agents.players.published.cbp import CBP
from pobe_gym import load_game
from pobe_gym.arrays import Bools, Floats, Ints, copy_into
from pobe_gym.compiler import kernel, subroutine
from pobe_gym.compiler.algebra import multiply_symmetric, subtract_outer
from pobe_gym.contexts.kinds import CATEGORY, TEXT
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_count, as_number
from pobe_gym.limits import check_model_size
from pobe_gym.seeding import Stream, generator

_MOST_ANSWERS = 100_000


class Ticket(NamedTuple):
    row: Floats  # (C,)


class State(NamedTuple):
    """F features, and J pairs of neighbouring actions."""

    mix: Floats
    ticket: Ticket
    features: Features
    values: Floats  # (F,): the features of the row at hand
    inverses: Floats  # (A, F, F): G_a⁻¹
    weights: Floats  # (A, S, F): the ridge regression of each signal's indicator
    gain: Floats  # (F,)
    vectors: Floats  # (A, S, J): the observer vectors
    gaps: Floats  # (J,): the estimate of each pair's difference
    spreads: Floats  # (A,): xᵀG_a⁻¹x
    plays: Ints  # (A,)


@subroutine
def _spread(state: State, action: int) -> float:
    values, size, spread = state.values, state.features.status[0].size, 0.0
    multiply_symmetric(state.inverses[action], values, size, state.gain)
    for index in range(size):
        spread += state.gain[index] * values[index]
    return spread


@subroutine
def _predicted(state: State, action: int, signal: int) -> float:
    chance = 0.0
    for index in range(state.features.status[0].size):
        chance += state.weights[action, signal, index] * state.values[index]
    return chance


@kernel
def _look(state: State, cells: Floats) -> None:
    for column in range(len(cells)):
        state.ticket.row[column] = cells[column]
    fill(state.features, state.ticket.row, state.values)
    for pair in range(len(state.gaps)):
        state.gaps[pair] = 0.0
    for action in range(len(state.mix)):
        state.spreads[action] = _spread(state, action)
        for signal in range(state.weights.shape[1]):
            chance = _predicted(state, action, signal)
            for pair in range(len(state.gaps)):
                state.gaps[pair] += state.vectors[action, signal, pair] * chance


@kernel
def _commit(state: State, action: int) -> None:
    note_row(state.features, state.ticket.row)
    state.plays[action] += 1


@kernel
def _update(state: State, action: int, signal: int, reward: float, outcome: int) -> bool:
    fill(state.features, state.ticket.row, state.values)
    size, step = state.features.status[0].size, 1 / (1 + _spread(state, action))
    for other in range(state.weights.shape[1]):
        error = (1.0 if other == signal else 0.0) - _predicted(state, action, other)
        for index in range(size):
            state.weights[action, other, index] += step * error * state.gain[index]
    subtract_outer(state.inverses[action], state.gain, size, step)
    return False


class CBPSide(ContextAgent):
    """CBP for contexts, where each signal's probability is linear in the row's features.

    Action a, with σ signals, has the width `scale`·σ·(√((d + 4)·ln t) + σ·√`ridge`)·√(xᵀG_a⁻¹x),
    for d features. The observers of an open pair are explored as in CBPside*, so hard games fit.
    """

    source = "Bartók and Szepesvári (2012); Heuillet, Ahmad and Durand (2024)"
    guarantee = "if the linear model holds: √T on easy games and T^(2/3) on hard ones"
    fits = CBP.fits
    requirements = CBP.requirements
    is_compiled = False  # A new pattern of signs needs linear programs before the round's choice.

    look, commit, update = _look, _commit, _update

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        alpha: float = 1.01,
        ridge: float = 0.05,
        scale: float = 1,
        columns: Sequence[str] | None = None,
        kinds: Mapping[str, str] | None = None,
    ) -> None:
        check_fit(type(self), load_game(game))
        self._plain = plain = CBP(game, alpha=alpha)
        self._ridge = as_number(ridge, "ridge", 1e-6, 1e6)
        super().__init__(game, seed, columns, kinds)
        self._sizes = self.game.signals.any(axis=1).sum(axis=1)
        self._scales = as_number(scale, "scale", low=0) * self._sizes
        self._norms = np.linalg.norm(plain.state.vectors, axis=1)
        self._needs = self._norms.max(axis=1, initial=0.0)
        self._candidates: dict[bytes, tuple[Bools, Bools]] = {}

    def new_state(self, columns: int) -> State:
        for title in (title for title, kind in self.kinds.items() if kind == TEXT):
            self.schema[title].warn("cbpside takes a whole text for one word; contextual reads it")
        return self._state_of(columns, room_for(columns, [*self.kinds.values()].count(CATEGORY)))

    def _state_of(self, columns: int, room: int) -> State:
        actions, signals, pairs = (vectors := self._plain.state.vectors).shape
        check_model_size(8 * actions * room * (room + signals), columns)
        return State(
            mix=np.full(actions, 1 / actions),
            ticket=Ticket(np.zeros(columns)),
            features=new_features(columns, room),
            values=np.zeros(room),
            inverses=np.tile(np.eye(room) / self._ridge, (actions, 1, 1)),
            weights=np.zeros((actions, signals, room)),
            gain=np.zeros(room),
            vectors=vectors,
            gaps=np.zeros(pairs),
            spreads=np.zeros(actions),
            plays=np.zeros(actions, dtype=np.int64),
        )

    def _widen(self, n_new: int) -> None:
        old, columns = self.state, len(self.columns)
        new = self._state_of(columns, len(old.values) + room_for(n_new, n_new) - 1)
        for name in ("inverses", "weights", "plays", "features"):
            copy_into(getattr(new, name), getattr(old, name))
        self.open_decisions.change_tickets(lambda rows: with_gaps(rows, n_new))
        self.state = new

    def restore(self, stored: dict[str, Any], version: int) -> dict[str, Any]:
        (room,), width = shape_of(stored, "state/features/slots"), len(self.columns)
        self.state = self._state_of(width, max(room, 1 + width))
        if version < 5:  # Rows and records also held what only another agent read.
            stored["state/values"] = self.state.values
            for name in ("state/ticket/row", "open/tickets"):
                stored[name] = stored[name][..., :width]
            for name in ("columns", "slots", "status"):
                key, fields = f"state/features/{name}", getattr(self.state.features, name).dtype
                stored[key] = repack_fields(stored[key][list(fields.names)])
        return super().restore(stored, version)

    def _look_at_cells(self, cells: Floats) -> None:
        super()._look_at_cells(cells)
        state = self.state
        choice = state.plays.argmin()
        if state.plays[choice]:
            choice = self._least_certain(*state.features.status[["rows", "size"]].item())
        state.mix[:] = 0.0
        state.mix[choice] = 1.0

    def _least_certain(self, rounds: int, features: int) -> int:
        state, log = self.state, math.log(rounds + 1)
        bounds = self._bounds(math.sqrt((features + 4) * log))
        widths = (
            self._scales * (bounds + math.sqrt(self._ridge) * self._sizes) * np.sqrt(state.spreads)
        )
        signs = (np.sign(state.gaps) * (np.abs(state.gaps) > widths @ self._norms)).astype(int)
        if (key := signs.tobytes()) not in self._candidates:
            if len(self._candidates) == _MOST_ANSWERS:
                self._candidates.clear()
            self._candidates[key] = self._plain.plausibility.candidates(signs)
        plausible, observers = self._candidates[key]
        enough = np.cbrt((self._needs * rounds) ** 2 * self._plain.state.alpha * log)
        is_candidate = plausible | (observers & (state.spreads * enough > 1))
        return int(np.where(is_candidate, self._needs * widths, -1.0).argmax())

    def _bounds(self, top: float) -> Any:
        return top


class RandCBPSide(CBPSide):
    """CBPside with random, narrower bounds.

    √((d + 4)·ln t) gives way to a draw for each action, from `levels` points between 0 and that
    bound. The top one has probability `epsilon`, and the others weights exp(−z²/(2·sigma²)).
    """

    source = "Heuillet, Ahmad and Durand (2024)"

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        alpha: float = 1.01,
        ridge: float = 0.05,
        scale: float = 1,
        sigma: float = 1,
        levels: int = 5,
        epsilon: float = 1e-7,
        columns: Sequence[str] | None = None,
        kinds: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(game, seed, alpha, ridge, scale, columns, kinds)
        self.rng = generator(seed, Stream.AGENT)
        self._levels = np.linspace(0, 1, as_count(levels, "levels", 2, 10_000))
        self._sigma = as_number(sigma, "sigma", low=1e-6)
        self._epsilon = as_number(epsilon, "epsilon", 0, 1)

    def _bounds(self, top: float) -> Any:
        points = top * self._levels
        weights = np.exp(-0.5 * (points[:-1] / self._sigma) ** 2).cumsum()
        thresholds = weights * ((1 - self._epsilon) / weights[-1])
        return points[thresholds.searchsorted(self.rng.random(len(self._sizes)), side="right")]
