"""One record for many workers: `open_agent`, and its report."""

import json
import pickle
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pobe_agents import load_agent, make_agent, open_agent
from pobe_agents.records import record
from pobe_agents.records.audit import Audit
from pobe_agents.records.report import write_report
from pobe_gym import InputError, PobeError, load_game

LOAN = load_game("loan(gain=1, loss=3)")
STAKED = load_game("loan(gain='0.2 * amount', loss='amount', budget={'lend': 0.5})")
LEND = LOAN.action_names.index("lend")
STORED = Path(__file__).parent / "stored" / "record-1.db"


def applicants(count, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        income = rng.normal()
        row = {"income": income, "amount": int(rng.integers(1, 50)), "job": "abc"[rng.integers(3)]}
        yield row, "default" if rng.normal() > 1.2 + income else "repaid"


def work(workers, count, seed=0, lag=5):
    """The workers take turns, and each loan is reported by another than the one that made it."""
    made = []
    for number, (row, signal) in enumerate(applicants(count, seed)):
        made.append((workers[number % len(workers)].decide(row), signal))
        if number >= lag and made[number - lag][0].action == LEND:
            earlier, signal = made[number - lag]
            workers[(number + 1) % len(workers)].learn(earlier.id, signal)
    return [decision for decision, _ in made]


def sql(path, query):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query).fetchall()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lender.db"


@pytest.mark.parametrize(("name", "game"), [("contextual", STAKED), ("certificate", LOAN)])
def test_many_workers_decide_as_one_agent_would(name, game, path, monkeypatch):
    monkeypatch.setattr(record, "_FEWEST_EVENTS", 100)
    workers = [open_agent(path, name, game, seed=3) for _ in range(3)]
    alone = make_agent(name, game, 3)
    assert work(workers, 300) == work([alone], 300)
    assert sql(path, "SELECT step FROM snapshot")[0][0] >= 300
    assert work([open_agent(path)], 30, seed=1) == work([alone], 30, seed=1)


def test_the_same_request_again_changes_nothing(path):
    agent, row = open_agent(path, "uniform", LOAN, seed=0), {"income": 1.5}
    first = agent.decide(row, id="A-17", allowed="lend")
    assert first == ("A-17", LEND, 1.0) == open_agent(path).decide(row, id="A-17")
    for _ in range(2):
        agent.learn("A-17", "repaid")
    with pytest.raises(InputError, match="answered already"):
        agent.learn("A-17", "default")
    with pytest.warns(UserWarning, match="another row"):
        assert agent.decide({"income": 2}, id="A-17") == first
    assert sql(path, "SELECT kind FROM events") == [("decision",), ("answer",)]


def test_own_ids_are_never_confused_with_the_agents_numbers(path):
    agent = open_agent(path, "uniform", LOAN)
    assert agent.decide().id == 0
    assert agent.decide(id=np.int64(2)) == agent.decide(id="2")
    for refused in (lambda: agent.decide(id=0), agent.decide, lambda: agent.learn(1, "nothing")):
        with pytest.raises(InputError):
            refused()
    for bad in (1.5, True, "", "a\0b", "\ud800", 2**70):
        with pytest.raises(InputError, match="an id must be"):
            agent.decide(id=bad)
    assert agent.decisions == 2


def test_an_auditor_can_read_a_decision_with_plain_sql(path):
    agent = open_agent(path, "contextual", STAKED)
    agent.decide({"income": np.nan, "amount": 10, "job": "a'; --"}, id="x", allowed=["refuse"])
    agent.learn("x", "default", action="lend")
    assert sql(
        path,
        "SELECT id, action, probability, taken, signal, json_extract(rewards, '$.lend.default'), "
        "json_extract(row, '$.job'), json_extract(belief, '$.repaid') > 0, "
        "julianday(answered) >= julianday(time), barred FROM decisions",
    ) == [("x", "refuse", 1.0, "lend", "default", -10.0, "a'; --", 1, 1, '["lend"]')]
    assert agent.log()[["action", "signal"]].to_numpy().tolist() == [["lend", "default"]]
    assert open_agent(path).probabilities({"amount": 10})["default"] > 0.5


@pytest.mark.parametrize(
    ("game", "chosen", "taken", "signal"),
    [("loan", "refuse", "lend", "repaid"), ("audit", "accept", "audit", "fraud")],
)
def test_an_override_has_no_chances_in_the_log_as_in_memory(game, chosen, taken, signal, path):
    """`estimate` would take a chance of 1 for the agent's own choice, and count the row twice."""
    chances = []
    for agent in open_agent(path, "contextual", game), make_agent("contextual", game):
        agent.decide({"x": 1}, allowed=chosen)
        agent.learn(agent.decide({"x": 2}, allowed=chosen).id, signal, action=taken)
        chances.append(agent.log().filter(like="probability").to_numpy())
    np.testing.assert_array_equal(*chances)
    assert np.isnan(chances[0]).all(axis=1).tolist() == [False, True]


@pytest.mark.filterwarnings("ignore:the blank signals gather among the newest")
@pytest.mark.parametrize("time", ["day", None])
def test_an_agent_that_is_made_anew_leaves_out_the_young_loans_again(time, path):
    rng = np.random.default_rng(0)
    day = rng.permutation(4000)
    signals = np.where(rng.random(4000) < 0.15, "default", np.where(day < 1000, "repaid", None))
    log = pd.DataFrame({"day": day, "action": "lend", "signal": signals})
    log.loc[::5, ["action", "signal"]] = "refuse", "nothing"
    agent = open_agent(path, "cbp", "loan(gain=1, loss=1)")
    agent.warm_start(log, time)
    agent.change_game(LOAN)
    assert agent.decide().action == LEND


def test_costs_and_columns_change_in_every_worker(path):
    first, second = (open_agent(path, "contextual", LOAN, seed=0) for _ in range(2))
    work([first], 400)
    row = {"income": 0.5, "amount": 5, "job": "a"}
    before = second.probabilities(row)
    for worker in (first, second):
        worker.change_game("loan(gain=1, loss=500)")
        worker.add_columns(["postcode"])
    assert second.probabilities(row) == pytest.approx(before)
    assert second.columns[-1] == "postcode"
    assert second.decide(row | {"postcode": "02101"}).action != LEND
    assert open_agent(path, "contextual", LOAN).game.rewards.min() == -500
    assert sql(path, "SELECT first_decision FROM games") == [(0,), (400,)]
    with pytest.raises(AttributeError, match="change_game"):
        second.game = LOAN


@pytest.mark.parametrize("name", ["certificate", "cbp", "feedexp3"])
def test_an_agent_whose_state_depends_on_the_costs_goes_through_its_record_again(name, path):
    agent = open_agent(path, name, "loan(gain=1, loss=1)", seed=0)
    made = work([agent], 600)
    assert agent.policy()[LEND] > 0.5
    agent.change_game("loan(gain=1, loss=30)")
    again = open_agent(path)
    assert (again.decisions, again.policy()[LEND] < 0.5) == (600, True)
    again.learn(next(d.id for d in made[-5:] if d.action == LEND), "repaid")


def test_the_log_holds_old_rounds_and_new_and_teaches_the_same(path):
    old = pd.DataFrame([row | {"action": "lend", "signal": s} for row, s in applicants(200, 5)])
    agent = open_agent(path, "contextual", LOAN, seed=0)
    for _ in range(2):
        agent.warm_start(old)
    work([agent], 200, lag=0)
    log, fresh = open_agent(path).log(), make_agent("contextual", LOAN)
    assert list(log) == ["id", "action", "probability", "signal", "income", "amount", "job"]
    assert log["id"].isna().tolist() == [True] * 200 + [False] * 200
    fresh.warm_start(log)
    row = {"income": -1, "amount": 5, "job": "a"}
    assert fresh.probabilities(row) == pytest.approx(agent.probabilities(row), abs=0.05)


def test_a_days_cases_are_stored_together_and_once(path):
    agent = open_agent(path, "contextual", STAKED, seed=0)
    rows = pd.DataFrame([row for row, _ in applicants(60)]).assign(case=lambda t: t.index + 700)
    rows["branch"] = pd.Categorical(np.arange(60) % 3)
    made = agent.decide_all(rows[:40], ids="case")
    assert open_agent(path).kinds["branch"] == "category"
    with pytest.raises(InputError, match="amount"):
        agent.decide_all(rows.assign(amount=np.nan, case=rows["case"] + 99), ids="case")
    again = open_agent(path).decide_all(rows, ids="case")
    assert again[:40].equals(made)
    assert again["id"].tolist() == list(range(700, 760)) == agent.log()["id"].tolist()


def test_an_answer_is_never_too_late_for_the_record(path, monkeypatch):
    monkeypatch.setattr("pobe_agents.players.decisions.MAX_OPEN_DECISIONS", 5)
    agent = open_agent(path, "cbp", LOAN)
    for number in range(20):
        agent.decide(id=f"c{number}", allowed="lend")
    agent.observe("lend", "default")
    assert agent.learn_silence("repaid", after=10) == [f"c{number}" for number in range(1, 10)]
    assert open_agent(path).agent.state.clock["heard"] == 10


def test_it_can_start_from_a_saved_agent_and_be_saved(path, tmp_path):
    old = make_agent("certificate", LOAN, 0)
    work([old], 50)
    waiting = old.decide(allowed="lend")
    agent = pickle.loads(pickle.dumps(open_agent(path, old)))
    agent.learn(waiting.id, "repaid")
    assert agent.decide().id == 51
    agent.save(tmp_path / "copy.pobe")
    assert load_agent(tmp_path / "copy.pobe").floor() == agent.floor()


def test_threads_may_share_it(path):
    agent = open_agent(path, "uniform", LOAN)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: agent.decide().id, range(200))) == list(range(200))


def test_what_is_not_this_record_is_refused_and_left_alone(path, tmp_path):
    with pytest.raises(InputError, match="no file"):
        open_agent(path)
    assert not path.exists()
    other, text = tmp_path / "other.db", tmp_path / "notes.txt"
    sql(other, "CREATE TABLE mine (x)")
    text.write_text("not a database, but long enough to have a header\n" * 9)
    for file in (other, text):
        before = file.read_bytes()
        with pytest.raises(InputError, match="open_agent"):
            open_agent(file, "uniform", LOAN)
        assert file.read_bytes() == before
    open_agent(path, "certificate", LOAN).close()
    for asked in (
        ("cbp", LOAN),
        ("certificate(tuned=False)", LOAN),
        ("certificate", "loan(loss=9)"),
    ):
        with pytest.raises(InputError, match="the record"):
            open_agent(path, *asked)
    sql(path, "PRAGMA user_version = 2")
    with pytest.raises(InputError, match="upgrade"):
        open_agent(path)


def test_a_locked_file_is_an_error_that_loses_nothing(path):
    agent = open_agent(path, "uniform", LOAN, timeout=0.05)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(PobeError, match="locked"):
            agent.decide(id="a")
        assert agent.decisions == 0
    assert agent.decide(id="a").id == "a"


WORKER = """
import resource, signal, sys
from pobe_agents import open_agent
from pobe_gym import PobeError
path, name, room = sys.argv[1:]
agent = open_agent(path, "feedexp3", "loan(gain=1, loss=3)")
agent.learn(agent.decide(allowed="lend").id, "repaid")
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), -1))
while True:
    try:
        made = agent.decide({"by": name}, allowed="lend")
        print("decided", made.id, name, flush=True)
        agent.learn(made.id, "repaid")
        print("learnt", made.id, name, flush=True)
    except PobeError:
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        print("full", agent.decisions, name, flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs resource limits")
def test_nothing_acknowledged_is_lost_to_kills_or_a_full_disk(path):
    warm = open_agent(path.with_name("warm.db"), "feedexp3", LOAN)
    work([warm], 20)  # So that the workers find their kernels compiled.
    workers, said = [], []
    for name, room in zip("abcd", (-1, -1, 4096, 4096), strict=True):
        command = [sys.executable, "-c", WORKER, str(path), name, str(room)]
        workers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))

    def kill_soon(worker):
        lines = [worker.stdout.readline() for _ in range(60)]
        time.sleep(0.02)
        worker.kill()
        return [line.split() for line in lines + worker.stdout.readlines() if line.endswith("\n")]

    try:
        with ThreadPoolExecutor(4) as pool:
            said = [line for lines in pool.map(kill_soon, workers) for line in lines]
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()
    assert {name for what, _, name in said if what == "full"} == {"c", "d"}
    decided = [int(number) for what, number, _ in said if what == "decided"]
    assert len(decided) == len(set(decided)) > 100
    rows = sql(path, "SELECT id, json_extract(row, '$.by'), signal FROM decisions ORDER BY id")
    for what, number, name in said:
        assert what == "full" or rows[int(number)][:2] == (int(number), name)
        assert what != "learnt" or rows[int(number)][2] == "repaid"
    agent = open_agent(path)
    assert agent.decisions == len(rows)
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_write_that_fails_leaves_the_agent_as_it_was(path):
    agent, twin = open_agent(path, "contextual", LOAN, seed=0), make_agent("contextual", LOAN, 0)
    assert work([agent], 50) == work([twin], 50)
    sql(path, "CREATE TRIGGER broken BEFORE INSERT ON events BEGIN SELECT raise(FAIL, 'no'); END")
    with pytest.raises(PobeError, match="Nothing was stored"):
        agent.decide({"income": 1})
    sql(path, "DROP TRIGGER broken")
    assert work([agent], 50, seed=1) == work([twin], 50, seed=1)


def test_the_report_adds_up_each_row_under_the_costs_of_its_time(path):
    agent = open_agent(path, "fixed(p={'lend': 1})", STAKED)
    assert "no decisions yet" in write_report(path)[0]
    agent.learn(agent.decide({"amount": 100}).id, "repaid")
    agent.decide({"amount": 10}, id="<script>")
    agent.change_game("loan(gain=1, loss=3)")
    agent.learn(agent.decide().id, "default")
    agent.learn(agent.decide(allowed="refuse").id, "repaid", action="lend")
    audit = Audit(path)
    assert (audit.least.tolist(), audit.most.tolist()) == ([20, -10, -3, 1], [20, 2, -3, 1])
    assert audit.floor == pytest.approx(8)
    assert "from 8 to 20" in write_report(path)[1]
    page = path.with_name("lender.db.html").read_text()
    assert (page.count("<img"), "<script>" in page, "&lt;script&gt;" in page) == (3, False, True)


def test_a_stored_record_opens(path):
    shutil.copy(STORED, path)
    agent = open_agent(path)
    assert (agent.decisions, len(agent.log())) == (60, 60)
    assert json.loads(sql(path, "SELECT row FROM decisions")[0][0]) == next(applicants(1))[0]
    assert agent.agent.state.clock["heard"] >= 50
    assert work([agent], 10)[0].id == 60


if __name__ == "__main__" and not STORED.exists():
    with open_agent(STORED, "feedexp3", "loan(budget={'lend': 0.5})", seed=0) as agent:
        work([agent], 60)
