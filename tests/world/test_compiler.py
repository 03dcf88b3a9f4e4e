import errno
import itertools
import os
import random
import sys
import threading
import time
from pathlib import Path
from types import ModuleType

import numba
import numpy as np
import pytest
from numpy.random import standard_normal

from pobe_gym import InputError
from pobe_gym.compiler import BoundKernel, compile_seconds, jitable, kernel, routine, waiting
from pobe_gym.compiler.cache import cache_folder

CALLEE = """
from typing import NamedTuple
import numpy as np
from pobe_gym.compiler import jitable, routine, template
SCALE, TABLE, OTHER = 2, np.array([10, 20]), 7
class Pair(NamedTuple):
    left: int
    right: int
@jitable
def plain(x, by=1):
    return x + by
@template
def pasted(x):
    return x + 100
@routine
def minus(a, b):
    return a - b
@routine
def inner(x):
    return plain(x) * SCALE + TABLE[1] + minus(a=x, b=1)
@routine
def unreached():
    return OTHER
"""
CALLER = """
import pobe_gym.callee as callee
from pobe_gym.callee import pasted
from pobe_gym.compiler import routine
@routine
def outer(pair):
    return callee.inner(pair.left) + pasted(pair.right) * 1000
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.fixture
def load(monkeypatch):
    """Import the two modules afresh, as a new process in another checkout would."""
    checkouts = itertools.count()

    def load(old="", new=""):
        for name, source in (("callee", CALLEE), ("caller", CALLER)):
            module = ModuleType(f"pobe_gym.{name}")
            monkeypatch.setitem(sys.modules, module.__name__, module)
            monkeypatch.setattr(f"pobe_gym.{name}", module, raising=False)
            path = f"checkout{next(checkouts)}/{name}.py"
            exec(compile(source.replace(old, new), path, "exec"), vars(module))
        return module

    return load


def play(caller):
    """The answer, and whether it had to be compiled."""
    return caller.outer(caller.callee.Pair(3, 4)), bool(caller.outer.stats.cache_misses)


def test_every_edit_that_a_function_can_reach_compiles_it_again(load):
    assert play(load()) == (104_030, True)
    for old, new, answer in [
        ("= 2,", "= 3,", 104_034),
        ("20]", "21]", 104_031),
        ("by=1", "by=2", 104_032),
        ("x + by", "x - by", 104_026),
        ("x + 100", "x + 200", 204_030),
        ("a=x, b=1", "b=x, a=1", 104_026),
        ("left: int\n    right", "right: int\n    left", 103_033),
    ]:
        assert play(load(old, new)) == (answer, True), new
    assert play(load()) == (104_030, False)


def test_other_edits_compile_nothing(load):
    play(load())
    for old, new in [
        (", 7", ", 8"),
        ("return OTHER", "return 0"),
        ("@routine", "# Moved down.\n\n@routine"),
        ("def inner(x):", 'def inner(x: int) -> int:\n    """Explained."""'),
    ]:
        assert play(load(old, new)) == (104_030, False), new


def test_a_constant_that_is_changed_for_a_while_does_not_reach_the_cache(load):
    caller = load()
    caller.callee.SCALE = 50
    caller.callee.inner(3)
    caller.callee.SCALE = 2
    play(caller)
    assert play(load())[0] == 104_030


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + b[:98:-1]])
def test_a_damaged_file_is_replaced(load, damage):
    play(load())
    for file in cache_folder().iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert play(load()) == (104_030, True)
    assert play(load()) == (104_030, False)


def test_a_full_disk_costs_only_the_cache(load, monkeypatch):
    def cramped(path, content):
        path.write_text("the first part")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", cramped)
    assert play(load()) == (104_030, True)
    assert list(cache_folder().iterdir()) == []


@pytest.mark.parametrize("shared", [True, False])
def test_only_our_files_that_were_not_used_for_30_days_are_removed(
    load, tmp_path, monkeypatch, shared
):
    monkeypatch.setattr("pobe_gym.compiler.cache.user_cache_dir", lambda _: tmp_path)
    if not shared:
        monkeypatch.delenv("NUMBA_CACHE_DIR")
        monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    with monkeypatch.context() as first_process:
        first_process.setattr("pobe_gym.compiler.cache._remove_unused", lambda _: None)
        play(load())
    beside, recent = tmp_path / "other" / "index.nbi", cache_folder() / "recent"
    beside.parent.mkdir()
    beside.touch()
    recent.touch()
    for file in tmp_path.rglob("*"):
        os.utime(file, (time.time() - (29 if file == recent else 31) * 86_400,) * 2)
    caller = load()
    play(caller)  # It loads `outer` alone, which holds the code of its callees.
    caller.callee.unreached()
    left = {file.name.partition("-")[0] for file in cache_folder().iterdir()}
    assert (left, beside.exists()) == ({"outer", "unreached", "recent"}, shared)


@jitable
def noise():
    return np.random.rand()  # noqa: NPY002


@numba.njit
def other_noise():
    return random.random()


def enclosing(module):
    return lambda: module.uniform(0, 1)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.randint(3),  # noqa: NPY002
        lambda: standard_normal(),  # noqa: NPY002
        lambda: 2 * noise(),
        lambda: 2 * other_noise(),
        enclosing(np.random),
    ],
)
def test_a_global_generator_is_refused_with_the_remedy(draw):
    with pytest.raises(InputError, match=r"ignores the agent's seed.*state\.rng"):
        kernel(draw)()


def test_the_remedy_obeys_the_seed():
    draw = BoundKernel(kernel(lambda rng: rng.random()), np.random.default_rng(5)).call
    assert [draw(), draw()] == np.random.default_rng(5).random(2).tolist()


@pytest.mark.parametrize(
    "make",
    [
        lambda mix: np.zeros(3)[0],
        lambda mix: (mix + mix)[0],
        lambda mix: mix.copy()[0],
        lambda mix: [mix[0], 1.0][1],
        lambda mix: np.exp(mix).sum(),
    ],
)
def test_an_array_made_in_a_kernel_gets_the_rule_in_one_line(make):
    inner = routine(make)
    with pytest.raises(InputError, match="keep it in the state") as caught:
        BoundKernel(kernel(lambda mix: inner(mix)), np.ones(2)).call()
    assert f"test_compiler.py, line {make.__code__.co_firstlineno})" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_other_mistakes_keep_numbas_message():
    with pytest.raises(numba.TypingError, match="absent"):
        kernel(lambda mix: mix.absent)(np.ones(2))


def test_the_wait_is_announced_once_and_counted(load, monkeypatch, capsys):
    play(load())
    capsys.readouterr()
    monkeypatch.setattr(waiting, "_turn", threading.Lock())
    monkeypatch.setattr(waiting, "_PATIENCE_SECONDS", 0)
    play(load())
    assert capsys.readouterr().err == ""
    before = compile_seconds()
    play(load("x + by", "x - by"))
    assert capsys.readouterr().err == f"{waiting.NOTICE}\n"
    assert compile_seconds() > before
