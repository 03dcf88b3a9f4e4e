"""The repeated game with both sides open to training, for PettingZoo (pettingzoo extra)."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete

from pobe_gym.arrays import Bools
from pobe_gym.envs import PartialMonitoringEnv, base
from pobe_gym.envs.registration import EPISODE_STEPS
from pobe_gym.errors import InputError, MissingExtraError
from pobe_gym.games import Game, GameLike, load_game
from pobe_gym.inputs.checks import as_choice, as_count, as_index
from pobe_gym.inputs.settings import never_set, set_once
from pobe_gym.opponents import Source

try:
    from pettingzoo import ParallelEnv
except ModuleNotFoundError:
    raise MissingExtraError.of("pobe_gym.pettingzoo", "pettingzoo") from None

__all__ = ["Seat", "parallel_env"]

PLAYER, OPPONENT = "player", "opponent"
_ByAgent = dict[str, Any]


class _Told(Source):
    """Plays the outcome that it was last given."""

    outcome = 0

    def reset(self, game: Game, rng: np.random.Generator) -> None:
        pass

    def play(self, last_action: int | None) -> int:
        return self.outcome


@set_once("game", "reward", "render_mode")
@never_set("opponent", remedy="the agent 'opponent' picks the outcomes")
class parallel_env(ParallelEnv):  # type: ignore[misc]
    """The agents "player" and "opponent" move at once, round after round.

    The player has the spaces, the reward and the `info` of the Gymnasium environment. The
    opponent picks the outcome, observes the player's last action (A after a reset), and is paid
    minus the player's true reward. In a game with a budget, the player's `info` has its
    `action_mask`.

    Args:
        game: A `Game`, a spec, the path of a game file, or a dict with such a file's keys.
        max_cycles: The rounds after which both are truncated.
        reward: What the player is paid, as in `gym.make`.
        render_mode: "ansi" or "rgb_array".
        **parameters: Arguments of a built-in game, such as `prices=10`.
    """

    metadata = base.METADATA | {"name": "partial_monitoring_v0", "is_parallelizable": True}

    def __init__(
        self,
        game: GameLike = "treatment",
        max_cycles: int = EPISODE_STEPS,
        reward: str = "auto",
        render_mode: str | None = None,
        **parameters: Any,
    ) -> None:
        self.game = game = load_game(base.with_parameters(game, parameters))
        self.reward, self.metadata = reward, deepcopy(self.metadata)
        self.max_cycles = as_count(max_cycles, "max_cycles")
        self._world = world = PartialMonitoringEnv(game, _Told, reward, render_mode)
        self.render_mode = world.render_mode
        self.possible_agents, self.agents = [PLAYER, OPPONENT], list[str]()
        outcomes = Discrete(game.n_outcomes)
        # A saved model keeps its spaces, and so knows which side of which game it has learnt.
        vars(outcomes)["opposes_digest"] = game.digest
        self.action_spaces = {PLAYER: world.action_space, OPPONENT: outcomes}
        self.observation_spaces = {
            PLAYER: world.observation_space,
            OPPONENT: Discrete(game.n_actions + 1),
        }

    def observation_space(self, agent: str) -> Any:
        """`Discrete(S + 1)` for the player, and `Discrete(A + 1)` for the opponent."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        """`Discrete(A)` for the player, and `Discrete(B)` for the opponent."""
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_ByAgent, _ByAgent]:
        """Start an episode."""
        if options != {"options": 1}:  # PettingZoo's own API test insists on passing this.
            base.check_options(options)
        signal, info = self._world.reset(seed=seed)
        self.agents = self.possible_agents.copy()
        return _observations(signal, self.game.n_actions), {PLAYER: info, OPPONENT: {}}

    def step(self, actions: _ByAgent) -> tuple[_ByAgent, _ByAgent, _ByAgent, _ByAgent, _ByAgent]:
        """Play one round."""
        if not self.agents:
            raise ResetNeeded("call reset() first: no episode is running")
        if PLAYER not in actions or OPPONENT not in actions:
            raise InputError(f'give an action for "{PLAYER}" and one for "{OPPONENT}"')
        world, outcome = self._world, actions[OPPONENT]
        vars(world.source)["outcome"] = as_index(outcome, "the outcome", self.game.n_outcomes)
        signal, reward, _, _, info = world.step(actions[PLAYER])
        if ended := world.rounds >= self.max_cycles:
            self.agents = []
        return (
            _observations(signal, world.last_played[0]),
            {PLAYER: reward, OPPONENT: -info["true_reward"]},
            {PLAYER: False, OPPONENT: False},
            {PLAYER: ended, OPPONENT: ended},
            {PLAYER: info, OPPONENT: {k: v for k, v in info.items() if k != "action_mask"}},
        )

    def action_masks(self, agent: str) -> Bools:
        """Which of an agent's actions are allowed in the coming round."""
        is_player = as_choice(agent, "agent", self.possible_agents) == PLAYER
        return self._world.action_masks() if is_player else np.ones(self.game.n_outcomes, bool)

    def render(self) -> Any:
        """As in the Gymnasium environment."""
        return self._world.render()


def _observations(signal: int, action: int) -> _ByAgent:
    # PettingZoo's checks want observations with the dtype of their space.
    return {PLAYER: np.int64(signal), OPPONENT: np.int64(action)}


@set_once("env", "agent")
class Seat(gym.Env[Any, Any]):
    """One side of a `parallel_env` as a Gymnasium environment, for a single-agent library.

    Args:
        agent: "player" or "opponent".
        other: The other side's policy, from its observation to its action.
    """

    def __init__(self, env: parallel_env, agent: str, other: Callable[[Any], Any]) -> None:
        self.env, self.other = env, other
        self.agent = as_choice(agent, "agent", env.possible_agents)
        self._other_agent = OPPONENT if agent == PLAYER else PLAYER
        self.observation_space = env.observation_space(agent)
        self.action_space = env.action_space(agent)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._seen, infos = self.env.reset(seed, options)
        return self._seen[self.agent], infos[self.agent]

    def action_masks(self) -> Bools:
        """Which of this side's actions are allowed in the coming round."""
        return self.env.action_masks(self.agent)

    def step(self, action: Any) -> Any:
        reply = self.other(self._seen[self._other_agent])
        results = self.env.step({self.agent: action, self._other_agent: reply})
        self._seen = results[0]
        return tuple(result[self.agent] for result in results)
