"""Seeded games with the shapes that trouble learners, and an opponent to match each."""

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.games.game import Game
from pobe_gym.inputs.checks import as_choice, as_count
from pobe_gym.seeding import Stream, generator

KINDS = (
    "costly_test",
    "blind_favourite",
    "weak_signal",
    "rare_stakes",
    "ruinous_action",
    "junk_tests",
    "hopeless",
)
CHANGES = ("none", "switch", "drift")


def awkward(kind: str = "costly_test", seed: int = 0) -> Game:
    """Guess one of two to four outcomes, with a snag: rare stakes, a weak signal, a costly test.

    The first action is the best for the first outcome, and a right guess earns about 1.

    | kind | snag |
    | --- | --- |
    | `costly_test` | two tests see the outcome; one earns nothing, the other loses 30 to 3,000 |
    | `blind_favourite` | only the last guess sees the outcome |
    | `weak_signal` | every guess gives a hint that is right a few percent more often than chance |
    | `rare_stakes` | the first action loses 100 to 1,000 at the second outcome; it may be blind |
    | `ruinous_action` | every guess sees the outcome; one more action sees nothing, and ruins |
    | `junk_tests` | one test sees the outcome, and 10 to 40 at the same price see almost nothing |
    | `hopeless` | the one test cannot tell the middle outcomes from a mix of the first and last |

    Source: this project.
    """
    rng = _generator(kind, seed)
    size = 2 if kind == "rare_stakes" else int(rng.integers(2 + (kind == "hopeless"), 5))
    guesses = 0.15 * rng.random((size, size)) + np.diag(rng.uniform(0.7, 1, size))
    clear, blind = np.eye(size, size + 1, 1), np.tile(np.eye(1, size + 1), (size, 1))
    ruin, nothing = np.full(size, -30 * 100 ** rng.random()), np.zeros(size)

    def hint(strength: float) -> Floats:
        return np.asarray(strength * clear + (1 - strength) * clear.mean(axis=0))

    if kind == "costly_test":
        rewards, laws = [*guesses, nothing, ruin], [*[blind] * size, clear, clear[::-1]]
    elif kind == "blind_favourite":
        rewards, laws = [*guesses], [*[blind] * (size - 1), clear]
    elif kind == "weak_signal":
        rewards, laws = [*guesses], [hint(rng.uniform(0.02, 0.08))] * size
    elif kind == "rare_stakes":
        rewards = [np.array([1, -100 * 10 ** rng.random()]), nothing]
        laws = [blind if rng.random() < 0.5 else clear, clear]
    elif kind == "ruinous_action":
        rewards, laws = [*guesses, ruin], [*[clear] * size, blind]
    elif kind == "junk_tests":
        junk = [hint(strength) for strength in rng.uniform(0, 0.05, rng.integers(10, 41))]
        rewards, laws = [*guesses, *[nothing] * (len(junk) + 1)], [*[blind] * size, *junk, clear]
    else:
        last = np.linspace(0, 1, size)[:, None]
        blurred = (1 - last) * clear[0] + last * clear[-1]
        rewards, laws = [*guesses, nothing], [*[blind] * size, blurred]
    return Game(np.round(rewards, 2), laws, name=f"Awkward ({kind}, seed {seed})")


def awkward_opponent(
    kind: str = "costly_test", seed: int = 0, change: str = "none", horizon: int = 10_000
) -> str:
    """The spec of an opponent for `awkward(kind, seed)`, under which the first action starts best.

    With `change="switch"` it turns at once to a mix that favours the last action, within the
    first half of `horizon`. With `"drift"` it moves there over the whole of it.
    """
    game, rng = awkward(kind, seed), _generator(kind, seed).spawn(1)[0]
    as_choice(change, "change", CHANGES)
    horizon, size = as_count(horizon, "horizon"), game.n_outcomes
    if kind == "rare_stakes":
        chances = np.array([rng.uniform(0.2, 0.8), rng.uniform(2, 5)]) / -game.rewards[0, 1]
        start, end = np.column_stack([1 - chances, chances])
    else:
        # Each is a random mix, moved a random way past the point where its guess becomes best.
        steps = np.linspace(0, 1, 101)[:, None]
        mixes = []
        for guess in (0, size - 1):
            path = (1 - steps) * rng.dirichlet(np.full(size, 8)) + steps * np.eye(size)[guess]
            path = path[(path @ game.rewards.T).argmax(axis=1) == guess]
            mixes.append(path[int(len(path) * rng.uniform(0.2, 0.9) ** 2)])
        start, end = mixes
    first, second = (
        [*(rounded := q[:-1].round(6).tolist()), round(1 - sum(rounded), 6)] for q in (start, end)
    )
    if change == "switch":
        period = 1 + int(horizon * rng.uniform(0.05, 0.5))
        return f"switching(strategies={[first, second]}, period={period}, growth=1e15)"
    if change == "drift":
        return f"drifting(start={first}, end={second}, rounds={horizon})"
    return f"stationary(q={first})"


def _generator(kind: str, seed: int) -> np.random.Generator:
    place = KINDS.index(as_choice(kind, "kind", KINDS))
    return generator(as_count(seed, "seed", low=0) * len(KINDS) + place, Stream.GAME)
