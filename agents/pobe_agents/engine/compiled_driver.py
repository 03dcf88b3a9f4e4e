"""Drive a compiled agent against any opponent, a block of rounds at a time."""

from typing import Any

import numpy as np

from pobe_agents.engine.history import History
from pobe_agents.engine.loop import Arena, Block, Post, new_case
from pobe_agents.engine.timing import Timing
from pobe_gym import InputError
from pobe_gym.arrays import record
from pobe_gym.compiler import NO_POINTER, BoundKernel
from pobe_gym.limits import MAX_COPIES_BYTES
from pobe_gym.opponents.source import NO_ACTION, CompiledPlay, Source, checked_outcome
from pobe_gym.rounds import rules_of
from pobe_gym.seeding import episode_streams

_BLOCK, _BLOCK_CELLS = 16384, 2**18


def drive_compiled(agent: Any, source: Source, seed: int, timing: Timing, history: History) -> None:
    """Fill `history` with the run that `PartialMonitoringEnv.reset(seed=seed)` would start."""
    game, streams = history.game, episode_streams(np.random.default_rng(seed))
    source.reset(game, streams.opponent)
    agent.shelve()
    match = _Match(agent, source, timing, history)
    arena, block, played = match.arena, match.arena.block, 0
    draws = [
        (agent.action_rng, block.action_uniforms, True),
        (streams.opponent, block.outcome_uniforms, arena.opponent.draws),
        (streams.signals, block.signal_uniforms, game.has_random_signals),
        (streams.rewards, block.reward_uniforms, agent.privileged and game.reward_noise),
    ]
    while (checkpoint := history.next_checkpoint) is not None:
        count = min(match.size, checkpoint - played)
        for rng, uniforms, needed in draws:
            if needed:
                rng.random(out=uniforms[:count])
        arena.first_id[0] = agent.decisions
        match.play_block(count)
        agent.decisions += count
        if len(history.trajectory):
            columns = (block.actions[:count], block.outcomes[:count], block.signals[:count])
            history.trajectory[played : played + count] = np.column_stack(columns)
        played += count
        if played == checkpoint:
            history.record(arena.pair_counts, arena.signal_counts)


class _Match:
    """An agent's kernels, pinned to an arena."""

    def __init__(self, agent: Any, source: Source, timing: Timing, history: History) -> None:
        self._agent, self._source, self._game = agent, source, history.game
        horizon, shape = int(history.t[-1]), history.game.signals.shape
        self._titles = source.columns.names if source.columns else ()
        columns = agent.arranged(self._titles, np.zeros((0, len(self._titles)))).shape[1]
        self.size = size = min(_BLOCK, horizon, max(_BLOCK_CELLS // max(columns, 1), 1))
        self.arena = Arena(
            rules=rules_of(history.game),
            privileged=bool(agent.privileged),
            opponent=source.compiled(mix_on_offer=agent.shares_mix)
            or CompiledPlay(NO_POINTER, 0, False, np.zeros(0)),
            last_action=np.array([NO_ACTION]),
            block=Block._make(
                (
                    *np.zeros((4, size)),
                    *np.zeros((3, size), dtype=np.int64),
                    np.zeros((size, columns)),
                )
            ),
            post=_post(agent.ticket, timing, horizon),
            case=new_case(history.game),
            fills_case=hasattr(agent.state, "case"),
            first_id=np.zeros(1, dtype=np.int64),
            pair_counts=np.zeros(shape[:2], dtype=np.int64),
            signal_counts=np.zeros(shape[2], dtype=np.int64),
        )
        self._pin()

    def play_block(self, count: int) -> None:
        """Play `count` rounds: together if the opponent allows, and otherwise one at a time."""
        source, outcomes, game = self._source, self.arena.block.outcomes, self._game
        if source.reads == "nothing":
            self._fetch_contexts(0, count)
            drawn = source.outcomes(count)
            if (
                drawn.dtype.kind not in "iu"
                or not 0 <= drawn.min() <= drawn.max() < game.n_outcomes
            ):
                drawn = np.array([checked_outcome(outcome, game) for outcome in drawn.tolist()])
            outcomes[:count] = drawn
        if source.reads == "nothing" or self.arena.opponent.address:
            self._play(0, count)
            return
        shows_mix = source.reads == "mix" and self._agent.shares_mix
        for place in range(count):
            if shows_mix:
                source.mix = self._agent.policy()
            self._fetch_contexts(place, 1)
            last = self.arena.last_action.item()
            outcomes[place] = checked_outcome(
                source.play(None if last == NO_ACTION else last), game
            )
            self._play(place, place + 1)

    def _fetch_contexts(self, place: int, count: int) -> None:
        if (contexts := self.arena.block.contexts).size:
            cells = self._source.contexts(count)
            contexts[place : place + count] = self._agent.arranged(self._titles, cells)

    def _play(self, start: int, stop: int) -> None:
        place, needs_solver = self._call(start, stop)
        while needs_solver:
            self._agent.solve()
            if self._agent.state is not self._state:
                self._pin()
            place, needs_solver = self._call(place, stop)

    def _pin(self) -> None:
        self._state, post = self._agent.state, self.arena.post
        self.arena = self.arena._replace(
            post=post._replace(ticket=self._agent.ticket or post.ticket),
            case=getattr(self._state, "case", self.arena.case),
        )
        self._call = BoundKernel(type(self._agent).play, self._state, self.arena).call


def _post(ticket: tuple[Any, ...], timing: Timing, horizon: int) -> Post:
    room = min(timing.delay + timing.batch, horizon)
    letter, width = record(action=0, signal=0, reward=0.0, outcome=0), sum(map(len, ticket))
    if room * (letter.nbytes + 8 * width) > MAX_COPIES_BYTES:
        raise InputError(f"{room:,} signals cannot wait at once: shorten the delay or the batch")
    letters, tickets = np.zeros(room, letter.dtype), np.zeros((room, width))
    return Post(*timing, letters, tickets, (np.zeros(0),), record(sent=0, delivered=0, due=0))
