"""The observations that a model can be trained on, by spec: `signal` or `statistics(memory=5)`."""

from typing import Any

from gymnasium.vector import VectorEnv

from pobe_gym import Game, PartialMonitoringEnv, wrappers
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


def observation_of(space: Any) -> str | None:
    """The spec of the wrapper that made this space, which stays on it in a saved model."""
    wrapper, arguments = getattr(space, "made_by", ("", {}))
    specs = (Spec(name, arguments) for name, known in OBSERVATIONS.items() if known == wrapper)
    return next(map(str, specs), None)
