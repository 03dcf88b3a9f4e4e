"""`estimate`, and what it returns."""

from __future__ import annotations

import math
import os
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pobe_agents.estimation.account import in_words
from pobe_agents.estimation.chances import Chances, misfit, read_chances
from pobe_agents.estimation.features import log_features
from pobe_agents.estimation.policies import Policy, read_policy
from pobe_agents.estimation.quantity import Bounds, Quantity
from pobe_agents.players.logs import Log, read_log
from pobe_gym import Game, InputError, load_game
from pobe_gym.arrays import Floats, Ints
from pobe_gym.bounds.model import OutcomeModel
from pobe_gym.bounds.scores import Rounds, likelihoods
from pobe_gym.contexts.stakes import table_stakes
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number, located, shown
from pobe_gym.rounds import BUDGET_SLACK

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def estimate(game: GameLike, log: Any, policy: Any, *, odds: float | None = None) -> Estimate:
    """What a policy would have earned on the rows of a log, as far as the log can prove it.

    Args:
        log: A DataFrame or a CSV file with the columns `action` and `signal`, perhaps
            `probability`, and those of the row. A signal is blank if it is lost or still open.
            With more than two actions, `probability_NAME` gives each action's chance.
        policy: An action for each row, a column's title, one action's name, a function of a row,
            or an agent. An agent is left as it was, and is not judged on rows that it learnt from.
        odds: Assume that on rows that the log does not show, each outcome's odds are within this
            factor of what a model of the other rows predicts. By default nothing is assumed.
    """
    game = load_game(game)
    factor = math.inf if odds is None or odds == math.inf else as_number(odds, "odds", low=1)
    read = read_log(game, log)
    with located(log) if isinstance(log, str | os.PathLike) else nullcontext():
        if not len(read.actions):
            raise InputError("the log has no rows")
        stakes = table_stakes(read.table, game.stakes)
        chances = read_chances(game, read.table, read.actions, read.probabilities)
        policies, judged = read_policy(game, read, policy)
    return Estimate(game, read, stakes, chances, policies, judged, factor)


class Estimate:
    """Bounds on a policy's mean reward over a log's rows. Print it for an account in words.

    Attributes:
        low: With `high`, 95% bounds on the mean reward.
        high: The upper bound.
        value: A point estimate, or None where the log cannot give one.
        unknown_share: Of the rows, on which the log could never have shown the answer.
        missing_share: Of the rows, on which a lost or open signal would have told more.
        gain: The `low`, `high`, `value` and `unknown_share` of its gain over the logged actions.
        rows: How many the log has.
        odds: The factor that was assumed, or infinity.
        notes: Sentences on how the log and the policy were read.
    """

    def __init__(
        self,
        game: Game,
        log: Log,
        stakes: Floats,
        chances: Chances,
        policies: list[Policy],
        judged: str,
        odds: float,
    ) -> None:
        self.game, self.rows, self.odds = game, len(log.actions), odds
        features, titles = log_features(log.rows, chances.table)
        played = policies[0].played(log.actions)
        if cause := _known_too_late(chances, log.actions, features, titles, policies[0]):
            chances = Chances(np.eye(game.n_actions)[log.actions], note=cause)
            features = features[:, [title != "probability" for title in titles]]
        notes = chances.note, _overridden(chances), _overspent(game, played), judged
        self.notes = [note for note in notes if note]
        self.changed_share = float(1 - played[np.arange(self.rows), log.actions].mean())
        self._rounds = Rounds(log.actions, log.signals, chances.table)
        model = OutcomeModel(features, likelihoods(game, log.actions, log.signals))

        targets = partial(_targets, game, stakes)
        quantity = partial(Quantity, game, self._rounds, chances, model)
        self._rewards = [quantity(partial(targets, policy, 0)) for policy in policies]
        self._gains = [quantity(partial(targets, policy, 1)) for policy in policies]
        reward, self.gain = self.under(odds)
        self.low, self.high, self.value, self.unknown_share = reward
        self.missing_share = float(self._rewards[0].unheard.mean())

    def under(self, odds: float) -> tuple[Bounds, Bounds]:
        """The bounds on the reward and on the gain, with another factor for `odds`."""
        odds = odds if odds == math.inf else as_number(odds, "odds", low=1)
        return _widest(self._rewards, odds), _widest(self._gains, odds)

    def to_dict(self) -> dict[str, Any]:
        """The figures and notes, as values that JSON can hold."""
        names = ("low", "high", "value", "unknown_share", "missing_share", "rows", "notes")
        odds = None if self.odds == math.inf else self.odds
        return {n: getattr(self, n) for n in names} | {"gain": self.gain._asdict(), "odds": odds}

    def plot(self) -> Figure:
        """The bounds on the reward and on the gain, against `odds`."""
        from pobe_agents.estimation.figure import bounds_figure

        return bounds_figure(self.under, self.odds)

    def __str__(self) -> str:
        return in_words(self, self._gains[-1], self._rounds.chances)

    def __repr__(self) -> str:
        return (
            f"<Estimate: reward {self.low:.4g} to {self.high:.4g}, "
            f"gain {self.gain.low:.4g} to {self.gain.high:.4g}; print it for an account>"
        )


def _targets(game: Game, stakes: Floats, policy: Policy, of_logged: float, rows: Ints) -> Floats:
    """The policy's rewards on these rows, less so much of the logged action's."""
    tables = game.rewards_at(stakes[rows])
    return policy.rewards(rows, tables) - of_logged * tables


def _widest(quantities: list[Quantity], odds: float) -> Bounds:
    """Bounds that hold for every one of the policies, with the least of their values."""
    lows, highs, values, shares = zip(*(one.bounds(odds) for one in quantities), strict=True)
    return Bounds(min(lows), max(highs), None if None in values else min(values), max(shares))


def _known_too_late(
    chances: Chances, actions: Ints, features: Floats, titles: list[str], policy: Policy
) -> str | None:
    """Weighting by the chances is sound only for what was fixed before each action was drawn."""
    if (column := misfit(chances, actions, features)) is not None:
        return (
            f"The column {shown(titles[column])} tells more of the logged actions than their "
            "chances allow, so the chances were not used. If it was filled in after the decision, "
            "leave it out, for narrower bounds."
        )
    if policy.mixes is not None and misfit(chances, actions, policy.mixes) is not None:
        return (
            "The policy follows the logged actions more than their chances allow, so the chances "
            'were not used. Give it as a function that reads row["action"], for narrower bounds.'
        )
    return None


def _overridden(chances: Chances) -> str | None:
    if not chances.overridden.size:
        return None
    return (
        f"{len(chances.overridden):,} of the rows among the random ones have no probability. They "
        "were taken for a person's overrides, which widens the bounds. If they were never going to "
        "be random, give them the probability 1."
    )


def _overspent(game: Game, mixes: Floats) -> str | None:
    over = np.flatnonzero(mixes.sum(axis=0) > game.budget * len(mixes) + BUDGET_SLACK)
    if not over.size:
        return None
    return (
        f"The policy takes {shown(game.action_names[over[0]])} on {mixes[:, over[0]].mean():.1%} "
        f"of the rows, which is over its budget of {game.budget[over[0]]:.1%}. It was judged as "
        "if there were no budget."
    )
