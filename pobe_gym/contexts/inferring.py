"""The inferred reward where rounds have contexts."""

from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import BoundKernel, subkernel
from pobe_gym.contexts.fitting import refit, schedule
from pobe_gym.contexts.log import NO_LESSON, Log, new_log, with_room
from pobe_gym.contexts.model import (
    Forecast,
    Model,
    append,
    is_due,
    learn,
    lessons_of,
    look,
    new_forecast,
    new_model,
)
from pobe_gym.games import Game
from pobe_gym.limits import check_copies_size
from pobe_gym.rounds import staked_reward

_GROWTH = 4.0  # Fits are rarer than for an agent, as every copy pays for its own in each episode.
_staked_reward = subkernel(staked_reward)


def _note(
    model: Model,
    log: Log,
    forecast: Forecast,
    terms: Floats,
    lessons: Ints,
    cells: Floats,
    action: int,
    signal: int,
    stakes: Floats,
) -> tuple[float, bool]:
    look(model, log, cells, forecast)
    lesson, total, evidence = lessons[action, signal], 0.0, 0.0
    for b in range(terms.shape[2]):
        likelihood = 1.0 if lesson == NO_LESSON else model.likelihoods[lesson, b]
        chance = forecast.link.chances[b] * likelihood
        total += chance * (terms[0, action, b] + _staked_reward(terms, action, b, stakes))
        evidence += chance
    place = append(model, log, forecast)
    if lesson != NO_LESSON:
        learn(model, log, place, lesson, forecast)
    return total / evidence, is_due(model) or place + 1 == len(log.entries)


class RowPosterior:
    """For each of N episodes, an action's mean reward given the row, its signal and the past."""

    def __init__(self, game: Game, columns: int, count: int) -> None:
        lessons, self._likelihoods = lessons_of(game.signals)
        self._columns, self._tables = columns, (game.reward_terms.copy(), lessons)
        size = new_model(columns, self._likelihoods).covariances.nbytes
        check_copies_size(count, size, "the inferred reward")
        self._notes: dict[int, BoundKernel] = {}

    def reset(self, copies: Ints) -> None:
        """Forget these copies' episodes."""
        for copy in copies.tolist():
            model = new_model(self._columns, self._likelihoods)
            self._bind(copy, model, new_log(self._columns, 0, 0))

    def note(self, copy: int, cells: Floats, action: int, signal: int, stakes: Floats) -> float:
        """Learn from a round with these stakes (K,), and return its inferred reward."""
        note = self._notes[copy]
        reward, needs_care = note.call(cells, action, signal, stakes)
        if needs_care:
            model, log = note.held[:2]
            if is_due(model):
                refit(model, log)
                schedule(model, _GROWTH)
            self._bind(copy, model, with_room(log, model.status, 1))
        return float(reward)

    def _bind(self, copy: int, model: Model, log: Log) -> None:
        self._notes[copy] = BoundKernel(_note, model, log, new_forecast(model), *self._tables)
