"""Search for an agent's worst opponent, and measure it on fresh seeds."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress
from scipy.optimize import differential_evolution

from pobe_agents.adversary.findings import WorstCase, timeline_of
from pobe_agents.adversary.opponent_space import OpponentSpace, Parameters
from pobe_agents.copying import reseeded
from pobe_agents.engine.history import History
from pobe_agents.engine.runner import run
from pobe_agents.engine.traits import traits_of
from pobe_agents.players.catalogue import make_agent
from pobe_gym import UnfitGameError, load_game
from pobe_gym.arrays import Floats
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_count, as_number
from pobe_gym.seeding import Stream, generator

MAX_HORIZON = 10**7  # The fresh seeds keep every round, for the picture.

# The shares of the budget by which each stage has ended.
_GRID_ENDS, _EVOLUTION_ENDS, _RACE_ENDS = 0.52, 0.66, 0.9
_FIRST_RUNS = 0.6  # Of a race's budget: the most that goes to one run for each opponent.
_SHARE_KEPT, _FEWEST_KEPT = 0.25, 32  # Of the opponents, after those runs.
_POPULATION = 16
_FINALISTS = 10  # From the grid, and as many from the evolution.
_MOST_SEEDS_A_POINT = 5
_FEWEST_FRESH_SEEDS, _MOST_FRESH_SEEDS = 20, 200


def worst_case(
    game: GameLike,
    agent: Any,
    horizon: int = 10_000,
    seed: int = 0,
    *,
    seconds: float = 40,
    runs: int = 6000,
    seeds: int | None = None,
    delay: Any = 0,
    batch: int = 1,
    progress: bool = True,
) -> WorstCase:
    """The opponent with the highest mean POBE regret that a search can find.

    A grid of single switches, ramps, cycles and adaptive opponents seeds SciPy's differential
    evolution. The best of both then race on more and more seeds, which all opponents share. The
    winner is measured on seeds that the search did not use, so its regret is not flattered. It
    is a lower bound on the true worst case.

    Args:
        agent: Whatever `run` takes. An object is copied for each run, and is left as it is.
        seconds: The time that the search may take, not counting its first run, which may have to
            compile the agent. The clock never shortens the measurement that follows.
        runs: The runs that it may play. If these run out first, the result depends only on `seed`.
        seeds: How many fresh seeds measure the winner. By default it is a tenth of `runs`, from
            20 to 200, and 20 for an RL baseline, a model or a function, whose runs are slow.
        delay: As in `run`.
        batch: As in `run`.
        progress: Whether to show a progress bar on a terminal.
    """
    seconds = as_number(seconds, "seconds", low=1e-3)
    game, horizon = load_game(game), as_count(horizon, "horizon", high=MAX_HORIZON)
    if game.stakes or game.has_budget:
        raise UnfitGameError(
            "worst_case measures POBE regret, which needs one fixed table of rewards and no "
            "budget; game.at(row) gives such a game"
        )
    rng, runs = generator(seed, Stream.SEARCH), as_count(runs, "runs")
    first_seed = int(rng.integers(2**31, 2**32))

    def play(opponent: str, number: int, trajectory: bool = False) -> History:
        """The search's runs have the numbers 0, 1, …, and the fresh ones −1, −2, …."""
        player, timing = _for_one_run(agent, first_seed + number), {"delay": delay, "batch": batch}
        return run(
            game, player, opponent, horizon, first_seed + number, trajectory=trajectory, **timing
        )

    sample = make_agent(agent, game, 0) if isinstance(agent, str | type) else agent
    traits = traits_of(sample)
    space = OpponentSpace(game, horizon, shown_mix=traits.shares_mix)
    if seeds is None:
        most = _MOST_FRESH_SEEDS if hasattr(sample, "observe") else _FEWEST_FRESH_SEEDS
        seeds = max(_FEWEST_FRESH_SEEDS, min(runs // 10, most))
    numbers = range(-1, -1 - as_count(seeds, "seeds", low=2), -1)
    console = Console(stderr=True)
    hidden = not (progress and (console.is_terminal or console.is_jupyter))
    with Progress(console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("Searching", total=1)
        search = _Search(play, seconds, runs, lambda spent: bar.update(task, completed=spent))
        opponent = search.winner(space, rng)
        fresh = {
            first_seed + number: timeline_of(play(opponent, number, trajectory=True))
            for number in bar.track(numbers, description="Measuring")
        }
    return WorstCase.of(game, opponent, fresh, tried=sum(map(bool, search.regrets.values())))


def _for_one_run(agent: Any, seed: int) -> Any:
    """An agent object as it stands, with fresh luck. `run` makes the other kinds afresh itself."""
    if isinstance(agent, type) or not hasattr(agent, "observe"):
        return agent
    return reseeded(agent, generator(seed, Stream.AGENT))


class _StageEndedError(Exception):
    pass


class _Search:
    """Plays opponents on common seeds until the time or the runs are spent.

    Attributes:
        regrets: By opponent, its regret on the first few seeds.
    """

    def __init__(
        self,
        play: Callable[..., History],
        seconds: float,
        runs: int,
        show: Callable[[float], None],
    ) -> None:
        self._play, self._runs, self._show = play, runs, show
        self.regrets: defaultdict[str, list[float]] = defaultdict(list)
        self._played, self._started = 0, time.monotonic()
        self._seconds, self._spent = seconds, 0.0

    def _spend(self) -> float:
        """Count one more run, and return the share of the budget that is then gone."""
        self._played += 1
        late = (time.monotonic() - self._started) / self._seconds
        self._spent = max(late, self._played / self._runs)
        self._show(self._spent)
        return self._spent

    def winner(self, space: OpponentSpace, rng: np.random.Generator) -> str:
        """The spec of the opponent that looks worst after all three stages."""
        points = {space.spec(point): point for point in space.grid(rng)}
        first = next(iter(points))
        self.regrets[first].append(self._regret(first, 0))
        self._started = time.monotonic()
        on_grid = self._race(list(points), _POPULATION, 0.0, _GRID_ENDS)
        seeds = min(len(self.regrets[on_grid[0]]), _MOST_SEEDS_A_POINT)
        start = rng.random((_POPULATION + 4, len(Parameters._fields)))
        start[: len(on_grid)] = [points[opponent] for opponent in on_grid]
        with suppress(_StageEndedError):
            differential_evolution(
                lambda point: -self._mean(space.spec(point), seeds, _EVOLUTION_ENDS),
                [(0, 1)] * start.shape[1],
                strategy="currenttobest1bin",
                maxiter=self._runs // len(start),
                init=start,
                tol=0,
                polish=False,
                rng=rng,
            )
        evolved = [opponent for opponent in self.regrets if opponent not in points]
        finalists = on_grid[:_FINALISTS] + self._ranked(evolved)[:_FINALISTS]
        finalists += space.neighbours(points[on_grid[0]])
        return self._race(list(dict.fromkeys(finalists)), 1, _EVOLUTION_ENDS, _RACE_ENDS)[0]

    def _race(self, field: list[str], places: int, begins: float, ends: float) -> list[str]:
        """Successive halving down to `places`, in heats that share what the first runs leave.

        A large field may not all be met: one run's luck says too little to spend everything on it.
        """
        self._meet(field, 1, begins + _FIRST_RUNS * (ends - begins))
        field = self._ranked(field)
        field = field[: max(_FEWEST_KEPT, int(_SHARE_KEPT * len(field)))]
        heats = max(1, math.ceil(math.log2(len(field) / places)))
        for until in np.linspace(self._spent, ends, heats + 1)[1:]:
            # A heat may overrun its share until all have met one more seed.
            seeds, limit = self._common_seeds(field) + 1, ends
            while self._meet(field, seeds, limit):
                seeds, limit = seeds + 1, until
            field = self._ranked(field)[: max(places, math.ceil(len(field) / 2))]
        return field

    def _meet(self, field: list[str], seeds: int, until: float) -> bool:
        """Play each opponent on the first `seeds` seeds, and say whether the budget lasted."""
        with suppress(_StageEndedError):
            for opponent in field:
                self._mean(opponent, seeds, until)
            return True
        return False

    def _ranked(self, opponents: list[str]) -> list[str]:
        """Those that have played, from the highest regret down, on the seeds that all have met."""
        met = [opponent for opponent in opponents if self.regrets[opponent]]
        common = self._common_seeds(met)
        return sorted(met, key=lambda opponent: -sum(self.regrets[opponent][:common]))

    def _common_seeds(self, field: list[str]) -> int:
        return min((len(self.regrets[opponent]) for opponent in field), default=0)

    def _mean(self, opponent: str, seeds: int, until: float) -> float:
        known = self.regrets[opponent]
        while len(known) < seeds:
            if self._spend() > until:
                raise _StageEndedError
            known.append(self._regret(opponent, len(known)))
        return float(np.mean(known[:seeds]))

    def _regret(self, opponent: str, number: int) -> float:
        regrets: Floats = self._play(opponent, number).scores(False)["pobe_regret"]
        return float(regrets[-1])
