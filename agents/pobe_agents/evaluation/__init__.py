"""Score a policy by what it really earns."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium.vector import VectorEnv

from pobe_agents.copying import reseeded
from pobe_agents.evaluation.episodes import Episodes, Scores, start_episodes
from pobe_agents.evaluation.models import model_policy, own_normaliser
from pobe_agents.registry import AGENTS
from pobe_agents.rl.global_state import seeded_globals
from pobe_agents.rl.layers import (
    attribute,
    each_copy,
    episode_lengths,
    frozen_statistics,
    is_sb3,
    layers,
)
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import Game, InputError, PartialMonitoringEnv, wrappers
from pobe_gym.inputs.checks import as_count, shown
from pobe_gym.seeding import Stream, generator

_SCORES = ("rounds", "avg_reward", "bayes_regret", "pobe_regret", "convex_regret")
_Player = Callable[[int, int], list[Scores]]

# The layers under which an agent's episode is what `run` plays. Subclasses do not count.
_SAME_AS_RUN = {
    PartialMonitoringEnv,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.TimeLimit,
    wrappers.DelayedSignals,
    *(wrappers.Belief, wrappers.PreviousAction, wrappers.SignalStatistics),
    *(wrappers.FictitiousReward, wrappers.InferredReward, wrappers.RecordRegret),
    *(getattr(wrappers, name) for name in wrappers.__all__ if name.endswith("Adversary")),
}


@dataclass(frozen=True)
class Evaluation:
    """Means over episodes, named as in the result table; regrets are totals over an episode.

    The POBE and the convex envelope need one fixed table and no budget; else their regrets are NaN.

    Attributes:
        margin: The half-width of the 95% interval around `avg_reward`.
        episodes: One row per episode.
    """

    avg_reward: float
    margin: float
    bayes_regret: float
    pobe_regret: float
    convex_regret: float
    episodes: pd.DataFrame

    def __repr__(self) -> str:
        count = len(self.episodes)
        margin, plural = (f" ± {self.margin:.4f}", "s") if count > 1 else ("", "")
        regret = f"POBE regret {self.pobe_regret:.4g}"
        if np.isnan(self.pobe_regret):
            regret = f"regret against the best constant action {self.bayes_regret:.4g}"
        return (
            f"true reward {self.avg_reward:.4f}{margin} per round, {regret} per episode, "
            f"over {count} episode{plural}"
        )


def evaluate(policy: Any, env: Any, episodes: int = 20, seed: int = 0) -> Evaluation:
    """The true reward and regrets of `policy`, whatever reward `env` returns.

    Args:
        policy: A Stable-Baselines3 model, whose actions are sampled; a function from an
            observation to an action, which gets batches from a vector environment; or an agent,
            as a spec, a class or an object. An agent starts each episode afresh, or from the
            object's present state. It hears a signal if and when the wrappers pass it on, also
            where they turn the signals into features, as `Belief` does.
        env: An environment, with the wrappers that the policy was trained under. A vector
            environment, Gymnasium's or Stable-Baselines3's, plays its copies as one batch. Each
            episode is scored in its own game. One with no time limit and no replay lasts 1,000
            rounds. A normalising wrapper's statistics stay as they are.
        episodes: How many episodes to play.
        seed: Seeds the episodes and the policy's sampling.
    """
    episodes, rng = as_count(episodes, "episodes"), generator(seed, Stream.TRAINING)
    if is_sb3(env, "vec_env", "VecEnv") and "vector_env" in vars(env):
        env = env.vector_env
    known = isinstance(env, gym.Env | VectorEnv) or is_sb3(env, "vec_env", "VecEnv")
    if not (known and isinstance(attribute(env, "game"), Game)):
        raise InputError(f"evaluate needs a pobe-gym environment or a vector of them: {shown(env)}")
    play = _player(policy, env, rng)
    rows: list[Scores] = []
    torch_seed = int(rng.integers(2**32))
    with (
        seeded_globals(torch_seed) if sys.modules.get("torch") else nullcontext(),
        frozen_statistics(env, own_normaliser(policy)),
    ):
        while len(rows) < episodes:
            rows += play(int(rng.integers(2**62)), episodes - len(rows))
    table = pd.DataFrame(rows, columns=list(_SCORES))
    reward, margin = mean_and_margin(table["avg_reward"].to_numpy())
    means = (float(table[name].mean()) for name in _SCORES[2:])
    return Evaluation(float(reward), float(margin), *means, episodes=table)  # type: ignore[misc,arg-type]


def _player(policy: Any, env: Any, rng: np.random.Generator) -> _Player:
    """A function that plays the episodes of one seed, and at most so many."""
    if isinstance(policy, str | type) or any(
        hasattr(policy, m) for m in ("observe", "play_episode")
    ):
        return _agent_player(policy, env, rng)
    if not (hasattr(policy, "predict") or callable(policy)):
        raise InputError(f"a policy is a model, a function or an agent, not {shown(policy)}")

    def play(seed: int, wanted: int) -> list[Scores]:
        episodes = start_episodes(env, seed, wanted)
        act = model_policy(policy, env, rng) if hasattr(policy, "predict") else policy
        while not episodes.is_over:
            episodes.step(act(episodes.observations))
        return episodes.scores()

    return play


def _agent_player(agent: Any, env: Any, rng: np.random.Generator) -> _Player:
    from pobe_agents.engine.runner import run
    from pobe_agents.engine.traits import traits_of
    from pobe_agents.evaluation.agents import play_alone, play_together
    from pobe_agents.players.catalogue import make_agent

    for layer in layers(env):
        if isinstance(layer, gym.ActionWrapper | gym.vector.VectorActionWrapper):
            raise InputError(
                f"an agent plays the game's own actions: remove {type(layer).__name__}"
            )

    def fresh(game: Game, seed: int) -> Any:
        if isinstance(agent, str | type):
            return make_agent(agent, game, seed)
        if isinstance(own := getattr(agent, "game", None), Game) and own.digest != game.digest:
            raise InputError(f"the agent was made for {own}, not for {game}: pass its spec")
        return reseeded(agent, rng)

    def prepared(episodes: Episodes, copy: int, seed: int) -> Any:
        player = fresh(episodes.games[copy], seed + copy)
        if traits_of(player).prepares:
            player.prepare(each_copy(env, "opponent")[copy])
        return player

    def by_run(seed: int, wanted: int) -> list[Scores]:
        stack, world = [vars(layer) for layer in layers(env)], env.unwrapped
        limits = [own["_max_episode_steps"] for own in stack if "_max_episode_steps" in own]
        length, delay = min(limits + episode_lengths(env)), sum(o.get("delay", 0) for o in stack)
        history = run(
            world.game, fresh(world.game, seed), world.opponent, length, seed, delay=delay
        )
        last = {name: float(column[-1]) for name, column in history.scores().items()}
        return [{"rounds": int(history.t[-1]), **last}]

    def together(seed: int, wanted: int) -> list[Scores]:
        episodes = start_episodes(env, seed, wanted)
        play_together([prepared(episodes, n, seed) for n in range(len(episodes.games))], episodes)
        return episodes.scores()

    def one_by_one(seed: int, wanted: int) -> list[Scores]:
        rows = []
        for copy in range(min(wanted, getattr(env, "num_envs", 1))):
            episodes = start_episodes(env, seed, copy + 1)
            play_alone(prepared(episodes, copy, seed), episodes, copy)
            rows.append(episodes.scores()[copy])
        return rows

    if hasattr(AGENTS.choose(agent)[1] if isinstance(agent, str) else agent, "play_episode"):
        return one_by_one
    return by_run if _is_same_as_run(env) else together


def _is_same_as_run(env: Any) -> bool:
    """Whether the compiled loop of `run` gives the very episodes that stepping `env` would."""
    return (
        all(
            type(layer) in _SAME_AS_RUN and not vars(layer).keys() & {"step", "reset"}
            for layer in layers(env)
        )
        and not attribute(env, "redraw")
        and env.unwrapped.source.reads != "mix"  # `run` would show it the agent's mix.
        and type(env.unwrapped.opponent).__module__.startswith("pobe_gym.")  # Keeps no memory.
    )
