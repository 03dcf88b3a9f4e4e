"""Measure speed and memory, beside baselines taken in the same run; write docs/speed.md."""

import argparse
import os
import platform
import time

from threadpoolctl import threadpool_limits

from benchmarks import (
    agents,
    commands,
    environments,
    features,
    large_games,
    lending,
    programs,
    tables,
)
from benchmarks.measuring import Bench
from manual_tables import publish

PARTS = {
    "environments": environments.steps,
    "wrappers": environments.wrapped_steps,
    "agents": agents.rounds,
    "large": large_games.runs,
    "features": features.growth,
    "tables": tables.speeds,
    "lending": lending.calls,
    "losses": tables.losses,
    "envelopes": programs.batches,
    "commands": commands.starts,
    "workers": commands.workers,
}
PAGES = {"losses": "contextual.md"}  # The other parts go to speed.md.

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="a part; repeatable")
    parser.add_argument("--quick", action="store_true", help="try small sizes, and write nothing")
    arguments = parser.parse_args()
    bench = Bench(quick=arguments.quick)
    with threadpool_limits(1):
        for name in arguments.only or PARTS:
            started = time.perf_counter()
            text = PARTS[name](bench)
            print(f"{name}, in {time.perf_counter() - started:.0f} s\n\n{text}", flush=True)
            if not bench.quick:
                publish(PAGES.get(name, "speed.md"), name, text)
        machine = (
            f"On {os.cpu_count()} {platform.machine()} cores with Python "
            f"{platform.python_version()}, F was {bench.frozen_lake():,.0f} steps a second and a "
            f"start was {bench.start:.2f} s."
        )
    print(machine)
    if not bench.quick:
        publish("speed.md", "machine", machine)
