"""The state of `contextual`, and its compiled round."""

from typing import NamedTuple

from pobe_agents.engine.loop import Arena, Case, play_contexts
from pobe_agents.players.contextual.choice import Choice, choose, note_decision, weigh
from pobe_gym.arrays import Floats
from pobe_gym.compiler import subroutine
from pobe_gym.compiler.algebra import assign
from pobe_gym.contexts import model as outcomes
from pobe_gym.contexts.log import NO_LESSON, Log, find
from pobe_gym.contexts.model import Forecast, Model, append, foresee, is_due, learn


class Ticket(NamedTuple):
    time: Floats  # (1,): that of its row in the log


class State(NamedTuple):
    mix: Floats
    ticket: Ticket
    case: Case
    model: Model
    log: Log
    forecast: Forecast
    choice: Choice


@subroutine
def look(state: State, cells: Floats) -> None:
    model, choice = state.model, state.choice
    outcomes.look(model, state.log, cells, state.forecast)
    weigh(choice, state.forecast, state.case.stakes, model.status[0], choice.status[0].curiosity)
    choose(choice, state.case, state.mix)


@subroutine
def commit(state: State, action: int) -> bool:
    place = append(state.model, state.log, state.forecast)
    entry = state.log.entries[place]
    entry.id, entry.action, state.ticket.time[0] = state.case.id[0], action, entry.time
    assign(state.log.mixes[place], state.mix)
    note_decision(state.choice, action)
    return place + 1 == len(state.log.entries) or is_due(state.model)


@subroutine
def update(state: State, action: int, signal: int, reward: float, outcome: int) -> bool:
    model, log, signals = state.model, state.log, state.choice.signals
    place = find(log, model.status[0].rows, int(state.ticket.time[0]))
    if place < 0:
        return False
    log.entries[place].signal = signal
    lesson = signals.pair_of[action, signal] if outcome < 0 else len(signals.actions) + outcome
    if lesson != NO_LESSON:
        learn(model, log, place, lesson, state.forecast)
    return is_due(model)


@subroutine
def play(state: State, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_contexts(look, commit, update, state, arena, start, stop)


def weigh_rows(
    state: State, cells: Floats, extras: Floats, stakes: Floats, curiosity: float, worths: Floats
) -> None:
    """Write each action's worth (N, A) for rows, if each were the next."""
    time = state.model.status[0].time
    for row in range(len(cells)):
        foresee(state.model, cells[row], extras[row], time, state.forecast)
        weigh(state.choice, state.forecast, stakes[row], state.model.status[0], curiosity)
        assign(worths[row], state.choice.worths)
