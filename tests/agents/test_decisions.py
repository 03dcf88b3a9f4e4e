"""Deciding now and learning later, logs, and saved agents."""

import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from pobe_agents import load_agent, make_agent, run
from pobe_agents.players import decisions
from pobe_agents.players.published.exponential_weights import Hedge
from pobe_gym import InputError, PobeError


def expert():
    """An agent that learns from every signal, with its first signal's name as "0"."""
    return make_agent("hedge", "full_information", 0)


def test_a_decision_carries_its_probability():
    agent = make_agent("fixed(p=[0.25, 0.75])", "treatment", 0)
    made = [agent.decide() for _ in range(40)]
    assert [decision.id for decision in made] == list(range(40))
    assert {decision[1:] for decision in made} == {(0, 0.25), (1, 0.75)}


def test_a_bad_answer_changes_nothing():
    agent = expert()
    first, second = agent.decide(), agent.decide()
    agent.learn(first.id, 1)
    before = agent.policy()
    for number, signal in ((first.id, 1), (7, 1), (-1, 1), (None, 1), (second.id, "x"), (1, 3)):
        with pytest.raises(InputError):
            agent.learn(number, signal)
    assert (agent.policy() == before).all()
    agent.learn(np.int64(second.id), "1")
    assert agent.policy()[1] > before[1]


def test_observe_takes_names_and_answers_the_oldest_decision_with_that_action():
    agent = make_agent("uniform", "treatment", 0)
    made = [agent.decide() for _ in range(20)]
    agent.observe("treatment 2", "c")
    oldest = next(decision.id for decision in made if decision.action == 1)
    assert set(range(20)) - set(agent.open_decisions.entries) == {oldest}


def test_open_decisions_are_bounded(monkeypatch):
    monkeypatch.setattr(decisions, "MAX_OPEN_DECISIONS", 5)
    agent = expert()
    for _ in range(12):
        agent.decide()
    assert list(agent.open_decisions.entries) == [7, 8, 9, 10, 11]
    with pytest.raises(InputError, match="older than the 5"):
        agent.learn(6, 0)


@pytest.mark.parametrize(
    ("delay", "batch", "heard"),
    [
        (0, 1, [0, 1, 2, 3, 4, 5, 6]),
        (2, 1, [0, 0, 0, 1, 2, 3, 4]),
        (0, 3, [0, 0, 0, 3, 3, 3, 6]),
        (1, 2, [0, 0, 0, 2, 2, 4, 4]),
        (10**12, 1, [0] * 7),
    ],
)
def test_a_plain_agent_hears_each_signal_when_it_is_due(delay, batch, heard):
    class Counting:
        def __init__(self):
            self.signals, self.known = [], []

        def act(self):
            self.known.append(len(self.signals))
            return 0

        def observe(self, action, signal):
            self.signals.append(signal)

    agent, outcomes = Counting(), [0, 1, 2, 2, 1, 0, 1]
    run("full_information", agent, f"replay(outcomes={outcomes})", delay=delay, batch=batch)
    assert agent.known == heard
    assert agent.signals == outcomes[: len(agent.signals)]


def test_a_reward_that_the_game_cannot_pay_is_refused():
    agent = make_agent("exp3", "treatment")
    for reward in (1.5, -0.1, None):
        with pytest.raises(InputError, match="reward="):
            agent.observe(0, 0, reward=reward)


def test_a_log_reads_alike_as_names_indices_or_a_file(tmp_path):
    names = pd.DataFrame({"action": ["taste"] * 9, "signal": ["good"] * 8 + ["rotten"]})
    names.assign(day=range(9)).to_csv(tmp_path / "log.csv", sep=";")
    indices = pd.DataFrame({"action": [1] * 9, "signal": [2] * 8 + [1]})
    tasted = []
    for log in (names, indices, tmp_path / "log.csv", names[:0]):
        agent = make_agent("cbp", "apple_tasting", 0)
        agent.warm_start(log)
        agent.save(tmp_path / "agent.pobe")
        with zipfile.ZipFile(tmp_path / "agent.pobe") as archive:
            tasted.append([entry.CRC for entry in archive.infolist()])
    assert tasted[0] == tasted[1] == tasted[2] != tasted[3]


def test_a_bad_log_names_its_row_and_teaches_nothing(tmp_path):
    agent = make_agent("bpm_ts", "treatment", 0)
    before = [part.copy() for part in agent.state if isinstance(part, np.ndarray)]
    (tmp_path / "log.csv").write_text("action,signal\ntreatment 2,c\ntreatment 1,c\n")
    with pytest.raises(InputError, match=r"log\.csv: line 3 .*never gives signal"):
        agent.warm_start(tmp_path / "log.csv")
    after = [part for part in agent.state if isinstance(part, np.ndarray)]
    assert all(map(np.array_equal, before, after))
    (tmp_path / "log.csv").write_text("action,signal\n0,0\n1,1\n")
    with pytest.raises(InputError, match="could be indices or the names"):
        make_agent("uniform", "bartok").warm_start(tmp_path / "log.csv")


def rewritten(path, **changes):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    entries["agent.json"] = json.dumps(json.loads(entries["agent.json"]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 99}, "format 99.*upgrade"),
        ({"agent": "os:system"}, "unknown agent"),
        ({"agent": "sb3", "arguments": {"path": "x.zip"}}, "not an agent that can be saved"),
        ({"agent": "cbp"}, "damaged"),
        ({"arguments": 3}, "damaged"),
    ],
)
def test_a_foreign_file_is_refused(tmp_path, changes, message):
    expert().save(tmp_path / "a.pobe")
    rewritten(tmp_path / "a.pobe", **changes)
    with pytest.raises(InputError, match=message):
        load_agent(tmp_path / "a.pobe")


def test_a_damaged_file_is_refused_or_unharmed(tmp_path):
    agent, path = expert(), tmp_path / "a.pobe"
    run("full_information", agent, horizon=5)
    agent.save(path)
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 23):
        for content in (whole[:place], whole[:place] + b"\xaa" + whole[place + 1 :]):
            path.write_bytes(content)
            try:
                assert (load_agent(path).policy() == agent.policy()).all()
            except InputError:
                refused += 1
    assert refused > len(whole) // 23
    with pytest.raises(InputError, match="cannot read"):
        load_agent(tmp_path / "absent.pobe")


def test_a_save_that_is_cut_short_leaves_the_old_file(tmp_path, monkeypatch):
    agent, path = expert(), tmp_path / "a.pobe"
    agent.save(path)
    agent.decide()

    def full_disk(handle):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(PobeError, match="No space left"):
        agent.save(path)
    assert load_agent(path).decisions == 0


def test_an_agent_of_ones_own_is_loaded_only_with_its_class(tmp_path):
    class Mine(Hedge): ...

    agent = Mine("full_information", 3)
    agent.save(tmp_path / "a.pobe")
    with pytest.raises(InputError, match="kind="):
        load_agent(tmp_path / "a.pobe")
    assert load_agent(tmp_path / "a.pobe", Mine).decide() == agent.decide()


def test_everything_runs_without_the_compiler():
    code = (
        "from pobe_agents import *; from pobe_agents.players.base import CompiledAgent\n"
        "for name in AGENTS:\n"
        "    if issubclass(AGENTS[name], CompiledAgent) and name not in ('fixed', 'rex3'):\n"
        "        agent = make_agent(name, 'treatment', 0)\n"
        "        print(name, run('treatment', agent, 'reactive', 90, delay=2).t[-1], agent.act())"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert "certificate 90" in printed
