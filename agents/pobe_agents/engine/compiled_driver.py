"""Drive a compiled agent against a built-in opponent, a block of rounds at a time."""

import numpy as np

from pobe_agents.engine.history import History
from pobe_agents.engine.loop import Arena
from pobe_agents.players.base import CompiledAgent
from pobe_gym import Game
from pobe_gym.arrays import cumulative
from pobe_gym.opponents import ObliviousOpponent, Reactive
from pobe_gym.seeding import episode_streams

_BLOCK = 16384


def drive_compiled(
    agent: CompiledAgent, opponent: ObliviousOpponent | Reactive, seed: int, history: History
) -> None:
    """Fill `history` with the run that `PartialMonitoringEnv.reset(seed=seed)` would start."""
    streams = episode_streams(np.random.default_rng(seed))
    opponent.reset(history.game, streams.opponent)
    arena = _arena(history.game, opponent, agent.privileged)
    played = 0
    while (checkpoint := history.next_checkpoint) is not None:
        count = min(_BLOCK, checkpoint - played)
        agent.action_rng.random(out=arena.action_uniforms[:count])
        streams.signals.random(out=arena.signal_uniforms[:count])
        streams.rewards.random(out=arena.reward_uniforms[:count])
        if isinstance(opponent, ObliviousOpponent):
            arena.outcomes[:count] = opponent.outcomes(count)
        agent.play_block(arena, count)
        if len(history.trajectory):
            columns = (arena.actions, arena.outcomes, arena.signals)
            history.trajectory[played : played + count] = np.column_stack(columns)[:count]
        played += count
        if played == checkpoint:
            history.record(arena.pair_counts, arena.signal_counts)


def _arena(game: Game, opponent: ObliviousOpponent | Reactive, privileged: bool) -> Arena:
    reactive = opponent if isinstance(opponent, Reactive) else None
    spread, bernoulli = game.noise_terms
    return Arena(
        rewards=game.rewards.copy(),
        thresholds=cumulative(game.signals),
        sure_signals=game.signals.argmax(axis=2),
        spread=spread,
        bernoulli=bernoulli,
        privileged=privileged,
        action_uniforms=np.empty(_BLOCK),
        signal_uniforms=np.empty(_BLOCK if game.has_random_signals else 0),
        reward_uniforms=np.empty(_BLOCK if privileged and game.reward_noise else 0),
        actions=np.empty(_BLOCK, dtype=np.int64),
        outcomes=np.empty(_BLOCK, dtype=np.int64),
        signals=np.empty(_BLOCK, dtype=np.int64),
        reaction_table=reactive.table.copy() if reactive else np.zeros((0, 0), dtype=np.int64),
        reaction_totals=np.zeros(game.n_outcomes, dtype=np.int64),
        window=np.full(reactive.window if reactive else 0, game.n_actions, dtype=np.int64),
        reaction=np.zeros(2, dtype=np.int64),
        pair_counts=np.zeros(game.rewards.shape, dtype=np.int64),
        signal_counts=np.zeros(game.n_signals, dtype=np.int64),
    )
