"""The examples of the README and the manual, and the scripts that are quick to run."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pobe_agents import AGENTS
from pobe_gym import classify
from pobe_gym.games import GAMES

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := BLOCK.findall(page.read_text(encoding="utf-8")))
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run_and_print_what_the_page_says(page):
    names = {"__name__": "__main__"}
    for language, title, text in PAGES[page]:
        if title:
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page, page, 0)
            assert doctest.DocTestRunner(verbose=False).run(example, clear_globs=False).failed == 0
            names = example.globs
        elif language == "sh":
            assert subprocess.run(["sh", "-ec", text]).returncode == 0


def test_the_tables_list_every_game_with_its_class_and_every_agent():
    games = (ROOT / "docs/games.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `((\w+).*?)` \| (\w+) \|", games, re.MULTILINE)
    assert [name for _, name, _ in listed] == list(GAMES)
    assert all(kind in ("varies", classify(spec).kind) for spec, _, kind in listed)
    agents = (ROOT / "docs/agents.md").read_text(encoding="utf-8")
    assert [name for name in AGENTS if not re.search(rf"`{name}[`(]", agents)] == []


def script(name, *arguments):
    command = [sys.executable, ROOT / "scripts" / name, *arguments]
    return subprocess.check_output(command, text=True)


def test_the_comparison_script():
    printed = script("compare_baselines.py", "--horizon", "20", "--seeds", "1")
    assert printed.count("POBE regret") == 6
    assert Path("runs/baselines/report.html").is_file()


def test_the_table_script_ranks_contextual_above_every_constant_action():
    printed = script("compare_on_table.py", "--seeds", "1")
    ours, constant = (
        float(re.search(rf"{name}\)?\s+(-?[\d.]+)", printed)[1])
        for name in ("contextual", "constant action")
    )
    assert ours > constant == 0
    assert Path("runs/loans/report.html").is_file()


def test_the_figure_script():
    assert [Path(file).read_bytes()[1:4] for file in script("paper_figures.py").split()] == [
        b"PNG"
    ] * 2


def test_the_plain_pytorch_loop_beats_guessing():
    assert float(script("train_torch.py").split()[2]) > 0.65


def test_the_self_play_script():
    assert "POBE regret" in script("self_play.py", "--turns", "1")
    assert Path("opponent.zip").is_file()
