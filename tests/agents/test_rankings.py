"""Rankings, summaries, plots and tables, against pandas and SciPy on the raw result table."""

import html
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

from pobe_agents import JobsFailedError, compare, load_results, print_ranking, run
from pobe_agents.engine.timing import Timing
from pobe_agents.experiments import jobs
from pobe_agents.report.number_format import number
from pobe_agents.report.terminal import print_summary
from pobe_agents.scoring.statistics import exponent_interval, growth_exponent
from pobe_gym import Game, InputError, load_game
from pobe_gym.inputs.specs import Spec
from pobe_gym.opponents import Dataset

MIXES = ["fixed(p=[1, 0])", "fixed(p=[0.6, 0.4])", "uniform"]
SWEEP = [f"fixed(p=[{k / 19:.6f}, {1 - k / 19:.6f}])" for k in range(20)]


class Stepped:
    def __init__(self, game, seed=None):
        self.seed = seed

    def act(self):
        return 0

    def observe(self, action, signal): ...


class Looping:
    """The same play as `Stepped`, but counted among the RL baselines."""

    def __init__(self, game, seed=None): ...

    def play_episode(self, env, horizon):
        for _ in range(horizon):
            env.step(0)


class Threshold(Stepped):
    def act(self, context):
        return int(context["size"] > 0.4)


@pytest.fixture(scope="module")
def results():
    games = ["treatment", "apple_tasting"]
    return compare(games, MIXES, ["stationary"], horizon=200, seeds=15, jobs=1)


@pytest.fixture(scope="module")
def crowd():
    opponents = [f"stationary(q=[{q}, {1 - q}])" for q in (0.25, 0.5, 0.75)]
    return compare(["treatment"], SWEEP, opponents, horizon=100, seeds=2, jobs=1)


@pytest.fixture(autouse=True)
def eighty_columns_and_no_open_figures(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    yield
    pyplot.close("all")


def finals(results, metric):
    last = results.table.query("t == t.max()")
    return last.pivot(index=["game", "seed"], columns="agent", values=metric)


def test_twins_tie_everywhere_although_one_ran_fewer_seeds(tmp_path, capsys):
    grid = {"horizon": 100, "seeds": 10, "rl_seeds": 3, "jobs": 1, "out": tmp_path}
    results = compare(["treatment"], [Stepped, Looping, "uniform"], ["stationary"], **grid)
    regrets = finals(results, "pobe_regret")
    expected = regrets.dropna().mean()
    assert regrets.Stepped.mean() != pytest.approx(expected.Stepped)
    ranking = results.ranking.set_index("agent")
    assert ranking.pobe_regret.to_dict() == pytest.approx(expected.to_dict())
    assert ranking["rank"].Stepped == ranking["rank"].Looping
    assert set(ranking.seeds) == set(results.summary().seeds) == {3}
    ends = {line.get_label(): line.get_ydata()[-1] for line in results.plot().lines}
    assert ends == pytest.approx(expected.to_dict())
    assert set(results.only(agents=["Stepped", "uniform"]).ranking.seeds) == {10}
    print_ranking(results)
    everyone, note = capsys.readouterr().out.split("\n\n")
    assert ("on 3 seeds" in everyone, "Looping ran 3 of the 10 seeds" in note) == (True, True)
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<img"), page.count(" (10)</td>")) == (1, 2)
    latex = (tmp_path / "tables/01-treatment-stationary.tex").read_text()
    for text in (everyone, latex):
        assert len(set(re.findall(r"(?:Stepped|Looping)[ &]+(\S+)", text))) == 1


def test_agents_with_no_seed_in_common_are_not_compared(tmp_path, capsys):
    class Even(Stepped):
        def act(self):
            return -(self.seed % 2)

    class Odd(Stepped):
        def act(self):
            return self.seed % 2 - 1

    with pytest.raises(JobsFailedError):
        compare(["treatment"], [Even, Odd], ["stationary"], horizon=5, seeds=3, out=tmp_path)
    print_ranking(stored := load_results(tmp_path))
    assert stored.ranking[["agent", "seeds"]].values.tolist() == [["Even", 2]]
    assert "Odd is not ranked" in capsys.readouterr().out


def test_intervals_agree_with_scipy(results):
    last = finals(results, "pobe_regret").loc["treatment"]
    row = results.ranking.query("game == 'treatment' and agent == 'uniform'").iloc[0]
    alone = stats.ttest_1samp(last.uniform, 0)
    assert (row.low, row.high) == pytest.approx(alone.confidence_interval())
    gap = results.difference(MIXES[0], "uniform").iloc[0]
    paired = stats.ttest_rel(last[MIXES[0]], last.uniform)
    assert gap.difference == pytest.approx((last[MIXES[0]] - last.uniform).mean())
    assert (gap.low, gap.high) == pytest.approx(paired.confidence_interval())
    t = np.logspace(0, 6, 49)
    assert growth_exponent(t, 3 * t**0.6) == pytest.approx(0.6)
    assert np.isnan(growth_exponent(t, 1e5 - t))


@pytest.mark.parametrize(("metric", "sign"), [("pseudo_regret", 1), ("avg_reward", -1)])
@pytest.mark.parametrize("pool", [False, True, "games"])
def test_the_summary(results, metric, sign, pool):
    last = finals(results, metric)
    last = last if pool else last.loc["apple_tasting"]
    rows = results.summary(metric, pool=pool).query("game != 'treatment'").set_index("agent")
    best = (sign * last.mean()).idxmin()
    assert rows.index[0] == best
    for statistic in ("mean", "std", "median"):
        assert rows[statistic].to_dict() == pytest.approx(last.agg(statistic).to_dict())
    wins = (sign * last).round(9).rank(axis=1, method="min").eq(1).sum()
    assert rows.wins.to_dict() == wins.to_dict()
    tests = {a: stats.ttest_rel(last[a], last[best]).pvalue for a in MIXES if a != best}
    assert rows.p_value.to_dict() == pytest.approx(tests | {best: 1})


def test_exponents_have_bootstrap_intervals():
    t, rng, covered = np.logspace(0, 4, 33), np.random.default_rng(0), []
    for _ in range(200):  # Each run's slope is random, and the mean curve is t^0.6.
        tilts = rng.uniform(-0.8, 0.8, (8, 1)) * np.linspace(0, 1, 33)
        _, low, high = exponent_interval(t, t**0.6 * (1 + tilts))
        covered.append(low < 0.6 < high)
    assert 0.9 < np.mean(covered) < 0.995
    opponent = "stationary(q=[0.9, 0.1])"
    results = compare("treatment", MIXES, opponent, horizon=3000, seeds=6, jobs=1)
    rows = results.exponents("pseudo_regret").set_index("agent")
    assert list(rows) == ["game", "opponent", "exponent", "low", "high", "p"]
    assert rows.low["uniform"] < rows.exponent["uniform"] < rows.high["uniform"]
    assert rows.exponent["uniform"] == pytest.approx(1, abs=0.05)
    assert rows.loc[MIXES[0], ["exponent", "low", "high"]].isna().all()


def test_a_swept_argument_is_a_column_and_an_axis(tmp_path):
    games = [f"costly_pennies(cost={cost})" for cost in (2, 0.5, 1)]
    agents = ["fixed(p=[0, 0, 1])", "uniform"]
    results = compare(games, agents, "stationary", horizon=9, seeds=2, out=tmp_path, report=False)
    for table in (results.table, results.ranking, pd.read_csv(tmp_path / "results.csv")):
        looking = table[table.agent == agents[0]]
        assert (looking.cost == -looking.avg_reward).all()
    lines = {line.get_label(): line for line in results.plot("avg_reward", x="cost").lines}
    assert list(lines) == agents
    assert lines[agents[0]].get_xydata().tolist() == [[0.5, -0.5], [1, -1], [2, -2]]
    with pytest.raises(InputError, match="valid: cost"):
        results.plot(x="price")
    seeded = compare([f"random(seed={seed})" for seed in (4, 7)], "uniform", horizon=5, seeds=1)
    assert (set(seeded.table.game_seed), set(seeded.table.seed)) == ({4, 7}, {0})


def test_the_ranking_shows_pseudo_regret_only_where_it_is_defined(capsys):
    for opponent, is_shown in (("stationary(q=[0, 1, 0])", True), ("switching", False)):
        print_ranking(compare("routing", "fixed(p=[1, 0, 0])", opponent, horizon=50, seeds=2))
        heading, _, row = capsys.readouterr().out.splitlines()[1:4]
        assert ("pseudo-regret" in heading) == is_shown
        assert (row.split()[-2] == "50") == is_shown


def test_a_back_test_comes_under_its_counts_of_outcomes(tmp_path, capsys):
    opponent = f"replay(outcomes={['good'] * 7 + ['rotten'] * 2})"
    print_summary(compare("apple_tasting", "uniform", opponent, seeds=2, out=tmp_path))
    page = html.unescape((tmp_path / "report.html").read_text())
    for text in (capsys.readouterr().out, page):
        assert text.index("2 'rotten', 7 'good'") < text.index("behind the first")


def test_a_pool_leaves_out_an_agent_that_skipped_a_case():
    results = compare(["treatment", "routing"], MIXES, ["switching"], horizon=5, seeds=2)
    assert results.summary(pool=True)[["agent", "seeds"]].values.tolist() == [["uniform", 4]]
    with pytest.raises(InputError, match="unknown metric"):
        results.summary("regret")
    with pytest.raises(InputError, match="choose game= and opponent="):
        results.plot()


def test_twenty_agents_can_be_told_apart_in_a_column(crowd):
    axes = crowd.plot("pseudo_regret", {SWEEP[0]: "never"}, opponent=crowd.cases[0].opponent)
    assert len({line.get_color() for line in axes.lines}) == 20
    assert len({(line.get_linestyle(), line.get_marker()) for line in axes.lines}) == 20
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("round", "pseudo-regret")
    assert [text.get_text() for text in axes.get_legend().texts] == ["never", *SWEEP[1:]]
    axes.figure.canvas.draw()
    legend, page = axes.get_legend().get_window_extent(), axes.figure.bbox
    assert axes.figure.get_figwidth() < 3.5
    assert page.x0 <= legend.x0 < legend.x1 <= page.x1
    assert page.y0 <= legend.y0 < legend.y1 <= axes.xaxis.label.get_window_extent().y0


def test_actions_are_drawn_in_their_shares_on_given_axes(results):
    given = pyplot.figure().add_subplot()
    only = results.only(games="treatment", agents=MIXES[1])
    assert only.plot("actions", ax=given) is given
    counts = only.actions.pivot_table("count", "t", "action", "sum").diff().iloc[-1]
    ends = [p.vertices[p.vertices[:, 0] == 200, 1] for p in given.collections[0].get_paths()]
    heights = np.array([*map(np.ptp, ends)])
    assert heights / heights.sum() == pytest.approx((counts / counts.sum()).tolist())


def test_one_latex_table_holds_every_case_and_agent(crowd):
    latex = crowd.latex("avg_reward", labels={SWEEP[0]: "50%_of"})
    assert (latex.count(r"\begin{"), latex.count(r"$\pm$")) == (1, 60)
    assert max(line.count("&") for line in latex.splitlines()) <= 4
    assert r"50\%\_of" in latex


@pytest.mark.parametrize(
    ("q", "seeds", "bold"), [([0.9, 0.1], 8, 1), ([0.5, 0.5], 8, 0), ([0.9, 0.1], 1, 0)]
)
def test_only_a_lead_that_the_interval_supports_is_bold(q, seeds, bold, tmp_path):
    opponent = f"stationary(q={q})"
    results = compare("treatment", MIXES, opponent, horizon=200, seeds=seeds, jobs=1, out=tmp_path)
    if seeds > 1:
        assert (results.summary().p_value[1:] < 0.05).all() == bold
    assert results.latex().count(r"\textbf") == bold
    assert (tmp_path / "report.html").read_text().count('class="best"') == bold


def test_the_time_per_round_leaves_out_compiling(monkeypatch):
    clock = SimpleNamespace(all=0.0, compiling=0.0)

    class Compiling(Stepped):
        def act(self):
            first = clock.all == 0
            clock.all, clock.compiling = clock.all + 1 + 20 * first, clock.compiling + 20 * first
            return 0

    monkeypatch.setattr(jobs, "time", SimpleNamespace(thread_time=lambda: clock.all))
    monkeypatch.setattr(jobs, "compile_seconds", lambda: clock.compiling)
    game = load_game("treatment")
    contest = jobs.Contest(game, "stationary", Compiling, Spec("it", {}), 10, False, 0, Timing())
    assert jobs.execute(contest, 0)["seconds"] == 10


def test_a_table_is_ranked_by_reward_beside_its_references(tmp_path, capsys):
    sizes = np.random.default_rng(0).normal(size=400)
    table = pd.DataFrame({"size": sizes, "state": np.where(sizes > 0.5, "rotten", "good")})
    game = load_game("apple_tasting")
    grid = {"seeds": 2, "jobs": 2, "out": tmp_path, "agents": ["uniform", Threshold]}
    compare([game], opponents=[Dataset(game, table, "state")], **grid)
    print_ranking(results := load_results(tmp_path))
    informed = run(game, "contextual_full", Dataset(game, table, "state")).scores()["avg_reward"]
    first = results.ranking.iloc[0]
    assert first.agent == "Threshold"
    right = np.mean((sizes > 0.4) == (sizes > 0.5))
    assert (first.avg_reward, first.low) == pytest.approx((right - 1, right - 1))
    assert first.best_constant_reward == pytest.approx(-np.mean(sizes > 0.5))
    assert first.full_information_reward == pytest.approx(informed[-1])
    assert set(results.table.agent) == set(results.summary().agent) == {"uniform", "Threshold"}
    references = {"constant action": first.best_constant_reward, "every outcome": informed[-1]}
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text()):
        for label, reward in references.items():
            shown = re.search(rf"{label}\D*?(-0\.\d+)", text)[1]
            assert float(shown) == pytest.approx(reward, abs=5e-4)
    assert len(results.plot().lines) == 4
    compare([game], opponents=[Dataset(game, table.copy(), "state")], report=False, **grid)
    table.loc[399, "size"] += 1e-9
    with pytest.raises(InputError, match="another experiment"):
        compare([game], opponents=[Dataset(game, table, "state")], **grid)


def test_long_names_are_not_folded(capsys):
    name = "fixed(p=[0.123456789012345, 0.876543210987655])"
    print_ranking(compare(["treatment"], [name, "uniform"], ["switching"], horizon=9, seeds=2))
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    assert sum(name in line for line in lines) == 1


@pytest.mark.parametrize("signals", [2, 3])
def test_large_rewards_can_be_told_apart(tmp_path, capsys, signals):
    game = Game(1e5 + np.array([[0.4, 0.1], [0.2, 0.3]]), np.tile(np.eye(2, signals), (2, 1, 1)))
    agents, opponent = ["fixed(p=[1, 0])", "fixed(p=[0, 1])"], "stationary(q=[1, 0])"
    print_ranking(compare([game], agents, [opponent], horizon=40, seeds=2, out=tmp_path))
    printed = capsys.readouterr().out
    assert re.findall(r"100,000\S*", printed) == ["100,000.4000", "100,000.2000"]
    assert "e-" not in printed
    (picture,) = tmp_path.glob("figures/*.svg")
    texts = {text.strip() for text in ElementTree.parse(picture).getroot().itertext()}
    assert {"100,000.2", "100,000.3"} <= texts
    assert not [text for text in texts if re.search(r"\de\+?0?5", text)]


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((0.12345,), "0.123"),
        ((1234.5678,), "1,235"),
        ((-0.0,), "0"),
        ((np.nan,), "–"),
        ((100_000.4321, 4, 0.01), "100,000.43"),
        ((-1e9 + 0.25, 3, 0.05), "-999,999,999.75"),
        ((99.99,), "100"),
    ],
)
def test_numbers(arguments, text):
    assert number(*arguments) == text
