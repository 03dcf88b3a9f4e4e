"""What `contextual` believes is a function of its log."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from pobe_agents import AGENTS, load_agent, make_agent, run
from pobe_gym import InputError, UnfitGameError, load_game
from pobe_gym.contexts import log as logs
from pobe_gym.contexts.design import Design, likelihood_of
from pobe_gym.contexts.posterior import find_mode
from pobe_gym.contexts.priors import Priors, covariance_roots
from pobe_gym.opponents import Dataset

LOAN = load_game("loan(gain=1, loss=3)")
LEND = LOAN.action_names.index("lend")
AUDIT = load_game("audit(cost=1, missed=10, wronged=10)")


def loans(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    income, home = rng.normal(150, 40, rows).round(), rng.choice(["rent", "own"], rows)
    risk = expit((110 - income) / 20 + (home == "rent"))
    outcome = (rng.random(rows) < risk).astype(int)
    return pd.DataFrame({"income": income, "home": home, "outcome": outcome}), risk


def as_log(table):
    signals = np.array(LOAN.outcome_names)[table["outcome"]]
    return table.drop(columns="outcome").assign(action="lend", signal=signals)


TABLE, RISK = loans()
LOG, ROWS = as_log(TABLE), TABLE[["income", "home"]][:200]


def started(log, game=LOAN, time=None, **settings):
    agent = AGENTS["contextual"](game, 0, **settings)
    agent.warm_start(log, time=time)
    return agent


def risks(agent, rows=ROWS):
    return np.array([list(agent.probabilities(row).values())[1] for row in rows.to_dict("records")])


def earned(table, game=LOAN, agent="contextual", last=0, **settings):
    source = Dataset(game, table, features=[title for title in table if title != "outcome"])
    played = run(game, agent, source, **settings).trajectory[-last:]
    return game.rewards[played[:, 0], played[:, 1]].mean()


def test_the_mode_is_that_of_an_independent_fit():
    state = started(LOG).state
    rows, labels = np.arange(len(LOG)), TABLE["outcome"].to_numpy()
    design = Design(state.model.basis, state.log, rows)
    features, variances = design.features(rows), np.full((1, design.size), 0.7)
    roots = covariance_roots(design.hessians(np.full((len(rows), 1), 0.25)), variances)
    likelihood = likelihood_of(np.eye(2), labels, np.ones(len(rows)))
    priors = Priors(0 * variances, variances, roots, 0 * variances)
    mode, covariances = find_mode(design, likelihood, priors, np.zeros(2), 1.0)

    def cost(w):
        return np.logaddexp(0, features @ w).sum() - labels @ features @ w + w @ w / 1.4

    best = minimize(cost, np.zeros(design.size)).x
    slopes = expit(features @ best) * expit(-features @ best)
    precision = features.T * slopes @ features + np.eye(design.size) / 0.7
    assert cost(mode.weights[0]) - cost(best) < 0.25  # Well within one standard error.
    assert np.diag(covariances[0]) == pytest.approx(np.diag(np.linalg.inv(precision)), rel=0.1)


@pytest.mark.parametrize("column", ["signal", "income", "home"])
def test_the_order_of_a_log_changes_nothing(column):
    believed = risks(started(LOG))
    assert np.abs(believed - RISK[:200]).mean() < 0.03
    assert risks(started(LOG.sort_values(column))) == pytest.approx(believed, abs=1e-9)


def test_a_log_in_two_parts_gives_the_belief_of_the_whole():
    agent = started(LOG[LOG["signal"] == "default"])
    agent.warm_start(LOG[LOG["signal"] == "repaid"])
    assert risks(agent) == pytest.approx(risks(started(LOG)), abs=1e-9)


def test_the_order_within_a_day_changes_nothing():
    dated = LOG.assign(day=np.arange(len(LOG)) // 400)
    believed = risks(started(dated, time="day"))
    assert believed == pytest.approx(risks(started(LOG)), abs=0.03)
    assert risks(started(dated.sort_values("signal"), time="day")) == pytest.approx(believed)


def test_a_log_with_times_is_followed_to_its_end():
    late = np.arange(len(LOG)) >= 1500
    turned = as_log(TABLE.assign(outcome=np.where(late, 1, TABLE["outcome"]))).assign(
        day=np.arange(len(LOG))
    )
    agent = started(turned.sample(frac=1, random_state=0), time="day")
    assert risks(agent).mean() > 0.85 > 0.5 > risks(started(turned.drop(columns="day"))).mean()


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(income=table["income"] * 1e-7 + 3),
        lambda table: table.assign(home=table["home"].map({"rent": "Miete", "own": "Eigentum"})),
        lambda table: table[list(table)[::-1]],
    ],
)
def test_units_spelling_and_the_order_of_columns_change_nothing(change):
    assert risks(started(change(LOG)), change(ROWS)) == pytest.approx(risks(started(LOG)), abs=1e-6)


def test_useless_columns_change_little():
    rng = np.random.default_rng(1)
    junk = pd.DataFrame(rng.choice(list("abcdefghij"), (len(LOG), 40))).add_prefix("junk")
    agent = started(junk.assign(noise=rng.normal(size=len(LOG))).join(LOG))
    assert np.abs(risks(agent, junk[:200].join(ROWS)) - RISK[:200]).mean() < 0.04
    assert list(agent.importance())[:2] == ["income", "home"]


@pytest.mark.parametrize(("value", "rows"), [(99999999, [5]), (-99999, slice(0, None, 25))])
def test_an_outlier_or_a_special_code_costs_no_more_than_gaps(value, rows):
    coded, gaps = TABLE.copy(), TABLE.copy()
    coded.iloc[rows, 0], gaps.iloc[rows, 0] = value, np.nan
    assert earned(coded) > earned(gaps) - 0.02
    assert earned(gaps) > 0.8 * ((RISK < 0.25) * (1 - 4 * TABLE["outcome"])).mean()


def test_decisions_that_are_never_answered_leave_the_belief():
    agent = started(LOG)
    before = risks(agent)
    for income in range(1000):
        agent.decide({"income": 400 + income % 7, "home": "boat"})
    assert risks(agent) == pytest.approx(before)


def test_it_keeps_lending_where_a_huge_loss_is_rare_enough():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"useless": rng.normal(size=20_000)})
    table["outcome"] = (np.arange(20_000) % 5000 == 2500).astype(int)
    assert earned(table, load_game("loan(gain=1, loss=1000)")) > 0.7


def test_old_drift_fades_within_a_long_batch():
    rng = np.random.default_rng(0)
    x, spells = rng.normal(size=6000), np.repeat(rng.choice([-3, 3], 150), 40)
    table = pd.DataFrame(
        {"x": x, "outcome": (rng.random(6000) < expit(3 * x + spells)).astype(int)}
    )
    game, by_x = load_game("loan(gain=1, loss=1)"), ((x < 0) * (1 - 2 * table["outcome"]))[-4000:]
    assert earned(table, game, last=4000) > by_x.mean() + 0.05
    assert earned(table, game, last=4000, batch=500) > by_x.mean() - 0.03


def test_a_column_that_was_empty_at_first_counts_soon():
    agent = started(LOG.assign(income=np.nan))
    for row, outcome in zip(ROWS.to_dict("records"), TABLE["outcome"], strict=False):
        agent.learn(agent.decide(row, allowed=["lend"]).id, LOAN.outcome_names[outcome])
    assert agent.probabilities({"income": 60})["default"] > 0.6
    assert agent.importance()["income"] > 0.1


def test_a_new_column_keeps_the_belief_and_open_decisions():
    agent = started(LOG)
    decision, before = agent.decide({"income": 200}), risks(agent)
    agent.add_columns(["postcode"])
    assert risks(agent) == pytest.approx(before)
    agent.learn(decision.id, "repaid")
    assert agent.log()["signal"].iloc[-1] == "repaid"


def test_its_own_log_rebuilds_it_while_good_news_is_late():
    agent, table = make_agent("contextual", LOAN), loans(3000)[0]
    for t, row in enumerate(table[["income", "home"]].to_dict("records")):
        agent.decide(row, allowed=["lend"])
        for signal, delay in enumerate([1000, 50]):
            if t >= delay and table["outcome"][t - delay] == signal:
                agent.learn(t - delay, LOAN.outcome_names[signal])
    log = agent.log()
    assert list(log) == ["id", "action", "probability", "signal", "income", "home"]
    assert (log["signal"][2000:2950].dropna() == "default").all()
    for one in (agent, started(log), started(log.sample(frac=1, random_state=0))):
        assert np.abs(risks(one) - RISK[:200]).mean() < 0.04


def test_a_full_log_lets_its_oldest_rows_go(monkeypatch):
    monkeypatch.setattr(logs, "MAX_ROWS", 600)
    agent = make_agent("contextual", LOAN)
    assert earned(TABLE, agent=agent, last=1000) > earned(TABLE, last=1000) - 0.03
    ids = agent.log()["id"].tolist()
    assert ids == list(range(2000 - len(ids), 2000))
    assert 400 < len(ids) == agent.floor().rounds <= 600
    with pytest.raises(InputError, match="at most 600"):
        agent.warm_start(LOG)
    assert agent.log()["id"].tolist() == ids


def test_exploring_keeps_its_chance_and_the_floor_holds():
    agent = make_agent("contextual(explore=0.1)", LOAN, 0)
    reward, log = earned(TABLE, agent=agent), agent.log()
    lending = np.where(log["action"] == "lend", log["probability"], 1 - log["probability"])
    assert set(lending.round(9)) == {0.1, 1.0}
    assert agent.floor().lower == pytest.approx(reward)  # Every loan's reward was seen.


def messages(rows, seed=0):
    rng = np.random.default_rng(seed)
    fraud, usual = rng.random(rows) < 0.2, [f"word{n}" for n in range(300)]
    odd = ["winner", "prize", "urgent", "claim", "free"]
    texts = [" ".join([*rng.choice(usual, 8), *rng.choice(odd, 2 * int(one))]) for one in fraud]
    return pd.DataFrame({"text": texts, "outcome": fraud.astype(int)})


def test_it_reads_free_text_and_a_saved_agent_reads_it_alike(tmp_path):
    agent, new = make_agent("contextual", AUDIT), messages(20, seed=1)
    assert earned(messages(500), AUDIT, agent, last=250) > -0.15
    assert agent.kinds == {"text": "text"}
    agent.save(tmp_path / "agent.pobe")
    believed = risks(agent, new[["text"]])
    assert (believed > 0.5).tolist() == new["outcome"].astype(bool).tolist()
    assert risks(load_agent(tmp_path / "agent.pobe"), new[["text"]]) == pytest.approx(believed)


def chessboard(rows, seed=0):
    x = np.random.default_rng(seed).integers(0, 6, (rows, 2)) + 0.5
    return pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "outcome": x.sum(axis=1).astype(int) % 2})


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_users_model_adds_what_the_features_miss(is_fitted):
    table, model = chessboard(600), DecisionTreeClassifier()
    rows, log = table[["x", "y"]], as_log(table)
    if is_fitted:
        model.fit(rows[["y", "x"]], log["signal"])
        log = log[:20]
    assert np.abs(risks(started(log, model=model), rows[:30]) - table["outcome"][:30]).max() < 0.2
    assert hasattr(model, "classes_") == is_fitted


def test_a_model_that_only_memorises_earns_no_trust():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3))).add_prefix("noise")
    agent = started(noise.join(LOG), model=DecisionTreeClassifier())
    assert np.abs(risks(agent, (-noise[:50]).join(ROWS)) - RISK[:50]).mean() < 0.04


def test_a_pipeline_for_text_gets_the_text_and_is_given_back_on_loading(tmp_path):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    agent, new = started(as_log(messages(200)), model=model), messages(10, seed=1)[["text"]]
    agent.save(tmp_path / "agent.pobe")
    twin = load_agent(tmp_path / "agent.pobe", model=model)
    assert risks(twin, new) == pytest.approx(risks(agent, new))


def test_a_model_that_cannot_serve_is_refused_with_the_cause():
    with pytest.raises(InputError, match="the class 'bad'"):
        started(LOG, model=LogisticRegression().fit([[0], [1]], ["bad", "good"]))
    with pytest.raises(UnfitGameError, match="no labels"):
        make_agent("contextual(model='logistic')", "bernoulli_bandit(arms=2)")
    with pytest.raises(InputError, match="cannot be fitted"):
        started(LOG, model=make_pipeline(LogisticRegression()))


def test_information_is_bought_on_small_cases():
    game, rng = load_game("loan(gain='amount', loss='amount')"), np.random.default_rng(0)
    table = pd.DataFrame({"amount": rng.choice([1, 100], 3000), "x": rng.normal(size=3000)})
    table["outcome"] = (rng.random(3000) < 0.8).astype(int)
    lent = run(game, "contextual", Dataset(game, table)).trajectory[:, 0] == LEND
    assert (table["amount"][lent] == 1).sum() > 5 * (table["amount"][lent] == 100).sum()


@pytest.mark.parametrize(("base", "spent"), [(0, 0.1), (6, 0.0)])
def test_a_budget_goes_to_the_best_cases_if_any_are_worth_it(base, spent):
    game, rng = load_game("loan(gain=1, loss=1, budget={'lend': 0.1})"), np.random.default_rng(0)
    x = rng.normal(size=6000)
    table = pd.DataFrame({"x": x, "outcome": (rng.random(6000) < expit(base + x)).astype(int)})
    lent = (run(game, "contextual", Dataset(game, table)).trajectory[:, 0] == LEND)[3000:]
    assert lent.mean() == pytest.approx(spent, abs=0.02)
    assert base or (x[3000:][lent] < np.quantile(x, 0.15)).mean() > 0.9


def test_a_days_cases_share_the_budget_by_worth():
    game = load_game("loan(gain='amount', loss='3 * amount', budget={'lend': 0.1})")
    agent = started(LOG.assign(amount=np.arange(2000) * 37 % 11 + 1), game)
    today = pd.DataFrame({"income": 250, "home": "own", "amount": np.arange(100) % 50 + 1})
    twin, lent = copy.deepcopy(agent), agent.decide_all(today)["action"] == LEND
    assert 10 <= lent.sum() <= 20
    assert today["amount"][lent].min() >= today["amount"][~lent].max()
    assert (twin.best_actions(today) == LEND).all()
