"""What a search for the worst case found, and where in the run the regret arose."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pobe_agents.engine.history import History
from pobe_agents.report.number_format import number
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import Game, envelopes
from pobe_gym.arrays import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STRETCHES = 100


class Timeline(NamedTuple):
    """One run in K equal stretches."""

    ends: Ints  # (K,): each stretch's last round
    regret: Floats  # (K,): the POBE regret so far
    actions: Floats  # (K, A): their shares of the stretch
    outcomes: Floats  # (K, B)


def timeline_of(history: History) -> Timeline:
    """The timeline of a run that kept its trajectory."""
    game, (actions, outcomes, _) = history.game, history.trajectory.T
    ends = np.unique(np.linspace(0, len(actions), _STRETCHES + 1).astype(np.int64).clip(1))
    lengths = np.diff(ends, prepend=0)
    stretch_of = np.repeat(np.arange(len(ends)), lengths)

    def counts(column: Ints, size: int) -> Ints:
        return np.bincount(stretch_of * size + column, minlength=len(ends) * size).reshape(-1, size)

    played, met = counts(actions, game.n_actions), counts(outcomes, game.n_outcomes)
    earned = np.bincount(stretch_of, game.rewards[actions, outcomes]).cumsum()
    regret = ends * envelopes.pobe(game, met.cumsum(axis=0) / ends[:, None]) - earned
    return Timeline(ends, regret, played / lengths[:, None], met / lengths[:, None])


@dataclass(frozen=True, eq=False)
class WorstCase:
    """The worst opponent that a search found, measured on seeds that it did not use.

    Attributes:
        opponent: A spec that `compare` and `run` accept.
        regret: The mean POBE regret.
        low: The lower end of its 95% Student interval.
        high: The upper end.
        worst_seed: The seed with which `run` gives the highest regret.
        worst_regret: That regret.
        tried: How many opponents the search played.
        timelines: Each fresh run, by seed.
    """

    game: Game
    opponent: str
    regret: float
    low: float
    high: float
    worst_seed: int
    worst_regret: float
    tried: int
    timelines: dict[int, Timeline]

    @classmethod
    def of(
        cls, game: Game, opponent: str, timelines: dict[int, Timeline], tried: int
    ) -> "WorstCase":
        """The summary of these runs."""
        finals = np.array([timeline.regret[-1] for timeline in timelines.values()])
        mean, margin = map(float, mean_and_margin(finals))
        worst = list(timelines)[finals.argmax()], float(finals.max())
        return cls(game, opponent, mean, mean - margin, mean + margin, *worst, tried, timelines)

    def plot(self) -> "Figure":
        """The outcomes, the agent's actions and its regret over time, as a Matplotlib figure."""
        from pobe_agents.adversary.figure import timeline_figure  # Matplotlib is slow to import.

        return timeline_figure(self.game, self.opponent, list(self.timelines.values()))

    def __repr__(self) -> str:
        return (
            f"Worst of {self.tried:,} opponents: {self.opponent}\n"
            f"POBE regret on {len(self.timelines)} fresh seeds: "
            f"{number(self.regret)} [{number(self.low)}, {number(self.high)}]\n"
            f"Worst seed: {number(self.worst_regret)}, with seed {self.worst_seed}"
        )
