"""Deciding now and learning later, logs, and saved agents."""

import json
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from pobe_agents import UniformPlayer, load_agent, make_agent, run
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


def test_the_game_is_changed_and_never_assigned():
    agent = make_agent("maximin", "loan(gain=1, loss=3)")
    with pytest.raises(AttributeError, match="change_game"):
        agent.game = "loan(gain=1, loss=1)"
    with pytest.raises(InputError, match="same actions"):
        agent.change_game("treatment")
    agent.change_game("loan(gain=1, loss=1)")
    assert agent.game.rewards.min() == -1
    agent = make_agent("cbp", "loan(gain=1, loss=3)")
    with pytest.raises(InputError, match="old rewards"):
        agent.change_game("loan(gain=1, loss=1)")
    assert agent.game.rewards.min() == -3


@pytest.mark.parametrize("mix", [[np.nan, 1], [0.3, 0.3], [1, 1], [2, -1], [0, 0], [1]])
def test_a_broken_mix_is_an_error_under_every_driver(mix):
    class Stepped(UniformPlayer):
        is_compiled = False

    for kind in (UniformPlayer, Stepped):
        agent = kind("treatment")
        agent.state = agent.state._replace(mix=np.array(mix, dtype=float))
        with pytest.raises(InputError, match=r"state\.mix"):
            run("treatment", agent, horizon=5)
        with pytest.raises(InputError, match=r"state\.mix"):
            agent.decide()


def test_threads_may_share_an_agent_and_its_file(tmp_path):
    agent, interval = expert(), sys.getswitchinterval()

    def work(_):
        ids = [agent.decide().id for _ in range(2000)]
        for number in ids:
            agent.learn(number, 0)
            if number % 500 == 0:
                agent.save(tmp_path / "a.pobe")
        return ids

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            ids = [number for made in pool.map(work, range(4)) for number in made]
    finally:
        sys.setswitchinterval(interval)
    assert sorted(ids) == list(range(8000))
    assert agent.state.clock["heard"] == 8000
    assert os.listdir(tmp_path) == ["a.pobe"]  # noqa: PTH208


def test_saving_keeps_the_files_mode_and_link(tmp_path):
    agent, file, link = expert(), tmp_path / "a.pobe", tmp_path / "link.pobe"
    agent.save(file)
    file.chmod(0o600)
    link.symlink_to(file)
    agent.decide()
    agent.save(link)
    assert link.is_symlink()
    assert (file.stat().st_mode & 0o777, load_agent(file).decisions) == (0o600, 1)


def test_a_stale_copy_does_not_save_over_a_newer_one(tmp_path):
    first, path = expert(), tmp_path / "a.pobe"
    first.save(path)
    second, third = load_agent(path), load_agent(path)
    for _ in range(2):
        second.decide()
        second.save(path)
    for stale in (first, third):
        with pytest.raises(PobeError, match="saved again since"):
            stale.save(path)
    assert load_agent(path).decisions == 2
    first.save(path, overwrite=True)
    assert load_agent(path).decisions == 0


def test_an_argument_that_is_an_object_is_given_again(tmp_path):
    class Mine(Hedge):
        def __init__(self, game, seed=None, helper=None):
            super().__init__(game, seed)
            self.helper = helper

    Mine("full_information", helper=object()).save(tmp_path / "a.pobe")
    with pytest.raises(InputError, match="give it again, as helper="):
        load_agent(tmp_path / "a.pobe", Mine)
    assert load_agent(tmp_path / "a.pobe", Mine, helper=print).helper is print


def test_the_order_of_a_log_counts_only_if_its_time_is_named():
    log = pd.DataFrame({"action": "lend", "signal": ["default"] * 300 + ["repaid"] * 300})
    mixes = []
    for rows, time in ((log, None), (log[::-1], None), (log.assign(day=range(600))[::-1], "day")):
        agent = make_agent("certificate", "loan(gain=1, loss=3)", 0)
        agent.warm_start(rows, time=time)
        mixes.append(agent.policy()[agent.game.action_names.index("lend")])
    assert mixes[0] == mixes[1] < 0.5 < mixes[2]


def test_a_gap_in_a_log_of_nullable_integers():
    log = pd.DataFrame({"action": [1, 1, None], "signal": [1, None, 1]}, dtype="Int64")
    agent = make_agent("cbp", "apple_tasting")
    with pytest.raises(InputError, match="action"):
        agent.warm_start(log)
    agent.warm_start(log[:2])
    assert agent.state.clock["heard"] == 1
