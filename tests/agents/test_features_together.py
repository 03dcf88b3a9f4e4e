"""Logs, stakes, records and users' models, where they meet."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pobe_agents import AGENTS, make_agent, open_agent
from pobe_gym import InputError
from pobe_gym.contexts.kinds import ReadingWarning
from pobe_gym.opponents import Dataset

GAME, SIZED = "loan(gain=1, loss=3)", "loan(gain='0.3 * amount', loss='amount')"


def loans(count=300):
    rng = np.random.default_rng(0)
    income, home = rng.normal(130, 40, count).round(), rng.choice(["rent", "own"], count)
    is_lost = rng.random(count) < 1 / (1 + np.exp((income - 110) / 20))
    signals = np.where(is_lost, "default", "repaid")
    return pd.DataFrame({"income": income, "home": home, "action": "lend", "signal": signals})


def taught(log, game=GAME, **arguments):
    agent = AGENTS["contextual"](game, seed=0, **arguments)
    agent.warm_start(log)
    return agent


def risk(agent, **row):
    return agent.probabilities(row)["default"]


@pytest.fixture(params=["memory", "record"])
def agent(request, tmp_path):
    if request.param == "memory":
        yield make_agent("contextual", GAME)
    else:
        with open_agent(tmp_path / "lender.db", "contextual", GAME) as opened:
            yield opened


def test_a_first_day_with_no_cases_decides_nothing():
    assert make_agent("contextual", GAME).decide_all(loans(0)[["income"]]).shape == (0, 3)


def test_the_log_and_the_floor_outlast_a_change_to_stakes(agent):
    agent.warm_start(loans())
    agent.learn(agent.decide({"income": 250}).id, "default")
    agent.add_columns(["amount"])
    agent.change_game(SIZED)
    agent.learn(agent.decide({"income": 250, "amount": 100}).id, "repaid")
    assert agent.floor() == pytest.approx((30, 30, 1))
    assert len(taught(agent.log(), SIZED).log()) == 302
    with pytest.raises(InputError, match="must be a finite number"):
        taught(loans().assign(amount="much"), SIZED)


@pytest.mark.parametrize("weights", [["1.125 kg", "80.5 kg"], ["1,125 kg", "80,5 kg"]])
def test_a_log_in_a_file_keeps_units(agent, weights, tmp_path):
    agent.warm_start(loans().assign(term=["36 months", "5 years"] * 150, weight=weights * 150))
    agent.log().to_csv(tmp_path / "log.csv", index=False)
    with warnings.catch_warnings(action="error"):
        cells = taught(tmp_path / "log.csv").peek({"term": "3 years", "weight": weights[0]})
    assert cells[2:] == pytest.approx([36, 1.125])


def test_a_log_keeps_codes_spellings_and_a_rows_own_id(agent):
    agent.warm_start(loans().assign(branch=pd.Categorical([1, 2, 3] * 100)))
    agent.add_columns(["id", "probability"])
    agent.decide({"Income": 190, "branch": 2, "id": "A-17", "probability": 0.25})
    last = agent.log().iloc[-1]
    assert list(last[["id", "income", "row.id", "row.probability"]]) == [0, 190, "A-17", 0.25]
    assert taught(agent.log()).kinds == agent.kinds


@pytest.mark.parametrize("form", ["number", "words"])
def test_a_column_that_tells_every_outcome_is_named(form):
    log, rng = loans(600), np.random.default_rng(1)
    signs, sizes = np.where(log["signal"] == "repaid", 1, -1), rng.integers(1, 30, 600)
    late = (
        signs * rng.lognormal(5, 1, 600) if form == "number" else [f"c{n}" for n in signs * sizes]
    )
    with warnings.catch_warnings(action="error"):
        taught(log.assign(late=rng.permutation(late)))
        taught(log.assign(late=late), kinds={"late": "ignored"})
    with pytest.warns(ReadingWarning, match="'late': it alone tells the signal"):
        taught(log.assign(late=late))
    with pytest.warns(ReadingWarning, match="'late': it alone tells the outcome"):
        Dataset(GAME, log.assign(late=late), "signal")


def test_a_back_test_says_when_its_rows_are_sorted_by_outcome():
    assert "shuffle=True" in Dataset(GAME, loans().sort_values("signal"), "signal").summary
    assert "shuffle=True" not in Dataset(GAME, loans(), "signal").summary


@pytest.mark.parametrize("form", ["unfitted", "fitted", "search"])
def test_a_pipeline_that_refuses_some_rows_serves_for_the_others(form):
    log = loans()
    columns = make_column_transformer((StandardScaler(), ["income"]), (OneHotEncoder(), ["home"]))
    model = make_pipeline(columns, LogisticRegression())
    if form == "fitted":
        model.fit(log[["income", "home"]], log["signal"])
    if form == "search":
        model = GridSearchCV(model, {"logisticregression__C": [1]}, cv=2)
    log.loc[5, "income"], log.loc[6, "home"] = np.nan, "boat"
    with pytest.warns(UserWarning, match="judged without it"):
        agent = taught(log, model=model)
    assert np.count_nonzero(agent.state.log.extras[:300, -1]) >= 298
    assert risk(agent, income=60, home="own") > 0.8 > 0.5 > risk(agent, income=200, home="tent")
    assert agent.decide({}).id == 0


def test_a_text_pipeline_reads_a_gap_as_no_words():
    log = loans().assign(note=[f"we spoke about loan number {n}" for n in range(299)] + [None])
    reader = make_column_transformer((TfidfVectorizer(), "note"))
    with warnings.catch_warnings(action="error"):
        assert 0 < risk(taught(log, model=make_pipeline(reader, LogisticRegression()))) < 1


def test_a_fitted_model_that_can_read_no_row_is_refused():
    log = loans()
    with pytest.raises(InputError, match="cannot read these rows"):
        taught(log, model=LogisticRegression().fit(log[["income"]].to_numpy(), log["signal"]))


def test_a_model_is_idle_where_there_are_no_columns():
    log = loans()[["action", "signal"]]
    assert risk(taught(log, model=LogisticRegression())) == risk(taught(log))


def test_a_log_may_be_ordered_by_ids_that_its_first_rows_lack(agent):
    agent.warm_start(loans())
    for income in (250, 260):
        agent.learn(agent.decide({"income": income}).id, "repaid")
    other = make_agent("contextual", GAME)
    other.warm_start(agent.log()[::-1], time="id")
    assert list(other.log()["income"][-2:]) == [250, 260]


def test_a_record_takes_a_log_once_in_whatever_order(tmp_path):
    with open_agent(tmp_path / "lender.db", "contextual", GAME) as agent:
        agent.warm_start(loans())
        agent.warm_start(loans()[::-1])
        assert len(agent.log()) == 300


@pytest.mark.parametrize("spec", ["contextual", "certificate"])
def test_a_log_that_records_only_bad_news_is_questioned(spec):
    log = loans()
    log["signal"] = log["signal"].where(log["signal"] == "default")
    with pytest.warns(ReadingWarning, match="all 'default' or blank"):
        make_agent(spec, GAME).warm_start(log)
