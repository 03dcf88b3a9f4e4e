"""`pobe estimate`."""

import json
from pathlib import Path

from click import UsageError, argument, command, option

from pobe_gym.inputs.checks import as_choice, printable


@command()
@argument("game")
@argument("log", type=Path)
@option("--policy", help="The column that holds the policy's action for each row, or one action.")
@option("--agent", type=Path, help="A saved agent, in place of --policy.")
@option(
    "--odds", type=float, help="Assume that unseen rows are like seen ones, within this factor."
)
@option("--json", "as_json", is_flag=True, help="Print JSON in place of words.")
@option("--plot", type=Path, help="Draw the bounds against --odds to this PNG, SVG or PDF file.")
def estimate(
    game: str,
    log: Path,
    policy: str | None,
    agent: Path | None,
    odds: float | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Bound what a policy would have earned on a log.

    GAME is a spec or a game file. LOG is a CSV file with the columns action and signal, perhaps
    probability, and those of the row.
    """
    if (policy is None) == (agent is None):
        raise UsageError("give either --policy or --agent")
    suffix = plot.suffix.lower() if plot else ".png"
    as_choice(suffix, "picture format", (".png", ".svg", ".pdf"))
    import pobe_agents

    judged = policy if agent is None else pobe_agents.load_agent(agent)
    found = pobe_agents.estimate(game, log, judged, odds=odds)
    print(json.dumps(found.to_dict()) if as_json else found)
    if plot is not None:
        from pobe_agents.report.style import exported
        from pobe_gym.inputs.files import write_whole

        write_whole(plot, exported(found.plot(), suffix[1:]))
        if not as_json:
            print(printable(f"\nPicture: {plot}"))
