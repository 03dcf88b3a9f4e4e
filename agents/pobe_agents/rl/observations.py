"""The observations that a model can be trained on, by spec: `signal` or `statistics(memory=5)`."""

from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from pobe_gym import Game, PartialMonitoringEnv, wrappers
from pobe_gym.envs.contexts import observation_space
from pobe_gym.inputs.checks import as_choice
from pobe_gym.inputs.specs import Spec, parse_spec

OBSERVATIONS = {
    "signal": None,
    "action_signal": "PreviousAction",
    "statistics": "SignalStatistics",
    "belief": "Belief",
}
"""The wrapper that gives each observation."""


def observing(env: Any, observation: str) -> Any:
    """A single or vector `env` under the wrapper that gives this observation."""
    spec = parse_spec(observation)
    name = OBSERVATIONS[as_choice(spec.name, "observation", OBSERVATIONS)]
    family = wrappers.vector if isinstance(env, VectorEnv) else wrappers
    return spec.build(getattr(family, name) if name else lambda bare: bare, env)


def plain_world(game: Game) -> PartialMonitoringEnv:
    """An environment without contexts, to try a wrapper on. Any stakes are set to 1."""
    table = game.at(dict.fromkeys(game.stakes, 1.0)) if game.stakes else game
    return PartialMonitoringEnv(table, reward="none")


def shows_game(space: Any) -> bool:
    """Whether these are the observations of `redraw=True`, which hold the game's tables."""
    return isinstance(space, gym.spaces.Dict) and "rewards" in space.spaces


def showing_game(env: gym.Env[Any, Any], game: Game) -> gym.Env[Any, Any]:
    """`env`, which plays `game` alone, with the observations that `redraw=True` would give."""

    def with_tables(seen: Any) -> dict[str, Any]:
        signal = seen["signal"] if isinstance(seen, dict) else seen
        return {"rewards": game.rewards.copy(), "signal": signal, "signals": game.signals.copy()}

    space = observation_space(game, None, redraw=True)
    return gym.wrappers.TransformObservation(env, with_tables, space)


def observation_of(space: Any) -> str | None:
    """The spec of the wrapper that made this space, which stays on it in a saved model."""
    wrapper, arguments = getattr(space, "made_by", ("", {}))
    specs = (Spec(name, arguments) for name, known in OBSERVATIONS.items() if known == wrapper)
    return next(map(str, specs), None)
