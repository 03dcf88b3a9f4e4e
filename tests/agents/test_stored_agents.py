"""Agents that were saved in any format open in every later release.

The files are never written again. For a new agent, add one with
`PYTHONPATH=tests python tests/agents/test_stored_agents.py NAME`.
"""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from pobe_agents import AGENTS, load_agent, make_agent, run
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.saving import FORMAT

STORED = Path(__file__).parent / "stored"
FOLDER = STORED / f"agents-{FORMAT}"
SAVABLE = [name for name in AGENTS if issubclass(AGENTS[name], CompiledAgent)]
ROW = {"size": 0.3, "colour": "red"}


def answer(agent, decision, outcome):
    game, action = agent.game, decision[1]
    signal = int(game.signals[action, outcome].argmax())
    agent.learn(decision[0], signal, reward=game.rewards[action, outcome], outcome=outcome)


def carried_on(agent, waiting):
    """What it does next, and its mix once the open decisions are answered."""
    decision = agent.decide(ROW)
    for number, opened in enumerate(waiting):
        answer(agent, opened, number % 2)
    return [*decision, *agent.policy().tolist()]


@pytest.mark.parametrize("name", SAVABLE)
def test_a_stored_agent_carries_on_as_it_would_have(name):
    newest = max(STORED.glob(f"agents-*/{name}.pobe"))
    noted, agent = json.loads(newest.with_suffix(".json").read_text()), load_agent(newest)
    assert list(agent.open_decisions.entries) == [number for number, *_ in noted["waiting"]]
    assert carried_on(agent, noted["waiting"]) == pytest.approx(noted["then"], abs=1e-4)


def test_a_certificate_learner_of_format_1_keeps_what_it_knew():
    file = STORED / "agents-1" / "certificate.pobe"
    old, noted = np.load(file), json.loads(file.with_suffix(".json").read_text())
    agent = load_agent(file)
    state, sums = agent.state, old["state/ledger/sums"][0]
    assert (state.belief.counts == old["state/belief/counts"]).all()
    assert (state.options.scores == old["state/options/scores"]).all()
    assert state.guard.status[0]["rounds"] == 400
    assert agent.floor().rounds == 403
    assert agent.floor().estimate == pytest.approx(sums["estimate"] / 403 - 1)
    assert carried_on(agent, noted["waiting"])[:3] == pytest.approx(noted["then"][:3])
    history = run("label_efficient", agent, "stationary(q=[0.7, 0.3])", 5000)
    assert history.scores(False)["pseudo_regret"][-1] < 200


@pytest.mark.parametrize(("version", "average"), [(2, "mean"), (3, "average")])
def test_a_certificate_learner_of_format_2_or_3_keeps_what_it_knew(version, average):
    file = STORED / f"agents-{version}" / "certificate.pobe"
    old, noted = np.load(file), json.loads(file.with_suffix(".json").read_text())
    agent = load_agent(file)
    for group in ("belief", "options", "guard", "reaction", "ledger"):
        for field, value in getattr(agent.state, group)._asdict().items():
            name = f"state/{group}/{field.replace('average', average)}"
            if field != "floors":
                assert (value == (0 if field == "unrest" else old[name])).all()
    assert carried_on(agent, noted["waiting"])[:3] == pytest.approx(noted["then"][:3])


def test_format_1_is_read_in_the_axes_of_the_machine_that_saved_it(tmp_path):
    file, mirrored = STORED / "agents-1" / "certificate.pobe", tmp_path / "mirrored.pobe"
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(mirrored, "w") as new:
        for name in old.namelist():
            with new.open(name, "w") as entry:
                if name == "state/channels/positions.npy":
                    np.save(entry, -np.load(file)[name])
                else:
                    entry.write(old.read(name))
    usual, other = (load_agent(path).state.channels for path in (file, mirrored))
    assert usual.gains.any()
    assert other.gains @ other.positions.T == pytest.approx(usual.gains @ usual.positions.T)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        game = "dueling_bandit" if name == "rex3" else "label_efficient"
        agent = make_agent("fixed(p=[0.2, 0.3, 0.5])" if name == "fixed" else name, game, 0)
        rng = np.random.default_rng(0)
        for size in rng.normal(size=400).tolist():
            row = {"size": size, "colour": str(rng.choice(["red", "blue"]))}
            answer(agent, agent.decide(row), int(size + rng.normal() > 0.5))
        waiting = [agent.decide(ROW) for _ in range(3)]
        FOLDER.mkdir(exist_ok=True)
        agent.save(FOLDER / f"{name}.pobe")
        noted = {"waiting": waiting, "then": carried_on(agent, waiting)}
        (FOLDER / f"{name}.json").write_text(f"{json.dumps(noted)}\n")
