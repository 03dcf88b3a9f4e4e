"""The base of the algorithms that chase the Bayes envelope, and the requirements they share."""

from typing import ClassVar

import numpy as np

from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.fit import Limit, Requirement
from pobe_agents.players.published.tuning import costs_of, in_units
from pobe_gym import Game, UnfitGameError, classify
from pobe_gym.arrays import Floats
from pobe_gym.games import GameLike
from pobe_gym.seeding import Stream, generator

ENTRIES = Limit("actions × outcomes × signals", lambda game: game.signals.size, 200_000)
OUTCOMES = Limit("outcomes", lambda game: game.n_outcomes, 256)


def pareto_actions(game: Game) -> int:
    """How many actions are best for some mix of outcomes."""
    return len(classify(game).pareto)


def not_hopeless(game: Game) -> None:
    """The requirement that the signals can tell which action is best."""
    if not classify(game).globally_observable:
        raise UnfitGameError(
            "the game is hopeless: its signals cannot always tell which action is best; "
            "certificate and lms fit any game"
        )


POSTERIOR_REQUIREMENTS = (
    ENTRIES,
    OUTCOMES,
    Limit("actions × outcomes²", lambda game: game.rewards.size * game.n_outcomes, 10**7),
    not_hopeless,
)
"""Of the agents that keep a precision matrix over the outcomes for each action."""

ESTIMATOR_REQUIREMENTS = (
    ENTRIES,
    OUTCOMES._replace(most=1024),
    Limit(
        "actions × signals × Pareto-optimal actions",
        lambda game: game.n_actions * game.n_signals * pareto_actions(game),
        2 * 10**6,
    ),
    not_hopeless,
)
"""Of the agents that estimate each Pareto-optimal action's loss from every signal."""


class ObservableGameAgent(CompiledAgent):
    """An agent that needs the signals to tell which action is best.

    Attributes:
        classification: The game's geometry.
        unit: The reward that a loss of 1 stands for.
        losses: L[a, b], the loss against the best reply to b, (A, B).
        costs: Each action's largest loss, and at least 1, (A,). Exploring shuns dear actions.
        laws: H_a[s, b] for each action, (A, S, B).
        rng: The stream for any randomness besides the draw of the action.
    """

    requirements: ClassVar[tuple[Requirement, ...]]
    fits = "trivial, easy and hard games"

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        super().__init__(game, seed)
        game = self.game
        self.classification = classify(game)
        shortfalls = game.rewards.max(axis=0) - game.rewards
        self.losses, self.unit = in_units(game, shortfalls, self.classification.pareto)
        self.costs = costs_of(self.losses)
        self.laws = game.signals.transpose(0, 2, 1).copy()
        self.rng = generator(seed, Stream.AGENT)

    def estimators(self, targets: Floats, design: Floats | None = None) -> Floats:
        """G (A, S, N) with Σ_a H_aᵀ·G_a = targetsᵀ, for visible `targets` (N, B).

        It has the least Σ G²/design, for a `design` (A, S) that is by default 1/costs.
        """
        basis, shape = self.game.visible_basis, self.laws.shape[:2]
        design = 1 / self.costs[:, None] if design is None else design
        roots = np.sqrt(np.broadcast_to(design, shape)).reshape(-1, 1)
        seen = (roots * self.laws.reshape(len(roots), -1)) @ basis.T
        solved = roots * (np.linalg.pinv(seen.T, rcond=0) @ (basis @ targets.T))
        return np.asarray(solved.reshape(*shape, len(targets)))

    def fixed_exploration(self) -> tuple[Floats, Floats, float]:
        """A mix ξ (A,) to explore with, estimators G (A, S, P), and the largest |G_a|/ξ_a.

        ξ is uniform unless some action is dear. G estimates the Pareto-optimal actions' losses less
        their mean, so that it does not depend on their order.
        """
        best = self.losses[self.classification.pareto]
        estimators = self.estimators(best - best.mean(axis=0))
        mix = 1 / self.costs / (1 / self.costs).sum()
        return mix, estimators, float(np.abs(estimators / mix[:, None, None]).max())
