"""What `compare` plays where it is not told. With no game, opponent or agent, that is the demo."""

import numpy as np

from pobe_gym import Game, envelopes

GAMES = ("treatment", "routing")
SEEDS = 20
# Few enough that PPO, which is hundreds of times slower than the rest, plays them all in a minute.
DEMO_SEEDS, DEMO_HORIZON = 6, 2000


def default_opponents(game: Game) -> list[str]:
    """One that stays, one that changes, and one that tosses a coin."""
    steady = "stationary" if game.outcome_parts is None else "independent"
    return [steady, "switching", "coin_flip"]


def default_agents(game: Game, has_contexts: bool, is_demo: bool) -> list[str]:
    """Our agent and its baselines, no two of which play alike."""
    if has_contexts or game.stakes:
        return ["contextual", "randcbpside", "certificate", "uniform"]
    agents = ["certificate", "algorithm1", "uniform"]
    if not np.allclose(envelopes.maximin(game), 1 / game.n_actions):
        agents.append("maximin")
    return [*agents, "ppo"] if is_demo else agents
