"""Play one run."""

from typing import Any

import numpy as np

from pobe_agents.engine.compiled_driver import drive_compiled
from pobe_agents.engine.history import History
from pobe_agents.engine.stepped_driver import drive_stepped
from pobe_agents.engine.timing import MAX_HORIZON, Timing
from pobe_agents.engine.traits import traits_of
from pobe_agents.registry import AGENTS
from pobe_agents.rl.adapters import as_player
from pobe_agents.rl.opponent import as_opponent
from pobe_gym import InputError, UnfitGameError, load_game
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_count, as_mix, shown
from pobe_gym.opponents import OpponentLike, as_source, make_opponent

DEFAULT_HORIZON = 10_000
MAX_TRAJECTORY = 10**8


def run_length(horizon: int | None, replay_length: int | None) -> int:
    """The rounds of a run: `horizon`, by default a replay's length, and never past its end."""
    if horizon is None:
        return replay_length or DEFAULT_HORIZON
    return min(as_count(horizon, "horizon", high=MAX_HORIZON), replay_length or MAX_HORIZON)


def run(
    game: GameLike,
    agent: Any,
    opponent: OpponentLike = "stationary",
    horizon: int | None = None,
    seed: int = 0,
    *,
    delay: Any = 0,
    batch: int = 1,
    trajectory: bool = False,
) -> History:
    """Play `agent` against `opponent`, and return the counts at log-spaced rounds.

    The run equals stepping `make_agent(agent, game, seed)` by hand through the environment
    after `reset(seed=seed)`, but that an opponent which reads the agent's mix is shown it.

    Args:
        agent: A spec, a class, or an object, which plays on from its current state and can be
            inspected afterwards. A Stable-Baselines3 model, or a function from an observation to
            an action, plays frozen.
        delay: Each signal comes this many rounds late; a pair [low, high] is a uniform draw. A
            mapping gives either for each signal, and those that it leaves out come at once.
            Signals that are still due at the end never come.
        batch: Signals set out together, every so many rounds.
        trajectory: Whether to keep every round too. They are always kept with contexts.
    """
    game, seed = load_game(game), as_count(seed, "seed", low=0)
    timing = Timing.checked(delay, batch)
    if isinstance(agent, str | type):
        spec, kind = AGENTS.choose(agent)
        agent = spec.build(kind, game, seed=seed)
    agent = as_player(agent, game, seed)
    rival = make_opponent(as_opponent(opponent, game), game)
    source = as_source(rival)
    rounds = run_length(horizon, source.length)
    if trajectory and rounds > MAX_TRAJECTORY:
        raise InputError(f"a trajectory is kept for at most {MAX_TRAJECTORY:,} rounds")
    if game.stakes and source.columns is None:
        raise UnfitGameError(
            f"the rewards depend on each row's {', '.join(map(shown, game.stakes))}, so the "
            "opponent must be a dataset that has such columns"
        )
    history = History(game, rounds, trajectory=trajectory or source.columns is not None)
    if getattr(agent, "is_compiled", False):
        if agent.game.digest != game.digest:
            raise InputError(f"the agent was made for {agent.game}, not for {game}")
        if source.columns is not None:  # A column of text can change `is_compiled`.
            agent.arranged(source.columns, np.zeros((0, len(source.columns.names))))
    traits = traits_of(agent)
    if traits.is_compiled:
        with agent._lock:
            drive_compiled(agent, source, seed, timing, history)
    else:
        if traits.prepares:
            agent.prepare(rival)
        source = drive_stepped(agent, rival, seed, timing, history)
    if source.law is not None:
        history.q = as_mix(source.law, "the opponent's law", game.outcome_names)
    if (laws := source.laws()) is not None:
        history.score_by(laws)
    return history
