"""One episode in each copy of an environment, stepped through all its wrappers, and its scores."""

from collections import defaultdict
from itertools import islice
from typing import Any, NamedTuple, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from pobe_agents.rl.layers import autoreset_mode, each_copy, episode_lengths, is_sb3, layers
from pobe_gym import Game, InputError
from pobe_gym.arrays import Bools, Floats, Ints
from pobe_gym.envelopes.regrets import episode_regrets, regrets
from pobe_gym.envs import PartialMonitoringEnv, PartialMonitoringVectorEnv

Scores = dict[str, float]

_ROUNDING = 1e-9
_ONE_GAME = "an episode is scored in the game that it starts with, and a wrapper left that game"


class Played(NamedTuple):
    """What really happened in a round. In a batch, each field has an entry for each copy."""

    action: Any
    outcome: Any
    signal: Any
    true_reward: Any


class SingleEpisode:
    """An episode of one environment. It is scored from the counts that the environment keeps.

    Attributes:
        games: The game of each copy, as it is after the reset.
        lengths: The most steps of each copy.
        observations: As the outermost wrapper last gave them.
        rewards: Likewise.
        playing: Which copies have not ended.
    """

    def __init__(self, env: gym.Env[Any, Any], seed: int) -> None:
        self.env, self._steps = env, 0
        self.observations, self._info = env.reset(seed=seed)
        if not hasattr(env.unwrapped, "pair_counts"):
            raise InputError(f"the innermost environment must be pobe-gym's, not {env.unwrapped}")
        self._world = cast(PartialMonitoringEnv, env.unwrapped)
        self.games, self.lengths, self.playing = [self._world.game], episode_lengths(env), [True]
        self.is_over = False
        self._tally = _Tally(self.games) if self._world.game.stakes else None

    def step(self, action: Any) -> None:
        """Take one step."""
        self.observations, self.rewards, terminated, truncated, self._info = self.env.step(action)
        self._steps += 1
        if self._tally:  # The environment's own counts do not say which stakes met which outcome.
            played = Played._make(np.array([value]) for value in self._last_round())
            self._tally.add(np.array([0]), played, np.array([self._world.last_stakes]))
        if terminated or truncated or self._steps == self.lengths[0]:
            self.is_over, self.playing = True, [False]

    def step_each(self, actions: list[int]) -> list[Played]:
        """Take one step with an action for each copy, and give each copy's round."""
        self.step(actions[0])
        return [self._last_round()]

    def _last_round(self) -> Played:
        if self._world.rounds != self._steps:
            self._check_game()
            raise InputError("a wrapper plays several rounds a step, and here each must be seen")
        return Played(*self._world.recent[-1][:4])

    def of_copy(self, batch: Any, copy: int) -> Any:
        """One copy's part of `observations` or `rewards`."""
        return batch

    def scores(self) -> list[Scores]:
        """The scores of each copy's episode."""
        self._check_game()
        if self._tally:
            return self._tally.scores()
        world = self._world
        scores = episode_regrets(world.game, world.pair_counts, world.signal_counts)
        return [{"rounds": world.rounds, **scores}]

    def _check_game(self) -> None:
        world = self._world
        total = self._info.get("total_true_reward", world.total_true_reward)
        is_same = world.game is self.games[0] and total == world.total_true_reward
        if world.rounds < self._steps or not is_same:
            raise InputError(_ONE_GAME)


class BatchEpisodes:
    """The same for Gymnasium's or Stable-Baselines3's vector environment, scored from its `info`.

    Only the first episode of each of the first `wanted` copies counts.
    """

    def __init__(self, env: Any, seed: int, wanted: int) -> None:
        self.env, self._steps, self._is_sb3 = env, 0, is_sb3(env, "vec_env", "VecEnv")
        if self._is_sb3:
            env.seed(seed)
        self.observations = env.reset() if self._is_sb3 else env.reset(seed=seed)[0]
        self.games: list[Game] = list(islice(each_copy(env, "game"), wanted))
        self.lengths = np.array(episode_lengths(env)[:wanted])
        self.playing, self.is_over = np.ones(len(self.games), dtype=bool), False
        self._tally = _Tally(self.games)
        self._has_budgets = all(game.has_budget for game in self.games)
        *_, self._innermost = layers(env)

    def step(self, actions: Any) -> Played:
        """Take one step in every copy."""
        if self._is_sb3:
            self.observations, self.rewards, ended, info = self.env.step(np.asarray(actions))
        else:
            self.observations, self.rewards, terminated, truncated, info = self.env.step(actions)
            ended = terminated | truncated
            if ended.any() and autoreset_mode(self.env) is AutoresetMode.DISABLED:
                self.observations = self.env.reset(options={"reset_mask": ended})[0]
        self._steps += 1
        playing = self.playing
        if (_column(info, "rounds", playing)[playing] != self._steps).any():
            raise InputError(
                "a wrapper plays several rounds a step, or resets within an episode: "
                "evaluate a single environment"
            )
        ended = ended[: len(playing)]
        hidden = (_column(info, key, playing) for key in Played._fields[1:])
        if self._has_budgets:
            played = Played(_column(info, "action", playing), *hidden)
        else:
            played = Played(self._played_actions(actions, ended), *hidden)
        stakes = _column(info, "stakes", playing) if self.games[0].stakes else None
        self._tally.add(playing.nonzero()[0], played, stakes)
        self.playing = playing & ~ended & (self._steps < self.lengths)
        self.is_over = not self.playing.any()
        return played

    def _played_actions(self, given: Any, ended: Bools) -> Ints:
        """The actions that reached the game, whatever a wrapper made of those given."""
        if isinstance(self._innermost, PartialMonitoringVectorEnv):
            return np.asarray(self._innermost.last_played[0][: len(ended)])
        played = np.array([last[0] for last in each_copy(self.env, "last_played")[: len(ended)]])
        if ended.any():  # A wrapper may already have put the next game's environment in its place.
            now = each_copy(self.env, "game")
            for copy in (ended & self.playing).nonzero()[0].tolist():
                if played[copy] < 0 or now[copy].digest != self.games[copy].digest:
                    played[copy] = given[copy]
        return played

    def step_each(self, actions: list[int]) -> list[Played]:
        """Take one step with an action for each wanted copy, and give each one's round."""
        padded = np.zeros(self.env.num_envs, dtype=np.int64)
        padded[: len(actions)] = actions
        return list(map(Played, *(column.tolist() for column in self.step(padded))))

    def of_copy(self, batch: Any, copy: int) -> Any:
        """One copy's part of `observations` or `rewards`."""
        if isinstance(batch, dict):
            return {key: self.of_copy(part, copy) for key, part in batch.items()}
        if isinstance(batch, tuple):
            return tuple(self.of_copy(part, copy) for part in batch)
        return batch[copy]

    def scores(self) -> list[Scores]:
        """The scores of each wanted copy's episode, each in its own game."""
        return self._tally.scores()


Episodes = SingleEpisode | BatchEpisodes


def start_episodes(env: Any, seed: int, wanted: int) -> Episodes:
    """Reset `env`, of any kind, for at most `wanted` episodes."""
    single = isinstance(env, gym.Env)
    return SingleEpisode(env, seed) if single else BatchEpisodes(env, seed, wanted)


def _column(info: Any, key: str, playing: Bools) -> Any:
    """An entry of a step's `info` for each wanted copy, also if the copy has just been reset."""
    count = len(playing)
    values: Any = 0
    if isinstance(info, dict):
        present = np.zeros(count, dtype=bool)
        for part in (info, info.get("final_info", {})):
            if key in part:
                mask = part[f"_{key}"][:count]
                values, present = np.where(mask, part[key][:count].T, values), present | mask
        values = np.transpose(values)
    else:
        found = [own.get("final_info", own).get(key) for own in info[:count]]
        present = np.array([value is not None for value in found])
        blank = found[present.argmax()]
        values = np.array([blank if value is None else value for value in found])
    if not present[playing].all():
        raise InputError(f"a wrapper took {key!r} out of info: evaluate a single environment")
    return values


class _Tally:
    """The counts of N episodes, whose games may differ."""

    def __init__(self, games: list[Game]) -> None:
        self._games = games
        _, outcomes, signals = np.max([game.signals.shape for game in games], axis=0)
        self._copies_of: defaultdict[str, list[int]] = defaultdict(list)
        for copy, game in enumerate(games):
            self._copies_of[game.digest].append(copy)
        terms, actions, _ = games[0].reward_terms.shape
        self._tables = np.zeros((len(self._copies_of), outcomes, terms, actions))
        self._table_of = np.zeros(len(games), dtype=np.int64)
        for place, copies in enumerate(self._copies_of.values()):
            game, self._table_of[copies] = games[copies[0]], place
            self._tables[place, : game.n_outcomes] = game.reward_terms.transpose(2, 0, 1)
        sizes = np.array([np.abs(game.reward_terms[0]).max() for game in games])
        is_noisy = np.array([bool(game.reward_noise) for game in games])
        self._tolerances = np.where(is_noisy, np.inf, _ROUNDING * sizes)
        self._totals, self._by_action = np.zeros(len(games)), np.zeros((len(games), actions))
        self._outcomes = np.zeros((len(games), outcomes), dtype=np.int64)
        self._signals = np.zeros((len(games), signals), dtype=np.int64)

    def add(self, copies: Ints, played: Played, stakes: Floats | None) -> None:
        actions, outcomes, signals = (column[copies] for column in played[:3])
        if stakes is None:
            rewards = self._tables[self._table_of[copies], outcomes, 0, actions]
            if (np.abs(rewards - played.true_reward[copies]) > self._tolerances[copies]).any():
                raise InputError(_ONE_GAME)
        else:
            terms = self._tables[self._table_of[copies], outcomes]
            of_each = terms[:, 0] + np.einsum("nk,nka->na", stakes[copies], terms[:, 1:])
            self._by_action[copies] += of_each
            rewards = of_each[np.arange(len(copies)), actions]
        self._totals[copies] += rewards
        self._outcomes[copies, outcomes] += 1
        self._signals[copies, signals] += 1

    def scores(self) -> list[Scores]:
        rows: list[Scores] = [{} for _ in self._games]
        for copies in self._copies_of.values():
            game = self._games[copies[0]]
            outcomes = self._outcomes[copies, : game.n_outcomes]
            signals = self._signals[copies, : game.n_signals]
            by_action = self._by_action[copies] if game.stakes else None
            columns = regrets(game, self._totals[copies], outcomes, signals, by_action=by_action)
            for name, column in ({"rounds": outcomes.sum(axis=1)} | columns).items():
                for copy, value in zip(copies, column.tolist(), strict=True):
                    rows[copy][name] = value
        return rows
