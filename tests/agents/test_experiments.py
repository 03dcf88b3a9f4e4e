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
import psutil
import pytest
from filelock import FileLock

from pobe_agents import (
    JobsFailedError,
    compare,
    load_results,
    make_agent,
    print_ranking,
    read_experiment,
    run,
)
from pobe_gym import Game, InputError, PobeError, load_game

SMALL = {"games": ["treatment"], "opponents": ["switching"], "horizon": 200, "seeds": 3, "jobs": 1}
SMALL |= {"report": False}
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

class Fixed:
    def __init__(self, outcome=ACTION):
        self.outcome = outcome

    def reset(self, game, rng): ...

    def play(self, last_action):
        return self.outcome

def doubled():
    from pobe_gym import Game, load_game
    return Game(2 * load_game("routing").rewards, load_game("routing").signals)
"""


@pytest.fixture
def project(tmp_path):
    """A user's folder, with an agent in two files."""
    (tmp_path / "mine.py").write_text(USER_AGENT)
    (tmp_path / "helper.py").write_text("ACTION = 0")
    return tmp_path


def command(*arguments, agent="mine:Mine(pause=0.01)", out="out"):
    grid = ["--game", "routing", "--opponent", "stationary", "--horizon", "20", "--seeds", "12"]
    return [*POBE, "compare", *grid, "--agent", agent, "--out", out, "--no-report", *arguments]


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
    agent, world_seed = make_agent("convex", "treatment", 2), results.cases[0].seed_offset + 2
    history = run("treatment", agent, "switching", 200, world_seed)
    assert rows["pobe_regret"].tolist() == history.scores()["pobe_regret"].tolist()
    counts = results.actions.query("agent == 'convex' and seed == 2")["count"]
    assert counts.tolist() == history.action_counts.ravel().tolist()
    assert not (tmp_path / "report.html").exists()
    pd.testing.assert_frame_equal(load_results(tmp_path).table, results.table, check_exact=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), results.table)
    assert load_results(tmp_path).games == {"treatment": load_game("treatment")}


def test_results_depend_on_neither_workers_nor_order_nor_company():
    def table(agents, **changes):
        rows = compare(agents=agents, **SMALL | changes).table.query("agent == 'convex'")
        return rows.sort_values(["seed", "t"]).reset_index(drop=True)

    crowd = table(["uniform", "convex", "lms"], jobs=2, seeds=np.array([2, 0, 1]))
    pd.testing.assert_frame_equal(crowd, table(["convex"]), check_exact=True)


def test_cases_draw_their_own_instances_and_agents_share_them():
    def shares(cases):
        always = ["fixed(p=[1, 0])", "fixed(p=[0, 1])"]
        table = compare(cases=cases, agents=always, horizon=100, seeds=200, jobs=1).table
        last = table.query("t == 100").pivot(index="seed", columns=["game", "agent"])
        return last.avg_reward

    first, second = (
        (Game([[1, 0], [0, 1]], np.full((2, 2, size), 1 / size), name=name), "stationary")
        for size, name in ((1, "first"), (2, "second"))
    )
    both = shares([first, second])
    assert both["first"].sum(axis=1).tolist() == pytest.approx([1] * 200)
    assert abs(both["first"].corrwith(both["second"]).iloc[0]) < 4 / np.sqrt(200)
    pd.testing.assert_frame_equal(shares([second])["second"], both["second"], check_exact=True)


@pytest.mark.parametrize("timing", [{"delay": 30}, {"batch": 50}])
def test_late_signals_are_played_stored_and_stated(tmp_path, capsys, timing):
    grid = SMALL | {"agents": ["convex"], "out": tmp_path}
    offset = compare(**grid, **timing).cases[0].seed_offset
    late, prompt = (
        run("treatment", make_agent("convex", "treatment", 0), "switching", 200, offset, **given)
        for given in (timing, {})
    )
    stored = load_results(tmp_path)
    counts = stored.actions.query("seed == 0")["count"].tolist()
    assert counts == late.action_counts.ravel().tolist() != prompt.action_counts.ravel().tolist()
    print_ranking(stored)
    assert ("30 rounds late" if "delay" in timing else "batches of 50") in capsys.readouterr().out
    with pytest.raises(InputError, match="another experiment"):
        compare(**grid)


def test_a_function_enters_as_an_agent_and_an_instance_is_refused(tmp_path):
    def always(action):
        return lambda observation: action

    grid = SMALL | {"opponents": ["stationary(q=[1, 0])"], "out": tmp_path}
    ranking = compare(agents=[always(1), always(0)], **grid).ranking
    assert ranking[["agent", "avg_reward"]].values.tolist() == [["lambda (2)", 1], ["lambda", 0]]
    with pytest.raises(InputError, match="class and not an instance"):
        compare(agents=make_agent("uniform", "treatment"), **grid)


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


def test_workers_end_with_a_killed_comparison(project):
    process = subprocess.Popen(command("--jobs", "2"), cwd=project, stderr=subprocess.DEVNULL)
    wait_for_jobs(project / "out", process)
    left = psutil.Process(process.pid).children(recursive=True)
    assert len(left) >= 2
    process.kill()
    process.wait()
    deadline = time.monotonic() + 60
    while (left := [*filter(is_alive, left)]) and time.monotonic() < deadline:
        time.sleep(0.1)
    for child in left:
        child.kill()
    assert not left


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_scheduler_with_no_workers_is_reported(monkeypatch, capsys):
    from distributed import LocalCluster

    monkeypatch.setattr("pobe_agents.experiments.cluster.PATIENCE_SECONDS", 0)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **local) as empty, pytest.raises(PobeError, match="no workers"):
        compare(agents=["uniform"], scheduler=empty.scheduler_address, **SMALL)
    assert "has no workers; waiting" in capsys.readouterr().err


def assert_same_as_always_link_1(folder):
    expected = compare(
        ["routing"], ["fixed(p=[1, 0, 0])"], ["stationary"], horizon=20, seeds=12, jobs=1
    )
    tables = (results.table.drop(columns="agent") for results in (load_results(folder), expected))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    replace = Path.replace

    def cramped(draft, target):
        if len(finished(tmp_path)) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", cramped)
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
        own = ["--game", "mine:doubled", "--opponent", "mine:Fixed", "--agent", "mine:Mine"]
        call = [*POBE, "compare", *own, "--seeds", "2", "--out", "own", "--no-report"]
        subprocess.run([*call, "--scheduler", address], cwd=project, check=True)
        assert set(load_results(project / "own").table.avg_reward) == {2}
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
report = false
delay = 3
agents = [{ spec = "convex", sweep = { exponent = [1, 2] } }]
[[cases]]
game = "game.json"
opponent = ["replay(path='days.txt')", { spec = "stationary", sweep = { q = [["1/3", "2/3"]] } }]
[[cases]]
game = "routing"
opponent = "reactive"
agents = "mine:Mine"
[[cases]]
game = "mine:doubled"
opponent = "mine:Fixed(outcome=0)"
agents = "mine:Mine"
"""
    (project / "grid.toml").write_bytes(text.replace("\n", "\r\n").encode())
    subprocess.run([*POBE, "compare", str(project / "grid.toml"), "--jobs", "2"], check=True)
    rows = load_results(project / "results").table.query("seed == 4")
    assert rows.groupby(["opponent", "agent"], sort=False).t.max().to_dict() == {
        ("replay(path='days.txt')", "convex(exponent=1)"): 2,
        ("replay(path='days.txt')", "convex(exponent=2)"): 2,
        ("stationary(q=['1/3', '2/3'])", "convex(exponent=1)"): 100,
        ("stationary(q=['1/3', '2/3'])", "convex(exponent=2)"): 100,
        ("reactive", "mine:Mine"): 100,
        ("mine:Fixed(outcome=0)", "mine:Mine"): 100,
    }
    assert set(rows.query("game == 'mine:doubled'").avg_reward) == {2}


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
    assert (len(results.summary()), len(results.actions)) == (3, 0)
    subprocess.run([*POBE, "report", str(folder)], check=True)
    assert "routing against switching" in (folder / "report.html").read_text()
    pd.testing.assert_frame_equal(pd.read_csv(folder / "results.csv"), expected)


def test_a_folder_of_format_2_opens_whole(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "format-2", tmp_path / "old")
    expected, results = pd.read_csv(folder / "results.csv"), load_results(folder)
    pd.testing.assert_frame_equal(results.table[expected.columns], expected)
    assert [(case.delay, case.batch) for case in results.cases] == [(3, 2)] * 2
    assert results.ranking.full_information_reward.notna().tolist() == [False, True]
    assert results.actions.query("t == 12")["count"].sum() == 4 * 12
    subprocess.run([*POBE, "report", str(folder)], check=True)
    assert "apple_tasting against synthetic" in (folder / "report.html").read_text()


def test_opening_results_runs_no_code_and_refuses_what_it_cannot_read(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "format-1", tmp_path / "old")
    record = (folder / "experiment.json").read_text()
    (folder / "experiment.json").write_text(record.replace('"convex"', '"antigravity:Agent"'))
    assert "antigravity:Agent" in set(load_results(folder).table.agent)
    assert "antigravity" not in sys.modules
    for text, message in (
        (record.replace('"format": 1', '"format": 99'), "upgrade pobe-gym"),
        (record.replace('"horizon": 40', '"horizon": "40"'), r"damaged.*cases\[0\].horizon"),
        (record.replace('"key": "', '"key": "../'), "damaged"),
        (record.replace('"cases"', '"cases_"'), "damaged"),
        (record[:99], "damaged"),
    ):
        (folder / "experiment.json").write_text(text)
        with pytest.raises(InputError, match=message):
            load_results(folder)


@pytest.mark.parametrize(("name", "rows"), [("heuillet_2024", 22), ("lattimore_2020", 12)])
def test_the_papers_experiments_run(name, rows):
    settings = read_experiment(Path(__file__).parents[2] / "experiments" / f"{name}.toml")
    results = compare(**settings | {"horizon": 50, "seeds": 2, "jobs": 1, "out": None})
    assert results.summary("pseudo_regret")["mean"].count() == rows


def test_stakes_a_budget_and_delays_by_signal_from_a_file_are_stored_and_resumed(tmp_path):
    rng = np.random.default_rng(0)
    loans = {"line": rng.integers(1, 9, 200), "end": rng.choice(["repaid", "default"], 200)}
    pd.DataFrame(loans).to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "grid.toml").write_text("""
games = "loan(gain='line', loss='2 * line', budget={'lend': 0.1})"
opponents = "dataset(path='loans.csv', outcome='end')"
agents = "fixed(p=[0, 1])"
delay = { repaid = [20, 30], default = 5 }
seeds = 1
report = false
out = "out"
""")
    compare(**read_experiment(tmp_path / "grid.toml"))
    before = finished(tmp_path / "out")
    compare(**read_experiment(tmp_path / "grid.toml"))
    stored = load_results(tmp_path / "out")
    assert (finished(tmp_path / "out"), stored.missing) == (before, 0)
    assert json.loads(stored.cases[0].delay) == {"repaid": [20, 30], "default": 5}
    lent, earned = 0, 0
    for t, (line, end) in enumerate(zip(*loans.values(), strict=True), 1):
        if lent + 1 <= t / 10 + 10:
            lent, earned = lent + 1, earned + line * (1 if end == "repaid" else -2)
    assert stored.ranking.avg_reward.tolist() == [pytest.approx(earned / 200)]
