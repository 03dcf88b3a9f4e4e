"""What every agent that reads rows does with columns and logs, and the baselines among them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pobe_agents import load_agent, make_agent, run
from pobe_agents.players.log_order import unripe
from pobe_gym import InputError, UnfitGameError, load_game
from pobe_gym.contexts.cells import WORD
from pobe_gym.contexts.kinds import ReadingWarning
from pobe_gym.opponents import Dataset

LOAN = load_game("loan(gain=1, loss=1)")
STAKED = load_game("loan(gain='interest', loss='amount')")


def applicants(rows=400):
    rng = np.random.default_rng(0)
    income, area = rng.normal(size=rows), rng.choice(["02101", "10001", "94110"], rows)
    risk = 1 / (1 + np.exp(2 * income - 3 * (area == "10001") + 1))
    table = pd.DataFrame({"income": (150 + 40 * income).round(2), "area": area})
    return table.assign(outcome=(rng.random(rows) < risk).astype(int))


TABLE = applicants()
LOG = TABLE.assign(action="lend", signal=np.array(LOAN.outcome_names)[TABLE["outcome"]])
LOG = LOG.drop(columns="outcome")
ROWS = TABLE.drop(columns="outcome")[:60].to_dict("records")


def started(log=LOG, name="greedy", game=LOAN, **arguments):
    agent = make_agent(name, game, 0)
    agent.warm_start(log, **arguments)
    return agent


def choices(agent, rows=ROWS):
    return [agent.act(row) for row in rows]


def played(game, agent, table, **arguments):
    return run(game, agent, Dataset(game, table, **arguments)).trajectory[:, 0]


@pytest.mark.parametrize("name", ["greedy", "cbpside(scale=0.05)"])
def test_a_log_teaches_the_same_in_any_order_spelling_and_unit(name, tmp_path):
    usual = choices(started(name=name))
    assert 10 < sum(usual) < 50
    assert choices(started(LOG.sort_values(["signal", "income"]), name)) == usual
    cents = [row | {"income": round(100 * row["income"])} for row in ROWS]
    assert choices(started(LOG.assign(income=LOG["income"] * 100), name), cents) == usual
    typed = LOG.assign(income=[f"{x:.2f} €".replace(".", ",") for x in LOG["income"]])
    typed.to_csv(tmp_path / "log.csv", sep=";")
    started(tmp_path / "log.csv", name).save(tmp_path / "agent.pobe")
    agent = load_agent(tmp_path / "agent.pobe")
    assert (agent.kinds, choices(agent)) == ({"income": "number", "area": "category"}, usual)


def test_what_a_log_says_of_its_decisions_is_no_feature():
    days = pd.date_range("2024-01-01", periods=400)
    log = LOG.assign(id=range(400), probability=0.9, probability_lend=0.9, decided=days)
    agent = started(log, time="Decided")
    assert agent.columns == ("income", "area")
    assert choices(agent, [row | {"id": 7, "decided": days[0]} for row in ROWS]) == choices(
        started()
    )


@pytest.mark.parametrize("is_date", [False, True])
def test_a_row_number_or_a_clock_in_a_sorted_log_is_ignored(is_date):
    log = LOG.sort_values("signal").assign(row=range(400)).sample(frac=1, random_state=0)
    if is_date:
        log = log.sort_values("row").assign(row=pd.to_datetime(np.arange(400) // 3, unit="D"))
    with pytest.warns(ReadingWarning, match="'row': it is ignored"):
        agent = started(log)
    assert agent.kinds["row"] == "ignored"
    assert choices(agent, [row | {"row": 401} for row in ROWS]) == choices(started())


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LOG.rename(columns={"income": "salary"}), r"unknown column 'salary'.*add_columns"),
        (LOG.assign(area=LOG["signal"].str.upper().astype("category")), "'area' copies the signal"),
        (LOG.assign(action=pd.array([1, None] * 200, dtype="Int64")), "row 2 .*action is missing"),
        (LOG.assign(action="refuse"), "row 1 .*never gives signal"),
        (LOG.assign(probability=[0.5, 50] * 200), "row 2 .*from 0 to 1"),
        (LOG.assign(income=["$5", "£5"] * 200), "'income' holds amounts in"),
    ],
)
def test_a_log_that_is_refused_changes_nothing(log, message):
    agent = started()
    before = agent.schema.to_json()["columns"]
    with pytest.raises(InputError, match=message):
        agent.warm_start(log)
    assert (agent.schema.to_json()["columns"], choices(agent)) == (before, choices(started()))


def test_blank_signals_and_an_empty_log_teach_nothing(tmp_path):
    signals = pd.array([*(1 + TABLE["outcome"]), *[None] * 400], dtype="Int64")
    agent = started(pd.concat([LOG, LOG]).assign(signal=signals))
    LOG[:0].to_csv(tmp_path / "log.csv", index=False)
    agent.warm_start(tmp_path / "log.csv")
    assert choices(agent) == choices(started())


def test_a_signal_whose_row_was_never_given_is_refused():
    with pytest.raises(InputError, match="its row is not known"):
        started().observe("lend", "repaid")


@pytest.mark.parametrize("name", ["contextual", "greedy"])
def test_the_user_has_the_last_word_on_kinds_under_every_driver(name):
    table = TABLE.assign(area=TABLE["area"].astype(int), n=range(400))
    agent = make_agent(f"{name}(kinds={{'area': 'category'}})", LOAN, 0)
    assert played(LOAN, agent, table).tolist() == played(LOAN, name, TABLE).tolist()
    assert agent.kinds == {"income": "number", "area": "category", "n": "ignored"}


@pytest.mark.parametrize("name", ["greedy", "cbpside(scale=0.05)"])
def test_a_column_can_be_added_while_decisions_are_open(name, tmp_path):
    agent, twin = (started(LOG.drop(columns="area"), name) for _ in range(2))
    waiting = agent.decide({"income": 300})
    assert twin.decide({"income": 300}) == waiting
    agent.add_columns(["area"])
    for one in (agent, twin):
        one.learn(waiting.id, "repaid" if waiting.action else "nothing")
    assert choices(agent, ROWS[:2]) == choices(twin, [{"income": r["income"]} for r in ROWS[:2]])
    agent.save(tmp_path / "agent.pobe")
    agent = load_agent(tmp_path / "agent.pobe")
    agent.warm_start(LOG)
    assert choices(agent, [{"income": 150, "area": area} for area in ("10001", "02101")]) == [0, 1]


@pytest.mark.parametrize("name", ["greedy", "explore_then_commit", "cbpside"])
def test_an_agent_from_before_schemas_keeps_its_evidence_and_its_way_of_reading(name, tmp_path):
    file = Path(__file__).parent / "stored" / "agents-1" / f"{name}.pobe"
    load_agent(file).save(tmp_path / "again.pobe")
    agent, old = load_agent(tmp_path / "again.pobe"), np.load(file)
    if name == "cbpside":
        assert np.array_equal(agent.state.weights, old["state/weights"])
    else:
        assert np.array_equal(agent.state.labels.rows, old["state/labels/rows"][:, :2])
        assert np.array_equal(agent.state.labels.outcomes, old["state/labels/outcomes"])
    assert (
        agent.peek({"size": 0.3, "colour": "Red"}).tolist() == old["state/ticket/row"][:2].tolist()
    )
    assert agent.peek({"size": "36 months", "colour": "007"})[0] >= WORD
    (tmp_path / "rows.csv").write_text("size;colour\n1.200;007\n0,5;True\n")
    assert agent.read_rows(tmp_path / "rows.csv")[0].tolist() == [[1200, 7], [0.5, 1]]


def test_texts_that_nothing_needs_are_let_go():
    agent = make_agent("cbpside", LOAN)
    with pytest.warns(ReadingWarning, match="takes a whole text for one word"):
        agent.act({"note": "a first note of many words"})
    for n in range(25_000):
        agent.peek({"note": f"another note, which has the number {n}"})
    assert agent.schema.n_words < 12_000


@pytest.mark.parametrize("name", ["greedy", "cbpside(scale=0.01)"])
def test_useless_words_leave_room_for_those_that_come_later(name):
    rng = np.random.default_rng(0)
    job = rng.choice(list("abcdef"), 1500)
    log = pd.DataFrame(rng.choice(list("vwxyz"), (1500, 40))).assign(job=job, day=range(1500))
    log = log.assign(action=1, signal=1 + (rng.random(1500) < np.where(job < "d", 0.9, 0.1)))
    log.loc[:99, "job"] = "new"
    rows = log.drop(columns=["action", "signal"])[-50:].to_dict("records")
    assert np.mean(choices(started(log, name, time="day"), rows) == (job[-50:] >= "d")) > 0.9


def test_greedy_reads_the_words_of_a_text():
    rng = np.random.default_rng(0)
    is_bad = rng.random(200) < 0.5
    notes = [
        f"case {n}: he has {'lost' if bad else 'kept'} his job" for n, bad in enumerate(is_bad)
    ]
    agent = started(pd.DataFrame({"note": notes, "action": 1, "signal": 1 + is_bad}))
    assert choices(agent, [{"note": "She LOST it."}, {"note": "kept, so far"}]) == [0, 1]


def test_greedy_believes_labels_that_are_all_alike_but_looks_for_rare_ones():
    x = np.random.default_rng(0).normal(size=1000)
    assert played(LOAN, "greedy", {"x": x, "outcome": 1}).sum() < 30
    assert played(LOAN, "greedy", {"x": x, "outcome": 0}).all()
    asked = played(load_game("audit(cost=1, missed=10)"), "greedy", {"x": x, "outcome": 0}) == 2
    assert asked[:200].all() and asked.sum() < 210


def test_greedy_acts_on_each_rows_stakes_and_a_bad_stake_changes_nothing():
    log = LOG.assign(amount=np.arange(400) % 7 + 1.0, interest=np.arange(400) % 5)
    agent, row = started(log, game=STAKED), {"income": 150, "area": "02101", "amount": "1,000 EUR"}
    assert choices(agent, [row | {"interest": 10}, row | {"interest": 10_000}]) == [0, 1]
    for wrong in (row, row | {"interest": None}, row | {"interest": "high"}):
        with pytest.raises(InputError, match="'interest'"):
            agent.decide(wrong)
    with pytest.raises(InputError, match=r"row 4 .*'amount' is missing"):
        agent.warm_start(log.assign(amount=log["amount"].mask(log.index == 3)))
    assert (agent.decisions, agent.state.status["labels"].item()) == (2, 400)
    with pytest.raises(UnfitGameError, match="fixed table"):
        make_agent("cbpside", STAKED)


def test_greedy_keeps_a_budget_for_the_best_rows():
    game = load_game("loan(gain=1, loss=1, budget={'lend': 0.1})")
    table = applicants(1500)
    lent = played(game, "greedy", table) == 1
    assert 135 < lent.sum() <= 160
    assert table["outcome"][500:][lent[500:]].mean() < 0.07
    agent = started(game=game)
    day = agent.decide_all(pd.DataFrame({"income": np.linspace(100, 250, 100), "area": "02101"}))
    assert day["action"].sum() == day["action"][-22:].sum() == 20


def test_greedy_prices_its_budget_afresh_under_new_rewards():
    agent = started(game=load_game("loan(gain=1, loss=1, budget={'lend': 0.1})"))
    for _ in range(20):
        agent.decide({"income": 100})
    agent.change_game("loan(gain=2, loss=1, budget={'lend': 0.1})")
    # Of the two rows since the change, the second is in the worse half, so it is refused.
    actions = [agent.decide({"income": income}).action for income in (250, 170)]
    assert [agent.game.action_names[action] for action in actions] == ["lend", "refuse"]


def test_greedy_looks_at_a_random_share_and_says_so():
    agent = started(name="greedy(random=0.25)")
    made = [agent.decide({"income": 20, "area": "10001"}) for _ in range(400)]
    assert {(one.action, one.probability) for one in made} == {(0, 0.75), (1, 0.25)}
    assert 70 < sum(one.action for one in made) < 130


def young_loans(rows=8000):
    """15% default, so lending pays. Of the newest three quarters, only the defaults are known."""
    rng = np.random.default_rng(0)
    defaults, is_young = rng.random(rows) < 0.15, np.arange(rows) >= rows // 4
    signals = np.where(defaults, "default", np.where(is_young, None, "repaid"))
    log = pd.DataFrame({"action": "lend", "signal": signals, "x": rng.normal(size=rows)})
    log.loc[::5, ["action", "signal"]] = "refuse", "nothing"
    return log


def share_lent(name, log, time=None):
    agent = make_agent(name, "loan(gain=1, loss=3)", seed=0)
    agent.warm_start(log, time=time)
    rows = log.drop(columns=["action", "signal", "id", "decided"], errors="ignore")
    return agent.decide_all(rows[:100])["action"].mean()


@pytest.mark.parametrize(("title", "time"), [("id", None), ("decided", "decided")])
@pytest.mark.parametrize(
    "name", ["contextual", "greedy", "cbpside(scale=0.05)", "certificate", "tspm"]
)
def test_the_early_defaults_of_young_loans_do_not_stop_the_lending(name, title, time):
    log = young_loans().assign(**{title: range(8000)}).sample(frac=1, random_state=0)
    assert share_lent(name, log, time) > 0.9


@pytest.mark.parametrize(
    "written",
    [
        lambda days: days,
        lambda days: days.strftime("%d.%m.%Y"),
        lambda days: days.strftime("%Y%m%d").astype(int),
        lambda days: (days - pd.Timestamp("1899-12-30")).days,
        lambda days: range(7001, 7001 + len(days)),
    ],
)
@pytest.mark.parametrize("name", ["contextual", "certificate"])
def test_young_loans_are_found_by_a_date_that_nobody_named(name, written):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(8000) // 10, "D")
    born = pd.Timestamp("1960-01-01") + pd.to_timedelta(np.arange(8000) * 37 % 9001, "D")
    log = young_loans().assign(born=born, applied=written(days))
    with pytest.warns(ReadingWarning, match="newest rows by 'applied'"):
        assert share_lent(name, log.sample(frac=1, random_state=0)) > 0.9


@pytest.mark.parametrize("kinds", [None, {"applied": "number"}, {"applied": "ignored"}])
def test_ids_in_no_order_do_not_hide_the_dates(kinds):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(8000) // 10, "D")
    log = young_loans().assign(applied=days, id=np.random.default_rng(1).permutation(8000))
    with pytest.warns(ReadingWarning, match="newest rows by 'applied'"):
        assert share_lent(f"contextual(kinds={kinds})", log) > 0.9


def test_a_date_that_goes_only_weakly_with_the_blanks_stays_a_feature():
    log, rng = young_loans(), np.random.default_rng(1)
    days = rng.normal(10_000, 3000, len(log)) + 1000 * log["signal"].isna()
    log["born"] = pd.Timestamp("1960-01-01") + pd.to_timedelta(days.round(), "D")
    assert "born" in started(log.sample(frac=1, random_state=0), "contextual").columns


@pytest.mark.parametrize("step", [1, -1])
def test_young_loans_in_a_log_with_no_order_get_a_warning(step):
    with pytest.warns(ReadingWarning, match="gather at one end"):
        share_lent("certificate", young_loans()[::step])


@pytest.mark.parametrize(
    ("open_shares", "ripe"),
    [
        ([0, 0, 0, 0, 0], 5),
        ([0.3, 0.3, 0.3, 0.3, 0.3], 5),
        ([0.05, 0.05, 0.3, 0.6, 0.9], 2),
        ([0, 1, 0, 0, 0], 5),  # An outage.
        ([0.1, 1, 0.1, 0.1, 0.85], 4),
        ([0, 1, 0, 1, 0], 5),
        ([0, 0, 0.95, 0.8, 0.9], 2),  # A dip among the young rows is no end of an outage.
        ([0.9, 0, 0, 0, 0.9], 4),
    ],
)
def test_only_the_newest_rise_in_open_rows_is_unripe(open_shares, ripe):
    is_open = np.random.default_rng(0).random(10_000) < np.repeat(open_shares, 2000)
    found = unripe(np.arange(10_000.0), np.zeros(10_000, int), is_open)
    assert (found != (np.arange(10_000) >= 2000 * ripe)).sum() < 100
