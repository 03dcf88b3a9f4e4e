"""Drive a compiled agent against any opponent, a block of rounds at a time."""

from typing import Any

import numpy as np

from pobe_agents.engine.cases import continued
from pobe_agents.engine.delay_queue import new_queue
from pobe_agents.engine.history import History
from pobe_agents.engine.loop import Arena, Block, check_mix_shape
from pobe_agents.engine.timing import Timing
from pobe_gym.compiler import NO_POINTER, BoundKernel
from pobe_gym.opponents.source import NO_ACTION, CompiledPlay, Source, checked_outcome
from pobe_gym.rounds import rules_of
from pobe_gym.seeding import episode_streams

_BLOCK, _BLOCK_CELLS = 16384, 2**18


def drive_compiled(agent: Any, source: Source, seed: int, timing: Timing, history: History) -> None:
    """Fill `history` with the run that `PartialMonitoringEnv.reset(seed=seed)` would start."""
    game, streams = history.game, episode_streams(np.random.default_rng(seed))
    source.reset(game, streams.opponent)
    if agent.decisions:
        agent._catch_up()
    match = _Match(agent, source, timing, history, seed)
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
        if game.has_budget:
            agent._budget.spent[:] += np.bincount(block.actions[:count], minlength=game.n_actions)
            agent._budget.status["decisions"] += count
        if game.stakes:
            history.stakes[played : played + count] = block.stakes[:count]
        if len(history.trajectory):
            columns = (block.actions[:count], block.outcomes[:count], block.signals[:count])
            history.trajectory[played : played + count] = np.column_stack(columns)
        played += count
        if played == checkpoint:
            history.record(arena.pair_counts, arena.signal_counts)


class _Match:
    """An agent's kernels, bound to an arena."""

    def __init__(
        self, agent: Any, source: Source, timing: Timing, history: History, seed: int
    ) -> None:
        game = history.game
        self._agent, self._source, self._game = agent, source, history.game
        horizon, shape = int(history.t[-1]), history.game.signals.shape
        titles = source.columns.names if source.columns else ()
        columns = agent.arranged(source.columns, np.zeros((0, len(titles)))).shape[1]
        queue, self._gate = new_queue(agent, game, timing, horizon, seed)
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
                    np.zeros((size, len(game.stakes))),
                )
            ),
            queue=queue,
            reward_terms=game.reward_terms,
            budget=continued(agent._budget, game),
            has_budget=game.has_budget,
            fills_case=hasattr(agent.state, "case") or game.has_budget or bool(game.stakes),
            first_id=np.zeros(1, dtype=np.int64),
            pair_counts=np.zeros(shape[:2], dtype=np.int64),
            signal_counts=np.zeros(shape[2], dtype=np.int64),
        )
        self._bind()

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
            contexts[place : place + count] = self._agent.arranged(self._source.columns, cells)
        if (stakes := self.arena.block.stakes).size:
            stakes[place : place + count] = self._source.stakes(count)

    def _play(self, start: int, stop: int) -> None:
        place, needs_solver = self._call(start, stop)
        while needs_solver:
            self._agent.solve()
            if self._agent.state is not self._state:
                self._bind()
            place, needs_solver = self._call(place, stop)

    def _bind(self) -> None:
        self._state, queue = self._agent.state, self.arena.queue
        check_mix_shape(self._state.mix, self._game)
        queue = queue._replace(ticket=self._agent.ticket or queue.ticket)
        self.arena = self.arena._replace(queue=queue)
        self._call = BoundKernel(type(self._agent).play, self._state, self.arena).call
