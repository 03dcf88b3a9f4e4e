"""The base of the algorithms that chase the Bayes envelope."""

from pobe_agents.players.base import CompiledAgent
from pobe_gym import UnfitGameError, classify
from pobe_gym.games import GameLike
from pobe_gym.seeding import Stream, generator

MAX_OUTCOMES = 256
MAX_SIGNAL_ENTRIES = 200_000


class Specialist(CompiledAgent):
    """An agent that needs the signals to tell which action is best.

    Attributes:
        classification: The game's geometry.
        losses: L, (A, B).
        laws: H_a[s, b] for each action, (A, S, B).
        rng: The stream for any randomness besides the draw of the action.
    """

    fits = "trivial, easy and hard games"

    def __init__(self, game: GameLike, seed: int | None = None) -> None:
        super().__init__(game, seed)
        game = self.game
        if game.n_outcomes > MAX_OUTCOMES or game.signals.size > MAX_SIGNAL_ENTRIES:
            raise UnfitGameError(
                f"it takes at most {MAX_OUTCOMES} outcomes, and {MAX_SIGNAL_ENTRIES:,} actions × "
                "outcomes × signals; certificate fits larger games"
            )
        self.classification = classify(game)
        if not self.classification.globally_observable:
            raise UnfitGameError(
                "the game is hopeless: its signals cannot always tell which action is best; "
                "certificate and lms fit any game"
            )
        self.losses = 1 - game.unit_rewards
        self.laws = game.signals.transpose(0, 2, 1).copy()
        self.rng = generator(seed, Stream.AGENT)
