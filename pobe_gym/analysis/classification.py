"""Trivial, easy, hard or hopeless: the four classes of Bartók et al. (2014)."""

import itertools
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from pobe_gym.analysis import cells
from pobe_gym.analysis.cells import CELL_TOLERANCE
from pobe_gym.analysis.observers import Observer
from pobe_gym.arrays import Floats
from pobe_gym.errors import UnfitGameError
from pobe_gym.games import Game, GameLike, load_game

MAX_PARETO_ACTIONS = 256
_NEAR = 100

Pair = tuple[int, int]


@dataclass(frozen=True)
class Neighbourhood:
    """What the signals tell about two neighbouring actions.

    Attributes:
        actions: The pair, and all others that are best on its whole shared face.
        local: Whether the signals of `actions` alone measure the pair's difference.
        observable: Whether the signals of all actions do.
    """

    actions: list[int]
    local: bool
    observable: bool


@dataclass(frozen=True, eq=False)
class Classification:
    """A game's class, and the geometry that decides it. All indices are sorted.

    Attributes:
        kind: "trivial", "easy", "hard" or "hopeless": minimax regret against the Bayes envelope
            of order 0, √T, T^(2/3) or T.
        pareto: The Pareto-optimal actions; of duplicates, only the first.
        degenerate: Actions that are best only where others are too.
        dominated: Actions that are never best.
        duplicates: The groups of actions that have the same rewards.
        neighbours: The pairs of `pareto` whose cells share a face.
        neighbourhoods: Each of those pairs' `Neighbourhood`.
        warnings: What lies so near a tolerance that a tiny edit could change the class.
    """

    game: Game
    kind: str
    pareto: list[int]
    degenerate: list[int]
    dominated: list[int]
    duplicates: list[list[int]]
    neighbours: list[Pair]
    neighbourhoods: dict[Pair, Neighbourhood]
    warnings: list[str]

    @property
    def locally_observable(self) -> bool:
        """Whether each neighbour pair can be compared from its own neighbourhood."""
        return self.kind in ("trivial", "easy")

    @property
    def globally_observable(self) -> bool:
        """Whether each neighbour pair can be compared from all actions."""
        return self.kind != "hopeless"

    @cached_property
    def global_observer(self) -> Observer:
        """Estimators from the signals of all actions."""
        return Observer(self.game, range(self.game.n_actions))

    def observer_vectors(self, first: int, second: int) -> Floats:
        """The least-norm v (A, S) with Σ_a Σ_s v[a, s]·P(s|a, b) = r(first, b) − r(second, b).

        It uses only the pair's neighbourhood if that is enough.

        Raises:
            UnfitGameError: if no signals measure this difference.
        """
        game, around = self.game, self.neighbourhoods.get((min(first, second), max(first, second)))
        observer = (
            Observer(game, around.actions) if around and around.local else self.global_observer
        )
        difference = game.unit_rewards[first] - game.unit_rewards[second]
        if not observer.sees(difference):
            raise UnfitGameError(f"no signals tell action {first}'s reward from action {second}'s")
        return game.reward_span * observer.vectors(difference)


def classify(game: GameLike) -> Classification:
    """The class of `game`, which may have random signals. It takes one LP per action and pair."""
    return _classify(load_game(game))


@lru_cache(maxsize=32)
def _classify(game: Game) -> Classification:
    first_of = cells.representatives(game.unit_rewards)
    distinct = sorted(set(first_of))
    rewards = game.unit_rewards[distinct]
    leads = {action: cells.lead(rewards, place) for place, action in enumerate(distinct)}
    pareto = [action for action in distinct if leads[action] > CELL_TOLERANCE]
    if len(pareto) > MAX_PARETO_ACTIONS:
        raise UnfitGameError(
            f"the game has {len(pareto)} Pareto-optimal actions, and classifying is limited to "
            f"{MAX_PARETO_ACTIONS}; certificate needs no classification"
        )
    best, margins = game.unit_rewards[pareto], [abs(lead) for lead in leads.values()]
    everything = Observer(game, range(game.n_actions))
    neighbourhoods = {}
    for (i, first), (j, second) in itertools.combinations(enumerate(pareto), 2):
        margins.append(cells.shared_face(best, i, j))
        if margins[-1] > CELL_TOLERANCE:
            around = cells.on_segment(game.unit_rewards, first, second).nonzero()[0].tolist()
            nearby, difference = Observer(game, around), best[i] - best[j]
            margins += [nearby.hidden_part(difference), everything.hidden_part(difference)]
            observable = everything.sees(difference)
            local = observable and nearby.sees(difference)
            neighbourhoods[first, second] = Neighbourhood(around, local, observable)
    groups = ([a for a, first in enumerate(first_of) if first == action] for action in distinct)
    own_leads = np.array([leads[first] for first in first_of])
    return Classification(
        game=game,
        kind=_kind(list(neighbourhoods.values())),
        pareto=pareto,
        degenerate=np.flatnonzero(np.abs(own_leads) <= CELL_TOLERANCE).tolist(),
        dominated=np.flatnonzero(own_leads < -CELL_TOLERANCE).tolist(),
        duplicates=[group for group in groups if len(group) > 1],
        neighbours=list(neighbourhoods),
        neighbourhoods=neighbourhoods,
        warnings=_warnings(game, margins),
    )


def _kind(neighbourhoods: list[Neighbourhood]) -> str:
    if not neighbourhoods:
        return "trivial"
    if all(pair.local for pair in neighbourhoods):
        return "easy"
    return "hard" if all(pair.observable for pair in neighbourhoods) else "hopeless"


def _warnings(game: Game, margins: list[float]) -> list[str]:
    found = [game.rank_warning]
    if any(CELL_TOLERANCE / _NEAR < margin < CELL_TOLERANCE * _NEAR for margin in margins):
        found.append(
            f"a cell's width or a pair's hidden part is within a factor of {_NEAR} of the "
            f"tolerance {CELL_TOLERANCE:g}, so a tiny change of rewards could change the class"
        )
    return [warning for warning in found if warning]
