"""Play one run."""

from pobe_agents.engine.compiled_driver import drive_compiled
from pobe_agents.engine.history import History
from pobe_agents.engine.stepped_driver import drive_stepped
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.catalogue import AgentLike, make_agent
from pobe_agents.players.contracts import Agent, EpisodeAgent, Pretrainer
from pobe_gym import InputError, PartialMonitoringEnv, load_game
from pobe_gym.checks import as_count
from pobe_gym.games import GameLike
from pobe_gym.opponents import (
    OPPONENTS,
    ObliviousOpponent,
    OpponentLike,
    Reactive,
    Stationary,
    length_of,
    make_opponent,
)

DEFAULT_HORIZON = 10_000
MAX_HORIZON = 10**13
MAX_TRAJECTORY = 10**8


def run_length(horizon: int | None, replay_length: int | None) -> int:
    """The rounds of a run: `horizon`, by default a replay's length, and never past its end."""
    if horizon is None:
        return replay_length or DEFAULT_HORIZON
    return min(as_count(horizon, "horizon", high=MAX_HORIZON), replay_length or MAX_HORIZON)


def run(
    game: GameLike,
    agent: AgentLike | Agent | EpisodeAgent,
    opponent: OpponentLike = "stationary",
    horizon: int | None = None,
    seed: int = 0,
    *,
    trajectory: bool = False,
) -> History:
    """Play `agent` against `opponent`, and return the counts at log-spaced rounds.

    The run equals stepping `make_agent(agent, game, seed)` by hand through the environment
    after `reset(seed=seed)`. An agent object plays on from its current state, and can be
    inspected afterwards. `trajectory=True` also keeps every round.
    """
    game, seed = load_game(game), as_count(seed, "seed", low=0)
    player = make_agent(agent, game, seed) if isinstance(agent, str | type) else agent
    rival = make_opponent(opponent, game)
    rounds = run_length(horizon, length_of(rival))
    if trajectory and rounds > MAX_TRAJECTORY:
        raise InputError(f"a trajectory is kept for at most {MAX_TRAJECTORY:,} rounds")
    history = History(game, rounds, trajectory=trajectory)
    built_in = type(rival) in OPPONENTS.values()
    if isinstance(player, CompiledAgent) and player.game.digest != game.digest:
        raise InputError(f"the agent was made for {player.game}, not for {game}")
    if isinstance(player, CompiledAgent) and player.is_compiled and built_in:
        assert isinstance(rival, ObliviousOpponent | Reactive)
        drive_compiled(player, rival, seed, history)
    else:
        reward = "true" if getattr(player, "privileged", False) else "estimate"
        if isinstance(player, Pretrainer):
            player.prepare(rival)
        world = PartialMonitoringEnv(game, rival, reward)
        drive_stepped(player, world, seed, history)
        rival = world.opponent
    if isinstance(rival, Stationary):
        history.q = rival.mixes[0]
    return history
