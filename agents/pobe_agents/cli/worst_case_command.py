"""`pobe worst-case`."""

import hashlib
from pathlib import Path
from typing import Any

from click import command, option

from pobe_gym.inputs.checks import as_choice, as_count, printable
from pobe_gym.inputs.delays import as_delay


@command("worst-case")
@option("--game", default="treatment", help="A spec or a game file.")
@option("--agent", default="certificate", help="A spec or module:Class.")
@option("--horizon", default="10000", metavar="N", help="Rounds per run.")
@option("--seed", default=0)
@option("--seconds", default=40.0, help="The time that the search may take.")
@option("--runs", default=6000, help="The runs that it may play.")
@option("--seeds", type=int, help="The fresh seeds that measure its opponent: up to 200.")
@option("--delay", default="0", help="The rounds that each signal takes, or JSON by signal.")
@option("--batch", default=1, help="Signals come together, every so many rounds.")
@option("--plot", type=Path, help="The PNG, SVG or PDF file for the picture: one in runs/.")
def worst_case(
    game: str, agent: str, horizon: str, seed: int, plot: Path | None, **search_options: Any
) -> None:
    """Search for an agent's worst opponent, and draw where it loses."""
    from pobe_agents.adversary import search
    from pobe_agents.report.style import exported
    from pobe_gym.inputs.files import write_whole

    suffix = plot.suffix.lower() if plot else ".png"
    as_choice(suffix, "picture format", (".png", ".svg", ".pdf"))
    search_options["delay"] = as_delay(search_options["delay"])
    rounds = as_count(horizon.replace(",", ""), "--horizon")
    found = search.worst_case(game, agent, rounds, seed, **search_options)
    print(found)
    timing = search_options["delay"], search_options["batch"]
    named = hashlib.sha256(repr((game, agent, rounds, seed, *timing)).encode()).hexdigest()
    plot = plot or Path("runs", f"worst-case-{named[:8]}.png")
    write_whole(plot, exported(found.plot(), suffix[1:]))
    print(printable(f"Picture: {plot}"))
