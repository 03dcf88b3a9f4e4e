"""Agents that were saved in any format open in every later release, with what they had learnt.

The files are never written again. `PYTHONPATH=tests python tests/agents/test_stored_agents.py`
stores each agent that has no file in today's format.
"""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from pobe_agents import AGENTS, load_agent, make_agent, run
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.saving import FORMAT, stored_parts
from pobe_gym import InputError

STORED = Path(__file__).parent / "stored"
FILES = sorted(STORED.glob("agents-*/*.pobe"))
SAVABLE = [name for name in AGENTS if issubclass(AGENTS[name], CompiledAgent)]
ROW = {"size": 0.3, "colour": "red"}
# Their old states are migrated, and their own tests say what must then hold.
MIGRATED = (
    "certificate",
    "contextual",
    "contextual_full",
    "greedy",
    "explore_then_commit",
    "cbpside",
    "randcbpside",
)


def label(file):
    return f"{file.parent.name}/{file.stem}"


def answer(agent, decision, outcome):
    game, action = agent.game, decision[1]
    signal = int(game.signals[action, outcome].argmax())
    agent.learn(decision[0], signal, reward=game.rewards[action, outcome], outcome=outcome)


def play(agent, rounds):
    rng = np.random.default_rng(0)
    for size in rng.normal(size=rounds).tolist():
        row = {"size": size, "colour": str(rng.choice(["red", "blue"]))}
        answer(agent, agent.decide(row), int(size + rng.normal() > 0.5))


def test_every_agent_has_a_stored_file():
    assert {file.stem for file in FILES} >= set(SAVABLE)


@pytest.mark.parametrize("file", FILES, ids=label)
def test_a_stored_agent_keeps_what_it_learnt_and_goes_on(file):
    agent, old = load_agent(file), np.load(file)
    waiting = json.loads(file.with_suffix(".json").read_text())["waiting"]
    assert agent.decisions == 403
    assert list(agent.open_decisions.entries) == [number for number, *_ in waiting]
    if file.stem not in MIGRATED or file.parent.name == f"agents-{FORMAT}":
        parts = {n: part for n, part in stored_parts(agent) if isinstance(part, np.ndarray)}
        assert 2 * len(parts.keys() & set(old.files)) > len(parts)
        for name in parts.keys() & set(old.files):
            fields = old[name].dtype.names
            for field in fields or [...]:
                np.testing.assert_array_equal(parts[name][field], old[name][field], name)
    for number, opened in enumerate(waiting):
        answer(agent, opened, number % 2)
    play(agent, 20)
    assert (agent.decisions, agent.open_decisions.entries) == (423, {})


def integer_fields(array):
    for field in array.dtype.names or [...]:
        if array[field].dtype.kind in "iu" and array.size:
            yield field


def with_entry(entries, name, array, path):
    with zipfile.ZipFile(path, "w") as archive:
        for title, content in entries.items():
            if title != f"{name}.npy":
                archive.writestr(title, content)
        with archive.open(f"{name}.npy", "w") as entry:
            np.save(entry, array)
    return path


def damaged(file, values):
    """The file with each of `values` at the start of each array or field of integers."""
    with zipfile.ZipFile(file) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    for title in [title for title in entries if title.endswith(".npy")]:
        whole = np.load(io.BytesIO(entries[title]))
        for field in integer_fields(whole):
            for value in values:
                array = whole.copy()
                array[field].flat[0] = value
                yield title, field, with_entry(entries, title[:-4], array, io.BytesIO())


@pytest.mark.parametrize("file", [f for f in FILES if f.parent.name == "agents-1"], ids=label)
def test_no_damaged_integer_in_an_old_file_can_crash_the_interpreter(file, tmp_path):
    path, refused = tmp_path / "damaged.pobe", []
    for title, _, content in damaged(file, [10**9]):
        path.write_bytes(content.getvalue())
        try:
            agent = load_agent(path)
        except InputError:
            refused.append(title)
        else:
            answer(agent, agent.decide(ROW), 1)
    assert {"open/ids.npy", "open/actions.npy"} <= set(refused)


@pytest.mark.parametrize("name", ["cbp", "certificate", "contextual"])
def test_any_changed_integer_in_a_new_file_is_refused(name, tmp_path):
    agent, path = make_agent(name, "label_efficient", 0), tmp_path / "agent.pobe"
    play(agent, 30)
    agent.decide(ROW)
    agent.save(path)
    for *_, content in list(damaged(path, [77])):
        path.write_bytes(content.getvalue())
        with pytest.raises(InputError, match="has been changed"):
            load_agent(path)


@pytest.mark.parametrize("name", ["state/unused", "state/mix", "open/tickets", "game/signals"])
def test_an_unused_or_oversized_entry_is_never_unpacked(name, tmp_path, monkeypatch):
    with zipfile.ZipFile(STORED / "agents-1" / "exp3.pobe") as archive:
        entries = {title: archive.read(title) for title in archive.namelist()}
    path = with_entry(entries, name, np.zeros(10**5), tmp_path / "padded.pobe")
    sizes, read = [], np.lib.format.read_array

    def spy(*given, **named):
        array = read(*given, **named)
        sizes.append(array.size)
        return array

    monkeypatch.setattr(np.lib.format, "read_array", spy)
    if name == "state/unused":
        assert run("label_efficient", load_agent(path), horizon=5).t[-1] == 5
    else:
        with pytest.raises(InputError, match="damaged"):
            load_agent(path)
    assert max(sizes, default=0) < 100


def store(name, folder):
    game = "dueling_bandit" if name == "rex3" else "label_efficient"
    agent = make_agent("fixed(p=[0.2, 0.3, 0.5])" if name == "fixed" else name, game, 0)
    play(agent, 400)
    waiting = [agent.decide(ROW) for _ in range(3)]
    agent.save(folder / f"{name}.pobe")
    (folder / f"{name}.json").write_text(f"{json.dumps({'waiting': waiting})}\n")


if __name__ == "__main__":
    today = STORED / f"agents-{FORMAT}"
    for name in SAVABLE:
        if not (today / f"{name}.pobe").exists():
            store(name, today)
