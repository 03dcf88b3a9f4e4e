"""One Gymnasium id for each built-in game, and one for any game."""

import gymnasium as gym

from pobe_gym.games import GAMES

EPISODE_STEPS = 1000


def environment_id(game_name: str) -> str:
    """The id of a built-in game: `probe_routing` is `pobe/ProbeRouting-v0`."""
    return f"pobe/{game_name.title().replace('_', '')}-v0"


def register_environments() -> None:
    """Register every id."""
    games = {"partial_monitoring": "treatment"} | {name: name for name in GAMES}
    for name, game in games.items():
        gym.register(
            environment_id(name),
            entry_point="pobe_gym.envs:PartialMonitoringEnv",
            vector_entry_point="pobe_gym.envs:PartialMonitoringVectorEnv",
            max_episode_steps=EPISODE_STEPS,
            kwargs={"game": game},
        )
