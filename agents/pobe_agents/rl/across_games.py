"""One baseline for a whole family of games: it meets a new game in each training episode."""

from dataclasses import asdict, replace
from typing import Any

from pobe_agents.rl.baselines import Baseline
from pobe_agents.rl.recipes import Recipe
from pobe_agents.rl.saved import model_file
from pobe_gym import InputError, make_opponent
from pobe_gym.games.families import FamilyLike, GameFamily


class FamilyBaseline(Baseline):
    """What `pobe train --redraw` trains. Its file plays any game of the family's shape.

    Args:
        family: As `game` is for `gym.make` with `redraw=True`.
        **settings: Those of `Baseline`.
    """

    def __init__(self, algorithm: str, family: FamilyLike, seed: int, **settings: Any) -> None:
        if settings.get("robust"):
            raise InputError("robust training is for one game, so it does not go with redraw")
        vars(self)["algorithm"], self.family = algorithm, family
        super().__init__(GameFamily(family).first, seed, **settings)

    def train(self, opponent: Any = None, callback: Any = None) -> None:
        from pobe_agents.rl.training import pretrain

        seed, field = self._next_seed(), self._field(opponent)
        self.recipe = self._recipe(field)
        self.model = pretrain(
            self.recipe, self.game, field, self.steps, seed, callback, self.family
        )

    def file(self, **provenance: Any) -> bytes:
        return model_file(self.model, **asdict(self.recipe), redraw=True, **provenance)

    def _opponents(self, given: Any) -> list[Any]:
        """They stay specs, as each is made anew for each game."""
        listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
        for opponent in listed:
            make_opponent(opponent, self.game)
        return list(listed)

    def _recipe(self, field: list[Any]) -> Recipe:
        """Against any opponent, only the features of a belief tell the network about the game."""
        tuned = Recipe.tuned(self.algorithm, self.game, "belief", *self._choices)
        return replace(tuned, horizon=self._horizon).within(self.steps, len(field))
