"""Step 3 of CBP: which cells and faces remain possible, given the signs that are known."""

from collections import defaultdict

import numpy as np

from pobe_gym.analysis.cells import CELL_TOLERANCE, widest_margin
from pobe_gym.analysis.classification import Classification
from pobe_gym.arrays import Bools, Floats, Ints

_Region = tuple[int, int | None]  # An action's cell, or its face on the border of a pair.


class Plausibility:
    """Finds CBP's candidates for a vector of signs, one for each neighbour pair.

    A sign of +1 says that the pair's first action is better. `observers` (J, A) marks each
    pair's observer set.
    """

    def __init__(self, classification: Classification, observers: Bools) -> None:
        self._rewards = rewards = classification.game.rewards
        self._pareto, self._pairs = classification.pareto, classification.neighbours
        self._observers = [row.nonzero()[0].tolist() for row in observers]
        first, second = np.array(self._pairs, dtype=np.int64).reshape(-1, 2).T
        self._borders = _directions(rewards[first] - rewards[second])
        self._around = [pair.actions for pair in classification.neighbourhoods.values()]
        self._twins = {group[0]: group for group in classification.duplicates}
        # By region, sign patterns as bit sets: of points in it, and of sets that exclude it.
        self._witnesses: defaultdict[_Region, list[int]] = defaultdict(list)
        self._conflicts: defaultdict[_Region, list[int]] = defaultdict(list)

    def candidates(self, signs: Ints) -> tuple[Bools, Bools]:
        """The actions (A,) that are candidates, and those that are if rarely played."""
        bits, listed = _bits(signs), signs.tolist()
        beaten = {pair[sign > 0] for pair, sign in zip(self._pairs, listed, strict=True) if sign}
        actions = [
            a for a in self._pareto if a not in beaten and self._meets(signs, bits, (a, None))
        ]
        pairs = [
            j
            for j, (first, second) in enumerate(self._pairs)
            if first in actions and second in actions and self._meets(signs, bits, (first, j))
        ]
        if not actions:  # The signs contradict each other.
            actions, pairs = self._pareto, list(range(len(signs)))
        always = [twin for action in actions for twin in self._twins.get(action, [action])]
        always += [action for j in pairs for action in self._around[j]]
        marks = np.zeros((2, len(self._rewards)), dtype=bool)
        marks[0][always] = marks[1][[action for j in pairs for action in self._observers[j]]] = True
        return marks[0], marks[1]

    def _meets(self, signs: Ints, bits: int, region: _Region) -> bool:
        """Whether some q in the region has these signs. Earlier LPs settle most cases."""
        if not bits or any(bits & witness == bits for witness in self._witnesses[region]):
            return True
        if any(bits & conflict == conflict for conflict in self._conflicts[region]):
            return False
        (action, pair), known = region, signs.nonzero()[0]
        margin = widest_margin(
            signs[known, None] * self._borders[known],
            _directions(self._rewards[action] - self._rewards[self._pareto]),
            None if pair is None else self._borders[[pair]],
        )
        if margin.size <= CELL_TOLERANCE:
            culprits = np.isin(np.arange(len(signs)), known[margin.binding])
            self._conflicts[region].append(_bits(signs * culprits))
            return False
        leads = self._borders @ margin.q
        self._witnesses[region].append(_bits(leads * (np.abs(leads) > CELL_TOLERANCE)))
        return True


def _directions(rows: Floats) -> Floats:
    """Each row over its largest entry, so that a difference of cents counts like any other."""
    largest = np.abs(rows).max(axis=1, keepdims=True, initial=0.0)
    return np.asarray(rows / np.where(largest > 0, largest, 1.0))


def _bits(signs: Ints | Floats) -> int:
    return int.from_bytes((signs > 0).tobytes() + (signs < 0).tobytes())
