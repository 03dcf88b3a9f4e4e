"""Spare a tiny first comparison the wait for the compiler."""

from typing import Any

from pobe_agents.experiments.grid import DEFAULT_SEEDS, cell_list, seed_list
from pobe_agents.registry import AGENTS
from pobe_gym import PobeError, load_game
from pobe_gym.compiler import interpret_once, is_first_use
from pobe_gym.inputs.specs import parse_spec
from pobe_gym.opponents import OPPONENTS, Dataset, Synthetic

_MOST_ROUNDS = 5000  # Python plays them in less time than Numba needs to compile one agent,
_MOST_ENTRIES = 150  # if the game has no more actions × outcomes × signals than this.


def interpret_if_tiny(settings: dict[str, Any]) -> bool:
    """If nothing is compiled yet and `make_plan(**settings)` is tiny, let Python play it."""
    try:
        chosen = is_first_use("pobe_agents") and is_tiny(settings)
    except (PobeError, TypeError, KeyError):  # The plan will say what is wrong.
        return False
    if chosen:
        interpret_once("pobe_agents")
    return chosen


def is_tiny(settings: dict[str, Any]) -> bool:
    """Whether built-in players meet small games, without contexts, for a few thousand rounds."""
    cells = cell_list(*map(settings.get, ("games", "agents", "opponents", "cases")))
    runs = len(seed_list(settings.get("seeds", DEFAULT_SEEDS))) * sum(
        len(cell.agents) for cell in cells
    )
    if runs * settings.get("horizon", _MOST_ROUNDS + 1) > _MOST_ROUNDS:
        return False
    for game, opponent, agents in cells:
        entries = [str(AGENTS.data.get(parse_spec(agent).name)) for agent in agents] or [""]
        is_ours = all(entry.startswith("pobe_agents.players.") for entry in entries)
        if not is_ours or ":" in f"{game}{opponent}":
            return False
        if issubclass(OPPONENTS[parse_spec(opponent).name], Dataset | Synthetic):
            return False
    return all(load_game(cell.game).signals.size <= _MOST_ENTRIES for cell in cells)
