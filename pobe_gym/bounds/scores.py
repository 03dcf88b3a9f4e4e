"""For each logged row, a number whose expectation is at most a reward that may be hidden.

A row's target u(a, b) depends on the hidden outcome b, and may depend on the logged action a.
Given the chances p of the actions, a score g(a, s) is valid if E[g − u | b] ≤ 0 for every b.
The least target that fits the signal is one (Manski 1990). The other is doubly robust (Dudík,
Langford and Li 2011): a belief's guess at u, corrected by weighted signals so that its mean is a
certificate. The belief decides how tight and how noisy the score is, never whether it is valid.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.bounds.certificates import TOLERANCE, certificates
from pobe_gym.games.game import Game
from pobe_gym.geometry.span import Span

Targets = Callable[[Ints], Floats]
"""The targets u (n, A, B) of the rows with these numbers."""

_LEAST_CHANCE = 1e-9  # A smaller one counts as none.
_CHUNK = 2**20  # Entries in one working array.


class Rounds(NamedTuple):
    """Logged decisions: actions (N,), signals (N,) or −1 if unheard, and chances (N, A)."""

    actions: Ints
    signals: Ints
    chances: Floats


class Scores(NamedTuple):
    """One entry for each row. A signal that has not been heard counts as the worst one.

    Attributes:
        sure: The least target that fits the signal.
        weighted: The doubly robust score g.
        jump: The part of g that corrects the belief's guess.
        variance: Its expectation is at least the variance of g − u, whatever the outcome.
        square: The largest (g − u)² that fits the signal.
        drop: The most by which g could have come out too high for all that the signal shows: a
            downward jump that was not drawn, or an error of the guess.
        fall: The largest u − g that could have happened.
        promise: What the belief expects of g − sure.
        forgone: What the belief expects of u − g.
        risk: What the belief expects of the variance.
        sure_slack: u − sure, under each outcome (N, B).
        slack: The mean of u − g, under each outcome (N, B).
        hidden: Whether the chances leave slack under an outcome that fits the signal.
    """

    sure: Floats
    weighted: Floats
    jump: Floats
    variance: Floats
    square: Floats
    drop: Floats
    fall: Floats
    promise: Floats
    forgone: Floats
    risk: Floats
    sure_slack: Floats
    slack: Floats
    hidden: Any


def likelihoods(game: Game, actions: Ints, signals: Ints) -> Floats:
    """P(signal | action, b), (N, B); all ones where no signal has been heard."""
    return np.where(signals[:, None] < 0, 1.0, game.signals[actions, :, signals])


def row_scores(game: Game, rounds: Rounds, beliefs: Floats, targets: Targets) -> Scores:
    """The scores of every row, under beliefs (N, B) that do not depend on the row's own signal."""
    count = len(rounds.actions)
    columns: list[Any] = [np.zeros(count) for _ in range(10)]
    scores = Scores(*columns, *np.zeros((2, *beliefs.shape)), np.zeros(count, bool))  # type: ignore[call-arg]
    chances = np.where(rounds.chances < _LEAST_CHANCE, 0.0, rounds.chances)
    forced = np.flatnonzero(~(chances[np.arange(count), rounds.actions] > 0))
    chances[forced] = 0.0
    chances[forced, rounds.actions[forced]] = 1.0
    chances /= chances.sum(axis=1, keepdims=True)
    patterns = np.packbits(chances > 0, axis=1)
    groups = np.unique(patterns.view(f"V{patterns.shape[1]}")[:, 0], return_inverse=True)[1]
    for group in np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum()[:-1]):
        support = np.flatnonzero(chances[group[0]])
        design = _Design(game.signals[support])
        step = max(1, _CHUNK // max(design.work, game.n_actions * game.n_outcomes))
        for start in range(0, len(group), step):
            rows = group[start : start + step]
            actions = support.searchsorted(rounds.actions[rows])
            part = Rounds(actions, rounds.signals[rows], chances[rows][:, support])
            found = design.scores(part, beliefs[rows], targets(rows)[:, support])
            for whole, piece in zip(scores, found, strict=True):
                whole[rows] = piece
    return scores


class _Design:
    """The actions that had a chance. A cell is a pair (a, s) that can happen, and an entry is a
    triple (a, s, b) that can."""

    def __init__(self, laws: Floats) -> None:
        self.action, signal, self.outcome = np.nonzero(laws.transpose(0, 2, 1))
        self.weight = laws[self.action, self.outcome, signal]
        is_first = np.diff(self.action * laws.shape[2] + signal, prepend=-1) > 0
        self.starts, self.cell = np.flatnonzero(is_first), is_first.cumsum() - 1
        self.cell_action, self.cell_signal = self.action[is_first], signal[is_first]
        self.laws = laws[self.cell_action, :, self.cell_signal]
        self.basis = Span(laws.transpose(0, 2, 1)).basis
        self.positions = self.laws @ self.basis.T
        self.work = max(len(self.weight), self.positions.size)
        self.by_outcome = self.outcome.argsort(kind="stable")
        self.outcome_starts = self.outcome[self.by_outcome].searchsorted(np.arange(laws.shape[1]))

    def scores(self, rounds: Rounds, beliefs: Floats, targets: Floats) -> Scores:
        rows, chances = np.arange(len(targets)), rounds.chances
        origin = targets.min(axis=(1, 2))  # So that tolerances follow the range, not the level.
        targets = targets - origin[:, None, None]
        noise = TOLERANCE * (1e3 * targets.max(axis=(1, 2)) + 1e-4 * np.abs(origin))
        u = targets[:, self.action, self.outcome]
        weights = chances[:, self.action] * self.weight

        def mean(values: Floats) -> Floats:
            """Of the entries' values, under each outcome."""
            weighted = (weights * values)[:, self.by_outcome]
            return np.asarray(np.add.reduceat(weighted, self.outcome_starts, axis=1))

        def believed(values: Floats) -> Floats:
            return np.asarray((beliefs * values).sum(axis=1))

        least = np.minimum.reduceat(u, self.starts, axis=1)
        most = np.maximum.reduceat(u, self.starts, axis=1)
        rates = beliefs @ self.laws.T
        joint = beliefs[:, self.outcome] * self.weight
        guess = np.add.reduceat(joint * u, self.starts, axis=1) / rates
        wanted = certificates(self.basis, mean(u), beliefs) - mean(guess[:, self.cell])
        level = believed(wanted)[:, None]
        jumps = self._corrections(chances, rates, wanted - level)
        g = guess + level + jumps
        slack = mean(u - g[:, self.cell])
        excess = np.minimum(slack.min(axis=1, keepdims=True), 0)  # Whatever rounding left.
        g, slack = g + excess, slack - excess

        # The squared jump shows the variance, up to a factor and a remainder that cover it.
        variances = mean((g[:, self.cell] - u + slack[:, self.outcome]) ** 2)
        shown = mean(jumps[:, self.cell] ** 2)
        factor = variances.sum(axis=1) / np.maximum(shown.sum(axis=1), noise**2 + 1e-300)
        factor[np.abs(jumps).max(axis=1) <= noise] = 0.0
        remainder = np.maximum(variances - factor[:, None] * shown, 0).max(axis=1)

        is_heard = rounds.signals >= 0
        fits = self.cell_action == rounds.actions[:, None]
        fits &= (self.cell_signal == rounds.signals[:, None]) | ~is_heard[:, None]
        seen = rows, np.where(fits, g, np.inf).argmin(axis=1)
        sure = np.where(fits, least, np.inf).min(axis=1)
        unheard = (fits * (g - g[seen][:, None])) @ self.laws
        return Scores(
            sure=origin + sure,
            weighted=origin + g[seen],
            jump=jumps[seen],
            variance=factor * jumps[seen] ** 2 + remainder,
            square=np.maximum((g - least)[seen] ** 2, (g - most)[seen] ** 2),
            drop=np.maximum(-jumps, guess - least).max(axis=1),
            fall=(most - g).max(axis=1),
            promise=believed(mean((g - least)[:, self.cell])) - noise,
            forgone=believed(slack),
            risk=believed(variances),
            sure_slack=targets[rows, rounds.actions] - sure[:, None],
            slack=slack + unheard,
            hidden=((slack > noise[:, None]) & (fits @ self.laws > 0)).any(axis=1),
        )

    def _corrections(self, chances: Floats, rates: Floats, wanted: Floats) -> Floats:
        """The h(a, s) of least variance with E[h | b] = wanted(b), for each row.

        It is H·M⁺·wanted / P(s | a), where H has the cells' laws as rows, and M is the Fisher
        information Σ p(a)·HᵀH / P(s | a).
        """
        scaled = self.positions / rates[:, :, None]
        information = self.positions.T @ (chances[:, self.cell_action, None] * scaled)
        solution = np.linalg.solve(information, self.basis @ wanted[:, :, None])
        return np.asarray(scaled @ solution)[:, :, 0]
