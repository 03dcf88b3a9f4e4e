import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

from pobe_gym import InputError, load_game, make_opponent, wrappers
from pobe_gym.contexts.kinds import ReadingWarning
from pobe_gym.opponents import Dataset, Synthetic

LOANS = pd.DataFrame(
    {
        "income": [10.5, np.nan, 30, 40],
        "home": ["rent", "own", None, " RENT"],
        "outcome": ["repaid", "default", "default", "repaid"],
    }
)


def env_of(table=LOANS, **arguments):
    return gym.make("pobe/Loan-v0", opponent=Dataset("loan", table, **arguments))


def episode(env, seed=0):
    contexts, outcomes, ended = [env.reset(seed=seed)[0]["context"]], [], False
    while not ended:
        observation, _, _, ended, info = env.step(1)
        assert observation in env.observation_space
        contexts.append(observation["context"])
        outcomes.append(info["outcome"])
    return np.array(contexts[:-1]), outcomes


def test_the_observation_is_the_coming_row_and_the_last_signal():
    env = env_of()
    check_env(env.unwrapped, skip_render_check=True)
    contexts, outcomes = episode(env)
    assert outcomes == [0, 1, 1, 0]
    assert contexts[:, :3].tolist() == [[10.5, 1, 0], [10.5, 0, 1], [30, 0, 0], [40, 1, 0]]
    assert env.reset()[0]["signal"] == 3
    assert env.unwrapped.context == {"income": 10.5, "home": "rent"}
    assert np.asarray(env.unwrapped.context).tolist() == contexts[0].tolist()
    assert env.step(1)[0]["signal"] == env.unwrapped.game.signal_names.index("repaid")


def test_no_observation_depends_on_a_later_row():
    assert np.array_equal(episode(env_of(LOANS[:1]))[0], episode(env_of())[0][:1])


def test_a_shuffle_keeps_rows_whole_and_follows_the_seed():
    table = pd.DataFrame({"x": np.arange(50), "outcome": np.arange(50) % 2})
    env = env_of(table, shuffle=True)
    contexts, outcomes = episode(env, 1)
    assert sorted(contexts[:, 0]) == list(range(50))
    assert (contexts[:, 0] % 2).tolist() == outcomes
    assert episode(env, 1)[1] == outcomes != episode(env, 2)[1]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("game", ["loan", "audit"])
def test_the_vector_environment_plays_as_single_ones_do(game, mode):
    table = LOANS.assign(outcome=[0, 1, 1, 0])
    settings = {"game": game, "opponent": Dataset(game, table)}
    native = gym.make_vec("pobe/PartialMonitoring-v0", 2, autoreset_mode=mode, **settings)
    singles = gym.make_vec(
        "pobe/PartialMonitoring-v0", 2, "sync", {"autoreset_mode": mode}, **settings
    )
    assert native.observation_space == singles.observation_space
    np.testing.assert_equal(native.reset(seed=0)[0], singles.reset(seed=0)[0])
    for actions in np.random.default_rng(0).integers(native.game.n_actions, size=(14, 2)):
        ours, theirs = native.step(actions), singles.step(actions)
        np.testing.assert_equal(ours[:4], theirs[:4])
        np.testing.assert_equal(*(list(one[4].get("final_obs", [])) for one in (ours, theirs)))


def test_the_default_reward_of_a_blind_action_follows_the_context():
    x = np.random.default_rng(0).normal(size=600)
    table = pd.DataFrame({"x": x, "outcome": (x > 0).astype(int)})
    env = gym.make("pobe/Audit-v0", opponent=Dataset("audit", table))
    env.reset(seed=0)
    rewards = np.array([env.step(2 if t < 300 else 0)[1] for t in range(600)])[300:]
    assert rewards[x[300:] < -0.5].min() > -0.5
    assert rewards[x[300:] > 0.5].max() < -4.5


def test_wrappers_leave_the_context():
    env = wrappers.SignalStatistics(wrappers.DelayedSignals(env_of(), 1))
    assert np.array_equal(episode(env)[0], episode(env_of())[0])


def test_bins_are_the_values_at_which_outcomes_begin_or_equal_parts():
    table = pd.DataFrame({"x": 0, "sold": [5, 1, 10, 7, 3, 12]})
    game = load_game("newsvendor(levels=3)")
    assert Dataset(game, table, "sold", bins=[3, 10]).sequence.tolist() == [1, 0, 2, 1, 1, 2]
    assert Dataset(game, table, "sold", bins=3).sequence.tolist() == [1, 0, 2, 1, 0, 2]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("x,outcome\n1,0\n2,\n", "", r"line 3 \(row 2\): the outcome is missing.*estimate"),
        ("x,outcome\n1,0\n2,late\n", "", r"line 3 \(row 2\): unknown outcome 'late'"),
        ("x,y\n1,0\n", "", "no column 'outcome'; the columns are 'x', 'y'"),
        ("x,outcome\n", "", "no rows"),
        ("x,outcome\n1,0\n", "features=['z']", "no column 'z'"),
        ("x,outcome\n1,0\n", "features=['Outcome']", "the hidden outcome"),
        ("x,outcome\n1,0\n2,NA\n", "bins=[1]", r"row 2\): the outcome is missing"),
        ("x,outcome\n1,0\n", "bins=[1, 2]", "1 rising values"),
        ("x,outcome\n1,0\n", "bins=3", "the game has 2 outcomes"),
        ("x,outcome\n1,5\n2,5\n", "bins=2", "too many values are equal"),
    ],
)
def test_a_bad_table_names_its_cause(tmp_path, text, arguments, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=rf"t\.csv: .*{message}"):
        make_opponent(f"dataset(path={str(tmp_path / 't.csv')!r}, {arguments})", load_game("loan"))


@pytest.mark.parametrize(
    "copy",
    [
        lambda y: y,
        lambda y: 7 - 2 * y,
        lambda y: y.map({0: "Good", 1: "Bad"}),
        lambda y: y.map({0: None, 1: "written off"}),
        lambda y: y.mask(y.index % 9 == 0),
        lambda y: y.map({0: "current", 1: "late"}).mask(
            (y == 1) & (y.index % 2 == 0), "charged off"
        ),
        lambda y: y * (100 + y.index),
        lambda y: 2 * y + y.index % 2,
        lambda y: (pd.Timestamp("2024-01-01") + pd.to_timedelta(y.index.to_series(), "D")).where(
            y == 1
        ),
    ],
)
def test_a_copy_of_the_outcome_is_refused_unless_it_is_listed(copy):
    outcome = pd.Series(np.random.default_rng(0).integers(2, size=80))
    table = pd.DataFrame({"x": np.arange(80), "status": copy(outcome), "outcome": outcome})
    with pytest.raises(InputError, match="the column 'status' copies the outcome"):
        Dataset("loan", table)
    assert Dataset("loan", table, features=["status"]).columns.names == ("status",)


@pytest.mark.parametrize(
    "number",
    [
        np.arange(200),
        np.arange(200)[::-1] * 10,
        np.arange(200) // 3,
        np.arange(200) % 150,
        np.where(np.arange(200) % 7, np.arange(200) / 3, np.nan),
        np.random.default_rng(0).integers(1, 500, 200).cumsum(),
        pd.date_range("2024-01-01", periods=200, freq="7h").normalize(),
    ],
)
def test_a_row_number_in_a_grouped_table_shows_nothing_once_shuffled(number):
    table = pd.DataFrame({"n": number, "outcome": np.arange(200) // 150})
    with pytest.warns(ReadingWarning, match="'n': it is ignored"):
        source = Dataset("loan", table, shuffle=True)
    assert np.isnan(source.cells).all()
    assert source.summary == "200 rows: 150 'repaid', 50 'default'. Ignored columns: 'n'."
    assert Dataset("loan", table, shuffle=True, kinds={"n": "number"}).cells[-1, 0] >= 0


def test_a_table_that_is_sorted_by_a_real_feature_keeps_it():
    rng = np.random.default_rng(0)
    income = np.sort(rng.integers(20_000, 90_000, 300))
    table = pd.DataFrame({"income": income, "outcome": income + rng.normal(0, 9000, 300) < 40_000})
    assert Dataset("loan", table, shuffle=True).columns.counters == ()


@pytest.mark.parametrize(
    "answers", [[True, False], [1, 0], ["Yes", "no"], ["TRUE", "FALSE"], [1.0, 0.0]]
)
def test_yes_and_no_need_a_title_or_a_word_from_the_user(answers):
    def read(title, **arguments):
        return Dataset("loan", {"x": [1, 2], title: answers}, title, **arguments).sequence.tolist()

    with pytest.raises(InputError, match=r"title 'paid' does not say .* true='repaid'"):
        read("paid")
    assert read("paid", true="repaid") == read("Repaid") == read("outcome", true="repaid") == [0, 1]
    assert read("bad", true="default") == read("is_default") == [1, 0]
    with pytest.raises(InputError, match="true= must be 'repaid' or 'default'"):
        read("paid", true="yes")


def test_each_row_brings_its_stakes_even_if_they_are_no_feature():
    game = load_game("loan(gain='0.1 * amount', loss='amount')")
    table = LOANS.assign(Amount=["$1,200", "$50", "$7.50", "$0"])
    for arguments in ({}, {"features": ["home"]}, {"kinds": {"amount": "ignored"}}):
        source = Dataset(game, table, shuffle=True, **arguments)
        source.reset(game, np.random.default_rng(0))
        assert (
            source.stakes(4)[:, 0].tolist() == np.array([1200, 50, 7.5, 0])[source.order].tolist()
        )
    for amounts, message in (
        ([1, 2, None, 4], "row 3 .*the stake 'amount' is missing"),
        ([1, "much", 3, 4], "row 2 .*must be a finite number, not 'much'"),
        ([np.inf, 2, 3, 4], "row 1 .*must be a finite number, not inf"),
    ):
        with pytest.raises(InputError, match=message):
            Dataset(game, LOANS.assign(amount=amounts))
    with pytest.raises(InputError, match="rewards depend on 'amount': there is no column"):
        Dataset(game, LOANS)


def test_the_number_that_was_binned_is_a_copy_in_any_unit():
    price = np.random.default_rng(0).random(80)
    with pytest.raises(InputError, match="'cents' copies"):
        Dataset("newsvendor", {"cents": 100 * price, "price": price}, "price", bins=5)


def test_a_table_belongs_to_its_games_outcomes():
    with pytest.raises(InputError, match="read for the outcomes 'repaid', 'default'"):
        gym.make("pobe/Audit-v0", opponent=Dataset("loan", LOANS)).reset()


def test_synthetic_outcomes_follow_the_stated_law():
    source = Synthetic("newsvendor", rows=20_000)
    source.reset(load_game("newsvendor"), np.random.default_rng(0))
    laws, drawn = source.laws(), np.eye(5)[source.outcomes(20_000)]
    for part in (laws < 0.1, (laws > 0.3) & (laws < 0.6), laws > 0.8):
        assert drawn[part].mean() == pytest.approx(laws[part].mean(), abs=0.015)


def test_the_games_take_their_costs():
    assert load_game("loan(gain=2, loss=7)").rewards.tolist() == [[0, 0], [2, -7]]
    audit = load_game("audit(cost=1, missed=8, wronged=3)")
    assert audit.rewards.tolist() == [[0, -8], [-3, 0], [-1, -1]]
    shop = load_game("newsvendor(levels=3, price=5, cost=2)")
    assert shop.rewards.tolist() == [[0, 0, 0], [-2, 3, 3], [-4, 1, 6]]
    assert shop.signals.argmax(axis=2).tolist() == [[0, 0, 0], [0, 1, 1], [0, 1, 2]]
