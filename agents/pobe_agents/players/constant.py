"""Players that never change their mix."""

from typing import Any, NamedTuple

import numpy as np

from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.fit import one_table
from pobe_gym import Game, UnfitGameError, envelopes
from pobe_gym.arrays import Floats
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_list, as_mix, is_labelled


class ConstantState(NamedTuple):
    mix: Floats


@kernel
def _update(state: ConstantState, action: int, signal: int, reward: float, outcome: int) -> bool:
    return False


@kernel
def _play(state: ConstantState, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class _ConstantPlayer(CompiledAgent):
    source = "a baseline"
    guarantee = "none"
    update, play = _update, _play

    def _change_rewards(self, old: Game) -> None:
        """Its mix does not depend on them."""


class FixedPlayer(_ConstantPlayer):
    """Plays the mix `p` in every round."""

    fits = "games with as many actions as p has entries"

    def __init__(self, game: GameLike, seed: int | None = None, *, p: Any) -> None:
        super().__init__(game, seed)
        if not is_labelled(p) and (size := len(as_list(p, "p"))) != self.game.n_actions:
            raise UnfitGameError(
                f"p has {size} entries, but the game has {self.game.n_actions} actions; "
                "uniform fits any game"
            )
        self.state = ConstantState(as_mix(p, "p", self.game.action_names))


class UniformPlayer(_ConstantPlayer):
    """Plays every action equally often."""

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        super().__init__(game, seed)
        self.state = ConstantState(np.full(self.game.n_actions, 1 / self.game.n_actions))


class MaximinPlayer(_ConstantPlayer):
    """Plays a maximiser of min_q r(p, q)."""

    source = "von Neumann's minimax theorem"
    guarantee = "earns the game's value against any opponent"
    requirements = (one_table,)

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        super().__init__(game, seed)
        self.state = ConstantState(envelopes.maximin(self.game))

    def _change_rewards(self, old: Game) -> None:
        self.state = ConstantState(envelopes.maximin(self.game))
