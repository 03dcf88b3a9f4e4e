"""The `pobe` command. Each sub-command imports its heavy parts only when it runs."""

import io
import sys
import warnings

import click

from pobe_agents.cli.analyze_command import analyze, list_names
from pobe_agents.cli.compare_command import compare, report
from pobe_agents.cli.estimate_command import estimate
from pobe_agents.cli.train_command import train
from pobe_agents.cli.worst_case_command import worst_case
from pobe_agents.report.encoding import SPELL_OUT
from pobe_gym import PobeError
from pobe_gym.errors import RankWarning
from pobe_gym.inputs.checks import printable


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would report it as a failure.
            sys.exit(130)


app = _Commands(
    commands=[compare, report, estimate, analyze, worst_case, train, list_names],
    help="Learn and compare players when the reward is hidden.",
    context_settings={"show_default": True, "max_content_width": 100},
)
click.version_option(package_name="pobe-gym", message="pobe-gym %(version)s")(app)


def main() -> None:
    """Run the command; a known error becomes one message and a non-zero exit."""
    warnings.simplefilter("ignore", RankWarning)  # Each command prints it in its own words.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=SPELL_OUT)
    try:
        app()
    except (PobeError, OSError) as error:
        sys.exit("Error: " + "\n".join(map(printable, str(error).split("\n"))))
