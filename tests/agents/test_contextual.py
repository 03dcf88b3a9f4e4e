import copy

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from pobe_agents import AGENTS, compare, evaluate, load_agent, make_agent, run
from pobe_gym import Game, InputError, UnfitGameError, load_game
from pobe_gym.opponents import Dataset

READERS = ["contextual", "cbpside", "randcbpside", "greedy", "explore_then_commit(explore=40)"]
LOAN, AUDIT = load_game("loan(gain=1, loss=1)"), load_game("audit")


def applicants(rows=600, seed=0):
    """A table with words and gaps, and its true chances of default."""
    rng = np.random.default_rng(seed)
    income, home = rng.normal(size=rows), rng.choice(["rent", "own", "other"], rows)
    chances = 1 / (1 + np.exp(2 * income - 2 * (home == "rent") + 1))
    table = pd.DataFrame({"income": (150 + 40 * income).round(1), "home": home})
    table["age"] = np.where(rng.random(rows) < 0.1, np.nan, rng.integers(20, 70, rows))
    return table.assign(outcome=(rng.random(rows) < chances).astype(int)), chances


TABLE = applicants()[0]
ROWS = TABLE.drop(columns="outcome").to_dict("records")


def actions(table, agent="contextual", game=LOAN, **settings):
    return run(game, agent, Dataset(game, table), **settings).trajectory[:, 0].tolist()


def loss(game, columns, outcome, agent="contextual", last=1000):
    table = pd.DataFrame(columns).assign(outcome=np.asarray(outcome, dtype=int))
    played = run(game, agent, Dataset(game, table, features=list(table)[:-1])).trajectory[-last:]
    regrets = game.rewards.max(axis=0) - game.rewards
    return regrets[played[:, 0], played[:, 1]].mean()


def by_hand(agent, rows, outcomes, delay=0):
    played = []
    for t, row in enumerate(rows):
        played.append(agent.act(row))
        if t >= delay:
            action = played[t - delay]
            agent.observe(action, int(agent.game.signals[action, outcomes[t - delay]].argmax()))
    return played


@pytest.mark.parametrize("delay", [0, 30])
@pytest.mark.parametrize("name", READERS)
def test_a_run_is_what_act_gives_row_by_row(name, delay):
    played = by_hand(make_agent(name, LOAN, 0), ROWS, TABLE["outcome"], delay)
    assert played == actions(TABLE, name, delay=delay)


def test_a_row_may_be_a_series_an_array_or_text():
    rows = TABLE.drop(columns="outcome")[:200]
    as_text = [{key.upper(): str(row[key]) for key in reversed(row)} for row in ROWS[:200]]
    for given in ([row for _, row in rows.iterrows()], rows.to_numpy(), as_text):
        played = by_hand(make_agent("contextual", LOAN), given, TABLE["outcome"])
        assert played == actions(TABLE)[:200]


@pytest.mark.parametrize(
    "changed",
    [
        TABLE[["outcome", "age", "home", "income"]],
        TABLE.assign(branch="north", rate=3.5, note=None),
        TABLE.assign(name=[f"c{i * 7919 % 601}" for i in range(600)]),
        TABLE.assign(customer_id=np.arange(600) * 7919 % 601, number=np.arange(600)),
        TABLE.assign(time=1.7e12 + 1000 * np.arange(600)),
        TABLE.assign(day=pd.date_range("2024-01-01", periods=600)),
        *(
            TABLE.assign(day=pd.date_range("2024-01-01", periods=600, freq="h").strftime(form))
            for form in ("%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y")
        ),
        TABLE.assign(income=TABLE["income"] * 1e6 + 1e12),
        TABLE.assign(age=TABLE["age"].astype(object).fillna("n/a")),
        TABLE.astype({"home": "category", "age": "Int64", "outcome": bool}),
    ],
)
def test_an_ordinary_table_plays_as_the_clean_one(changed):
    assert actions(changed) == actions(TABLE)


def test_a_file_with_semicolons_and_decimal_commas(tmp_path):
    TABLE.to_csv(tmp_path / "loans.csv", sep=";", decimal=",")
    assert actions(tmp_path / "loans.csv") == actions(TABLE)


@pytest.mark.parametrize("name", [*READERS, "contextual_full"])
def test_no_action_depends_on_a_later_row(name):
    later = applicants(300, seed=1)[0].assign(home="boat", income=lambda t: 1e6 * t["income"])
    changed = pd.concat([TABLE[:300], later])
    changed.iloc[299, -1] = 1 - changed.iloc[299, -1]
    assert actions(changed, name)[:300] == actions(TABLE, name)[:300]


@pytest.mark.parametrize("name", [*READERS, "contextual_full"])
def test_no_action_depends_on_a_hidden_outcome(name):
    agent = f"{name}(scale=0.05)" if "cbp" in name else name
    played = actions(TABLE, agent)
    refused = np.array(played) == 0
    assert refused.sum() > 50
    flipped = TABLE.assign(outcome=TABLE["outcome"] ^ refused)
    assert (actions(flipped, agent) == played) == (name != "contextual_full")


@pytest.mark.parametrize("game", ["loan", "audit", "newsvendor", "bernoulli_bandit(arms=2)"])
def test_it_nears_the_best_policy_of_a_known_law(game):
    regrets = {
        agent: run(game, agent, "synthetic(rows=4000)").scores(False)["pseudo_regret"][-1]
        for agent in ("contextual", "uniform")
    }
    assert 0 < regrets["contextual"] < 0.15 * regrets["uniform"]


def test_pseudo_regret_of_a_fixed_action():
    opponent = gym.make("pobe/Loan-v0", opponent="synthetic(rows=50)").unwrapped.opponent
    history = run("loan", "fixed(p=[1, 0])", opponent)
    opponent.reset(load_game("loan"), np.random.default_rng(0))
    missed = np.maximum(opponent.laws() @ [1, -3], 0).sum()
    assert history.scores()["pseudo_regret"][-1] == pytest.approx(missed)


@pytest.mark.parametrize("name", ["cbpside(scale=0.05)", "randcbpside", *READERS[3:]])
def test_the_rivals_beat_every_constant_action(name):
    table = applicants(2000)[0]
    assert run(LOAN, name, Dataset(LOAN, table)).scores()["bayes_regret"][-1] < -150


def test_it_follows_a_curved_border():
    x = np.random.default_rng(0).normal(size=(4000, 3))
    assert loss(LOAN, x, np.abs(x[:, 0]) > 0.7) < 0.05


def test_it_follows_a_law_that_turns_round():
    x = np.random.default_rng(0).normal(size=(5000, 3))
    assert loss(LOAN, x, (x[:, 0] > 0) == (np.arange(5000) < 2500)) < 0.1


def test_it_notices_a_change_while_its_best_action_is_blind():
    x = np.random.default_rng(0).normal(size=(6000, 2))
    assert loss(LOAN, x, np.arange(6000) < 3000) < 0.05


def test_it_learns_a_category_that_is_first_met_late():
    home = np.random.default_rng(0).choice(["a", "b", "late"], 4000)
    home[:2000][home[:2000] == "late"] = "a"
    assert loss(LOAN, {"home": home}, home != "a") == 0


def test_outcomes_need_not_be_in_order():
    x = np.random.default_rng(0).normal(size=(4000, 4))
    guesses = np.eye(4, dtype=int)
    assert loss(Game.from_feedback(guesses, guesses), x, x.argmax(axis=1)) < 0.08


def test_the_unit_of_reward_and_a_ruinous_action_change_nothing():
    cells = [["n", "n"], ["r", "d"], ["n", "n"]]
    game = Game.from_feedback(cells, [[7, 7], [7.25, 6.75], [-1e9, -1e9]])
    assert actions(TABLE, game=game) == actions(TABLE)


def test_a_log_teaches_beliefs_and_which_columns_matter():
    table, chances = applicants(3000)
    log = table.assign(action="lend", signal=np.array(LOAN.outcome_names)[table["outcome"]])
    agent = make_agent("contextual", LOAN)
    agent.warm_start(log)
    assert (agent.columns, agent.decisions) == (("income", "home", "age"), 0)
    rows = table[list(agent.columns)][:200].to_dict("records")
    believed = [agent.probabilities(row)["default"] for row in rows]
    assert np.abs(believed - chances[:200]).mean() < 0.04
    shares = agent.importance()
    assert list(shares) == ["income", "home", "age"]
    assert shares["age"] < 0.02
    assert sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize("name", [*READERS, "greedy(model='forest(n_estimators=3)')"])
def test_a_saved_agent_keeps_its_columns_and_open_rows(name, tmp_path):
    agent = make_agent(name, LOAN, 0)
    by_hand(agent, ROWS[:300], TABLE["outcome"], delay=20)
    agent.save(tmp_path / "agent.pobe")
    twin, rest = load_agent(tmp_path / "agent.pobe"), TABLE["outcome"].tolist()[300:]
    assert twin.columns == ("income", "home", "age")
    assert by_hand(twin, ROWS[300:], rest) == by_hand(agent, ROWS[300:], rest)


def test_questions_and_bad_rows_change_nothing():
    agent = make_agent("contextual", LOAN)
    by_hand(agent, ROWS[:100], TABLE["outcome"])
    decision = agent.decide({"income": 250})
    twin = copy.deepcopy(agent)
    agent.probabilities(ROWS[5]), agent.importance()
    for row, message in [
        ({"incme": 1}, "unknown column 'incme'"),
        ([1, 2], "has 2 values"),
        (None, "needs a context"),
        ({"context": [1], "signal": 0}, "not the whole observation"),
        (TABLE, "one row"),
    ]:
        with pytest.raises(InputError, match=message):
            agent.act(row)
    for one in (agent, twin):
        one.learn(decision.id, "default")
    assert agent.probabilities(ROWS[0]) == twin.probabilities(ROWS[0])


def test_agents_without_a_context_play_the_same_stream():
    outcomes = f"replay(outcomes={TABLE['outcome'].tolist()})"
    plain = run(LOAN, "feedexp3", outcomes, trajectory=True).trajectory[:, 0].tolist()
    assert actions(TABLE, "feedexp3") == plain
    assert by_hand(make_agent("feedexp3", LOAN, 0), ROWS, TABLE["outcome"]) == plain


def test_a_dataframe_is_an_opponent_as_it_is():
    earned = run(LOAN, "contextual", Dataset(LOAN, TABLE)).scores()["avg_reward"][-1]
    results = compare([LOAN], ["contextual"], TABLE, seeds=1, jobs=1)
    assert results.ranking["avg_reward"].tolist() == [earned]
    assert gym.make("pobe/Loan-v0", opponent=TABLE).reset()[0]["context"][0] == TABLE["income"][0]


def test_a_pretrained_model_reads_the_context_only_if_it_was_trained_on_one():
    def earned(**training):
        agent = AGENTS["ppo"](LOAN, 0, pretrain=30_000, **training)
        return run(LOAN, agent, "synthetic(features=2, rows=1000)").scores()["bayes_regret"][-1]

    assert earned(train_opponent="synthetic(features=2, rows=1000)") < -100 < earned()


def test_a_users_agent_is_given_each_row():
    class Rule:
        def __init__(self, game, seed=None):
            pass

        def act(self, context):
            assert context.keys() == {"income", "home", "age"}
            return int(context["home"] == "own")

        def observe(self, action, signal):
            pass

    lent = TABLE["home"] == "own"
    assert actions(TABLE, Rule) == lent.tolist()
    env = gym.make("pobe/Loan-v0", gain=1, loss=1, opponent=Dataset(LOAN, TABLE))
    earned = (lent * (1 - 2 * TABLE["outcome"])).mean()
    assert evaluate(Rule, env, episodes=2).avg_reward == pytest.approx(earned)


def test_any_classifier_serves_where_an_action_shows_the_outcome():
    given = AGENTS["greedy"](AUDIT, 0, model=LogisticRegression(C=0.01))
    named = "greedy(model='sklearn.linear_model:LogisticRegression(C=0.01)')"
    assert actions(TABLE, given, AUDIT) == actions(TABLE, named, AUDIT)
    assert actions(TABLE, named, AUDIT) != actions(TABLE, "greedy", AUDIT)
    with pytest.raises(UnfitGameError, match="always shows the outcome"):
        make_agent("greedy", "dynamic_pricing")
