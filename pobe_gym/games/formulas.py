"""Rewards such as `0.04 * line - 100`: a sum of numbers and of numbers times columns.

A formula is read with `ast`, and never evaluated. A title may have several words. One with other
characters stands in backticks, as in pandas: ``0.8 * `amount (EUR)` ``.
"""

import ast
import keyword
import re
from collections.abc import Callable, Mapping

from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import shown
from pobe_gym.inputs.files import tidy_name

Terms = dict[str, float]
"""Each column's factor, by title. The constant has the title `CONSTANT`."""

CONSTANT = ""

_LONGEST = 10_000
_TOKEN = re.compile(
    r"""(?P<quote>[`'"])(?P<quoted>.+?)(?P=quote)
    |(?P<number>(?:\d+(?:[.,]\d+)*\.?|\.\d+)(?:[eE][-+]?\d+)?)(?P<percent>\ ?%)?
    |(?P<words>[^\W\d][\w.]*(?:\ [^\W\d][\w.]*)*)
    |(?P<sign>[-+*/()−–×·])
    |\S""",
    re.VERBOSE,
)
_SIGNS = str.maketrans("−–×·", "--**")
_NO_TITLES = frozenset({"nan", "na", "inf", "infinity", "null", "none", "true", "false"})
_HOW = (
    "a reward is a finite number, or a sum of numbers and of numbers times columns, such as "
    "0.04 * line - 100; put a title with other characters in backticks, as in `amount (EUR)`"
)


def parse_formula(text: str, read_number: Callable[[str], float | None] = float) -> Terms:
    """The terms of a formula with at least one column. `read_number` reads each number in it."""
    atoms: dict[str, Terms] = {}

    def as_python(token: re.Match[str]) -> str:
        """Numbers and titles become names, so that Python's own words and literals play no part."""
        if token["sign"]:
            return token["sign"].translate(_SIGNS)
        if token["number"] and (number := read_number(token["number"])) is not None:
            atom = {CONSTANT: number / (100 if token["percent"] else 1)}
        elif title := tidy_name(token["quoted"] or _plain_title(token["words"] or "")):
            atom = {title: 1.0}
        else:
            raise SyntaxError
        atoms[name := f"x{len(atoms)}"] = atom
        return name

    try:
        if len(text) > _LONGEST:
            raise SyntaxError
        source = " ".join(map(as_python, _TOKEN.finditer(tidy_name(text))))
        if all(CONSTANT in atom for atom in atoms.values()):  # Such as 2024-01-02, which is no sum.
            raise SyntaxError
        return _terms(ast.parse(source, mode="eval").body, atoms)
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError, MemoryError):
        raise InputError(f"cannot read {shown(text)}: {_HOW}") from None


def _plain_title(words: str) -> str:
    """The title that these words are without quotes, or "" if they rather look like code."""
    is_code = " " in words and any(map(keyword.iskeyword, words.split()))
    return "" if is_code or words.lower() in _NO_TITLES else words


def _terms(node: ast.expr, atoms: Mapping[str, Terms]) -> Terms:
    match node:
        case ast.Name(name):
            return atoms[name]
        case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
            return scaled(_terms(operand, atoms), -1.0 if isinstance(sign, ast.USub) else 1.0)
        case ast.BinOp(left, operator, right):
            first, second = _terms(left, atoms), _terms(right, atoms)
            match operator:
                case ast.Add() | ast.Sub():
                    second = scaled(second, -1.0 if isinstance(operator, ast.Sub) else 1.0)
                    return {key: first.get(key, 0) + second.get(key, 0) for key in first | second}
                case ast.Mult() if first.keys() == {CONSTANT}:
                    return scaled(second, first[CONSTANT])
                case ast.Mult() if second.keys() == {CONSTANT}:
                    return scaled(first, second[CONSTANT])
                case ast.Div() if second.keys() == {CONSTANT}:
                    return {title: factor / second[CONSTANT] for title, factor in first.items()}
    raise SyntaxError


def scaled(terms: Terms, factor: float) -> Terms:
    """`terms` times a number."""
    return {title: factor * own for title, own in terms.items()}


def write_formula(terms: Terms) -> float | str:
    """What `parse_formula` reads back as `terms`; a plain number if no column counts."""
    parts = [
        f"{factor!r} * {_written_title(title)}" if title else repr(factor)
        for title, factor in sorted(terms.items(), key=lambda term: term[0] == CONSTANT)
        if factor
    ]
    if not any(title and factor for title, factor in terms.items()):
        return terms.get(CONSTANT, 0.0)
    return parts[0] + "".join(f" - {p[1:]}" if p[0] == "-" else f" + {p}" for p in parts[1:])


def _written_title(title: str) -> str:
    token = _TOKEN.fullmatch(title)
    if token and _plain_title(token["words"] or ""):
        return title
    quote = next((mark for mark in "`'" if mark not in title), '"')
    return quote + title + quote
