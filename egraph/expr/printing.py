"""Expressions as text that parses back to the same structure."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypeVar

from .nodes import Const, Expr, Var
from .operators import COMPARISONS, FUNCTIONS, PRECEDENCE
from .walk import operands_and_bounds, postorder

LONG_TEXT = 50_000
"""Past this many characters, shared subexpressions are given names."""

_BITWISE = frozenset({"&", "|", "^", "<<", ">>"})

Node = TypeVar("Node")


def to_text(root: Expr) -> str:
    order = postorder([root])
    pieces = {expr: _pieces(expr, {}) for expr in order}
    length: dict[Expr, int] = {}
    for expr, parts in pieces.items():
        total = sum(len(part) if isinstance(part, str) else length[part] for part in parts)
        length[expr] = min(total, LONG_TEXT + 1)
    if length[root] <= LONG_TEXT:
        return join_pieces(root, pieces.__getitem__)
    taken = {var.name for var in postorder([root], operands_and_bounds) if isinstance(var, Var)}
    fresh = (name for number in itertools.count() if (name := f"t{number}") not in taken)
    uses = Counter(arg for expr in order for arg in expr.args)
    names = {expr: next(fresh) for expr in order if expr.args and uses[expr] > 1}
    pieces = {expr: _pieces(expr, names) for expr in order}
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


def _pieces(expr: Expr, names: Mapping[Expr, str]) -> list[str | Expr]:
    """One operator's text, with holes for its operands."""
    if isinstance(expr, Const):
        return [str(expr.value)]
    if isinstance(expr, Var):
        return [expr.name]

    def operand(place: int) -> list[str | Expr]:
        arg = expr.args[place]
        if arg in names:
            return [names[arg]]
        return ["(", arg, ")"] if _needs_parentheses(expr, place) else [arg]

    if expr.op in FUNCTIONS:
        rest = [part for place in range(1, len(expr.args)) for part in (", ", *operand(place))]
        return [f"{expr.op}(", *operand(0), *rest, ")"]
    if len(expr.args) == 1:
        return [{"neg": "-", "~": "~", "not": "not "}[expr.op], *operand(0)]
    return [*operand(0), f" {expr.op} ", *operand(1)]


def _needs_parentheses(parent: Expr, place: int) -> bool:
    op, inner = parent.op, parent.args[place].op
    if op in FUNCTIONS or inner not in PRECEDENCE:
        return False
    # Python and C rank the bit operators differently, and few readers remember either order.
    mixes_bits = op in _BITWISE or (inner in _BITWISE and op in COMPARISONS)
    if mixes_bits and inner not in (op, "neg", "~"):
        return True
    if PRECEDENCE[inner] == PRECEDENCE[op]:
        return place == 1 or op in COMPARISONS
    return PRECEDENCE[inner] < PRECEDENCE[op]
