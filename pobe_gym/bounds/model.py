"""A logistic model of the hidden outcome, fitted to signals that may show only a part of it."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, cg

from pobe_gym.arrays import Floats

_FOLDS = 5
_PENALTIES = (1000.0, 100.0, 15.0, 2.0)  # On features of about unit size, strongest first.
_LEVEL_PENALTY = 0.2
_MOST_ENTRIES = 100_000  # Rows times outcomes in a fit; more would hardly narrow the bounds.
_LEAST_CHANCE = 1e-4  # Of all outcomes together.


def folds_of(count: int) -> Any:
    """A fold for each of so many rows, whatever their order, and the same every time."""
    return np.random.default_rng(0).permutation(count) % _FOLDS


class OutcomeModel:
    """q(b | x) ∝ exp(x·w_b), by the penalised likelihood Σ_b q(b | x)·P(signal | action, b).

    The penalty is weakened for as long as that helps on rows that were held out.

    Args:
        features: (N, D), of which the first is 1.
        likelihoods: P(signal | action, b) for each row, (N, B).

    Attributes:
        beliefs: (N, B). Each row's come from a fit without the row's own fold.
    """

    def __init__(self, features: Floats, likelihoods: Floats) -> None:
        (count, width), outcomes = features.shape, likelihoods.shape[1]
        folds, telling = folds_of(count), np.flatnonzero(np.ptp(likelihoods, axis=1) > 0)
        telling = np.random.default_rng(0).permutation(telling)[: _MOST_ENTRIES // outcomes]
        x, fits = features[telling].astype(float), likelihoods[telling]
        used = folds[telling] != np.arange(_FOLDS)[:, None]
        weights, best = np.zeros((outcomes, _FOLDS, width)), -np.inf
        for penalty in _PENALTIES if width > 1 else _PENALTIES[:1]:
            penalties = np.append(_LEVEL_PENALTY, np.full(width - 1, penalty))
            tried = _fitted(x, fits, used, penalties, weights, steps=40)
            held_out = np.log((_softmax(tried @ x.T) * fits.T[:, None]).sum(axis=0))[~used].sum()
            if held_out <= best:
                break
            weights, best = tried, held_out
        self.beliefs = np.empty((count, outcomes))
        for fold in range(_FOLDS):
            self.beliefs[folds == fold] = _softmax(weights[:, fold] @ features[folds == fold].T).T
        self.beliefs = _positive(self.beliefs)
        self._features, self._telling, self._fits = features, telling, fits
        self._penalties = np.append(_LEVEL_PENALTY, np.full(width - 1, _PENALTIES[-1]))

    @cached_property
    def forecasts(self) -> Floats:
        """Beliefs (N, B) for rows that may be unlike those seen, from all rows under the weakest
        penalty. A strong one would pull them towards the seen rows, and hide the doubt."""
        x, fits = self._features[self._telling].astype(float), self._fits
        start = np.zeros((fits.shape[1], 1, x.shape[1]))
        weights = _fitted(x, fits, np.ones((1, len(x))), self._penalties, start, steps=300)
        return _positive(_softmax(weights[:, 0] @ self._features.T).T)

    def variance(self, slopes: Floats) -> float:
        """The doubt about a sum whose derivatives by the forecasts' logits are `slopes` (N, B).

        It is cᵀF⁻¹c, where c is the derivative by the weights, and F is their information.
        """
        x, forecasts = self._features[self._telling].astype(float), self.forecasts[self._telling]
        joint = forecasts * self._fits
        errors = joint / joint.sum(axis=1, keepdims=True) - forecasts
        gradient = self._features.T @ slopes

        def information(flat: Floats) -> Floats:
            step = flat.reshape(gradient.shape)
            moved = errors * (x @ step * errors).sum(axis=1, keepdims=True)
            return np.asarray(x.T @ moved + self._penalties[:, None] * step).ravel()

        operator = LinearOperator((gradient.size,) * 2, information, dtype=float)
        solution, status = cg(operator, gradient.ravel(), rtol=1e-3)
        return float(gradient.ravel() @ solution) if status == 0 else np.inf


def _positive(beliefs: Floats) -> Floats:
    return np.asarray(beliefs + _LEAST_CHANCE * (1 / beliefs.shape[1] - beliefs))


def _softmax(logits: Floats) -> Floats:
    """Over the first axis."""
    powers = np.exp(np.maximum(logits - logits.max(axis=0), -50))
    return np.asarray(powers / powers.sum(axis=0))


def _fitted(
    x: Floats, fits: Floats, used: Any, penalties: Floats, start: Floats, steps: int
) -> Floats:
    """The weights (B, folds, D) of all folds at once. Any weights give valid bounds, so the
    optimiser may stop early."""
    scales = (0.1 * len(x) + penalties) ** -0.5

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(start.shape) * scales
        chances = _softmax(weights @ x.T)
        joint = chances * fits.T[:, None]
        totals = joint.sum(axis=0)
        gradient = ((chances - joint / totals) * used) @ x + penalties * weights
        value = (penalties * weights**2).sum() / 2 - (np.log(totals) * used).sum()
        return value, (gradient * scales).ravel()

    options = {"maxiter": steps, "gtol": 0.05}
    found = minimize(loss, (start / scales).ravel(), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x.reshape(start.shape) * scales)
