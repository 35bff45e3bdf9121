"""Expressions as text that parses back to the same structure."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .nodes import Const, Expr, Table, Var
from .operators import BITWISE, COMPARISONS, FUNCTIONS, LOOKUP, OPERATORS, PRECEDENCE, PREFIXES
from .walk import operands_and_bounds, postorder

LONG_TEXT = 50_000
"""Past this many characters, shared subexpressions are given names."""

Node = TypeVar("Node")


_CALLS = {
    "and": "logical_and",
    "or": "logical_or",
    "not": "logical_not",
    "==": "eq",
    "!=": "ne",
    "min": "minimum",
    "max": "maximum",
}
"""The functions for the operators that Python cannot apply to expressions."""


def to_python(root: Expr) -> str:
    """Text that Python evaluates to the expression, given its variables and restride's functions."""
    return to_text(root, _python_pieces)


def to_text(root: Expr, spell: Callable[[Expr, Mapping[Expr, str]], list[str | Expr]] | None = None) -> str:
    order, spell = postorder([root]), spell or _pieces
    pieces = {expr: spell(expr, {}) for expr in order}
    length: dict[Expr, int] = {}
    for expr, parts in pieces.items():
        total = sum(len(part) if isinstance(part, str) else length[part] for part in parts)
        length[expr] = min(total, LONG_TEXT + 1)
    if length[root] <= LONG_TEXT:
        return join_pieces(root, pieces.__getitem__)
    taken = {var.name for var in postorder([root], operands_and_bounds) if isinstance(var, Var | Table)}
    fresh = (name for number in itertools.count() if (name := f"t{number}") not in taken)
    uses = Counter(arg for expr in order for arg in expr.args)
    names = {expr: next(fresh) for expr in order if expr.args and uses[expr] > 1}
    pieces = {expr: spell(expr, names) for expr in order}
    bindings = [f"{name} = {join_pieces(expr, pieces.__getitem__)}" for expr, name in names.items()]
    return "; ".join([*bindings, join_pieces(root, pieces.__getitem__)])


def join_pieces(root: Node, pieces: Callable[[Node], list[str | Node]]) -> str:
    """The text of a term, without recursion. `pieces` gives one node's text, with holes for its operands."""
    text: list[str] = []
    stack: list[str | Node] = [root]
    while stack:
        part = stack.pop()
        if isinstance(part, str):
            text.append(part)
        else:
            stack += pieces(part)[::-1]
    return "".join(text)


@functools.cache
def _split_form(op: str, form: str | None) -> list[str | int]:
    """A form's texts, and the places of the operands between them. The default is the notation's."""
    if form is None and op in FUNCTIONS:
        holes = ", ".join(f"{{{place}}}" for place in range(OPERATORS[op].arity))
        form = f"{op}({holes})"
    elif form is None and op == LOOKUP:
        form = "{0}[{1}]"
    elif form is None:
        form = PREFIXES[op] + "{0}" if op in PREFIXES else f"{{0}} {op} {{1}}"
    return [int(part) if part.isdecimal() else part for part in re.split(r"\{(\d)\}", form) if part]


def fill_form(
    term: Any, names: Mapping[Node, str], encloses: Callable[[Node, int], bool], form: str | None = None
) -> list[str | Node]:
    """One operator's text, with holes for its unnamed operands. `encloses` says which get parentheses."""
    parts: list[str | Node] = []
    for part in _split_form(term.op, form):
        if isinstance(part, str):
            parts.append(part)
        elif (arg := term.args[part]) in names:
            parts.append(names[arg])
        else:
            parts += ["(", arg, ")"] if encloses(term, part) else [arg]
    return parts


def binds_looser(inner: str, op: str, place: int) -> bool:
    """Whether precedence demands parentheses around `inner` as that operand of `op`. Printers add more."""
    if PRECEDENCE[inner] == PRECEDENCE[op]:
        return place == 1 or op in COMPARISONS
    return PRECEDENCE[inner] < PRECEDENCE[op]


def _pieces(expr: Expr, names: Mapping[Expr, str]) -> list[str | Expr]:
    if isinstance(expr, Const):
        return [str(expr.value)]
    return [expr.name] if isinstance(expr, (Var, Table)) else fill_form(expr, names, _needs_parentheses)


def _python_pieces(expr: Expr, names: Mapping[Expr, str]) -> list[str | Expr]:
    if expr.op not in _CALLS:
        return _pieces(expr, names)
    operands = list(expr.args)
    while expr.op == operands[0].op == "and" and operands[0] not in names:
        operands[:1] = operands[0].args
    listed: list[str | Expr] = [part for arg in operands for part in (", ", names.get(arg, arg))]
    return [f"{_CALLS[expr.op]}(", *listed[1:], ")"]


def _needs_parentheses(parent: Expr, place: int) -> bool:
    op, inner = parent.op, parent.args[place].op
    if op not in PRECEDENCE or inner not in PRECEDENCE:
        return False
    # Python and C rank the bit operators differently, and few readers remember either order.
    mixes_bits = op in BITWISE or (inner in BITWISE and op in COMPARISONS)
    return (mixes_bits and inner not in (op, "neg", "~")) or binds_looser(inner, op, place)
