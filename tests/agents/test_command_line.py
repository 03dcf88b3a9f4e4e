import base64
import csv
import io
import itertools
import json
import re
import sys
from xml.etree import ElementTree

import pytest

from pobe_agents import AGENTS, compare, load_results, print_ranking
from pobe_agents.cli import main
from pobe_gym import Game, load_game
from pobe_gym.games import GAMES
from pobe_gym.opponents import OPPONENTS

AWKWARD = '=<script>x</script> $\\frac{$ [/red] 100%_& ../"天\x1b[2J'


@pytest.fixture
def pobe(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, and gives its exit status or message, and its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["pobe", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, capsys.readouterr().out

    return call


def test_the_default_comparison(pobe, tmp_path):
    status, printed = pobe("compare", "--horizon", "100", "--seeds", "4", "--jobs", "1")
    assert status == 0
    (folder,) = tmp_path.glob("runs/*")
    with (folder / "results.csv").open() as file:
        played = {(row["game"], row["opponent"], row["agent"]) for row in csv.DictReader(file)}
    agents = "certificate", "algorithm1", "uniform", "ppo"
    opponents = "stationary", "switching", "coin_flip"
    assert played == {*itertools.product(("routing", "treatment"), opponents, agents)}
    lines, page = printed.splitlines(), (folder / "report.html").read_text()
    assert (len(lines) <= 24, max(map(len, lines)) <= 80) == (True, True)
    assert sum(line.startswith(("routing ", "treatment ")) for line in lines) == 6
    assert re.search(r"has the best mean in \d of the 6 cases", printed)
    assert (page.count('src="data:'), page.count("src="), page.count("://")) == (6, 6, 0)
    assert all((folder / link).is_file() for link in re.findall(r'href="([^#"]+)"', page))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "--game", "absent.toml"], "absent.toml: cannot read the file"),
        (["compare", "--horizon", "ten"], "--horizon must be a finite number"),
        (["compare", "--game", "routing", "--agent", "cbp"], "no agent can play"),
        (["compare", "absent.toml"], "absent.toml: cannot read"),
        (["report", "."], "holds no results"),
        (["analyze", "bernoulli_bandit(arms=40)"], "at most 12"),
        (["analyze", "dynamic_pricing", "--plot", "cells.png"], "two or three outcomes"),
        (["train", "--agent", "cbp"], "unknown RL agent"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(pobe, tmp_path, arguments, message):
    status, _ = pobe(*arguments)
    assert re.fullmatch(rf"Error: .*{message}.*", status)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["cp1252", "cp932", "ascii"])
def test_a_console_with_a_small_code_page(pobe, monkeypatch, tmp_path, encoding):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), encoding))
    (tmp_path / "é天.json").write_text(json.dumps(load_game("treatment").to_dict()))
    grid = ["--game", "é天.json", "--agent", "uniform", "--horizon", "5", "--seeds", "1"]
    print_ranking(compare(["é天.json"], ["uniform"], horizon=5, seeds=1))
    for call in (["list"], ["analyze", "routing"], ["compare", *grid, "--no-report"], ["--help"]):
        assert pobe(*call)[0] == 0
    sys.stdout.flush()
    printed = " ".join(written.getvalue().decode(encoding).split())
    assert printed.count(".json against coin_flip") == 2
    assert ("order √T" if encoding == "cp932" else "order sqrt T") in printed


def test_options_beside_a_file_start_from_the_working_folder(pobe, tmp_path):
    (tmp_path / "study").mkdir()
    for folder, reward, day in ((tmp_path, 1, 0), (tmp_path / "study", 2, 1)):
        game = Game([[reward, -reward]], [[[1], [1]]])
        (folder / "game.json").write_text(json.dumps(game.to_dict()))
        (folder / "days.txt").write_text(f"{day}\n{day}\n")
    replay = "replay(path='days.txt')"
    layouts = [
        f'games = "game.json"\nopponents = "{replay}"',
        f'cases = [["game.json", "{replay}"]]',
    ]
    expected = {(): -2, ("--game", "game.json"): -1, ("--opponent", replay): 2}
    for number, (layout, options) in enumerate(itertools.product(layouts, expected)):
        (tmp_path / "study/grid.toml").write_text(f'agents = "uniform"\nreport = false\n{layout}')
        assert pobe("compare", "study/grid.toml", "--out", str(number), *options)[0] == 0
        assert load_results(str(number)).ranking.avg_reward.tolist() == [expected[options]]


def test_list(pobe):
    _, printed = pobe("list")
    assert re.findall(r"^  (\w+)", printed, re.MULTILINE) == [*GAMES, *OPPONENTS, *AGENTS]
    assert "dynamic_pricing(prices=5, cost=2)" in printed


def test_analyze(pobe, tmp_path):
    words = " ".join(pobe("analyze", "routing", "--plot", "cells.svg")[1].split())
    assert "The game is hopeless" in words
    assert "by up to 0.6667: at q = (0, 1, 0)" in words
    assert "best: link 2" in (tmp_path / "cells.svg").read_text()
    facts = json.loads(pobe("analyze", "label_efficient", "--json")[1])
    assert (facts["kind"], facts["value"], facts["pobe_gap"]) == ("hard", pytest.approx(-0.5), None)
    assert (facts["agents"]["cbp"], facts["agents"]["hedge"]) == ("fits", "privileged")
    assert facts["estimate_misranks"]["loss"] == 1


def test_users_names_stay_text(pobe, tmp_path, capsys):
    routing = load_game("routing")
    names = {"actions": [AWKWARD, "$", "_c"], "signal_names": [AWKWARD, "$^$"]}
    game = Game(routing.rewards, routing.signals, name=AWKWARD, **names)
    methods = {"__init__": lambda *_, seed: None, "act": lambda _: 0, "observe": lambda *_: None}
    agent, out = type(AWKWARD, (), methods), tmp_path / "out"
    print_ranking(compare([game], [agent], ["switching"], horizon=50, seeds=2, jobs=1, out=out))
    printed, page = capsys.readouterr().out, (out / "report.html").read_text()
    assert "[/red]" in printed
    assert "\x1b[2J" not in printed
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    picture = ElementTree.fromstring(base64.b64decode(re.search(r'base64,([^"]+)', page)[1]))
    assert "=<script>x</script> $" in "".join(picture.itertext())
    (latex,) = out.glob("tables/*.tex")
    assert re.fullmatch(r"[a-z0-9-]+", latex.stem)
    assert r"\$\textbackslash{}frac\{\$ {[}/red{]} 100\%\_\&" in latex.read_text()
    with (out / "results.csv").open() as file:
        assert {row["game"] for row in csv.DictReader(file)} == {"'" + AWKWARD}
    (tmp_path / "game.json").write_text(json.dumps(game.to_dict()))
    status, words = pobe("analyze", "game.json", "--plot", "cells.pdf")
    assert (status, "\x1b" in words, "[/red]" in words) == (0, False, True)
