"""A saved `certificate` of any format keeps what it had learnt.

The files of `stored/certificate-4` were saved by release 0.5.0 after 3,003 rounds and three more
open decisions.
"""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from pobe_agents import CertificateLearner, load_agent, run

STORED = Path(__file__).parent / "stored"
OLD = sorted([*STORED.glob("agents-[1-4]/certificate.pobe"), *STORED.glob("certificate-4/*.pobe")])


@pytest.mark.parametrize("file", OLD, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_an_old_file_keeps_its_evidence(file):
    agent, old = load_agent(file), np.load(file)
    state, sums, status = agent.state, old["state/ledger/sums"][0], old["state/guard/status"][0]
    assert (state.belief.counts == old["state/belief/counts"][:-1]).all()
    assert (state.block == old["state/block"]).all()
    assert (state.options.scores == old["state/options/scores"]).all()
    assert (state.guard.total == old["state/guard/total"]).all()
    assert (agent.form == "hedge") == status["hedging"]
    possible = old["state/ledger/least"] < 1e300
    assert state.payoffs.least[possible] == pytest.approx(old["state/ledger/least"][possible])
    assert agent.floor().rounds == sums["decisions"]
    assert state.ledger.sums[0].estimate == pytest.approx(sums["estimate"], abs=3)
    if file.stem != "rare_signal":
        assert state.ledger.sums[0].squares == pytest.approx(sums["squares"], rel=0.1, abs=3)


def test_an_old_agent_that_had_missed_the_best_arm_finds_it():
    agent = load_agent(STORED / "certificate-4" / "missed_arm.pobe")
    history = run(agent.game, agent, f"stationary(q={[0.25] * 4 + [0] * 4})", 20_000)
    assert history.action_counts[-1, -1] > 19_000


def test_an_old_floor_gets_back_the_margin_that_rounding_had_taken():
    """Each of its estimates is off by at least a half."""
    agent = load_agent(STORED / "certificate-4" / "rare_signal.pobe")
    assert agent.state.ledger.sums[0].squares > 3003 / 4


def test_a_file_is_read_in_the_axes_of_the_machine_that_saved_it(tmp_path):
    file, mirrored = STORED / "agents-4" / "certificate.pobe", tmp_path / "mirrored.pobe"
    turned = ["channels/positions", "options/slopes", "guard/total", "guard/residual"]
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(mirrored, "w") as new:
        for name in old.namelist():
            with new.open(name, "w") as entry:
                if name.removeprefix("state/").removesuffix(".npy") in turned:
                    np.save(entry, -np.load(file)[name])
                else:
                    entry.write(old.read(name))
    usual, other = load_agent(file), load_agent(mirrored)
    assert other.state.channels.gains == pytest.approx(-usual.state.channels.gains)
    assert other.policy() == pytest.approx(usual.policy())
    other.save(mirrored)
    assert load_agent(mirrored).policy() == pytest.approx(usual.policy())


@pytest.mark.parametrize("opponent", ["stationary(q=[0.9, 0.1])", "best_response"])
def test_a_file_holds_only_evidence_and_goes_on_exactly(opponent, tmp_path):
    agent, file = CertificateLearner("label_efficient", 0), tmp_path / "agent.pobe"
    run(agent.game, agent, opponent, 4321)
    agent.save(file)
    groups = {name.split("/")[1] for name in np.load(file).files if name.startswith("state/")}
    assert groups == {"clock", "block", "belief", "options", "guard", "reaction", "ledger"}
    twins = agent, load_agent(file)
    first, second = (run(agent.game, twin, opponent, 3000, 1, trajectory=True) for twin in twins)
    assert (first.trajectory == second.trajectory).all()
    assert twins[0].floor() == twins[1].floor()
