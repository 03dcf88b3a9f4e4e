"""`pobe analyze` and `pobe list`."""

import json
import textwrap
from pathlib import Path

from click import argument, command, option

from pobe_agents.registry import AGENTS
from pobe_gym import load_game
from pobe_gym.envs.registration import environment_id
from pobe_gym.games import GAMES
from pobe_gym.inputs.checks import as_choice
from pobe_gym.opponents import OPPONENTS


@command()
@argument("game")
@option("--json", "as_json", is_flag=True, help="Print JSON in place of words.")
@option("--plot", type=Path, help="Draw the cells and envelopes to this PNG, SVG or PDF file.")
def analyze(game: str, as_json: bool, plot: Path | None) -> None:
    """Explain a game, and say which agents fit it.

    GAME is a spec or a game file. The answer gives its class, its value and what it hides.
    """
    from pobe_agents.report.game_description import in_words
    from pobe_agents.report.game_facts import analyse

    loaded = load_game(game)
    if plot is not None:
        from pobe_agents.report.game_figure import game_figure
        from pobe_agents.report.style import exported
        from pobe_gym.inputs.files import write_whole

        suffix = as_choice(plot.suffix.lower(), "picture format", (".png", ".svg", ".pdf"))
        write_whole(plot, exported(game_figure(loaded), suffix[1:]))
    facts = analyse(loaded)
    print(json.dumps(facts) if as_json else in_words(facts))


@command("list")
def list_names() -> None:
    """List the games, opponents and agents, with their parameters."""
    for registry in (GAMES, OPPONENTS, AGENTS):
        print(f"{registry.noun.title()}s" if registry is GAMES else f"\n{registry.noun.title()}s")
        for name in registry:
            parameters, summary = registry.describe(name)
            if registry is GAMES:
                summary += f" [{environment_id(name)}]"
            print(f"  {name}({parameters})" if parameters else f"  {name}")
            print(textwrap.fill(summary, 100, initial_indent=" " * 6, subsequent_indent=" " * 6))
