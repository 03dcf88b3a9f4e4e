"""Whole processes: the command line, and a grid on several workers."""

import math
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import Bench, Process, figure, judged, process, python
from manual_tables import table
from pobe_agents import run

_POBE = str(Path(sys.executable).with_name("pobe"))
_TINY = "compare --game routing --agent certificate --opponent stationary --horizon 1000 --seeds 3"
_WORST_CASE = "worst-case --game routing --agent exp3 --horizon 1000 --runs 500"
# What is shown, the arguments, and the goal in starts.
_COMMANDS = [
    ("`pobe --help`", "--help", 2),
    ("`pobe list`", "list", math.inf),
    ("`pobe analyze`, a small game", "analyze bartok", 4),
    ("`pobe analyze`, 100 prices", "analyze dynamic_pricing(prices=100)", 30),
    ("a tiny `pobe compare`, with its report", _TINY, math.inf),
    ("the same with `--no-report`", f"{_TINY} --no-report", math.inf),
    ("the same with `--delay 100`", f"{_TINY} --no-report --delay 100", math.inf),
    ("`pobe worst-case`, 500 runs of 1,000 rounds", _WORST_CASE, math.inf),
]
_GRID_SECONDS, _GRID_JOBS = 30, 60


def _pobe(arguments: str, tries: int) -> Process:
    return min(process([_POBE, *shlex.split(arguments)]) for _ in range(tries))


def starts(bench: Bench) -> str:
    """Commands, in starts."""

    def row(what: str, done: Process, most: float) -> list[str]:
        return [
            what,
            *judged(done.seconds / bench.start, "starts", most=most),
            figure(done.peak_mib),
        ]

    rows = [
        row(what, _pobe(given, 1 if bench.quick else 2), most) for what, given, most in _COMMANDS
    ]
    with TemporaryDirectory() as cache:
        first, second = (
            process([_POBE, *_TINY.split()], 300, {"NUMBA_CACHE_DIR": cache}) for _ in range(2)
        )
    rows.append(row("the tiny `pobe compare` the first time, when it compiles", first, math.inf))
    rows.append(row("the second time", second, math.inf))
    largest = process([_POBE, "analyze", "dynamic_pricing(prices=1000)"], 20, may_refuse=True)
    cells = [*judged(largest.seconds, "s", most=10), figure(largest.peak_mib)]
    rows.append([f"`pobe analyze` {'refuses' if largest.status else 'on'} 1,000 prices", *cells])
    return table(["what", "measured", "unit", "goal", "peak MiB"], rows)


def _comparison(**arguments: int) -> Process:
    call = f"compare(['routing'], ['certificate'], ['stationary'], progress=False, **{arguments!r})"
    return process(python(f"from pobe_agents import compare; {call}"))


def workers(bench: Bench) -> str:
    """Two workers against one, and the memory of a long run."""
    rate = bench.rate(lambda rounds: run("routing", "certificate", horizon=rounds), 4 * 10**6)
    horizon = bench.size(round(rate * _GRID_SECONDS / _GRID_JOBS))
    one, two = (_comparison(horizon=horizon, seeds=_GRID_JOBS, jobs=n) for n in (1, 2))
    short, long = (
        _comparison(horizon=bench.size(rounds), seeds=1, jobs=1) for rounds in (10**5, 5 * 10**7)
    )
    rows = [
        [
            f"the speed of two workers, on {_GRID_JOBS} jobs that take one {one.seconds:.0f} s",
            *judged(one.seconds / two.seconds, "one worker"),
        ],
        [
            "the peak memory of 5·10^7 rounds",
            *judged(long.peak_mib / short.peak_mib, "that of 10^5", most=1.2),
        ],
    ]
    return table(["what", "measured", "times", "goal"], rows)
