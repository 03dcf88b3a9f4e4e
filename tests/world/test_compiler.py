import itertools
import sys
from types import ModuleType

import numba
import pytest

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
