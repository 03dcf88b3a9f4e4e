import pytest

from pobe_agents import compare, load_results, make_agent, read_experiment, run
from pobe_gym import Game, InputError, load_game

QUICK = {"horizon": 50, "seeds": 3, "jobs": 1, "report": False}
FAMILY = "random(actions=3, outcomes=3)"


def names(results):
    return sorted({*results.table[["game", "opponent", "agent"]].itertuples(False, None)})


def test_labels_rename_the_runs_and_change_nothing_else(tmp_path):
    plain = compare("treatment", ["uniform", "fixed(p=[1, 0])"], "reactive", **QUICK)
    agents = ["uniform", {"first": "fixed(p=[1, 0])"}]
    compare({"T": "treatment"}, agents, {"R": "reactive"}, out=tmp_path, **QUICK)
    stored = load_results(tmp_path)
    assert names(stored) == [("T", "R", "first"), ("T", "R", "uniform")]
    assert stored.table.pobe_regret.tolist() == plain.table.pobe_regret.tolist()
    assert stored.record["specs"]["agent"] == {"first": "fixed(p=[1, 0])"}


def test_a_dict_of_a_games_keys_is_still_a_game():
    keys = {"name": "coin", "rewards": [[1, 0], [0, 1]], "signals": [["h", "t"], ["h", "t"]]}
    cases = [(keys, "coin_flip"), ({"again": keys}, {"nature": "stationary"})]
    assert names(compare(cases=cases, agents="uniform", **QUICK)) == [
        ("again", "nature", "uniform"),
        ("coin", "coin_flip", "uniform"),
    ]


def test_each_game_gets_the_default_opponents_that_suit_it():
    results = compare(["treatment", "bernoulli_bandit"], "uniform", **QUICK)
    assert [case.opponent for case in results.cases[::3]] == ["stationary", "independent"]


def test_long_specs_get_short_labels_that_tell_them_apart():
    specs = [f"replay(outcomes={[0] * 5000 + [last]})" for last in (0, 1)]
    results = compare("treatment", "uniform", specs, **QUICK)
    assert [len(case.opponent) for case in results.cases] == [17, 17]
    assert list(results.record["specs"]["opponent"].values()) == specs


def test_labels_in_an_experiment_file(tmp_path):
    (tmp_path / "my game.toml").write_text("rewards = [[1, 0], [0, 1]]\nsignals = [[0, 1], [0, 1]]")
    (tmp_path / "grid.toml").write_text("""
games = [{ spec = "my game.toml", label = "mine" }]
opponents = [{ spec = "switching", label = "every", sweep = { period = [2, 5] } }]
agents = "uniform"
""")
    assert names(compare(**read_experiment(tmp_path / "grid.toml"), **QUICK)) == [
        ("mine", f"every(period={period})", "uniform") for period in (2, 5)
    ]


def test_each_seed_plays_its_own_game_and_the_folder_keeps_it(tmp_path):
    grid = QUICK | {"redraw": True, "out": tmp_path}
    compare(FAMILY, "maximin", "reactive", **grid | {"seeds": [2]})
    (first,) = tmp_path.glob("jobs/*")
    written = first.stat().st_mtime_ns
    compare(FAMILY, "maximin", "reactive", **grid)
    assert first.stat().st_mtime_ns == written
    stored = load_results(tmp_path)
    for seed in range(3):
        game = load_game(f"random(actions=3, outcomes=3, seed={seed})")
        agent, offset = make_agent("maximin", game, seed), stored.cases[0].seed_offset
        expected = run(game, agent, "reactive", 50, offset + seed).scores()["pobe_regret"]
        assert stored.table.query(f"seed == {seed}").pobe_regret.tolist() == expected.tolist()
        assert stored.game_of(FAMILY, seed) == game


def test_a_changed_game_of_one_seed_is_not_taken_from_the_folder(tmp_path):
    def family(second):
        return [[Game([[reward, reward]], [[[1], [1]]]) for reward in (1, second)]]

    grid = QUICK | {"redraw": True, "out": tmp_path}
    rewards = compare(family(2), "uniform", "stationary", **grid).table.groupby("seed").avg_reward
    assert rewards.last().tolist() == [1, 2, 1]
    with pytest.raises(InputError, match="seed 1"):
        compare(family(3), "uniform", "stationary", **grid)


def test_an_agent_that_does_not_fit_one_drawn_game_plays_none():
    hopeless = Game([[1, 0], [0, 1]], [[[0.2, 0.3, 0.5]] * 2] * 2)
    results = compare(
        [["treatment", hopeless]], ["cbp", "uniform"], "coin_flip", redraw=True, **QUICK
    )
    assert list(results.ranking.agent) == ["uniform"]
    assert "seed 1" in results.skipped.reason[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"agents": [{"a": "uniform"}, {"a": "maximin"}]}, "two agents have the label 'a'"),
        ({"agents": {3: "uniform"}}, "a label must be some text"),
        ({"opponents": {}}, "opponents is empty"),
        ({"redraw": "yes"}, "redraw must be true or false"),
        ({"redraw": True}, "a seed argument"),
        ({"redraw": True, "games": "random(seed=1)"}, "leave out seed"),
        ({"redraw": True, "games": [load_game("routing")]}, "is one game"),
        ({"delay": {"absent": 3}}, "absent"),
    ],
)
def test_bad_arguments_name_their_cause(changes, message):
    with pytest.raises(InputError, match=message):
        compare(**{"games": "treatment", "agents": "uniform"} | QUICK | changes)
