"""The generated games and opponents that `generalist` is trained on."""

from typing import NamedTuple

import numpy as np

from pobe_gym import Game
from pobe_gym.arrays import Floats
from pobe_gym.games import awkward, generated

FIRST_SEED = 10**6
"""Of the games from `awkward` and `random`. Those that measure the agent have lower seeds."""


class Plan(NamedTuple):
    """An opponent: a spec, or else mixes (M, B) that are played in turn for `period` rounds."""

    mixes: Floats
    period: int
    spec: str | None = None


def training_game(rng: np.random.Generator) -> Game:
    """A game of one of five families."""
    family, seed = rng.random(), FIRST_SEED + int(rng.integers(10**6))
    if family < 0.22:
        return awkward.awkward(str(rng.choice(awkward.KINDS)), seed)
    if family < 0.42:
        actions, outcomes, signals = rng.integers(2, [9, 9, 5]).tolist()
        return generated.random(actions, outcomes, signals, seed, str(rng.choice(generated.KINDS)))
    maker = _with_parts if family < 0.54 else _ordered if family < 0.68 else _assorted
    rewards, laws = maker(rng)
    return Game(rewards.round(3) * 10 ** rng.uniform(-0.2, 0.6), laws)


def _with_parts(rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each outcome is a few bits. An action earns one of them, and sees some."""
    bits = int(rng.integers(2, 6))
    table = np.arange(2**bits) >> np.arange(bits)[:, None] & 1
    sees = rng.random((bits, bits)) < rng.choice([0, 0.3])
    sees |= np.diag(rng.random(bits) < rng.choice([0.6, 1]))
    codes = np.unique((sees * 2 ** np.arange(bits)) @ table, return_inverse=True)[1]
    rewards = table * rng.uniform(0.7, 1, (bits, 1)) - 0.2 * rng.random() * sees.mean(1)[:, None]
    return rewards, np.eye(codes.max() + 1)[codes.reshape(table.shape)]


def _ordered(rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Actions and outcomes are levels. The signal says which is higher, or the lower of the two."""
    size = int(rng.integers(3, 13))
    action, outcome = np.indices((size, size))
    line = rng.normal(0, 1, (2, 3)) @ np.stack([action / size, outcome / size, action * 0 + 0.5], 1)
    rewards = np.where(action <= outcome, line[:, 0], line[:, 1])
    rewards -= rng.uniform(0, 2) * np.abs(action - outcome) / size
    shown = action <= outcome if rng.random() < 0.6 else np.minimum(action, outcome)
    return rewards, np.eye(size)[shown.astype(int)]


def _assorted(rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Guesses and tests, each blind, clear, coarse or noisy, with stakes of different sizes."""
    size, tests = int(rng.choice([2, 2, 2, 3, 3, 4, 6])), int(rng.choice([0, 0, 1, 1, 2, 4]))
    guesses = np.eye(size) + rng.uniform(0, 0.5) * rng.random((size, size))
    guesses *= 10 ** rng.normal(0, rng.choice([0, 0.2, 0.6]), size)
    prices = rng.uniform(-1, 0.7, (tests, 1)) * guesses.mean()
    if rng.random() < 0.3:
        prices = prices + guesses[rng.integers(size, size=tests)] - guesses.mean()
    rewards = np.vstack([guesses, np.broadcast_to(prices, (tests, size))])
    laws, blindness = np.zeros((len(rewards), size, size)), rng.choice([0, 0.5, 1])
    for action, seer in enumerate(np.arange(len(rewards)) == len(rewards) - 1):
        coarse = np.eye(size)[rng.integers(2, size=size)]
        clear = np.eye(size) if seer or rng.random() < 0.5 else coarse
        noise = rng.choice([0, 0, rng.random()])
        noise = 1 if action < size and not seer and rng.random() < blindness else noise
        laws[action] = clear + round(noise, 1) * (np.full(size, 1 / size) - clear)
    return rewards, laws


def training_plan(rng: np.random.Generator, game: Game, horizon: int) -> Plan:
    """An opponent that stays, switches once, cycles, drifts or reacts."""

    def mix() -> Floats:
        q = rng.dirichlet(np.full(game.n_outcomes, rng.choice([0.3, 1, 1, 4])))
        if rng.random() < 0.25:  # Some way towards where the best action changes.
            path = q + np.geomspace(1e-4, 1, 200)[:, None] * (rng.dirichlet(q * 0 + 0.3) - q)
            best = (path @ game.rewards.T).argmax(axis=1)
            q = path[np.clip((best != best[0]).argmax() + rng.integers(-20, 20), 0, 199)]
        if rng.random() < 0.15:  # The outcomes with the largest stakes are rare.
            q = q / (np.ptp(game.rewards, axis=0) + 0.01)
        return np.asarray(q / q.sum())

    kind, first = rng.random(), mix()
    if kind < 0.52:
        return Plan(first[None], horizon)
    others = np.array([mix() for _ in range(4)])
    loss = (others @ game.rewards.T).max(axis=1) - others @ game.rewards[
        (game.rewards @ first).argmax()
    ]
    second = others[loss.argmax() if rng.random() < 0.7 else 0]
    if kind < 0.66:
        before = int(rng.integers(1, 14))
        return Plan(np.repeat([first, second], [before, 20 - before], axis=0), horizon // 20 + 1)
    if kind < 0.78:
        return Plan(np.array([first, second]), int(2 * (horizon / 8) ** rng.random()))
    if kind < 0.81:
        return Plan(np.linspace(first, second, 20), horizon // 20 + 1)
    window = int(2 * (horizon / 4) ** rng.random())
    return Plan(
        first[None], horizon, f"reactive(window={window})" if kind < 0.94 else "best_response"
    )
