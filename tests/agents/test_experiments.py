import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from scipy import stats

from pobe_agents import JobsFailedError, compare, load_results, read_experiment, run
from pobe_agents.experiments.statistics import growth_exponent, paired_interval
from pobe_gym import Game, InputError, PobeError, load_game

SMALL = {"games": ["treatment"], "opponents": ["switching"], "horizon": 200, "seeds": 3, "jobs": 1}
COLUMNS = (
    "game opponent agent seed t avg_reward bayes_regret pobe_regret convex_regret pseudo_regret"
)
POBE = [sys.executable, "-B", "-m", "pobe_agents"]
USER_AGENT = """
import os, pathlib, time
from helper import ACTION

class Mine:
    def __init__(self, game, seed=None, pause=0.0):
        self.seed, self.pause = seed, pause

    def act(self):
        if self.pause and self.seed == 2 and pathlib.Path("crash").exists():
            os._exit(1)
        time.sleep(self.pause)
        return ACTION

    def observe(self, action, signal): ...
"""


@pytest.fixture
def project(tmp_path):
    """A user's folder, with an agent in two files."""
    (tmp_path / "mine.py").write_text(USER_AGENT)
    (tmp_path / "helper.py").write_text("ACTION = 0")
    return tmp_path


def command(*arguments, agent="mine:Mine(pause=0.01)", out="out"):
    grid = ["--game", "routing", "--opponent", "stationary", "--horizon", "20", "--seeds", "12"]
    return [*POBE, "compare", *grid, "--agent", agent, "--out", out, *arguments]


def finished(folder):
    return {file.name: file.stat().st_mtime_ns for file in folder.glob("jobs/*.json")}


def wait_for_jobs(folder, process):
    deadline = time.monotonic() + 120
    while len(finished(folder)) < 2:
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_table_and_the_folder(tmp_path):
    results = compare(agents=["convex", "uniform"], out=tmp_path, **SMALL)
    assert list(results.table) == COLUMNS.split()
    rows = results.table.query("agent == 'convex' and seed == 2")
    assert (
        rows["pobe_regret"].tolist()
        == run("treatment", "convex", "switching", 200, 2).scores()["pobe_regret"].tolist()
    )
    pd.testing.assert_frame_equal(load_results(tmp_path).table, results.table, check_exact=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), results.table)
    assert load_results(tmp_path).games == {"treatment": load_game("treatment")}


def test_results_depend_on_neither_workers_nor_order_nor_company():
    def table(agents, **changes):
        rows = compare(agents=agents, **SMALL | changes).table.query("agent == 'convex'")
        return rows.sort_values(["seed", "t"]).reset_index(drop=True)

    crowd = table(["uniform", "convex", "lms"], jobs=2, seeds=np.array([2, 0, 1]))
    pd.testing.assert_frame_equal(crowd, table(["convex"]), check_exact=True)


def test_intervals_agree_with_scipy():
    results = compare(
        agents=["convex", "uniform"], **SMALL | {"seeds": 40, "opponents": ["stationary"]}
    )
    last = results.table.query("t == 200").pivot(
        index="seed", columns="agent", values="pobe_regret"
    )
    row = results.ranking.set_index("agent").loc["convex"]
    assert (row.low, row.high) == pytest.approx(
        stats.ttest_1samp(last.convex, 0).confidence_interval()
    )
    gap, paired = (
        results.difference("convex", "uniform").iloc[0],
        stats.ttest_rel(last.convex, last.uniform),
    )
    assert gap.difference == pytest.approx((last.convex - last.uniform).mean())
    width = gap.high - gap.low
    assert (gap.low, gap.high) == pytest.approx(paired.confidence_interval(), abs=0.1 * width)
    t = np.logspace(0, 6, 49)
    assert growth_exponent(t, 3 * t**0.6) == pytest.approx(0.6)
    assert np.isnan(growth_exponent(t, 1e5 - t))


@pytest.mark.parametrize("seeds", [3, 5, 20])
def test_paired_intervals_cover_with_few_seeds(seeds):
    intervals = map(paired_interval, np.random.default_rng(0).normal(size=(600, seeds)))
    assert np.mean([low < 0 < high for low, high in intervals]) == pytest.approx(0.95, abs=0.03)


def test_cases_defaults_and_misfits():
    twins = [Game(np.eye(2) * scale, np.ones((2, 2, 1))) for scale in (1, 2)]
    cases = [
        ("routing", "replay(outcomes=[0, 1, 2])"),
        *((game, "reactive", ["maximin"]) for game in twins),
    ]
    results = compare(cases=cases, agents=["cbp", "uniform"], seeds=1, jobs=1)
    assert results.ranking[["game", "agent", "t"]].values.tolist() == [
        ["routing", "uniform", 3],
        ["Game", "maximin", 10_000],
        ["Game (2)", "maximin", 10_000],
    ]
    assert "hopeless" in results.skipped.set_index("agent").reason["cbp"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"agents": ["unifrom"]}, "unknown agent 'unifrom'; valid: certificate"),
        ({"agents": ["convex(power=2)"]}, "unknown argument 'power'; valid: exponent"),
        ({"agents": ["absent:Agent"]}, "cannot load the agent"),
        ({"agents": ["os:system"]}, "is not an agent"),
        ({"agents": ["fixed(p=[1])"]}, "no agent can play"),
        ({"opponents": ["stationary(q=[1])"]}, "treatment: stationary: q must have 2"),
        ({"horizon": 0}, "horizon must be at least 1"),
        ({"seeds": [1, 1]}, "different seeds"),
        ({"seeds": 10**12}, "the limit is 1,000,000"),
        ({"jobs": 0}, "jobs must be at least 1"),
        ({"cases": [("routing", "reactive")]}, "either cases"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        compare(**SMALL | {"agents": ["uniform"], "out": tmp_path / "out"} | changes)
    assert not (tmp_path / "out").exists()


def test_running_again_finishes_only_what_is_missing(tmp_path):
    compare(agents=["convex"], out=tmp_path, **SMALL)
    lost, cut, kept = sorted(tmp_path.glob("jobs/*.json"))
    lost.unlink()
    cut.write_text(cut.read_text()[:50])
    stamp, wider = kept.stat().st_mtime_ns, SMALL | {"seeds": 4}
    assert load_results(tmp_path).missing == 2
    resumed = compare(agents=["uniform", "convex(exponent=2.0)"], out=tmp_path, **wider)
    assert kept.stat().st_mtime_ns == stamp
    fresh = compare(agents=["uniform", "convex(exponent=2.0)"], **wider)
    pd.testing.assert_frame_equal(resumed.table, fresh.table, check_exact=True)


def test_a_folder_of_other_work_is_left_alone(tmp_path):
    game, out = tmp_path / "game.json", tmp_path / "out"
    keys = load_game("treatment").to_dict()
    game.write_text(json.dumps(keys))
    settings = SMALL | {"games": [game], "agents": ["uniform"], "out": out}
    compare(**settings)
    with FileLock(out / ".lock"), pytest.raises(InputError, match="another run is writing"):
        compare(**settings)
    before = {file: file.read_bytes() for file in out.rglob("*.*")}
    game.write_text(json.dumps(keys | {"rewards": [[1, 0], [0, 2]]}))
    with pytest.raises(InputError, match="holds another experiment"):
        compare(**settings)
    assert {file: file.read_bytes() for file in out.rglob("*.*")} == before
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match=r"holds results\.csv but no"):
        compare(**settings | {"out": tmp_path})


@pytest.mark.parametrize("file", ["mine.py", "helper.py"])
def test_an_edited_agent_is_not_taken_for_the_old_one(project, file):
    call = command("--jobs", "1", agent="mine:Mine")
    subprocess.run(call, cwd=project, check=True)
    edited = {"mine.py": USER_AGENT.replace("return ACTION", "return 2"), "helper.py": "ACTION = 1"}
    (project / file).write_text(edited[file])
    assert (
        "another experiment"
        in subprocess.run(call, cwd=project, capture_output=True, text=True).stderr
    )


def test_a_class_redefined_in_a_notebook_is_not_taken_for_the_old_one(tmp_path):
    def defined(action):
        scope = {"__name__": "__main__", "CHOICES": [action]}
        methods = ("__init__(s, game, seed): ...", "act(s): return CHOICES[0]", "observe(*_): ...")
        exec("\n def ".join(["class Mine:", *methods]), scope)
        return scope["Mine"]

    for _ in range(2):
        compare(agents=[defined(0)], out=tmp_path, **SMALL)
    with pytest.raises(InputError, match="another experiment"):
        compare(agents=[defined(1)], out=tmp_path, **SMALL)


def test_a_job_that_raises_is_reported_and_the_others_finish(tmp_path):
    class Flaky:
        def __init__(self, game, seed=None):
            self.seed = seed

        def act(self):
            return 7 if self.seed == 1 else 0

        def observe(self, action, signal): ...

    with pytest.raises(
        JobsFailedError, match="Flaky on treatment against switching, seed 1: action"
    ):
        compare(agents=[Flaky, "uniform"], out=tmp_path, **SMALL | {"jobs": 2})
    stored = load_results(tmp_path)
    assert (stored.failures.seed.tolist(), len(finished(tmp_path))) == ([1], 5)


@pytest.mark.parametrize("accident", ["interrupt", "kill", "dead worker"])
def test_a_stopped_run_resumes_to_the_same_table(project, accident):
    if accident == "dead worker":
        (project / "crash").touch()
    call = command("--jobs", "2")
    process = subprocess.Popen(
        call,
        cwd=project,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background jobs ignore Ctrl-C, and pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    if accident != "dead worker":
        wait_for_jobs(project / "out", process)
        os.killpg(process.pid, signal.SIGINT if accident == "interrupt" else signal.SIGKILL)
    message = process.communicate(timeout=120)[1]
    assert process.returncode != 0
    assert accident == "kill" or "run again" in message
    kept = finished(project / "out")
    assert len(kept) < 12
    (project / "crash").unlink(missing_ok=True)
    subprocess.run(call, cwd=project, check=True)
    assert kept.items() <= finished(project / "out").items()
    assert_same_as_always_link_1(project / "out")


def assert_same_as_always_link_1(folder):
    expected = compare(
        ["routing"], ["fixed(p=[1, 0, 0])"], ["stationary"], horizon=20, seeds=12, jobs=1
    )
    tables = (results.table.drop(columns="agent") for results in (load_results(folder), expected))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    write = Path.write_bytes

    def cramped(path, content):
        if len(finished(tmp_path)) == 2:
            write(path, content[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", cramped)
        with pytest.raises(PobeError, match="No space left"):
            compare(agents=["convex"], out=tmp_path, **SMALL)
    assert (load_results(tmp_path).missing, list(tmp_path.rglob("*.partial"))) == (1, [])
    resumed = compare(agents=["convex"], out=tmp_path, **SMALL)
    pd.testing.assert_frame_equal(resumed.table, compare(agents=["convex"], **SMALL).table)


def test_workers_use_one_thread():
    class Counter:
        def __init__(self, game, seed=None): ...

        def act(self):
            from threadpoolctl import threadpool_info

            return max(pool["num_threads"] for pool in threadpool_info()) - 1

        def observe(self, action, signal): ...

    case = ("treatment", "stationary(q=[1, 0])")
    for jobs in (1, 2):
        assert (
            compare(
                cases=[case], agents=[Counter], horizon=1, seeds=2, jobs=jobs
            ).table.avg_reward.min()
            == 1
        )


def test_dask_survives_a_killed_worker_with_no_shared_files(project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("cluster")
    dask, contact = (
        [sys.executable, "-m", "dask"],
        ["--scheduler-file", str(elsewhere / "contact.json")],
    )
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    roles = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    quiet = {"cwd": elsewhere, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    cluster = [subprocess.Popen([*dask, *role, *local, *contact], **quiet) for role in roles]
    try:
        from distributed import Client

        with Client(scheduler_file=contact[1], timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        cluster.append(subprocess.Popen(command("--scheduler", address), cwd=project))
        wait_for_jobs(project / "out", cluster[-1])
        cluster[1].kill()
        assert len(finished(project / "out")) < 12
        assert cluster[-1].wait(timeout=120) == 0
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert_same_as_always_link_1(project / "out")


def test_an_experiment_file_with_sweeps_and_its_own_paths(project):
    (project / "game.json").write_text(json.dumps(load_game("treatment").to_dict()))
    (project / "days.txt").write_text("disease A\ndisease B\n")
    text = """\ufeffhorizon = 1e2
seeds = [3, 4]
out = "results"
agents = [{ spec = "convex", sweep = { exponent = [1, 2] } }]
[[cases]]
game = "game.json"
opponent = ["replay(path='days.txt')", { spec = "stationary", sweep = { q = [["1/3", "2/3"]] } }]
[[cases]]
game = "routing"
opponent = "reactive"
agents = "mine:Mine"
"""
    (project / "grid.toml").write_bytes(text.replace("\n", "\r\n").encode())
    subprocess.run([*POBE, "compare", str(project / "grid.toml"), "--jobs", "1"], check=True)
    rows = load_results(project / "results").table.query("seed == 4")
    assert rows.groupby(["opponent", "agent"], sort=False).t.max().to_dict() == {
        ("replay(path='days.txt')", "convex(exponent=1)"): 2,
        ("replay(path='days.txt')", "convex(exponent=2)"): 2,
        ("stationary(q=['1/3', '2/3'])", "convex(exponent=1)"): 100,
        ("stationary(q=['1/3', '2/3'])", "convex(exponent=2)"): 100,
        ("reactive", "mine:Mine"): 100,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizn = 5", "unknown key 'horizn'"),
        ("agents = [{ spec = 'cbp', swep = {} }]", "agents: unknown key 'swep'"),
        ("agents = [{ spec = 'cbp', sweep = { alpha = 2 } }]", "sweep.alpha must be a list"),
        (
            "[[cases]]\ngame = 'routing'\noponent = 'reactive'",
            "cases, entry 1: unknown key 'oponent'",
        ),
        ("cases = [['routing']]", "needs a game and an opponent"),
        ("games = [3]", "must be quoted text"),
        ("", "no settings"),
        (
            "games = [{ spec = 'random', sweep = { seed = L, actions = L } }]".replace(
                "L", str([2] * 1001)
            ),
            "limit",
        ),
    ],
    ids=range(8),
)
def test_a_bad_experiment_file_names_its_cause(tmp_path, text, message):
    (tmp_path / "grid.toml").write_text(text)
    with pytest.raises(InputError, match=rf"grid\.toml: .*{message}"):
        read_experiment(tmp_path / "grid.toml")


def test_a_folder_of_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "format-1", tmp_path / "old")
    expected, results = pd.read_csv(folder / "results.csv"), load_results(folder)
    pd.testing.assert_frame_equal(results.table, expected)
    assert results.games["routing"] == load_game("routing")
    assert results.skipped.agent.tolist() == ["cbp"]
    subprocess.run([*POBE, "report", str(folder)], check=True)
    assert "routing against switching" in (folder / "report.html").read_text()


def test_opening_results_runs_no_code_and_refuses_what_it_cannot_read(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "format-1", tmp_path / "old")
    record = (folder / "experiment.json").read_text()
    (folder / "experiment.json").write_text(record.replace('"convex"', '"antigravity:Agent"'))
    assert "antigravity:Agent" in set(load_results(folder).table.agent)
    assert "antigravity" not in sys.modules
    for text, message in (
        (record.replace('"format": 1', '"format": 2'), "upgrade pobe-gym"),
        (record.replace('"key": "', '"key": "../'), "damaged"),
        (record.replace('"cases"', '"cases_"'), "damaged"),
        (record[:99], "damaged"),
    ):
        (folder / "experiment.json").write_text(text)
        with pytest.raises(InputError, match=message):
            load_results(folder)
