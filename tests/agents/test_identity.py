"""Stored results are reused exactly when nothing that could decide them has changed."""

import importlib
import os
import subprocess
import sys

import pandas as pd
import pytest

from pobe_agents import AGENTS, compare
from pobe_agents.experiments import source_code
from pobe_agents.experiments.plan import make_plan
from pobe_gym import InputError, load_game
from pobe_gym.opponents import Dataset

AGENT = """
import dataclasses, enum, functools, json, logging, os, pathlib, threading, types
from random import choice
import numpy as np
from numpy.random import rand
import helper

LOG, LOCK, WORDS = logging.getLogger(__name__), threading.Lock(), {"a", "b", "c", "d"}
SETTINGS = {"action": 0}
FROM_FILE = json.loads(pathlib.Path(__file__).with_name("config.json").read_text())
FROM_ENVIRONMENT = [os.environ.get("MINE_RATE")]
OPTIONS = types.SimpleNamespace(rule=lambda: 0, table=np.zeros(3))
CACHE = {}

class Mood(enum.Enum):
    CALM = 1

@dataclasses.dataclass
class Config:
    weights: list = dataclasses.field(default_factory=list)

CONFIG = Config()

@functools.lru_cache
def squared(number):
    return number**2

class Mine:
    order = [0, 1]

    def __init__(self, game, seed=None):
        CACHE[game.name] = seed

    def act(self):
        import late
        CACHE[len(CACHE)] = squared(len(CACHE))
        return 0

    def observe(self, action, signal): ...
"""
FILES = {
    "mine.py": AGENT,
    "helper.py": "RATE = 1",
    "late.py": "import later",
    "later.py": "RATE = 1",
    "config.json": '{"rate": 1}',
    "plots.py": "",
}


def forget_modules():
    for name in ("mine", "helper", "late", "later"):
        sys.modules.pop(name, None)


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Runs a user's agent into one folder, and gives each stored run's time of writing."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def call(agent="mine:Mine", opponent="switching", games=("treatment",)):
        quick = {"horizon": 5, "seeds": 2, "jobs": 1, "report": False}
        compare(games, [agent], [opponent], out=tmp_path / "out", **quick)
        return {file.name: file.stat().st_mtime_ns for file in tmp_path.glob("out/jobs/*")}

    forget_modules()
    yield call
    forget_modules()


def assert_refused(play, cause="code or settings have changed", **arguments):
    with pytest.raises(InputError, match=f"another experiment.*{cause}"):
        play(**arguments)


def test_an_unchanged_agent_resumes_although_it_fills_caches(play, tmp_path):
    first = play()
    assert play() == first
    forget_modules()
    (tmp_path / "plots.py").write_text("unrelated = True")
    wider = play(games=["routing", "treatment"])
    assert (len(wider), first.items() <= wider.items()) == (4, True)


def test_a_run_does_not_see_what_another_did_to_its_arguments(play, tmp_path):
    taker = "class Taker(Mine):\n def __init__(self, game, seed, queue): self.act = queue.pop"
    (tmp_path / "mine.py").write_text(f"{AGENT}\n{taker}")
    assert len(play("mine:Taker(queue=[0, 0, 0, 0, 0])")) == 2


def test_workers_import_what_an_agent_imports_late(play, tmp_path):
    (tmp_path / "grid.toml").write_text('agents = "mine:Mine"\nhorizon = 5\nreport = false')
    (tmp_path / "elsewhere").mkdir()
    call = [sys.executable, "-m", "pobe_agents", "compare", "../grid.toml", "--jobs", "2"]
    subprocess.run([*call, "--seeds", "1", "--out", "."], cwd=tmp_path / "elsewhere", check=True)
    assert len(list(tmp_path.glob("elsewhere/jobs/*"))) == 6


def test_every_process_finds_the_same_identity(play, tmp_path):
    script = (
        "import mine, pobe_agents.experiments.identity as i; print(i.Fingerprint(mine.Mine).digest)"
    )
    found = {
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(found) == 1


@pytest.mark.parametrize(
    "change",
    [
        "SETTINGS['action'] = 1",
        "OPTIONS.table[1] = 1e-9",
        "OPTIONS.rule = lambda: 1",
        "CONFIG.weights.append(1)",
        "WORDS.add('e')",
        "Mine.order.reverse()",
        "helper.RATE = 2",
        "Mine.act = lambda self: 1",
    ],
)
def test_a_setting_changed_in_memory(play, change):
    play()
    exec(change, vars(importlib.import_module("mine")))
    assert_refused(play)


@pytest.mark.parametrize("name", ["mine.py", "helper.py", "later.py", "config.json", "MINE_RATE"])
def test_an_edit_between_sessions_loses_nothing(play, tmp_path, monkeypatch, name):
    first = play()
    forget_modules()
    with monkeypatch.context() as patch:
        if name in FILES:
            (tmp_path / name).write_text(FILES[name].replace("1", "2"))
        else:
            patch.setenv(name, "2")
        assert_refused(play)
    forget_modules()
    (tmp_path / name).write_text(FILES.get(name, ""))
    assert play() == first


@pytest.mark.parametrize("role", ["agent", "opponent"])
def test_a_class_redefined_in_a_notebook(play, role):
    def defined(choice, **others):
        scope = {"__name__": "__main__", "CHOICES": [choice], **others}
        methods = ["__init__(s, game=None, seed=None): ...", "observe(*_): ...", "reset(*_): ..."]
        methods += ["act(s): return CHOICES[0]", "play(s, last): return CHOICES[0]"]
        exec("\n def ".join(["class Mine:", *methods]), scope)
        return {"agent": scope["Mine"]} if role == "agent" else {"opponent": scope["Mine"]()}

    assert play(**defined(0)) == play(**defined(0, results="of the first call"))
    assert_refused(play, **defined(1))


def test_an_edit_to_pobe_gym_itself(play, tmp_path, monkeypatch):
    (ours := tmp_path / "ours").mkdir()
    (ours / "rule.py").write_text("RATE = 1")
    monkeypatch.setitem(source_code.OURS, "pobe_gym", ours)
    assert play("uniform") == play("uniform")
    (ours / "rule.py").write_text("RATE = 2")
    assert_refused(play, "before pobe-gym's source changed", agent="uniform")


class Configured:
    def __init__(self, game, seed=None, parts=()): ...

    def act(self):
        return 0

    def observe(self, action, signal): ...


@pytest.mark.parametrize(
    ("part", "name"), [("mine:Mine", "helper.py"), ("replay(path='config.json')", "config.json")]
)
def test_what_a_spec_within_an_agents_arguments_names(play, tmp_path, monkeypatch, part, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(AGENTS, "configured", Configured)

    def keys():
        forget_modules()
        return set(make_plan("treatment", f"configured(parts={['a: b', part]})", "coin_flip").jobs)

    before = keys()
    assert keys() == before
    (tmp_path / name).write_text('{"rate": 22}')
    assert not keys() & before


def test_budgets_stakes_and_delays_by_signal_are_part_of_a_runs_identity():
    table = pd.DataFrame({"line": [1.0, 2.0], "fee": [3.0, 4.0], "paid": ["repaid", "default"]})
    changes = [
        ("loan", 0),
        ("loan(budget={'lend': 0.1})", 0),
        ("loan(budget={'lend': 0.2})", 0),
        ("loan(gain='line')", 0),
        ("loan(gain='fee')", 0),
        ("loan(gain='2 * fee')", 0),
        ("loan", {"repaid": 3}),
        ("loan", {"default": 3}),
        ("loan", {"default": [3, 4]}),
    ]
    keys = set()
    for spec, delay in changes:
        game = load_game(spec)
        source = Dataset(game, table, outcome="paid")
        keys |= set(make_plan([game], "uniform", [source], seeds=1, delay=delay).jobs)
    assert len(keys) == len(changes)
