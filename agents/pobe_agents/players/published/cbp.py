"""CBP and RandCBP: confidence bounds on the differences between neighbouring actions."""

import math
from typing import NamedTuple

import numpy as np

from pobe_agents.engine.algebra import share_among_best
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.published.plausible import Plausibility
from pobe_agents.players.published.specialist import Specialist
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.checks import as_count, as_number
from pobe_gym.games import GameLike

_SLOTS = 16384


class CBPState(NamedTuple):
    """J counts the neighbour pairs."""

    mix: Floats
    alpha: float
    vectors: Floats  # (A, S, J): the observer vectors
    norms: Floats  # (A, J): their largest entries
    needs: Floats  # (A,): W²
    plays: Floats  # (A,)
    sums: Floats  # (A, J): the observer vectors summed over the signals heard
    estimates: Floats  # (J,): δ
    widths: Floats  # (J,): u / Z
    signs: Ints  # (J,)
    clock: Floats  # t, the actions not yet played, and α·ln t when `levels` was made
    scores: Floats  # (A,)
    # RandCBP: the distribution function of Z over its equally spaced levels; empty in CBP.
    levels: Floats
    uniforms: Floats  # drawn in advance, as a generator here would slow each call from Python
    unused: Ints  # (1,): how many of them are left
    sigma: float
    epsilon: float
    # Step 3's answers, in slots chosen by a hash of the signs.
    salts: Ints  # (J,)
    keys: Ints  # (slots,)
    candidates: Bools  # (slots, 2, A)


@kernel
def _update(state: CBPState, action: int, signal: int, reward: float, outcome: int) -> bool:
    before = state.plays[action]
    state.plays[action] += 1
    state.clock[0] += 1
    state.clock[1] -= before == 0
    old, new = 1 / before if before else 0.0, 1 / (before + 1)
    narrowing = np.sqrt(new) - np.sqrt(old)
    for pair in range(len(state.signs)):
        total = state.sums[action, pair]
        state.sums[action, pair] += state.vectors[action, signal, pair]
        state.estimates[pair] += state.sums[action, pair] * new - total * old
        state.widths[pair] += state.norms[action, pair] * narrowing
    if state.clock[1] > 0:
        for other in range(len(state.mix)):
            state.mix[other] = (state.plays[other] == 0) / state.clock[1]
        return False
    confidence = state.alpha * np.log(state.clock[0] + 1)
    _set_signs(state, confidence)
    return _choose(state, confidence) or state.unused[0] < len(state.signs)


@kernel
def _set_signs(state: CBPState, confidence: float) -> None:
    """Impose a pair's sign if |δ| > Z·width, where Z = √confidence, or is drawn below that."""
    top, count = np.sqrt(confidence), len(state.levels)
    if count and confidence > 1.001 * state.clock[2]:
        _weigh_levels(state, top)
        state.clock[2] = confidence
    for pair in range(len(state.signs)):
        estimate = state.estimates[pair]
        size, limit = abs(estimate) - 1e-9 * state.widths[pair], top * state.widths[pair]
        known = size > limit
        if count and 0 < size <= limit:
            state.unused[0] -= 1
            known = state.uniforms[state.unused[0]] < state.levels[int(size / limit * (count - 1))]
        state.signs[pair] = known * (1 if estimate > 0 else -1)


@kernel
def _weigh_levels(state: CBPState, top: float) -> None:
    last, total = len(state.levels) - 1, 0.0
    for level in range(last):
        total += np.exp(-((top * level / last / state.sigma) ** 2) / 2)
        state.levels[level] = total
    for level in range(last):
        state.levels[level] *= (1 - state.epsilon) / total
    state.levels[last] = 1.0


@kernel
def _locate(state: CBPState) -> tuple[int, int]:
    key = 1
    for pair in range(len(state.signs)):
        key += state.signs[pair] * state.salts[pair]
    return key, key & (_SLOTS - 1)


@kernel
def _choose(state: CBPState, confidence: float) -> bool:
    """Steps 4 to 6, or a call for Python if step 3 has no stored answer."""
    key, slot = _locate(state)
    if state.keys[slot] != key:
        return True
    rarity = (state.clock[0] + 1) ** 2 * confidence
    for action in range(len(state.mix)):
        plays, need = state.plays[action], state.needs[action]
        rare = state.candidates[slot, 1, action] and plays**3 <= need * rarity
        state.scores[action] = need / plays if rare or state.candidates[slot, 0, action] else -1.0
    share_among_best(state.scores, state.mix)
    return False


@kernel
def _play(state: CBPState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class CBP(Specialist):
    """Confidence Bound Partial monitoring: plays the least certain of the plausible actions.

    Widths are √(alpha·ln t)·Σ_c ‖v_c‖_∞/√n_c. Ties are drawn at random.
    """

    source = "Bartók, Zolghadr and Szepesvári (2012)"
    guarantee = "against stationary opponents: √T on easy games and T^(2/3) on hard ones"
    update, play = _update, _play

    def __init__(self, game: GameLike, seed: int | None = None, alpha: float = 1.01) -> None:
        super().__init__(game, seed)
        geometry, actions = self.classification, self.game.n_actions
        pairs = len(geometry.neighbours)
        vectors = np.zeros((actions, self.game.n_signals, pairs))
        observers = np.ones((pairs, actions), dtype=bool)
        for j, (pair, around) in enumerate(geometry.neighbourhoods.items()):
            vectors[:, :, j] = geometry.observer_vectors(*pair) / self.game.reward_span
            if around.local:
                observers[j] = np.isin(np.arange(actions), around.actions)
        norms = np.abs(vectors).max(axis=1)
        self._plausibility = Plausibility(geometry, observers)
        self._answers: dict[int, tuple[Bools, Bools]] = {}
        self.state = CBPState(
            mix=np.full(actions, 1 / actions),
            alpha=as_number(alpha, "alpha", 1e-6, 1e6),
            vectors=vectors,
            norms=norms,
            needs=norms.max(axis=1, initial=0.0) ** 2,
            plays=np.zeros(actions),
            sums=np.zeros((actions, pairs)),
            estimates=np.zeros(pairs),
            widths=np.zeros(pairs),
            signs=np.zeros(pairs, dtype=np.int64),
            clock=np.array([0.0, actions, 0.0]),
            scores=np.zeros(actions),
            levels=np.zeros(0),
            uniforms=np.zeros(0),
            unused=np.array([pairs]),
            sigma=1.0,
            epsilon=0.0,
            salts=np.random.default_rng(0).integers(2**63, size=pairs),
            keys=np.zeros(_SLOTS, dtype=np.int64),
            candidates=np.zeros((_SLOTS, 2, actions), dtype=bool),
        )

    def solve(self) -> None:
        """Work out step 3 for the current signs, and finish the round's choice."""
        state = self.state
        if state.unused[0] < len(state.signs):
            state.unused[0] = len(self.rng.random(out=state.uniforms))
        key, slot = _locate(state)
        if key not in self._answers:
            self._answers[key] = self._plausibility.candidates(state.signs)
        state.keys[slot], state.candidates[slot] = key, self._answers[key]
        _choose(state, state.alpha * math.log(state.clock[0] + 1))


class RandCBP(CBP):
    """CBP whose Z is drawn for each pair and round from `levels` points in [0, √(alpha·ln t)].

    The top one has probability `epsilon`, and the others weights exp(−z²/(2·sigma²)).
    """

    source = "Heuillet, Ahmad and Durand (2024)"

    def __init__(
        self,
        game: GameLike,
        seed: int | None = None,
        alpha: float = 1.01,
        sigma: float = 1,
        levels: int = 20,
        epsilon: float = 1e-6,
    ) -> None:
        super().__init__(game, seed, alpha)
        uniforms = self.rng.random(_SLOTS + len(self.state.signs))
        self.state = self.state._replace(
            uniforms=uniforms,
            unused=np.array([len(uniforms)]),
            levels=np.zeros(as_count(levels, "levels", 2, 10_000)),
            sigma=as_number(sigma, "sigma", low=1e-6),
            epsilon=as_number(epsilon, "epsilon", 0, 1),
        )
