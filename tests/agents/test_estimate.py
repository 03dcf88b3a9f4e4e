"""`estimate` and `pobe estimate`, on logs whose hidden outcomes the test knows."""

import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pobe_agents import estimate, make_agent
from pobe_agents.cli.estimate_command import estimate as command
from pobe_gym import InputError, load_game

LOAN = load_game("loan(gain=1, loss=3)")
SMALL = pd.DataFrame(
    {
        "score": [9, 8, 7, 3, 2],
        "action": ["lend", "lend", "lend", "refuse", "refuse"],
        "signal": ["repaid", "repaid", "default", "nothing", None],
    }
)


@pytest.fixture(scope="module")
def study():
    scripts = Path(__file__).parents[2] / "scripts"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(scripts)
        return runpy.run_path(scripts / "estimate_coverage.py")


@pytest.fixture
def explored(study):
    return study["KINDS"]["a cut-off with 10% exploring"](np.random.default_rng(0))


def figures(found):
    return found.low, found.high, found.value, found.unknown_share, *found.gain


def test_refusing_some_who_got_a_loan_is_known_exactly():
    found = estimate(LOAN, SMALL, lambda row: "lend" if row["score"] > 7 else "refuse")
    assert figures(found) == pytest.approx((0.4, 0.4, 0.4, 0, 0.6, 0.6, 0.6, 0))
    assert "exactly 0.6. So it is better" in " ".join(str(found).split())


def test_lending_to_those_who_were_refused_has_no_value():
    found = pickle.loads(pickle.dumps(estimate(LOAN, SMALL, "lend")))
    assert figures(found) == pytest.approx((-1.4, 0.2, None, 0.4, -1.2, 0.4, None, 0.4))
    assert "On 40% of the rows, the log could never have shown" in " ".join(str(found).split())


def test_every_form_of_a_policy_gives_the_same_bounds():
    names = ["lend", "refuse", "refuse", "lend", "refuse"]
    forms = [
        names,
        np.array([1, 0, 0, 1, 0]),
        pd.Series(names)[::-1],
        pd.DataFrame({"id": 0, "action": names}),
        " New",
        lambda row: int(row.score % 3 == 0),
    ]
    found = {figures(estimate(LOAN, SMALL.assign(new=names), form)) for form in forms}
    assert found == {(-0.4, 0.4, None, 0.2, -0.2, 0.6, None, 0.2)}


def test_each_row_has_its_own_stakes():
    game, log = "loan(gain='0.1 * amount', loss='amount')", SMALL.assign(amount=[10, 20, 5, 50, 1])
    found = estimate(game, log, ["lend", "lend", "lend", "lend", "refuse"])
    assert (found.low, found.high) == pytest.approx(((3 - 5 - 50) / 5, (3 - 5 + 5) / 5))
    with pytest.raises(InputError, match=r"row 2.*'amount' is missing"):
        estimate(game, log.assign(amount=[10, None, 5, 50, 1]), "lend")


def test_an_open_signal_widens_the_reward_and_not_a_gain_of_zero():
    found = estimate(LOAN, SMALL.assign(signal=["repaid", None, "default", None, None]), "action")
    assert figures(found) == pytest.approx((-1, -0.2, None, 0, 0, 0, 0, 0))
    assert found.missing_share == 0.2


def test_a_signal_can_settle_the_reward_of_another_action():
    log = pd.DataFrame({"action": "stock 2", "signal": ["sold 0", "sold 1", "sold 2", "sold 2"]})
    less, more = (estimate("newsvendor", log, f"stock {level}") for level in (1, 3))
    assert (less.low, less.high, less.unknown_share) == (0.5, 0.5, 0)
    assert (more.low, more.high, more.unknown_share) == (-0.5, 0.5, 0.5)


@pytest.mark.parametrize(
    "kind",
    [
        "a cut-off, with `odds=2` and a true factor of 1.8",
        "a cut-off with 2% exploring",
        "chances down to 10⁻⁵",
        "chances rounded to 0.01",
        "defaults lost more often",
        "`audit`, randomised",
    ],
)
def test_the_bounds_cover_the_truth(study, kind):
    """At 95%, three misses in 12 have a chance of 2%."""
    cases = [study["KINDS"][kind](np.random.default_rng(seed)) for seed in range(12)]
    assert np.sum([study["measured"](case)[:2] for case in cases], axis=0).min() >= 10


def test_known_chances_give_a_value_and_beat_plain_weighting(study):
    case = study["KINDS"]["a chance that rises with the score"](np.random.default_rng(0))
    _, _, width, plain, has_value = study["measured"](case)
    assert has_value
    assert width < 1.1 * plain


def test_the_bounds_widen_with_the_odds_up_to_those_that_assume_nothing(explored):
    log = explored.log.assign(probability=1.0)
    found = estimate(LOAN, log, explored.policy, odds=2)
    lows, highs = np.array([found.under(odds)[0][:2] for odds in (1, 2, 10, 1e9)]).T
    assert (np.diff(lows) < 0).all() and (np.diff(highs[:3]) > 0).all()
    free = estimate(LOAN, log, explored.policy)
    assert (found.low, lows[-1], highs[-1]) == pytest.approx((lows[1], free.low, free.high))
    assert found.value is None


def test_odds_assume_nothing_about_what_was_never_seen():
    found = estimate(LOAN, pd.concat([SMALL[3:]] * 100), "lend", odds=1)
    assert (found.low, found.high) == (-3, 1)


def test_no_exploring_settles_what_the_game_hides():
    log = pd.DataFrame({"action": [0, 1] * 50, "signal": 0})
    assert "No share of random exploring" in str(estimate("blind_pennies", log, 0))


def test_the_share_of_exploring_that_it_advises_gives_the_width_that_it_says(study):
    case = study["KINDS"]["a cut-off"](np.random.default_rng(0))
    words = " ".join(str(estimate(LOAN, case.log, "lend")).split())
    share = float(words.split("at least ")[1].split("%")[0]) / 100
    half = float(words.split("±")[1].split(". ")[0])
    logs = (study["lender"](np.random.default_rng(i), study["exploring"](share)) for i in range(4))
    gains = [estimate(LOAN, one.log, "lend").gain for one in logs]
    assert np.mean([gain.high - gain.low for gain in gains]) / 2 == pytest.approx(half, rel=0.3)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda log: log.assign(probability=np.where(log.score > 0.3, 1, 0.1)), "too far"),
        (lambda log: log[log.action == 1], "too far"),
        (lambda log: log.assign(paid=np.where(log.signal == 1, 100.5, np.nan)), "'paid'"),
    ],
)
def test_chances_that_cannot_be_right_are_not_used(explored, spoil, cause):
    log = spoil(explored.log)
    found = estimate(LOAN, log, "lend")
    assert figures(found) == figures(estimate(LOAN, log.drop(columns="probability"), "lend"))
    assert cause in found.notes[0]


def test_a_policy_that_follows_the_logged_action_is_not_weighted_as_if_it_did_not(explored):
    log = explored.log
    actions = log.action * (log.income > 0)
    truth = np.where(actions, 1 - 4 * explored.outcomes, 0).mean()
    for policy in (actions, lambda row: row["action"] if row["income"] > 0 else "refuse"):
        found = estimate(LOAN, log, policy)
        assert (found.low, found.high, found.value) == pytest.approx([truth] * 3)


def test_a_person_who_overrides_refusals_of_good_applicants_does_not_flatter_the_policy():
    rng, rows = np.random.default_rng(0), 4000
    repays, drawn = rng.random(rows) < 0.5, rng.random(rows) < 0.05
    is_override = ~drawn & repays & (rng.random(rows) < 0.5)
    log = pd.DataFrame({"action": 1 * (drawn | is_override)})
    log["signal"] = log.action * (2 - repays)
    log["probability"] = np.where(is_override, np.nan, np.where(drawn, 0.05, 0.95))
    found = estimate(LOAN, log, "lend")
    assert -2 < found.low < np.where(repays, 1, -3).mean() < found.high
    assert "overrides" in found.notes[0]
    assert found.value is None


def test_a_function_cannot_read_the_signal():
    with pytest.raises(InputError, match="not known before the decision"):
        estimate(LOAN, SMALL, lambda row: row["signal"])


def noise_log(seed, rows=300):
    """Nothing predicts a default, and lending earns 0 on average."""
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(rng.normal(size=(rows, 60))).add_prefix("x")
    return log.assign(action="lend", signal=np.where(rng.random(rows) < 0.25, "default", "repaid"))


class Memory:
    """It lends to exactly those rows that it saw repay."""

    takes_context, columns = True, ("x0",)

    def __init__(self, game, seed=None):
        self.game, self.arguments, self.seen = game, {}, noise_log(0)[:0]

    def warm_start(self, log):
        self.seen = log

    def observe(self, action, signal):
        raise AssertionError

    def log(self):
        return self.seen

    def best_actions(self, rows):
        repaid = self.seen.x0[self.seen.signal == "repaid"].round(4)
        return rows.x0.round(4).isin(repaid).to_numpy(int)


@pytest.mark.parametrize(
    "saved", [lambda log: log, lambda log: log.sample(frac=0.5, random_state=0).round(4)]
)
def test_an_agent_is_not_judged_on_rows_that_it_learnt(saved):
    agent, log = Memory(LOAN), noise_log(0)
    agent.warm_start(pd.concat([log, log]))
    assert estimate(LOAN, log, agent.best_actions(log)).low > 0.7
    assert estimate(LOAN, saved(log), agent).high == 0


@pytest.mark.parametrize("name", ["greedy", "contextual"])
def test_a_built_in_agent_is_not_flattered_by_noise(name):
    agent, log = make_agent(name, LOAN, 0), noise_log(1)
    agent.warm_start(log)
    assert estimate(LOAN, log, agent).low < 0.2
    assert agent.decisions == 0


def test_an_agent_that_has_not_learnt_is_judged_by_its_mix():
    found = estimate(LOAN, SMALL[:3], make_agent("fixed(p=[0.4, 0.6])", LOAN))
    assert (found.low, found.high) == pytest.approx((-0.2, -0.2))


@pytest.mark.parametrize(
    ("log", "policy", "options", "message"),
    [
        (SMALL[:0], "lend", {}, "no rows"),
        (SMALL, "approve", {}, "neither a column nor an action"),
        (SMALL, ["lend"] * 4, {}, "4 actions, and the log 5"),
        (SMALL, ["lend"] * 4 + ["wait"], {}, "row 5.*'wait'"),
        (SMALL, lambda row: row["score"] > 7, {}, "which action True"),
        (SMALL[::-1], pd.Series([1, 0, 0, 0, 0]), {}, "another order"),
        (SMALL, None, {}, "a policy is"),
        (SMALL, "lend", {"odds": 0.5}, "odds"),
        (SMALL.assign(probability=50), "lend", {}, "from 0 to 1"),
        (SMALL.assign(probability_lend=0.7, probability_refuse=0.7), "lend", {}, "add up to 1"),
    ],
)
def test_bad_input_is_named(log, policy, options, message):
    with pytest.raises(InputError, match=message):
        estimate(LOAN, log, policy, **options)


def test_the_command_reads_a_file_and_draws(explored, tmp_path):
    explored.log.assign(new=explored.policy).to_csv(tmp_path / "log.csv", sep=";", decimal=",")
    given = ["loan", str(tmp_path / "log.csv"), "--policy", "new", "--json"]
    result = CliRunner().invoke(command, [*given, "--plot", str(tmp_path / "bounds.svg")])
    expected = estimate(LOAN, explored.log.assign(new=explored.policy), "new")
    assert json.loads(result.output)["gain"] == pytest.approx(expected.gain._asdict())
    assert "Its gain over the logged actions" in (tmp_path / "bounds.svg").read_text()
