"""`pobe compare` and `pobe report`."""

import hashlib
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from click import argument, command, option

from pobe_gym.inputs.checks import as_count, located
from pobe_gym.inputs.delays import as_delay

_LISTS: dict[str, Any] = {"multiple": True, "metavar": "SPEC"}


@command()
@argument("experiment", type=Path, required=False)
@option("--game", "games", help="A spec, file or module:Name. Repeatable.", **_LISTS)
@option("--agent", "agents", help="A spec or module:Class. Repeatable.", **_LISTS)
@option("--opponent", "opponents", help="A spec or module:Class. Repeatable.", **_LISTS)
@option("--horizon", metavar="N", help="Rounds per run: 10,000, or a replay's length.")
@option("--seeds", type=int, help="Runs per agent and case: 20.")
@option("--rl-seeds", type=int, help="How many of those the RL agents run.")
@option(
    "--delay",
    metavar="N",
    help="""Rounds until a signal comes: 0. By signal: '{"repaid": [600, 1200], "default": 100}'""",
)
@option("--batch", metavar="N", help="Signals come together every so many rounds: 1.")
@option(
    "--convex-regret/--no-convex-regret",
    default=None,
    help="Force that column on or off; by default size decides.",
)
@option(
    "--full-information/--no-full-information",
    default=None,
    help="With contexts, also run a model that sees every outcome: yes.",
)
@option("--redraw/--no-redraw", default=None, help="Give each seed its own random game: no.")
@option("--jobs", type=int, help="Worker processes: one per core.")
@option("--scheduler", metavar="ADDRESS", help="Run on Dask.")
@option("--out", type=Path, help="The output folder: runs/<hash of the grid>.")
@option("--report/--no-report", default=None, help="Whether to draw the report: yes.")
def compare(experiment: Path | None, scheduler: str | None, **given: Any) -> None:
    """Compare agents, print a ranking and write a report.

    EXPERIMENT is a TOML file, which options override. Running again finishes only what is missing.
    With no game, agent or opponent, it plays a demo of 6 seeds of 2,000 rounds that includes PPO.
    """
    from pobe_agents.experiments.comparison import JobsFailedError
    from pobe_agents.experiments.execution import run_plan
    from pobe_agents.experiments.files import overridden, read_experiment
    from pobe_agents.experiments.plan import make_plan
    from pobe_agents.report.terminal import print_summary

    given |= {key: list(given[key]) or None for key in ("games", "agents", "opponents")}
    for key, low in (("horizon", 1), ("batch", 1)):
        if given[key] is not None:
            given[key] = as_count(given[key].replace(",", ""), f"--{key}", low)
    if (delay := given["delay"]) is not None:
        with located("--delay"):
            given["delay"] = as_delay(
                delay if re.search(r"[\[{]", delay) else delay.replace(",", "")
            )
    settings = overridden(read_experiment(experiment) if experiment else {}, given)
    running = {key: settings.pop(key) for key in ("jobs", "report", "out") if key in settings}
    settings.setdefault("full_information", True)
    with located(experiment) if experiment else nullcontext():
        plan = make_plan(**settings)
    name = hashlib.sha256(" ".join(sorted(plan.jobs)).encode()).hexdigest()[:8]
    folder = running.setdefault("out", Path("runs", name))
    try:
        results = run_plan(plan, scheduler=scheduler, **running)
    except KeyboardInterrupt:
        print(f"Stopped. Finished runs are in {folder}; run again for the rest.", file=sys.stderr)
        sys.exit(130)
    print_summary(results)
    if results.record["failures"]:
        raise JobsFailedError(results)


@command()
@argument("folder", type=Path)
def report(folder: Path) -> None:
    """Print the ranking of stored results, and draw them again; or report on a live agent.

    FOLDER is an output folder of pobe compare, or else the file of an agent from open_agent.
    """
    if folder.is_file() or folder.suffix == ".db":
        from pobe_agents.records.report import write_report

        print(*write_report(folder), sep="\n")
        return
    from pobe_agents.experiments.results import load_results
    from pobe_agents.experiments.store import Store
    from pobe_agents.experiments.writing import write_outputs
    from pobe_agents.report.terminal import print_ranking

    results, store = load_results(folder), Store(folder)
    with store.locked():
        write_outputs(store.folder, results, report=True)
    print_ranking(results)
