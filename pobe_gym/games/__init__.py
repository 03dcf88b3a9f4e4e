"""Games: the class, the built-in ones, and game files."""

from pobe_gym.games.game import Game
from pobe_gym.games.loading import GAMES, GameLike, load_game

__all__ = ["GAMES", "Game", "GameLike", "load_game"]
