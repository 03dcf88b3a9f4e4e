"""Specs: a name with optional literal keyword arguments, read with `ast` and never evaluated."""

import ast
import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from pobe_gym.arrays import plain
from pobe_gym.errors import InputError
from pobe_gym.inputs.checks import as_choice, located, shown
from pobe_gym.limits import MAX_SPEC_CHARACTERS

_Built = TypeVar("_Built")
_SPEC = re.compile(r"([\w.]+(?::\w+)?)\s*(\(.*\))?", re.DOTALL)
_TEXT = re.compile(r"""(\b[a-zA-Z]{1,2})?(['"])((?:\\.|(?!\2)[^\\])*+)\2""", re.DOTALL)


def _is_as_typed(text: re.Match[str]) -> bool:
    r"""Whether quoted text has single backslashes, as 'C:\new\days.txt' does, which then stay.

    Doubled ones, which `repr` writes, count once. Python's other escapes need a prefix, as in
    u'a\nb', but for a lone '\t' or '\n'.
    """
    prefix, quote, body = text.groups()
    is_escape = body in (r"\t", r"\n")
    return not (prefix or is_escape) and "\\" in re.sub(rf"\\[\\{quote}]", "", body)


class Spec(NamedTuple):
    """A parsed spec. `str(spec)` writes it back."""

    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        listed = ", ".join(f"{key}={plain(value)!r}" for key, value in self.arguments.items())
        listed = _TEXT.sub(lambda text: "u" * _is_as_typed(text) + text[0], listed)
        return f"{self.name}({listed})" if listed else self.name

    def build(self, factory: Callable[..., _Built], *given: Any, **fixed: Any) -> _Built:
        """Call `factory(*given, **fixed, **self.arguments)`, refusing unknown arguments."""
        parameters = list(inspect.signature(factory).parameters.values())[len(given) :]
        free = [p for p in parameters if p.name not in fixed and p.kind != p.VAR_POSITIONAL]
        takes_any = any(p.kind == p.VAR_KEYWORD for p in free)
        named = [p for p in free if p.kind != p.VAR_KEYWORD]
        with located(self.name):
            for key in self.arguments:
                if not takes_any or key in fixed:
                    as_choice(key, "argument", [p.name for p in named])
            for parameter in named:
                if parameter.default is parameter.empty and parameter.name not in self.arguments:
                    raise InputError(f"the argument {parameter.name} is required")
            return factory(*given, **fixed, **self.arguments)


class _FoldNumbers(ast.NodeTransformer):
    """Let 1/3 stand for a number, and so `np.float64(0.5)`, which a formatted list can hold."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_scalar = re.fullmatch(r"np\.(float|u?int)\d+", ast.unparse(node.func))
        return node.args[0] if is_scalar and len(node.args) == 1 else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.Div):
            return ast.Constant(ast.literal_eval(node.left) / ast.literal_eval(node.right))
        return node


def parse_spec(text: str) -> Spec:
    """Read a spec such as `stationary(q=[0.8, 0.2])` or `my_module:MyAgent(rate=0.1)`."""
    if isinstance(text, str) and len(text) > MAX_SPEC_CHARACTERS:
        raise InputError(f"a spec may have at most {MAX_SPEC_CHARACTERS:,} characters")
    unreadable = f"cannot read the spec {shown(text)}"
    malformed = InputError(f"{unreadable}: write name or name(key=value, ...)")
    match = _SPEC.fullmatch(text.strip()) if isinstance(text, str) else None
    if match is None:
        raise malformed
    try:
        listed = _TEXT.sub(lambda text: "r" * _is_as_typed(text) + text[0], match[2] or "()")
        call = ast.parse("f" + listed, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise malformed from None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)) or call.args:
        raise malformed
    arguments: dict[str, Any] = {}
    for keyword in call.keywords:
        if keyword.arg is None or keyword.arg in arguments:
            raise InputError(f"{unreadable}: name each argument once")
        try:
            arguments[keyword.arg] = ast.literal_eval(_FoldNumbers().visit(keyword.value))
        except (ValueError, TypeError, ArithmeticError, RecursionError):
            raise InputError(
                f"{unreadable}: {keyword.arg} must be a number, quoted text, "
                "True, False, None or a list of those"
            ) from None
    return Spec(match[1], arguments)
