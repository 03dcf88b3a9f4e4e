"""CBP and RandCBP: confidence bounds on the differences between neighbouring actions."""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.algebra import share_among_best
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_decisions
from pobe_agents.players.fit import Limit
from pobe_agents.players.published.base import (
    ENTRIES,
    OUTCOMES,
    ObservableGameAgent,
    not_hopeless,
    pareto_actions,
)
from pobe_agents.players.published.late_signals import (
    Ticket,
    close_round,
    count_play,
    is_logged,
    new_clock,
    new_ticket,
    open_round,
    share_among_unplayed,
)
from pobe_agents.players.published.plausible import Plausibility
from pobe_gym import Game
from pobe_gym.arrays import Bools, Floats, Ints, record
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_count, as_number

_SLOTS = 16384  # A power of two, and more than the sign patterns that a small game meets.
_MOST_ANSWERS = 12_000  # The slots are then emptied, as a search among them would grow long.
_MOST_SALT = 2**51  # So that no sum of them overflows.
_ROUNDING = 1e-9  # Of a width: an estimate no larger than this has no sign.
_REWEIGH = 1.001  # Z's law is worked out again when α·ln t has grown by this factor.


class Levels(NamedTuple):
    """RandCBP's law of Z, on equally spaced levels from 0 to √(α·ln t)."""

    chances: Floats  # of each level or a lower one; empty in CBP
    sigma: float
    epsilon: float


class Answers(NamedTuple):
    """The candidates for the sign patterns met so far, each in a free slot after its hash."""

    salts: Ints  # (J,)
    keys: Ints  # (slots,)
    plausible: Bools  # (slots, A)
    observers: Bools  # (slots, A): candidates while they are rarely played


class CBPState(NamedTuple):
    """J counts the neighbour pairs."""

    mix: Floats
    ticket: Ticket
    clock: Any
    rng: np.random.Generator
    alpha: float
    vectors: Floats  # (A, S, J): the observer vectors
    norms: Floats  # (A, J): their largest entries
    needs: Floats  # (A,): W²
    plays: Floats  # (A,): with those whose signals have not come
    heard: Floats  # (A,): n
    sums: Floats  # (A, J): the observer vectors summed over the signals heard
    estimates: Floats  # (J,): δ
    widths: Floats  # (J,): u / Z
    signs: Ints  # (J,)
    scores: Floats  # (A,)
    levels: Levels
    answers: Answers
    # The actions `unplayed`, the observers `unheard`, the slots `filled`, the `slot` in use, the
    # `rarity` t²·α·ln t, and the α·ln t that the levels were `weighed_at`.
    status: Any


@kernel
def _weigh_levels(levels: Levels, top: float) -> None:
    last, total = len(levels.chances) - 1, 0.0
    for level in range(last):
        total += np.exp(-((top * level / last / levels.sigma) ** 2) / 2)
        levels.chances[level] = total
    for level in range(last):
        levels.chances[level] *= (1 - levels.epsilon) / total
    levels.chances[last] = 1.0


@kernel
def _set_signs(state: CBPState, confidence: float) -> None:
    """Impose a pair's sign if |δ| > Z·width, where Z = √confidence, or is drawn below that."""
    top, chances = np.sqrt(confidence), state.levels.chances
    if len(chances) and confidence > _REWEIGH * state.status[0].weighed_at:
        _weigh_levels(state.levels, top)
        state.status[0].weighed_at = confidence
    for pair in range(len(state.signs)):
        estimate = state.estimates[pair]
        size, limit = abs(estimate) - _ROUNDING * state.widths[pair], top * state.widths[pair]
        known = size > limit
        if len(chances) and 0 < size <= limit:
            known = state.rng.random() < chances[int(size / limit * (len(chances) - 1))]
        state.signs[pair] = known * (1 if estimate > 0 else -1)


@kernel
def _key(signs: Ints, salts: Ints) -> int:
    key = 1
    for pair in range(len(signs)):
        key += signs[pair] * salts[pair]
    return key


@kernel
def _slot_for(key: int, keys: Ints) -> int:
    slot = key & (_SLOTS - 1)
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + 1) & (_SLOTS - 1)
    return slot


@kernel
def _score_candidates(
    answers: Answers, slot: int, plays: Floats, needs: Floats, rarity: float, scores: Floats
) -> None:
    """W²/n for each candidate, and −1 for the rest. An observer is one while n³ ≤ W²·rarity."""
    for action in range(len(scores)):
        rare = answers.observers[slot, action] and plays[action] ** 3 <= needs[action] * rarity
        candidate = rare or answers.plausible[slot, action]
        scores[action] = needs[action] / plays[action] if candidate else -1.0


@kernel
def _choose(state: CBPState) -> bool:
    """Set the mix, and say whether the signs are new. Until `solve`, the last candidates stand."""
    status, t = state.status[0], state.clock[0].rounds + 1.0
    if status.unplayed:
        share_among_unplayed(state)
        return False
    confidence = state.alpha * np.log(t)
    if not status.unheard:
        _set_signs(state, confidence)
    key = _key(state.signs, state.answers.salts)
    slot, rarity = _slot_for(key, state.answers.keys), t**2 * confidence
    known = state.answers.keys[slot] == key
    if not known:
        slot = status.slot
    status.slot, status.rarity = slot, rarity
    _score_candidates(state.answers, slot, state.plays, state.needs, rarity, state.scores)
    share_among_best(state.scores, state.mix)
    return not known


@kernel
def _commit(state: CBPState, action: int) -> None:
    open_round(state, action)
    count_play(state, action)
    if state.clock[0].late or state.status[0].unplayed:
        _choose(state)


@kernel
def _update(state: CBPState, action: int, signal: int, reward: float, outcome: int) -> bool:
    if is_logged(state):
        count_play(state, action)
    close_round(state)
    before = state.heard[action]
    state.heard[action] += 1
    if before == 0 and state.needs[action] > 0:
        state.status[0].unheard -= 1
    old, new = 1 / before if before else 0.0, 1 / (before + 1)
    narrowing = np.sqrt(new) - np.sqrt(old)
    sums, vector, norms = state.sums[action], state.vectors[action, signal], state.norms[action]
    for pair in range(len(sums)):
        earlier = sums[pair]
        sums[pair] = later = earlier + vector[pair]
        state.estimates[pair] += later * new - earlier * old
        state.widths[pair] += norms[pair] * narrowing
    return _choose(state)


@kernel
def _play(state: CBPState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_decisions(_commit, _update, state, arena, start, stop)


def _pairs(game: Game) -> int:
    """With at most three outcomes, the neighbours form a planar graph."""
    size = pareto_actions(game)
    return min(size * (size - 1) // 2, 3 * size if game.n_outcomes <= 3 else size**2)


_PAIRS = Limit("pairs of Pareto-optimal actions", _pairs, 2016)


class CBP(ObservableGameAgent):
    """Confidence bounds on neighbouring actions; for stationary opponents.

    It plays the least certain of the plausible actions. Widths are
    √(alpha·ln t)·Σ_c ‖v_c‖_∞/√n_c. Ties are drawn at random.
    """

    requirements = ENTRIES, OUTCOMES, _PAIRS, not_hopeless
    source = "Bartók, Zolghadr and Szepesvári (2012)"
    guarantee = "against stationary opponents: √T on easy games and T^(2/3) on hard ones"
    commit, update, play = _commit, _update, _play

    def __init__(self, game: GameLike, seed: int | None = None, alpha: float = 1.01) -> None:
        super().__init__(game, seed)
        geometry, actions = self.classification, self.game.n_actions
        first, second = np.array(geometry.neighbours, dtype=np.int64).reshape(-1, 2).T
        pairs, vectors = len(first), self.estimators(self.losses[second] - self.losses[first])
        observers = np.ones((pairs, actions), dtype=bool)
        for j, (pair, around) in enumerate(geometry.neighbourhoods.items()):
            if around.local:
                vectors[:, :, j] = geometry.observer_vectors(*pair) / self.unit
                observers[j] = np.isin(np.arange(actions), around.actions)
        norms = np.abs(vectors).max(axis=1)
        needs = (norms.max(axis=1, initial=0.0) / self.costs) ** 2
        self.plausibility = Plausibility(geometry, observers)
        self.state = CBPState(
            mix=np.full(actions, 1 / actions),
            ticket=new_ticket(),
            clock=new_clock(),
            rng=self.rng,
            alpha=as_number(alpha, "alpha", 1e-6, 1e6),
            vectors=vectors,
            norms=norms,
            needs=needs,
            plays=np.zeros(actions),
            heard=np.zeros(actions),
            sums=np.zeros((actions, pairs)),
            estimates=np.zeros(pairs),
            widths=np.zeros(pairs),
            signs=np.zeros(pairs, dtype=np.int64),
            scores=np.zeros(actions),
            levels=Levels(np.zeros(0), 1.0, 0.0),
            answers=Answers(
                salts=np.random.default_rng(0).integers(_MOST_SALT, size=pairs),
                keys=np.zeros(_SLOTS, dtype=np.int64),
                plausible=np.zeros((_SLOTS, actions), dtype=bool),
                observers=np.zeros((_SLOTS, actions), dtype=bool),
            ),
            status=record(
                unplayed=actions,
                unheard=(needs > 0).sum(),
                filled=0,
                slot=0,
                rarity=0.0,
                weighed_at=0.0,
            ),
        )
        self._answer_signs()

    def solve(self) -> None:
        """Find the candidates for new signs, and finish the round's choice."""
        state, slot, rarity = self.state, self._answer_signs(), self.state.status["rarity"].item()
        _score_candidates(state.answers, slot, state.plays, state.needs, rarity, state.scores)
        share_among_best(state.scores, state.mix)

    def _answer_signs(self) -> int:
        state, answers = self.state, self.state.answers
        status = state.status[0]
        if status["filled"] == _MOST_ANSWERS:
            answers.keys[:] = status["filled"] = 0
        key = _key(state.signs, answers.salts)
        slot = status["slot"] = _slot_for(key, answers.keys)
        status["filled"] += 1
        answers.keys[slot] = key
        answers.plausible[slot], answers.observers[slot] = self.plausibility.candidates(state.signs)
        return slot


class RandCBP(CBP):
    """CBP with random, narrower bounds; for stationary opponents.

    Z is drawn for each pair and decision from `levels` points in [0, √(alpha·ln t)]. The top one
    has probability `epsilon`, and the others weights exp(−z²/(2·sigma²)).
    """

    requirements = ENTRIES, OUTCOMES, _PAIRS._replace(most=496), not_hopeless
    source = "Heuillet, Ahmad and Durand (2024)"
    shares_mix = False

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
        law = Levels(
            chances=np.zeros(as_count(levels, "levels", 2, 10_000)),
            sigma=as_number(sigma, "sigma", low=1e-6),
            epsilon=as_number(epsilon, "epsilon", 0, 1),
        )
        self.state = self.state._replace(levels=law)
